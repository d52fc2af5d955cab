"""What holds for any place, instant, lens or table. The examples are the same on every run."""

import math
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import cv2
import numpy as np
import pymap3d
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from input_files import read, sentence, write

from ctxnav_ros import geodesy
from ctxnav_ros.aids.aerial.view import BODY_FROM_DOWNWARD, levelled
from ctxnav_ros.gnss import gps_time
from ctxnav_ros.io.formats.csv.rows import parse_number, parse_stamp
from ctxnav_ros.io.formats.receiver.framing import Framer, ubx_frame
from ctxnav_ros.io.formats.receiver.nmea import parse_sentence
from ctxnav_ros.io.reading import split_lines
from ctxnav_ros.measurements import Calibration
from ctxnav_ros.vision.sky.lens import Lens

quick = settings(derandomize=True, deadline=None, max_examples=60)

# With the poles, the equator, Greenwich, a UTM zone's border and the 180th meridian.
LATS = st.sampled_from([-90.0, 0.0, 90.0]) | st.floats(-90, 90)
LONS = st.sampled_from([-180.0, 0.0, 6.0, 180.0]) | st.floats(-180, 180)
STAMPS = st.integers(gps_time.GPS_EPOCH_S, 4_000_000_000)
DISTORTIONS = st.tuples(*(st.floats(-size, size) for size in (0.3, 0.05, 0.01, 0.002)))


