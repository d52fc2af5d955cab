"""The barometer and the magnetometer, from tables and bags."""

import numpy as np
import pytest
from command_line import ctxnav, read_rows
from gtsam import Pose3, Rot3
from hovering import hover
from ros_messages import ENCODER, T0, assert_equal, fix, imu, read, record, transforms

from benchmarks.writers.tables import save_table
from ctxnav_ros.config import Config
from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.formats.bag.writer import write_bag
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.measurements import GnssEpoch, ImuSample, MagneticField, Pressure

FIELD_T = np.array([10e-6, 20e-6, -44e-6])
PRESSURE, FIELD = "utc_s,pressure_pa", "utc_s,mx_t,my_t,mz_t"


@pytest.fixture
def flight(tmp_path):
    folder, flown = tmp_path / "flight", list(hover())
    folder.mkdir()
    for kind, header, cells in (
        (GnssEpoch, "utc_s,lat_deg,lon_deg,height_m", lambda m: (48, 11, m.fix.height_m)),
        (
            ImuSample,
            "utc_s,ax_mps2,ay_mps2,az_mps2,gx_radps,gy_radps,gz_radps",
            lambda m: (*m.accel_mps2, *m.gyro_radps),
        ),
        (Pressure, PRESSURE, lambda m: (m.pressure_pa,)),
        (MagneticField, FIELD, lambda m: m.field_t),
    ):
        rows = [(m.utc_s, *cells(m)) for m in flown if isinstance(m, kind)]
        save_table(folder / f"{kind.__name__}.csv", header, rows)
    return folder


def pressure(utc_s, pressure_pa=96_000.0):
    return ENCODER.measurement(Pressure(utc_s, pressure_pa))[0][1]


def field(utc_s, field_t=FIELD_T, frame="imu_link"):
    message = ENCODER.measurement(MagneticField(utc_s, field_t))[0][1]
    message.header.frame_id = frame
    return message


def bag_of(tmp_path, topics):
    """Record ten seconds of fixes, then of each topic's message for that time."""
    topics = {"/fix": fix} | topics
    rows = [
        (T0 + second + order / 100, topic, message(T0 + second))
        for second in range(10)
        for order, (topic, message) in enumerate(topics.items())
    ]
    return record(tmp_path / "bag", rows)


def test_a_hovering_uav_gets_its_heading_and_holds_its_height_through_an_outage(flight, tmp_path):
    def last_row(out):
        settings = "--set", "platform=aerial", "--set", "imu.declination_deg=8"
        assert ctxnav("run", flight, "--out", tmp_path / out, *settings).returncode == 0
        return read_rows(tmp_path / out / "trajectory.csv")[-1]

    row = last_row("both")
    assert float(row["heading_deg"]) == pytest.approx(60, abs=2)
    assert float(row["height_m"]) == pytest.approx(550, abs=1)
    (flight / "Pressure.csv").unlink()
    assert abs(float(last_row("no barometer")["height_m"]) - 550) > 5


def test_both_survive_a_bag(flight, tmp_path):
    counts = write_bag(tmp_path / "bag", read(flight), Config())
    assert counts["/pressure"] == counts["/imu/mag"] == 1400
    for kind in (Pressure, MagneticField):
        assert_equal(read(tmp_path / "bag", kind), read(flight, kind))


@pytest.mark.parametrize(
    ("header", "cells", "unit"),
    [
        (PRESSURE, (960.0,), "hPa"),
        (PRESSURE, (96.0,), "kPa"),
        (FIELD, FIELD_T * 1e6, "microtesla"),
        (FIELD, FIELD_T * 1e4, "gauss"),
        (FIELD, FIELD_T * 1e11, "another unit"),
    ],
)
def test_a_table_in_the_wrong_unit_is_refused_with_that_unit(flight, header, cells, unit):
    save_table(flight / "other.csv", header, [(T0 + second, *cells) for second in range(10)])
    with pytest.raises(InputError, match=f"other.csv: .* seems to be in {unit}"):
        read(flight)


def test_impossible_rows_are_skipped(flight):
    save_table(
        flight / "Pressure.csv", PRESSURE, [(T0, 96e3), (T0 + 1, 0), (T0 + 2, ""), (T0 + 3, 95e3)]
    )
    assert read(flight, Pressure) == [Pressure(T0, 96e3), Pressure(T0 + 3, 95e3)]


def test_a_magnetometer_is_turned_into_the_frame_of_the_imu(tmp_path):
    imu_place, own_place = Pose3(Rot3.Roll(np.pi), [0, 0, 0]), Pose3(Rot3.Yaw(np.pi / 2), [1, 0, 0])
    static = transforms(("base_link", "imu_link", imu_place), ("base_link", "mag", own_place))
    topics = {"/tf_static": lambda _: static, "/imu": imu, "/mag": lambda s: field(s, frame="mag")}
    fields_t = [m.field_t for m in read(bag_of(tmp_path, topics), MagneticField)]
    np.testing.assert_allclose(fields_t, [[-20e-6, -10e-6, 44e-6]] * 10)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (lambda s: pressure(s, 960.0), "not in Pa"),
        (lambda s: pressure(s, np.nan), "not in Pa"),
        (lambda s: pressure(s - T0 + 100), "another clock"),
        (lambda s: field(s + 3600), "another clock"),
        (lambda s: field(s, FIELD_T * 1e6), "tesla"),
        (lambda s: field(s, frame="mag"), "/tf_static"),
    ],
)
def test_unusable_messages_are_counted_and_the_bag_still_runs(tmp_path, message, cause):
    recording = open_recording([bag_of(tmp_path, {"/imu": imu, "/extra": message})], Config())
    assert {type(m) for m in recording.measurements()} == {GnssEpoch, ImuSample}
    assert [count for what, count in recording.skipped.items() if cause in what] == [10]


def test_a_barometer_that_speaks_before_an_imu_on_another_clock_does_no_harm(tmp_path):
    bag = bag_of(tmp_path, {"/baro": pressure, "/imu": lambda s: imu(s - T0 + 100)})
    assert all(abs(m.utc_s - T0) < 11 for m in read(bag))


def test_the_static_pressure_is_read_beside_a_pitot_tube(tmp_path):
    topics = {"/imu/diff_pressure": lambda s: pressure(s, 3.0), "/imu/static_pressure": pressure}
    assert len(read(bag_of(tmp_path, topics), Pressure)) == 10


def test_of_two_barometers_none_is_read_until_one_is_chosen(tmp_path, caplog):
    bag = bag_of(tmp_path, {"/one": pressure, "/two": lambda s: pressure(s, 95e3)})
    assert not read(bag, Pressure)
    assert "ros.bag.pressure_topic" in caplog.text
    config = config_from_dotted({"ros.bag.pressure_topic": "/two"})
    assert {m.pressure_pa for m in read(bag, Pressure, config)} == {95e3}
