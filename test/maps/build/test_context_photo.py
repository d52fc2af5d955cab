"""Context maps from orthophotos."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
from command_line import ctxnav
from rasterio.warp import transform

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.maps.context_map import read_context_map, write_context_map
from ctxnav_ros.io.maps.orthophoto import open_orthophoto
from ctxnav_ros.maps.build.context_photo import map_photo
from ctxnav_ros.maps.context_map import BANDS, CONTEXTS, ERROR, Patch
from ctxnav_ros.maps.land_cover import Cover

# At the edge of a UTM zone, where its north is 2.6 degrees off the true one.
CRS, WEST_M, NORTH_M = "EPSG:32632", 660_000, 6_650_000
GREY_STEP = 40


def save_photo(path, rgb, metres_per_px):
    placed = rasterio.Affine(metres_per_px, 0, WEST_M, 0, -metres_per_px, NORTH_M)
    height, width = rgb.shape[1:]
    with rasterio.open(path, "w", "GTiff", width, height, 3, CRS, placed, "uint8", 0) as dataset:
        dataset.write(rgb)
    return path


def cover_by_grey(image):
    """Stand in for the network, so that the right answer is known."""
    classes = np.rint(image[..., 0] / GREY_STEP) - 1
    return np.array([classes == cover for cover in Cover], np.float32)


def at(context_map, east_m, south_m):
    (lon_deg,), (lat_deg,) = transform(CRS, "EPSG:4326", [WEST_M + east_m], [NORTH_M - south_m])
    row, column = np.floor(context_map.grid.cell(lat_deg, lon_deg)).astype(int).tolist()
    return context_map.read(Patch(row, column, 1, 1)).ravel()


@pytest.fixture
def landscape(tmp_path):
    """Return a photo of 3 km by 400 m, in pixels of 10 m, which spans three tiles of the map."""
    cover = np.full((40, 300), Cover.LAND, np.uint8)
    cover[:, 20:50] = Cover.BUILDING
    cover[:, 60:90:2] = Cover.BUILDING
    cover[:, 95:215] = Cover.VEGETATION
    cover[:20, 280:] = Cover.WATER
    grey = (cover + 1) * GREY_STEP
    grey[:, 240:260] = 0  # no data
    grey = grey.repeat(5, axis=0).repeat(5, axis=1)
    return open_orthophoto(save_photo(tmp_path / "photo.tif", np.array([grey] * 3), 2.0))


def test_each_cover_gives_its_context_in_its_place(landscape, tmp_path):
    write_context_map(tmp_path / "map.tif", *map_photo(landscape, cover_by_grey))
    context_map = read_context_map(tmp_path / "map.tif")
    expected = {(80, 200): "open_sky", (350, 200): "dense_urban", (750, 200): "suburban"}
    expected |= {(2900, 185): "water", (2900, 215): "open_sky"}
    assert {p: BANDS[at(context_map, *p)[CONTEXTS].argmax()] for p in expected} == expected
    assert at(context_map, 350, 200)[ERROR] > 2 * at(context_map, 80, 200)[ERROR]
    assert np.isnan([at(context_map, 2500, 200), at(context_map, 1500, -30)]).all()
    # Neither the seams between tiles nor the photo's edge show in the forest.
    forest = np.array([at(context_map, x, y) for x in range(1020, 2090, 8) for y in (10, 200)])
    assert (forest == forest[0]).all()
    assert BANDS[forest[0, CONTEXTS].argmax()] == "dense_forest"


def test_a_photo_is_read_in_windows_and_a_vast_one_is_refused(landscape):
    widths_m = []

    def read(window):
        widths_m.append(window.width_px * window.metres_per_px)
        return landscape.read(window)

    _, tiles = map_photo(replace(landscape, read=read), cover_by_grey)
    next(tiles)
    assert widths_m == [pytest.approx(1200, abs=50)]
    with pytest.raises(InputError, match="1,600 square km"):
        map_photo(replace(landscape, bounds_m=(-2e4, -2e4, 2e4, 2e4)), cover_by_grey)


def test_the_command_finds_the_village_in_a_real_photo(data_dir, tmp_path):
    bgr = cv2.imread(str(data_dir / "aerial/sztaki_airchange/szada_1/im2.jpg"))
    photo = save_photo(tmp_path / "photo.tif", bgr.transpose(2, 0, 1)[::-1].clip(1), 1.5)
    assert "suburban" in ctxnav("map", "context", photo, "--out", tmp_path / "map.tif").stdout
    context_map = read_context_map(tmp_path / "map.tif")
    built = np.isin(BANDS, ("suburban", "dense_urban", "urban_canyon"))
    assert at(context_map, 680, 150) @ built > 0.6
    assert at(context_map, 1150, 800) @ built < 0.2


def test_a_blank_photo_leaves_no_map(tmp_path):
    photo = save_photo(tmp_path / "photo.tif", np.zeros((3, 64, 64), np.uint8), 1.5)
    refused = ctxnav("map", "context", photo, "--out", tmp_path / "map.tif")
    assert (refused.returncode, "is blank" in refused.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == [photo]
