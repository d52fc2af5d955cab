import io
import math
import shutil
import zipfile

import numpy as np
import pytest
from command_line import ctxnav, read_rows
from place_routes import (
    FRAMES,
    PLANE,
    START_S,
    STEP_M,
    database,
    save_images,
    save_recording,
    spot,
)
from stored_files import STORED

from benchmarks.writers.tables import save_table
from ctxnav_ros.cli.places import build, query
from ctxnav_ros.config.places import PlacesConfig
from ctxnav_ros.errors import CtxnavError, InputError
from ctxnav_ros.io.maps import place_frames
from ctxnav_ros.io.maps.place_file import read_places, write_places

HEADER = "file,lat_deg,lon_deg"
# Format 1, byte for byte: each array's type, shape and content.
FORMAT_1 = {
    "ctxnav_places": ("<i8", (), b"\x01\0\0\0\0\0\0\0"),
    "model": ("<U2", (), "ab".encode("utf-32-le")),
    "names": ("<U3", (1,), "é/1".encode("utf-32-le")),
    "geotags": (
        "<f8",
        (1, 4),
        bytes.fromhex("0000000000c04740 00000000008020c0 000000000000f87f 000000000000f83f"),
    ),
    "descriptors": ("<f2", (1, 2), bytes.fromhex("003c 0000")),
    "patches": ("|i1", (1, 1, 2, 1), b"\x7f\x81"),
}


def archive(path, compression=zipfile.ZIP_STORED, **changes):
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, (kind, shape, content) in (FORMAT_1 | changes).items():
            header = io.BytesIO()
            fields = {"descr": kind, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(header, fields)
            file.writestr(f"{name}.npy", header.getvalue() + content)
    return path


def test_format_1_is_read_and_written(tmp_path):
    places = read_places(archive(tmp_path / "old"))
    assert (places.model, places.names) == ("ab", ("é/1",))
    np.testing.assert_equal(places.geotags, [[47.5, -8.25, math.nan, 1.5]])
    assert places.descriptors.tolist() == [[1, 0]]
    assert places.patches.tolist() == [[[[127], [-127]]]]
    write_places(tmp_path / "new", places)
    with np.load(tmp_path / "new") as arrays:
        assert {n: (a.dtype.str, a.shape, a.tobytes()) for n, a in arrays.items()} == FORMAT_1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ctxnav_places": ("<i1", (), b"\x02")}, "is not of format version 1"),
        ({"names": ("|O", (1,), b"\x80\x04N.")}, "is damaged"),
        ({"geotags": ("<f8", (1, 4), b"\xff" * 32)}, "is damaged"),
        ({"descriptors": ("<f2", (2, 1), bytes(4))}, "is damaged"),
        ({"patches": ("|i1", (10**13, 16, 16, 32), b"")}, "is damaged"),
        (
            {"compression": zipfile.ZIP_DEFLATED, "model": ("<U9999", (), bytes(39996))},
            "is damaged",
        ),
    ],
)
def test_an_unusable_database_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"route\.places: {message}"):
        read_places(archive(tmp_path / "route.places", **changes))


def test_a_damaged_byte_or_a_lost_end_never_changes_a_database_silently(tmp_path):
    whole, path = archive(tmp_path / "whole").read_bytes(), tmp_path / "route.places"
    expected, refused = repr(read_places(archive(path))), 0
    for at in range(0, len(whole), 7):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(content)
            try:
                assert repr(read_places(path)) == expected
            except InputError:
                refused += 1
    assert refused > len(whole) / 7


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return save_recording(tmp_path_factory.mktemp("first"))


@pytest.fixture
def table(tmp_path):
    """Return a function that saves rows beside three images, 0.jpg to 2.jpg."""
    folder = save_images(tmp_path / "route", count=3)
    return lambda *rows, header=HEADER: save_table(folder / "frames.csv", header, rows)


def test_geotagged_frames_answer_a_query_and_carry_a_run_without_gnss(recording, tmp_path):
    rows = [(recording / "front" / f"{index}.jpg", *spot(index)) for index in range(FRAMES)]
    places, second = tmp_path / "route.places", save_recording(tmp_path / "second", visit=1)
    geotags = save_table(tmp_path / "geotags.csv", HEADER, rows)
    assert ctxnav("places", "build", geotags, "--out", places).returncode == 0

    query(places, second / "front", tmp_path / "matches.csv")
    matches = read_rows(tmp_path / "matches.csv")
    assert list(matches[0]) == ["file", "match_file", "accepted"]
    assert [match["file"] for match in matches] == [f"{index}.jpg" for index in range(FRAMES)]
    found = [[str(row[0]) for row in rows].index(match["match_file"]) for match in matches]
    assert np.mean(np.abs(found - np.arange(FRAMES)) <= 1) > 0.9
    assert [match["accepted"] for match in matches].count("1") > 0.7 * FRAMES

    (second / "front" / "30.jpg").unlink()
    run = ctxnav("run", second, "--places", places, "--out", tmp_path / "run")
    assert run.returncode == 0
    assert "30.jpg: listed as frames but missing" in run.stderr
    assert run.stderr.count("warning") == 1
    poses = [row for row in read_rows(tmp_path / "run" / "trajectory.csv") if row["lat_deg"]]
    assert len(poses) >= 15
    for row in poses:
        point_m = PLANE.from_geodetic(float(row["lat_deg"]), float(row["lon_deg"]))
        assert math.dist(point_m, (float(row["utc_s"]) - START_S, 0)) < min(3, float(row["hpl_m"]))