def pieces(content, cuts):
    ends = sorted(cut % (len(content) + 1) for cut in cuts)
    return [content[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


@quick
@given(LATS, LONS, st.floats(-500, 30_000))
def test_any_place_survives_the_trip_through_ecef(lat_deg, lon_deg, height_m):
    position_m = geodesy.to_ecef(lat_deg, lon_deg, height_m)
    place = geodesy.to_geodetic(position_m)
    assert math.dist(geodesy.to_ecef(*place), position_m) < 1e-4
    assert (place[0], place[2]) == pytest.approx((lat_deg, height_m), abs=1e-4)


@quick
@given(LATS, LONS, st.floats(-89, 89), st.floats(0, 360))
def test_local_axes_and_directions_agree_with_pymap3d(lat_deg, lon_deg, elevation, azimuth):
    direction = geodesy.direction_enu(np.array([elevation]), np.array([azimuth]))
    offset_m = np.subtract(
        pymap3d.aer2ecef(azimuth, elevation, 1e3, lat_deg, lon_deg, 0),
        pymap3d.geodetic2ecef(lat_deg, lon_deg, 0),
    )
    axes = geodesy.enu_from_ecef(lat_deg, lon_deg)
    assert axes @ offset_m == pytest.approx(1e3 * direction[0], abs=1e-6)
    again = geodesy.direction_enu(*geodesy.elevation_azimuth_deg(direction))
    assert again == pytest.approx(direction, abs=1e-12)


@quick
@given(LATS, LONS, st.tuples(st.floats(-3e3, 3e3), st.floats(-3e3, 3e3)))
def test_a_local_plane_keeps_distances_across_any_border(lat_deg, lon_deg, point_m):
    plane = geodesy.Plane(lat_deg, lon_deg)
    place = plane.to_geodetic(np.array(point_m))
    apart_m = math.dist(geodesy.to_ecef(*place, 0), geodesy.to_ecef(lat_deg, lon_deg, 0))
    assert apart_m == pytest.approx(math.hypot(*point_m), abs=0.005)
    assert plane.from_geodetic(*place) == pytest.approx(point_m, abs=0.005)


@quick
@given(STAMPS, st.sampled_from([gps_time.DAY_S, gps_time.WEEK_S]), st.floats(-0.49, 0.49))
def test_a_time_of_day_or_week_is_placed_by_a_rough_date(stamp_s, period_s, error):
    near_s = stamp_s + error * period_s
    assert gps_time.nearest_repeat(stamp_s % period_s, period_s, near_s) == stamp_s


@quick
@given(STAMPS, st.integers(0, 999), st.integers(-48, 56), st.sampled_from("T "))
def test_an_iso_time_of_any_zone_is_its_unix_time(stamp_s, milliseconds, quarters, separator):
    moment = datetime.fromtimestamp(stamp_s, UTC) + timedelta(milliseconds=milliseconds)
    text = moment.astimezone(timezone(timedelta(minutes=15 * quarters))).isoformat(separator)
    assert parse_stamp(text) == pytest.approx(stamp_s + milliseconds / 1e3, abs=1e-6, rel=0)


@quick
@given(DISTORTIONS, st.floats(0, 2 * math.pi))
def test_a_fisheye_maps_each_angle_to_its_own_pixel_as_opencv_does(distortion, around_rad):
    angles_rad = np.radians(np.arange(1.0, 89.0, 2))
    outward = np.array([math.cos(around_rad), math.sin(around_rad)])
    directions = np.column_stack([np.outer(np.sin(angles_rad), outward), np.cos(angles_rad)])
    pixels = Lens((300, 310, 640, 470), distortion).project(directions)
    reached = np.isfinite(pixels[:, 0])
    matrix = np.array([[300, 0, 640], [0, 310, 470], [0, 0, 1.0]])
    still = np.zeros(3), np.zeros(3), matrix, np.array(distortion)
    assert reached[:20].all()
    assert (np.diff((pixels[reached] - (640, 470)) @ outward) > 0).all()
    expected = cv2.fisheye.projectPoints(directions[None], *still)[0][0]
    assert pixels[reached] == pytest.approx(expected[reached])


@settings(quick, max_examples=20)
@given(
    st.sampled_from(["plumb_bob", "equidistant"]),
    st.floats(-0.1, 0.1),
    st.tuples(*[st.floats(-0.2, 0.2)] * 4),
)
def test_a_mark_on_the_ground_keeps_its_place_through_any_lens_and_tilt(model, k1, draws):
    right, forward, *tilt = draws
    up = np.array([*tilt, 1.0]) / math.hypot(*tilt, 1.0)
    level_forward = np.array([1.0, 0.0, 0.0]) - up[0] * up
    level_forward /= np.linalg.norm(level_forward)
    ray = (forward * level_forward + right * np.cross(level_forward, up) - up) @ BODY_FROM_DOWNWARD
    matrix, distortion = np.array([[200, 0, 160], [0, 200, 150], [0, 0, 1.0]]), (k1, 0.0, 0.0, 0.0)
    project = (cv2.projectPoints, cv2.fisheye.projectPoints)[model == "equidistant"]
    pixel = project(ray[None, None], np.zeros(3), np.zeros(3), matrix, np.array(distortion))[0]
    squares_px2 = ((np.mgrid[:320, :300].T - pixel) ** 2).sum(axis=2, keepdims=True)
    frame = np.uint8(255 * np.exp(-squares_px2 / 50)).repeat(3, axis=2)
    lens = Calibration((320, 300), (200, 200, 160, 150), model, distortion)
    view = levelled(frame, lens, BODY_FROM_DOWNWARD, up)
    points = view.points(*np.indices(view.seen.shape)[::-1])
    mark = np.average(points, weights=view.image[..., 0])
    assert mark == pytest.approx(complex(right, forward), abs=0.002)


@quick
@given(st.floats(-1e9, 1e9), st.sampled_from(["{!r}", " {:+.17E} "]), st.sampled_from(".,"))
def test_a_number_reads_back_with_either_decimal_mark(value, form, mark):
    assert parse_number(form.format(value).replace(".", mark)) == value


@quick
@given(
    st.lists(st.tuples(st.floats(1, 89), st.floats(-180, 180), st.floats(0, 9e3)), min_size=1),
    st.sampled_from([",.", ";,", ";.", "\t,", "|."]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "A title, and more\n\n"]),
    st.randoms(use_true_random=False),
)
def test_a_table_gives_its_values_however_it_is_saved(fixes, marks, ending, top, chance):
    rows = [[1.7e9 + index, *fix] for index, fix in enumerate(fixes)]
    saved = [[repr(value).replace(".", marks[1]) for value in row] + ["note"] for row in rows]
    saved = chance.sample(saved, len(saved)) + chance.choices(saved, k=2)
    header, order = ["utc_s", "Lat_deg", "LON_DEG", "height_m", "extra"], chance.sample(range(5), 5)
    lines = [marks[0].join(row[at] for at in order) + ending for row in [header, *saved]]
    with tempfile.TemporaryDirectory() as folder:
        epochs = read(write(Path(folder, "log"), top + "".join(lines)))[0]
    assert [[e.utc_s, e.fix.lat_deg, e.fix.lon_deg, e.fix.height_m] for e in epochs] == rows


@quick
@given(st.integers(-89_999_999, 89_999_999), st.integers(-179_999_999, 179_999_999))
def test_a_sentence_gives_its_place_in_any_hemisphere(lat_microdeg, lon_microdeg):
    def angle(microdeg, digits, sides):
        degrees, rest = divmod(abs(microdeg), 10**6)
        return f"{degrees:0{digits}d}{rest * 60e-6:08.5f},{sides[microdeg < 0]}"

    place = f"{angle(lat_microdeg, 2, 'NS')},{angle(lon_microdeg, 3, 'EW')}"
    report = parse_sentence(sentence(f"GNGGA,120000,{place},1,8,1,545.4,M,-46.9,M,,").strip())
    expected = lat_microdeg / 1e6, lon_microdeg / 1e6, 498.5
    assert report.position == pytest.approx(expected, abs=1e-9, rel=0)


@quick
@given(
    st.lists(st.tuples(st.binary(max_size=30), st.binary(max_size=30), st.booleans()), max_size=8),
    st.lists(st.integers(0, 1000), max_size=10),
)
def test_frames_are_found_among_any_noise_and_in_any_pieces(parts, cuts):
    frames = [
        ubx_frame(1, 7, payload) if is_ubx else sentence(f"GPTXT,{payload.hex()}").strip()
        for _, payload, is_ubx in parts
    ]
    stream = b"".join(noise + frame for (noise, _, _), frame in zip(parts, frames, strict=True))
    framer = Framer(Counter())
    found = [frame for piece in pieces(stream, cuts) for _, frame in framer.split(piece)]
    assert found + [frame for _, frame in framer.split(b"", final=True)] == frames


@quick
@given(st.text("ab é€,\r\n", max_size=40), st.lists(st.integers(0, 1000), max_size=10))
def test_lines_do_not_depend_on_where_a_file_is_cut_into_chunks(text, cuts):
    assert list(split_lines(pieces(text.encode(), cuts))) == text.splitlines(keepends=True)
