"""How late a sensor's stamps are: the shift at which it best tells of the motion that GNSS saw."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctxnav_ros.doctor.traces import Integral, Traces
from ctxnav_ros.measurements import Array
from ctxnav_ros.motion import from_fixes

MAX_DELAY_S = 40.0  # TAI, the furthest of the usual time scales, is 37 s from UTC

_COARSE_S, _FINE_S = 0.5, 0.02
_MAX_ACCEL_MPS2 = 6.0  # more is a jump of the fixes
# An antenna ahead of the axle, or of a walker, turns early by that distance over the speed.
_BRISK_MPS, _LONGEST_LEAD_S = 3.0, 1.5
_MIN_ROWS = 20
_BLOCK_S = 7.0
_MAX_MISFIT = 0.75  # what is left of the variation
_HALVES_AGREE_S = 0.25


class _Account(NamedTuple):
    """What GNSS says of one quantity over some intervals, and which columns sense it."""

    starts_s: Array
    ends_s: Array
    values: Array
    columns: slice

    def half(self, parity: int) -> "_Account":
        rows = self.starts_s // _BLOCK_S % 2 == parity
        return _Account(self.starts_s[rows], self.ends_s[rows], self.values[rows], self.columns)


def imu_delay_s(traces: Traces) -> float | None:
    """Return how late the IMU is, whatever its mounting. None: the motion does not tell."""
    times_s, speed_mps = _speeds(traces)
    accel_mps2 = np.diff(speed_mps) / np.diff(times_s)
    accel_mps2[np.abs(accel_mps2) >= _MAX_ACCEL_MPS2] = np.nan
    pushes = _between(times_s, accel_mps2, slice(3))
    return _delay_with_turns_s(traces, traces.imu, pushes, slice(3, 6))


def odometry_delay_s(traces: Traces) -> float | None:
    """Return how late the odometry is. None: the motion does not tell."""
    times_s, speed_mps = _speeds(traces)
    speeds = _Account(times_s - 0.5, times_s + 0.5, speed_mps, slice(1))
    return _delay_with_turns_s(traces, traces.odometry, speeds, slice(1, 2))


def _delay_with_turns_s(
    traces: Traces, sensor: Integral, along: _Account, turning: slice
) -> float | None:
    """Return the delay. Slow turns count only for one that the antenna's place cannot explain."""
    delay_s = _delay_s(sensor, [along, *_turns(traces, turning, _BRISK_MPS)])
    if delay_s is not None:
        return delay_s
    delay_s = _delay_s(sensor, [along, *_turns(traces, turning, 0.0)])
    return delay_s if delay_s and abs(delay_s) > _LONGEST_LEAD_S else None


def _speeds(traces: Traces) -> tuple[Array, Array]:
    """Return speeds by Doppler if there are enough, since a receiver's own fixes can lag."""
    times_s, speed_mps = np.array(traces.doppler).reshape(-1, 2).T
    if np.isfinite(speed_mps).sum() > len(traces.fixes) / 2 or not traces.fixes:
        return times_s, speed_mps
    times_s, velocity_mps = from_fixes.velocities(np.array(traces.fixes))
    return times_s, np.hypot(*velocity_mps.T)


def _turns(traces: Traces, columns: slice, least_mps: float) -> Iterator[_Account]:
    if traces.fixes:
        times_s, velocity_mps = from_fixes.velocities(np.array(traces.fixes))
        velocity_mps[np.hypot(*velocity_mps.T) < least_mps] = np.nan
        yield _between(times_s, from_fixes.turn_rates_radps(times_s, velocity_mps), columns)


def _between(times_s: Array, rates: Array, columns: slice) -> _Account:
    rows = (np.diff(times_s) < from_fixes.MAX_STEP_S) & np.isfinite(rates)
    return _Account(times_s[:-1][rows], times_s[1:][rows], rates[rows], columns)


def _delay_s(sensor: Integral, accounts: list[_Account]) -> float | None:
    """Return the best shift, if it fits well and two halves of the recording agree on it."""
    shifts_s = np.arange(-MAX_DELAY_S, MAX_DELAY_S + _COARSE_S, _COARSE_S)
    misfits = np.array([[_misfit(sensor, each, s) for s in shifts_s] for each in accounts])
    if not (telling := misfits.min(axis=1) < _MAX_MISFIT).any():
        return None
    accounts = [each for each, tells in zip(accounts, telling, strict=True) if tells]
    near_s = shifts_s[misfits[telling].prod(axis=0).argmin()]
    shifts_s = near_s + np.arange(-2 * _COARSE_S, 2 * _COARSE_S + _FINE_S, _FINE_S)
    halves = np.array(
        [
            [
                np.prod([_misfit(sensor, each.half(parity), s) for each in accounts])
                for s in shifts_s
            ]
            for parity in (0, 1)
        ]
    )
    if np.ptp(shifts_s[halves.argmin(axis=1)]) > _HALVES_AGREE_S or not np.ptp(halves, 1).all():
        return None
    return float(shifts_s[halves.prod(axis=0).argmin()])


def _misfit(sensor: Integral, account: _Account, delay_s: float) -> float:
    """Return the share of the account's variation that no mix of the sensor's columns explains."""
    sensed = sensor.means(account.starts_s + delay_s, account.ends_s + delay_s)[:, account.columns]
    rows = np.column_stack([account.values, sensed])
    rows = rows[np.isfinite(rows).all(axis=1)]
    # A shift must not win by leaving few rows to explain.
    if len(rows) < max(_MIN_ROWS, len(account.values) / 4) or rows[:, 0].std() < 1e-3:
        return 1.0
    rows -= rows.mean(axis=0)
    mix = np.linalg.lstsq(rows[:, 1:], rows[:, 0], rcond=None)[0]
    return float(np.abs(rows[:, 0] - rows[:, 1:] @ mix).sum() / np.abs(rows[:, 0]).sum())