def test_a_recording_teaches_only_the_moments_with_a_tight_bound(recording, tmp_path):
    rows = [(START_S + s, *spot(2 * s), 400, 50 if 8 <= s <= 12 else 3) for s in range(18)]
    track = save_table(tmp_path / "smoothed.csv", "utc_s,lat_deg,lon_deg,height_m,hpl_m", rows)
    build([recording], tmp_path / "places", track, overrides=["places.spacing_m=1.4"])
    places = read_places(tmp_path / "places")
    elapsed_s = np.array(places.names, float) - START_S
    assert elapsed_s.tolist() == [0, 1.5, 3, 4.5, 6, 13, 14.5, 16]
    points_m = PLANE.from_geodetic(*places.geotags[:, :2].T)
    np.testing.assert_allclose(points_m, np.outer(elapsed_s, [1, 0]), atol=0.001)
    np.testing.assert_allclose(places.geotags[:, 2:], [[400, 1]] * 8, atol=0.02)


def test_a_recording_is_geotagged_by_its_own_fixes(recording, tmp_path):
    def fixes(sigma_m):
        rows = [(START_S + s, *spot(2 * s), 400, *[sigma_m] * 3) for s in range(21)]
        header = "utc_s,lat_deg,lon_deg,height_m,sigma_east_m,sigma_north_m,sigma_up_m"
        return save_table(tmp_path / "fix.csv", header, rows)

    with pytest.raises(InputError, match=r"no epoch gave a position.*--trajectory"):
        build([recording], tmp_path / "places")
    with pytest.raises(InputError, match=r"no frame can be used \(Bound over places\.max_hpl_m"):
        build([recording, fixes(30)], tmp_path / "places")
    assert not (tmp_path / "places").exists()
    build([recording, fixes(1)], tmp_path / "places")
    places = read_places(tmp_path / "places")
    assert len(places.names) > FRAMES * STEP_M / 2
    east_m = PLANE.from_geodetic(*places.geotags[:, :2].T)[:, 0]
    np.testing.assert_allclose(east_m, np.array(places.names, float) - START_S, atol=1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("0.jpg", 47, 8), ("7.jpg", 47.1, 8)], r"line 3 lists \S+/7\.jpg, which is no file"),
        ([("", 47, 8)], "line 2 names no file"),
        ([("0.jpg", 153.0, -27.5)], "seem swapped"),
        ([("0.jpg", 47, 8), ("1.jpg", 471, 8)], "line 3 has 471 as lat_deg"),
        ([("0.jpg", "47°N", 8)], "line 2 has '47°N' as lat_deg"),
        ([("0.jpg", "", "")], "no frame with a position"),
        ([], "no frame with a position"),
        ([("frames.csv", 47, 8)], r"no frame can be used \(Missing or damaged: 1\)"),
    ],
)
def test_a_bad_table_is_named_and_the_old_database_stays(table, tmp_path, rows, message):
    old = shutil.copy(STORED / "route.places", tmp_path / "places").read_bytes()
    with pytest.raises(InputError, match=rf"frames\.csv: .*{message}"):
        build([table(*rows)], tmp_path / "places")
    assert (tmp_path / "places").read_bytes() == old


def test_a_table_past_the_limit_is_refused_before_any_image_is_read(table, monkeypatch):
    monkeypatch.setattr(place_frames, "MAX_PLACES", 2)
    with pytest.raises(InputError, match="lists more than 2 frames"):
        place_frames.listed_frames(table(*[("absent.jpg", 47, 8)] * 3), PlacesConfig())


def test_a_spreadsheets_table_gives_the_same_geotags(table, caplog):
    path = table()
    lines = ["My route", "", "Lon deg;File;Lat deg;sigma_m", r"8,5000001;.\0.jpg;47,4;0,5"]
    path.write_text("\r\n".join([*lines, "0;1.jpg;0;", ";;;", "8,5001;2.jpg;47,4;"]), "utf-8-sig")
    frames, files = place_frames.listed_frames(path, PlacesConfig())
    assert [file.name for file in files] == ["0.jpg", "2.jpg"]
    expected = [(47.4, 8.5000001, math.nan, 0.5), (47.4, 8.5001, math.nan, 1.5)]
    np.testing.assert_equal([frame.geotag for frame in frames], expected)
    assert "1.jpg: without a position" in caplog.text


def test_rounded_positions_get_a_wider_error(table, caplog):
    path = table(("0.jpg", 47.401, 8.5), ("1.jpg", 47.401, 8.5), ("2.jpg", 47.402, 8.5))
    frames, _ = place_frames.listed_frames(path, PlacesConfig())
    assert frames[0].geotag.sigma_m == pytest.approx(32, abs=1)
    assert "rounded to 111 m" in caplog.text


@pytest.mark.parametrize("name", ["frames.csv", "1.jpg"])
def test_an_input_is_not_overwritten(table, name):
    path = table(("1.jpg", 47.4, 8.5))
    with pytest.raises(CtxnavError, match="an input would be overwritten"):
        build([path], path.with_name(name))


def test_a_query_has_a_row_for_each_image_and_no_formula(tmp_path, caplog):
    write_places(tmp_path / "places", database())
    folder = save_images(tmp_path / "seen", count=2)
    shutil.copy(folder / "1.jpg", folder / '=SUM(1,"2").jpg')
    (folder / "2.jpg").write_bytes(b"\xff\xd8")
    query(tmp_path / "places", folder, tmp_path / "matches.csv")
    rows = [(row["file"], row["match_file"]) for row in read_rows(tmp_path / "matches.csv")]
    assert rows == [("0.jpg", "0"), ("1.jpg", "1"), ("2.jpg", ""), ('./=SUM(1,"2").jpg', "1")]
    assert "2.jpg: damaged" in caplog.text
