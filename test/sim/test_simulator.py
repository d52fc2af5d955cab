"""The simulator's sensors agree with its truth, by physics that the simulator does not share."""

import itertools
import pickle
import tracemalloc
from collections import defaultdict

import gtsam
import numpy as np
import pytest

from ctxnav_ros import geodesy
from ctxnav_ros.gnss.geometry import ranges_and_directions, receiver_range_rates_mps
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.measurements import GnssEpoch, ImuSample, Odometry
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.raycast import Walls
from ctxnav_ros.sim.route import LAP_S
from ctxnav_ros.sim.scenario import Scenario


def of_kind(drive, kind):
    return [m for m in drive.measurements() if isinstance(m, kind)]


def ecef(truth):
    return geodesy.to_ecef(truth.lat_deg, truth.lon_deg, truth.height_m)


def street(*tops_m):
    """Walls 10 m west and 20 m east of the origin, facing each other."""
    ends_m = np.array([[[-10.0, -99], [20, 99]], [[-10, 99], [20, -99]]])
    return Walls(*ends_m, np.array(tops_m))


def from_the_west(*elevations_deg):
    return geodesy.direction_enu(np.array(elevations_deg), np.full(len(elevations_deg), 270.0))


def test_a_blocked_signal_arrives_late_off_the_opposite_wall():
    paths = street(20.0, 40.0).trace(np.zeros(3), from_the_west(45.0, 80.0, 10.0))
    assert paths.direct.tolist() == [False, True, False]
    # The high one would bounce above the roof; the low one is stopped on its way to the wall.
    assert paths.wall.tolist() == [1, -1, -1]
    assert paths.extra_m == pytest.approx([2 * 20 * np.sqrt(0.5), 0, 0])
    assert paths.arrival[0] == pytest.approx([np.sqrt(0.5), 0, np.sqrt(0.5)])


def test_a_reflection_needs_a_clear_path_from_the_wall_to_the_antenna():
    starts_m, ends_m = np.array([[20.0, 99], [5, -9]]), np.array([[20.0, -99], [5, 9]])
    for screen_m, wall in ((4.0, 0), (6.0, -1)):
        walls = Walls(starts_m, ends_m, np.array([40.0, screen_m]))
        assert walls.trace(np.zeros(3), from_the_west(45.0)).wall.tolist() == [wall]


def test_a_seed_repeats_and_a_shorter_drive_is_a_prefix():
    def stream(**options):
        return list(map(pickle.dumps, Drive(Scenario(**options)).measurements()))

    short = stream(duration_s=3)
    assert stream(duration_s=15)[: len(short)] == short
    assert stream(duration_s=3, seed=1) != short


def test_sensors_come_in_time_order_at_their_rates():
    drive = Drive(Scenario(duration_s=12, gnss_hz=5, imu_hz=200, wheel_hz=0, gnss="view"))
    stamps = [m.utc_s for m in drive.measurements()]
    assert stamps == sorted(stamps)
    assert [len(of_kind(drive, kind)) for kind in (GnssEpoch, ImuSample, Odometry)] == [60, 2400, 0]
    assert all(e.fix and e.view and not e.signals for e in of_kind(drive, GnssEpoch))


def test_each_context_leaves_its_mark_on_reception():
    drive, epochs = Drive(Scenario()), defaultdict(list)
    for epoch in of_kind(drive, GnssEpoch):
        epochs[drive.truth_at(epoch.utc_s).context].append(epoch)

    def heard(label):
        return np.concatenate([epoch.view.cn0_dbhz > 0 for epoch in epochs[label]]).mean()

    def cn0_dbhz(label):
        return np.concatenate([epoch.signals.cn0_dbhz for epoch in epochs[label]]).mean()

    assert heard(ContextLabel.URBAN_CANYON) < 0.7 < heard(ContextLabel.DENSE_FOREST)
    assert cn0_dbhz(ContextLabel.DENSE_FOREST) < cn0_dbhz(ContextLabel.OPEN_SKY) - 6
    assert {(e.fix, e.view.sats, e.signals) for e in epochs[ContextLabel.DEEP_INDOOR]} == {
        (None, (), None)
    }


def test_reflected_ranges_are_late_and_direct_ones_are_not():
    drive, late_m = Drive(Scenario(start_s=55, duration_s=70, systems="G")), defaultdict(list)
    for epoch in of_kind(drive, GnssEpoch):
        ranges_m, _ = ranges_and_directions(epoch.signals, ecef(drive.truth_at(epoch.utc_s)))
        direct = np.isin(epoch.signals.sats, list(drive.direct_sats(epoch.utc_s)))
        errors_m = epoch.signals.pseudorange_m - ranges_m
        for is_direct in (True, False):
            late_m[is_direct] += list(errors_m[direct == is_direct] - errors_m[direct].mean())
    assert np.std(late_m[True]) < 2
    assert np.median(late_m[False]) > 8


