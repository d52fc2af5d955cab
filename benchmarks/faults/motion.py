"""Faults of the wheels and of the IMU."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.faults.positions import floating
from benchmarks.faults.rigs import FIXES_FULL, RAW_FULL, RTK_FULL, RTK_IMU, RTK_WHEELS
from benchmarks.faults.trials import Fault, Moment
from ctxnav_ros.measurements import GnssEpoch, ImuSample, Measurement, Odometry

_SPIN_MPS = 0.7
_RANGE = np.repeat([0.5, 0.05], 3)  # m/s^2 about the first sample, and rad/s
_BIAS_STEP_RADPS, _DELAY_S = 0.02, 1.0


def spinning(each: Measurement, _: Moment) -> Measurement:
    """Let the wheels turn under a body at rest, whose RTK floats."""
    if isinstance(each, Odometry):
        return replace(each, forward_mps=max(each.forward_mps, _SPIN_MPS))
    return floating(each) if isinstance(each, GnssEpoch) else each


def frozen(sample: ImuSample, at: Moment) -> ImuSample:
    """Repeat the first sample under fresh stamps."""
    first: ImuSample = at.memory.setdefault("sample", sample)
    return replace(first, utc_s=sample.utc_s)


def saturated(sample: ImuSample, at: Moment) -> ImuSample:
    """Clip every axis to a range that ordinary driving exceeds."""
    centre = at.memory.setdefault("centre", np.concatenate([sample.accel_mps2, np.zeros(3)]))
    row = np.concatenate([sample.accel_mps2, sample.gyro_radps])
    row = np.clip(row, centre - _RANGE, centre + _RANGE)
    return replace(sample, accel_mps2=row[:3], gyro_radps=row[3:])


def stepped(sample: ImuSample, at: Moment) -> ImuSample:
    """Add to the bias about the vertical, either way."""
    step_radps = np.array([0.0, 0.0, np.copysign(_BIAS_STEP_RADPS, at.direction.real)])
    return replace(sample, gyro_radps=sample.gyro_radps + step_radps)


def late(sample: ImuSample, at: Moment) -> ImuSample | None:
    """Stamp it late. The last ones are dropped, which would overlap the sound ones."""
    return replace(sample, utc_s=sample.utc_s + _DELAY_S) if at.since_s < 45 - _DELAY_S else None


_imu = partial(
    Fault,
    kind=ImuSample,
    culprit="imu",
    rigs=(RTK_IMU, RAW_FULL, FIXES_FULL),
    duration_s=45.0,
    outage_after_s=15.0,
)

FAULTS = (
    Fault(
        "spinning wheels", object, spinning, "odometry", (RTK_WHEELS, RTK_FULL), 15, when="stopping"
    ),
    _imu("IMU frozen, then an outage", edit=frozen),
    _imu("IMU saturated, then an outage", edit=saturated),
    _imu("gyro bias steps, then an outage", edit=stepped),
    _imu("IMU late, then an outage", edit=late),
)
