"""`ctxnav export`, read back by other parsers than its writers."""

import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from ctxnav_ros.cli.export import export
from ctxnav_ros.errors import CtxnavError

NAME = "<b>&\"é\x01' ]]> $x %s"
# Eastwards over the 180th meridian, then an outage, then north. 1e-5 degrees are 1.07 m of east.
ROWS = """utc_s,lat_deg,lon_deg,height_m,heading_deg,hpl_m,context
1700000000.0,,,,,,unknown
1700000001.0,-16.8,179.99998,60,,3,open_sky
1700000002.0,-16.8,179.99999,60,90,4,open_sky
1700000003.0,-16.79998,-179.99999,62,90,3,open_sky
1700000004.25,-16.8,-179.99998,60,,3,water
1700000005.0,,,,,,deep_indoor
1700000006.0,-16.7999,-179.9999,60,0,9,water
1700000060.0,-16.7998,-179.9999,,0,9,water
1700000061.0,-16.7997,-179.9999,,0,9,water
"""


def invoke(*arguments):
    app = typer.Typer()
    app.command()(export)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def run(tmp_path):
    (tmp_path / NAME).mkdir()
    (tmp_path / NAME / "trajectory.csv").write_text(ROWS)
    return tmp_path / NAME


def exported(source, suffix, *options):
    out = source.parent / f"out{suffix}"
    assert invoke(source, "--out", out, *options).exit_code == 0
    return out


def test_gpx_has_a_segment_between_gaps_and_names_stay_text(run):
    track = ElementTree.parse(exported(run, ".GPX")).find("{http://www.topografix.com/GPX/1/1}trk")
    assert track.findtext("{*}name") == NAME.replace("\x01", "\ufffd")
    segments = track.findall("{*}trkseg")
    assert [len(segment) for segment in segments] == [4, 1, 2]
    assert segments[0][3].attrib == {"lat": "-16.800000000", "lon": "-179.999980000"}
    assert segments[0][3].findtext("{*}time") == "2023-11-14T22:13:24.250Z"
    assert segments[2][0].find("{*}ele") is None


def test_gpx_and_kml_are_over_sea_level_and_geojson_over_the_ellipsoid(tmp_path):
    berlin = tmp_path / "truth.csv"  # where sea level is 39.5 m over the ellipsoid
    berlin.write_text("utc_s,lat_deg,lon_deg,height_m\n1,52.51,13.37,76\n2,52.5101,13.37,76\n")
    point = ElementTree.parse(exported(berlin, ".gpx")).find(".//{*}trkpt")
    over_sea_m = float(point.findtext("{*}ele"))
    assert over_sea_m == pytest.approx(36.5, abs=1)
    assert over_sea_m + float(point.findtext("{*}geoidheight")) == pytest.approx(76, abs=0.002)
    line = ElementTree.parse(exported(berlin, ".kml")).findtext(".//{*}coordinates")
    assert line.split()[0] == f"13.37,52.51,{over_sea_m:g}"
    (feature,) = json.loads(exported(berlin, ".geojson").read_text())["features"]
    assert feature["geometry"]["coordinates"] == [[13.37, 52.51, 76], [13.37, 52.5101, 76]]


def test_geojson_is_cut_at_the_180th_meridian_at_gaps_and_by_context(run):
    collection = json.loads(exported(run, ".geojson").read_text(), parse_constant=pytest.fail)
    assert collection["name"] == NAME
    west, east, *_, last = (f["geometry"]["coordinates"] for f in collection["features"])
    assert (west[-1], east[0]) == ([180, -16.79999, 61], [-180, -16.79999, 61])
    assert last == [[-179.9999, -16.7998], [-179.9999, -16.7997]]
    properties = [feature["properties"] for feature in collection["features"]]
    assert [p["context"] for p in properties] == ["open_sky"] * 2 + ["water"] * 3
    assert (properties[0]["max_hpl_m"], properties[0]["start"]) == (4, "2023-11-14T22:13:21.000Z")


def test_kml_is_coloured_by_context_and_never_spans_the_globe(run):
    document = ElementTree.parse(exported(run, ".kml")).find("{*}Document")
    assert document.findtext("{*}name") == NAME.replace("\x01", "\ufffd")
    assert document.findtext("{*}Placemark/{*}styleUrl") == "#open_sky"
    assert document.findtext("{*}Style[@id='open_sky']//{*}color") == "ffe8ae45"  # alpha, b, g, r
    lines = document.findall(".//{*}LineString/{*}coordinates")
    spans = [np.ptp([float(point.split(",")[0]) for point in line.text.split()]) for line in lines]
    assert len(spans) == 3
    assert max(spans) < 1e-4


def test_tum_is_east_north_up_with_unit_quaternions(run):
    out = exported(run, ".tum")
    poses = np.loadtxt(out, delimiter=" ")
    assert poses.shape == (7, 8)
    assert poses[3, :4] == pytest.approx([1700000004.25, 4.264, 0, 0], abs=0.005, rel=0)
    assert poses[-1, 2:4] == pytest.approx([33.2, 0], abs=0.05)
    east, north = [0, 0, 0, 1], [0, 0, math.sqrt(0.5), math.sqrt(0.5)]
    assert poses[:, 4:] == pytest.approx(np.array([east] * 4 + [north] * 3), abs=1e-5)
    assert "--origin -16.8,179.99998,60\n" in out.read_text()


def test_tum_takes_an_origin_and_turns_headings_into_its_frame(tmp_path):
    (path := tmp_path / "far.csv").write_text("utc_s,lat_deg,lon_deg,heading_deg\n1,60,11,0\n")
    pose = np.loadtxt(exported(path, ".txt", "--origin", "60,10,0"))
    assert pose[1] == pytest.approx(55_797, abs=5)
    meridians_converge_deg = math.sin(math.radians(60))
    yaw_deg = 2 * math.degrees(math.atan2(*pose[6:]))
    assert yaw_deg == pytest.approx(90 + meridians_converge_deg, abs=0.001)


def test_refusals_leave_no_file(run, tmp_path):
    assert invoke(run, "--out", tmp_path / "a.shp").exit_code == 2
    assert invoke(run, "--out", tmp_path / "a.tum", "--origin", "91,0,0").exit_code == 2
    (empty := tmp_path / "empty.txt").write_text(ROWS[: ROWS.index("1700000001")])
    for source, out, cause in [
        (empty, "a.gpx", "no row has a position"),
        (empty, "empty.txt", "overwritten"),
        (tmp_path, "a.gpx", "no such file"),
    ]:
        with pytest.raises(CtxnavError, match=cause):
            invoke(source, "--out", tmp_path / out)
    assert {path.name for path in tmp_path.iterdir()} == {NAME, "empty.txt"}