@pytest.mark.parametrize("origin", [(0.0, 0.0, 0.0), (-17.0, 179.9999, 30.0), (78.0, 15.0, 10.0)])
def test_open_sky_signals_solve_to_the_antenna_anywhere(origin):
    drive = Drive(Scenario(origin=origin, duration_s=30, antenna_body_m=(20.0, 0.0, 0.0)))
    for epoch in of_kind(drive, GnssEpoch)[::5]:
        truth = drive.truth_at(epoch.utc_s)
        ahead = geodesy.direction_enu(np.zeros(1), np.array([truth.heading_deg]))[0]
        antenna_m = ecef(truth) + 20 * ahead @ geodesy.enu_from_ecef(*origin[:2])
        assert np.linalg.norm(solve_position(epoch.signals).position_ecef_m - antenna_m) < 4
        assert np.linalg.norm(ecef(epoch.fix) - antenna_m) < 4


def test_doppler_gives_the_velocity_and_the_carrier_integrates_it():
    drive = Drive(Scenario(start_s=16, duration_s=2, systems="G"))
    epoch, later = of_kind(drive, GnssEpoch)
    first, second, truth = epoch.signals, later.signals, drive.truth_at(epoch.utc_s)
    _, directions = ranges_and_directions(first, ecef(truth))
    design = np.column_stack([-directions, np.ones(len(directions))])
    velocity_mps = np.linalg.lstsq(design, receiver_range_rates_mps(first, directions), None)[0][:3]
    enu_from_ecef = geodesy.enu_from_ecef(truth.lat_deg, truth.lon_deg)
    assert enu_from_ecef @ velocity_mps == pytest.approx(truth.velocity_enu_mps, abs=0.15)
    assert first.slipped.all()
    assert not second.slipped.any()
    mean_rate_mps = (first.range_rate_mps + second.range_rate_mps) / 2
    assert second.carrier_m - first.carrier_m == pytest.approx(mean_rate_mps, abs=0.15)


def test_a_late_and_tilted_imu_integrates_to_the_truth_through_a_turn():
    rpy_deg, delay_s = (170.0, 10.0, -60.0), 0.3
    drive = Drive(Scenario(duration_s=30, imu_mounting_rpy_deg=rpy_deg, imu_delay_s=delay_s))
    body_from_imu = gtsam.Rot3.RzRyRx(*np.radians(rpy_deg)).matrix()
    samples = of_kind(drive, ImuSample)
    accel = np.array([body_from_imu @ sample.accel_mps2 for sample in samples])
    gyro = np.array([body_from_imu @ sample.gyro_radps for sample in samples])
    at_rest, turn = slice(0, 400), slice(1150, 1325)  # the turn's end is left out, to see the delay
    assert accel[at_rest].mean(axis=0) == pytest.approx([0, 0, 9.807], abs=0.2)

    start, end = (drive.truth_at(samples[i].utc_s - delay_s) for i in (turn.start, turn.stop))
    turned_rad = np.cumsum(gyro[turn, 2] - gyro[at_rest, 2].mean()) / 50
    yaw_rad = np.radians(90 - start.heading_deg) + turned_rad
    level_mps2 = (accel[turn] - accel[at_rest].mean(axis=0)) @ [1, 1j, 0] * np.exp(1j * yaw_rad)
    change_mps = (end.velocity_enu_mps - start.velocity_enu_mps) @ [1, 1j, 0]
    assert np.degrees(turned_rad[-1]) == pytest.approx(start.heading_deg - end.heading_deg, abs=0.6)
    assert abs(level_mps2.sum() / 50 - change_mps) < 0.15 < abs(change_mps) / 20


def test_wheels_cover_a_closed_lap_at_their_scale():
    drive = Drive(Scenario(wheel_scale=1.05, imu_hz=0, gnss="fix"))
    path_m = np.array([ecef(truth) for truth in drive.truth()])
    length_m = np.linalg.norm(np.diff(path_m, axis=0), axis=1).sum()
    wheel_m = sum(sample.forward_mps for sample in of_kind(drive, Odometry)) / 10
    assert wheel_m == pytest.approx(1.05 * length_m, rel=0.003)
    just_before = drive.truth_at(drive.scenario.start_utc_s + LAP_S - 0.01)
    assert np.linalg.norm(ecef(just_before) - path_m[0]) < 0.001


def test_a_ten_hour_drive_streams_in_little_memory():
    list(Drive(Scenario(duration_s=2)).measurements())  # what is loaded on first use does not count
    tracemalloc.start()
    stream = Drive(Scenario(duration_s=36_000)).measurements()
    count = sum(1 for _ in itertools.islice(stream, 20_000))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 20_000
    assert peak_bytes < 2e6
