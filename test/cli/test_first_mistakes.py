"""What a new user gets wrong with maps and folders, and what the commands answer."""

import json
import shutil

import pytest
from command_line import ctxnav
from place_routes import START_S, database, save_images, save_recording, spot

from benchmarks.places.recognition import find_routes
from benchmarks.writers.tables import save_table
from ctxnav_ros.cli.map_buildings import map_buildings
from ctxnav_ros.cli.places import build
from ctxnav_ros.config.maps import MapsConfig
from ctxnav_ros.errors import CtxnavError, InputError
from ctxnav_ros.io.atlas import open_atlas
from ctxnav_ros.io.maps.place_file import write_places


@pytest.fixture(scope="module")
def fixes_with_places(tmp_path_factory):
    """Return a folder with fixes, a database and their run, and that run's process."""
    folder = tmp_path_factory.mktemp("drive")
    rows = [(START_S + second, *spot(2 * second), 400) for second in range(12)]
    fixes = save_table(folder / "fix.csv", "utc_s,lat_deg,lon_deg,height_m", rows)
    write_places(folder / "places", database())
    return folder, ctxnav("run", fixes, "--places", folder / "places", "--out", folder / "run")


def test_a_map_without_its_camera_draws_a_warning(fixes_with_places):
    folder, run = fixes_with_places
    assert run.returncode == 0
    assert "--places was of no use, since no frame of the front camera" in run.stderr
    assert "--orthophoto" not in run.stderr
    doctor = ctxnav("doctor", folder / "fix.csv", "--places", folder / "places")
    assert doctor.stderr == "warning: --places is of no use without: front camera\n"


def test_a_route_that_is_off_its_map_is_told_to_check_the_map(fixes_with_places, tmp_path):
    recording = save_recording(tmp_path / "elsewhere", corridor=4, count=6)
    places = fixes_with_places[0] / "places"
    run = ctxnav("run", recording, "--places", places, "--out", tmp_path / "run")
    assert run.returncode == 1
    assert "(places: searching); check that the map covers the route" in run.stderr


def test_frames_alone_are_converted_without_their_map(tmp_path):
    process = ctxnav("convert", save_recording(tmp_path / "in", count=3), "--out", tmp_path / "bag")
    assert process.returncode == 0
    assert "/front/image_raw/compressed" in process.stdout


def test_a_run_folder_stands_for_its_trajectory(fixes_with_places):
    folder = fixes_with_places[0]
    printed = ctxnav("eval", folder / "run", folder / "fix.csv").stdout
    assert json.loads(printed.splitlines()[-1])["available"] == 1


def test_a_learned_map_never_replaces_a_result_of_its_runs(fixes_with_places, tmp_path):
    run = shutil.copytree(fixes_with_places[0] / "run", tmp_path / "run")
    with pytest.raises(CtxnavError, match="would be overwritten"):
        map_buildings([run], run / "trajectory.csv")


def test_bare_images_are_told_to_come_with_a_table(tmp_path):
    folder = save_images(tmp_path / "front", count=2)
    for source in (folder, folder / "0.jpg"):
        with pytest.raises(InputError, match=r"image.*table of .*file, lat_deg and lon_deg"):
            build([source], tmp_path / "places")


def test_the_place_benchmark_takes_one_route_with_passes_of_unequal_length(tmp_path):
    first, second = (save_images(tmp_path / str(v), v, 14 + v) for v in (0, 1))
    (tmp_path / "notes").mkdir()
    (route,) = find_routes(tmp_path)
    assert {folder: len(files) for folder, files in route.items()} == {first: 14, second: 14}
    save_images(tmp_path / "short", count=5)
    with pytest.raises(InputError, match="short: has 5 images"):
        find_routes(tmp_path)


@pytest.mark.parametrize("name", ["buildings", "orthophoto", "places", "context_map"])
def test_a_folder_in_place_of_a_map_is_called_a_folder(name, tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        open_atlas(MapsConfig(**{name: str(tmp_path)}))
