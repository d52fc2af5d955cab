"""The doctor's delay on a real walk, whose IMU the vertical bounce shows to be in step."""

from dataclasses import replace

import pytest

from ctxnav_ros.config import Config
from ctxnav_ros.doctor.clocks import imu_delay_s
from ctxnav_ros.doctor.traces import Traces
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.measurements import ImuSample


def test_an_antenna_held_ahead_of_a_walker_is_not_taken_for_a_late_imu(data_dir):
    in_step, late = Traces(Config()), Traces(Config())
    for each in open_recording([data_dir / "gnss/walk_ubx"], Config()).measurements():
        in_step.add(each)
        late.add(replace(each, utc_s=each.utc_s + 18) if isinstance(each, ImuSample) else each)
    assert abs(imu_delay_s(in_step) or 0.0) < 0.1
    assert imu_delay_s(late) == pytest.approx(18, abs=1)
