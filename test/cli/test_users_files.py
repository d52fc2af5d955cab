"""No command takes a file of the user's, and each replaces its own, also those of release 0.1."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest
import rasterio
from command_line import ctxnav
from fleets import rewrite, write_fleet
from place_routes import save_recording, spot
from stored_files import STORED
from typer.testing import CliRunner

from benchmarks.writers.tables import save_drive, save_table
from ctxnav_ros.cli.app import app
from ctxnav_ros.errors import CtxnavError
from ctxnav_ros.io.outputs.trajectory import TRAJECTORY_FILE
from ctxnav_ros.maps.build.buildings import BUILDINGS_FILE
from ctxnav_ros.sim.scenario import Scenario

RUN = ["trajectory.csv", "smoothed.csv", "config.yaml", "report.html", "rays.gz"]
DEMO = ["truth_simulated.csv", "baseline_simulated.csv", "rays.gz"]
# By --out: the command, and the files that it writes. {0} is the folder of inputs.
COMMANDS = {
    "run": ("run {0}/drive --smooth", [f"run/{name}" for name in RUN]),
    "demo": ("demo", [f"demo/{name}" for name in DEMO]),
    "bag": ("convert {0}/drive", ["bag/bag.mcap", "bag/metadata.yaml"]),
    "masks": ("sky {0}/route/front", ["masks/0.png"]),
    "context.tif": ("map context {0}/run", ["context.tif"]),
    "city.geojson": ("map buildings {0}/demo --workers 1", ["city.geojson", "city.geojson.png"]),
    "route.places": ("places build {0}/geotags.csv", ["route.places"]),
    "matches.csv": ("places query {0}/route.places {0}/route/front", ["matches.csv"]),
    **{
        f"track.{suffix}": ("export {0}/truth.csv", [f"track.{suffix}"])
        for suffix in ("gpx", "kml", "geojson", "tum")
    },
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = shutil.copytree(STORED, tmp_path_factory.mktemp("users") / "inputs")
    save_drive(Scenario(duration_s=8, imu_hz=0), folder / "drive")
    save_recording(folder / "route", count=2)
    rows = [(f"route/front/{index}.jpg", *spot(index)) for index in range(2)]
    save_table(folder / "geotags.csv", "file,lat_deg,lon_deg", rows)
    return folder


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "outputs")


def invoke(command, inputs, out, *options):
    """Run in this process, which spares each case the imports."""
    arguments = [*(word.format(inputs) for word in command.split()), "--out", str(out), *options]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(folder, words, *arguments):
    before = contents(folder)
    with pytest.raises(CtxnavError, match=words):
        invoke(*arguments)
    assert contents(folder) == before


@pytest.mark.parametrize("out", COMMANDS)
def test_the_outputs_of_release_0_1_are_replaced_without_asking(out, inputs, folder):
    command, names = COMMANDS[out]
    before = [(folder / name).stat().st_ino for name in names]
    invoke(command, inputs, folder / out)
    assert all(np.not_equal([(folder / name).stat().st_ino for name in names], before))


@pytest.mark.parametrize("out", COMMANDS)
def test_a_users_file_gives_way_only_to_force_and_the_result_is_ctxnavs(out, inputs, tmp_path):
    command, names = COMMANDS[out]
    arguments, paths = (command, inputs, tmp_path / out), [tmp_path / name for name in names]
    paths[0].parent.mkdir(exist_ok=True)
    for path in paths:
        path.write_text("mine")
        assert_refused(tmp_path, f"{path}: ctxnav did not write it.*--force", *arguments)
        path.unlink()
    for path in paths:
        path.write_text("mine")
        path.chmod(0o444)
    invoke(*arguments, "--force")
    assert b"mine" not in contents(tmp_path).values()
    invoke(*arguments)


def test_a_refusal_is_one_line(inputs, tmp_path):
    (tmp_path / "report.html").write_text("<!doctype html>\n<title>On ctxnav</title>")
    process = ctxnav("run", inputs / "drive", "--out", tmp_path)
    assert (process.returncode, process.stdout) == (1, "")
    assert process.stderr == (
        f"error: {tmp_path}/report.html: ctxnav did not write it as a report; move it, choose"
        " another --out, or replace it with --force\n"
    )


def test_a_run_without_smoothing_removes_only_its_own_smoothed_track(inputs, folder):
    invoke("run {0}/drive", inputs, folder / "run")
    smoothed = folder / "run/smoothed.csv"
    assert not smoothed.exists()
    shutil.copy(folder / "truth.csv", smoothed)
    invoke("run {0}/drive", inputs, folder / "run")
    assert smoothed.read_bytes() == (folder / "truth.csv").read_bytes()


def test_a_trajectory_with_more_columns_is_ctxnavs_but_a_table_of_its_columns_is_not(tmp_path):
    header, row = (STORED / "run/trajectory.csv").read_text().splitlines()[:2]
    (path := tmp_path / "trajectory.csv").write_text(f"{header},fix_type\n{row},rtk\n")
    assert TRAJECTORY_FILE.wrote(path)
    path.write_text(f"{header}\n1717243200.0,48.1,11.2{',' * 10}\n")
    assert not TRAJECTORY_FILE.wrote(path)


FOOTPRINT = {
    "type": "Feature",
    "properties": {"height": 12.5, "confidence": 0.97},
    "geometry": {"type": "Polygon", "coordinates": [(np.eye(3, 2)[[0, 1, 2, 0]] / 3).tolist()]},
}
FOOTPRINTS = f'{{"type": "FeatureCollection", "features": [\n{json.dumps(FOOTPRINT)}\n]}}\n'
XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
ALIKE = {
    "track.tum": "# timestamp tx ty tz qx qy qz qw\n1.000000 0.0000 0.0000 0.0000 0 0 0 1\n",
    "track.gpx": f'{XML}<gpx version="1.1" creator="Garmin">\n<trk><name>ctxnav</name></trk></gpx>',
    "track.kml": f"{XML}<kml >\n<Document><name>ctxnav</name>\n</Document></kml>",
    "track.geojson": FOOTPRINTS.replace('"features"', '"name": "ctxnav", "features"'),
    "city.geojson": FOOTPRINTS,
    "matches.csv": "file,match_file,accepted,checked_by\n0.jpg,0.jpg,1,me\n",
}


@pytest.mark.parametrize("out", ALIKE)
def test_another_programs_file_of_the_same_format_stays(out, inputs, tmp_path):
    (tmp_path / out).write_text(ALIKE[out])
    assert_refused(tmp_path, "did not write it", COMMANDS[out][0], inputs, tmp_path / out)


def test_other_pictures_archives_truths_and_bags_stay(inputs, folder):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 11, 0, -1e-4, 48)}
    rasterio.open(folder / "context.tif", "w", "GTiff", 8, 8, 1, dtype="float32", **place).close()
    PIL.Image.new("RGB", (1200, 600), "white").save(folder / "city.geojson.png")
    with (folder / "route.places").open("wb") as file:
        np.savez(file, names=["a"])
    truth, metadata = folder / "demo/truth_simulated.csv", folder / "bag/metadata.yaml"
    truth.write_text(truth.read_text().replace("17172432", "17000000"))
    metadata.write_text(metadata.read_text().replace("depth: 100", "depth: 10", 1))
    for out in ("context.tif", "city.geojson", "route.places", "demo", "bag"):
        assert_refused(folder, "did not write it", COMMANDS[out][0], inputs, folder / out)


def test_a_learned_map_with_a_building_added_is_the_users(tmp_path):
    learned = (STORED / "city.geojson").read_text()
    (path := tmp_path / "city").write_text(learned.replace("\n]", f",\n{json.dumps(FOOTPRINT)}\n]"))
    assert not BUILDINGS_FILE.wrote(path)


@pytest.mark.parametrize(
    ("writer", "out"),
    [
        ("track.geojson", "city.geojson"),
        ("city.geojson", "track.geojson"),
        ("context.tif", "route.places"),
        ("route.places", "bag/bag.mcap"),
        ("matches.csv", "run/trajectory.csv"),
    ],
)
def test_the_output_of_another_command_stays(writer, out, inputs, folder):
    assert_refused(folder, "did not write it as", COMMANDS[writer][0], inputs, folder / out)


@pytest.mark.parametrize(
    ("command", "out"),
    [
        ("run {0}/drive --truth {0}/run/trajectory.csv", "run"),
        ("convert {0}/bag", "bag"),
        ("map context {0}/run", "run/rays.gz"),
        ("map buildings {0}/demo --buildings {0}/city.geojson", "city.geojson"),
        ("places build {0}/bag", "bag/bag.mcap"),
        ("places build {0}/route", "route/front/1.jpg"),
        ("places build {0}/route --config {0}/run/config.yaml", "run/config.yaml"),
        ("places query {0}/route.places {0}/route/front", "route.places"),
        ("map context {0}/masks/0.png", "masks/0.pgw"),
        ("map context {0}/masks/0.png --set aerial.model={0}/own.onnx", "own.onnx"),
    ],
)
def test_force_never_takes_an_input(command, out, inputs, tmp_path):
    folder = shutil.copytree(inputs, tmp_path / "inputs")
    for name in ("masks/0.pgw", "own.onnx"):
        (folder / name).write_text("mine")
    assert_refused(folder, "an input would be", command, folder, folder / out, "--force")


@pytest.mark.parametrize("out", ["run", "truth.csv"])
def test_force_never_puts_a_bag_in_place_of_another_folder_or_a_file(out, inputs, folder):
    assert_refused(folder, "already exists", "convert {0}/drive", inputs, folder / out, "--force")


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_an_empty_map_never_replaces_a_former_one(options, folder):
    command = "map buildings {0}/run --workers 1"
    assert_refused(folder, "show no building", command, STORED, folder / "city.geojson", *options)
    (run,) = write_fleet(folder, 1, duration_s=20)
    rewrite(run, lambda epochs, _: epochs["context"].fill(np.nan))
    assert_refused(
        folder, "context.enabled", "map context {0}", run, folder / "context.tif", *options
    )


def test_a_first_map_may_be_empty_and_is_replaced_later(tmp_path, caplog):
    invoke("map buildings {0}/run --workers 1", STORED, tmp_path / "city.geojson")
    assert "the map is empty" in caplog.text
    assert BUILDINGS_FILE.wrote(tmp_path / "city.geojson")


def test_only_tiles_are_cleared_from_the_folder_of_tiles(inputs, tmp_path):
    arguments = COMMANDS["city.geojson"][0], inputs, tmp_path / "city.geojson"
    (tiles := tmp_path / "city.geojson.tiles").write_text("mine")
    assert_refused(tmp_path, "a file is in the way", *arguments, "--force")
    tiles.unlink()
    tiles.mkdir()
    building = json.loads((STORED / "city.geojson").read_text())["features"][0]
    (tiles / f"{'0' * 64}.json").write_text(json.dumps([[building], []]))
    (mine := tiles / f"{'1' * 64}.json").write_text('{"cached": true}')
    invoke(*arguments)
    assert list(tiles.iterdir()) == [mine]
