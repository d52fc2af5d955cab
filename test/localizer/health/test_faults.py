"""The rows of the faults benchmark, once each: the bound holds, and the culprit is named."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

from benchmarks.faults import positions, rigs
from benchmarks.faults.table import FAULTS, summary
from benchmarks.faults.trials import estimates, outcome, trials
from ctxnav_ros.measurements import FixQuality
from ctxnav_ros.results import Health
from ctxnav_ros.sim.scenario import Scenario

BY_TITLE = {fault.title: fault for fault in FAULTS}
START_S = Scenario().start_utc_s
DRIVING_S, STOPPING_S, PARKED_S = 42.0, 72.5, 78.0


@cache
def drive(rtk=True, **sensors):
    scenario = Scenario(duration_s=125, gnss_hz=2, stop_s=60, **sensors)
    kind = (0.01, FixQuality.RTK_FIXED) if rtk else (1.5, FixQuality.STANDALONE)
    return rigs.simulated(*kind, scenario)


def tried(fault, recording, at_s, duration_s=15.0, direction=1j):
    """Return a trial's outcome and its estimates. The run starts with the recording."""
    fault = replace(BY_TITLE.get(fault, fault) if isinstance(fault, str) else fault, lead_s=at_s)
    fault = replace(fault, duration_s=duration_s)
    rows = estimates(fault, recording, START_S + at_s, direction)
    return outcome(fault, recording, START_S + at_s, rows), rows


def standing(row, source):
    return next(each for each in row.health if each.source == source)


@pytest.mark.parametrize("title", ["pull at 2 m/s", "leap of 20 m", "wrong RTK fix of 3 m"])
def test_wheels_and_an_imu_outvote_gnss_until_it_returns(title):
    found, rows = tried(title, drive(), DRIVING_S)
    assert found.beyond == found.misnamed_s == 0
    assert found.worst_m < 1.5
    assert found.named_s < 2.5
    assert found.reused_s < 3
    during = standing(rows[20], "gnss")
    assert (during.state, during.reason) == (Health.EXCLUDED, "outvoted by imu and odometry")
    assert during.test_ratio > 0.8
    assert rows[20].solution == "dead_reckoning"
    assert rows[-1].pose.hpl_m < 0.2
    assert not rows[-1].distrusted


@pytest.mark.parametrize("sensors", [{"imu_hz": 0}, {"wheel_hz": 0}])
def test_one_witness_decides_nothing_so_the_bound_covers_both(sensors, caplog):
    slow = replace(BY_TITLE["pull at 2 m/s"], edit=partial(positions.pulled, 1.5))
    found, rows = tried(slow, drive(**sensors), DRIVING_S)
    assert found.beyond <= 1
    assert found.named_s < 3
    assert "GNSS disagrees with" in caplog.text
    assert rows[-1].pose.hpl_m < 0.2


def test_a_leap_is_covered_with_no_other_sensor_until_it_is_undone():
    found, rows = tried("leap of 20 m", drive(rtk=False, imu_hz=0, wheel_hz=0), DRIVING_S)
    assert found.worst_m > 15
    assert found.beyond == 0
    assert standing(rows[20], "gnss").reason == "leapt"
    assert rows[-1].pose.hpl_m < 12


@pytest.mark.parametrize("rtk", [True, False])
@pytest.mark.parametrize("title", ["pull at 0.5 m/s, parked", "wander of 5 m, parked"])
def test_a_parked_robot_stays_where_it_is(title, rtk):
    found, rows = tried(title, drive(rtk), PARKED_S, duration_s=30)
    assert found.moved_m < 0.3
    assert found.beyond == 0
    assert {source for row in rows for source in row.distrusted} <= {"gnss"}


def test_rtk_that_arrives_while_parked_is_taken():
    plain, rtk = drive(rtk=False), drive()
    onset_s = START_S + PARKED_S + 10
    both = replace(rtk, measurements=plain.between(0, onset_s) + rtk.between(onset_s, math.inf))
    unchanged = replace(BY_TITLE["frozen fix"], edit=lambda each, _: each)
    found, rows = tried(unchanged, both, PARKED_S + 12, duration_s=5)
    assert found.worst_m < 0.1
    assert not any(row.distrusted for row in rows)


@pytest.mark.parametrize("sensors", [{}, {"imu_hz": 0}])
def test_wheels_that_spin_in_place_are_named_and_move_nothing(sensors):
    found, _ = tried("spinning wheels", drive(**sensors), STOPPING_S)
    assert found.worst_m < 0.3
    assert found.beyond == 0
    assert found.named_s < 5
    assert found.reused_s < 5


@pytest.mark.parametrize("fault", ["IMU frozen", "IMU saturated", "gyro bias steps", "IMU late"])
def test_the_bound_holds_in_an_outage_after_a_fault_of_the_imu(fault, data_dir):
    fault, recording = BY_TITLE[f"{fault}, then an outage"], rigs.recording(rigs.RTK_IMU, data_dir)
    onset_s, direction = next(trials(fault, recording, 1))
    found = outcome(fault, recording, onset_s, estimates(fault, recording, onset_s, direction))
    assert summary(fault, [found])["beyond_percent"] < (10 if "late" in fault.title else 5)
    assert found.named_s < 15 or fault.title.startswith("IMU late")  # that needs a manoeuvre


def test_the_wheels_carry_on_when_the_imu_freezes():
    found, rows = tried("IMU frozen, then an outage", drive(), DRIVING_S, duration_s=35)
    assert all(row.pose for row in rows)
    assert found.worst_m < 5
    assert standing(rows[5], "imu").reason == "frozen"
    assert not any("odometry" in row.distrusted for row in rows)


@pytest.mark.parametrize("rig", [rigs.RTK_IMU, rigs.CAR, rigs.ROBOT])
def test_sound_motion_sensors_of_real_recordings_are_left_alone(rig, data_dir):
    recording = rigs.recording(rig, data_dir)
    unchanged = replace(BY_TITLE["frozen fix"], edit=lambda each, _: each, duration_s=2000)
    rows = estimates(unchanged, recording, recording.truth.utc_s[0], 1)
    assert np.mean([bool({"imu", "odometry"} & {*row.distrusted}) for row in rows]) < 0.01
