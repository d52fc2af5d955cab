"""How late a sensor's stamps are: the shift at which it best tells of the motion of another."""

import math
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from ctxnav_ros.io.checks.traces import Integral, Series, Traces, Travel
from ctxnav_ros.measurements import Array

MAX_DELAY_S = 40.0  # TAI, the furthest of the usual time scales, is 37 s from UTC

_COARSE_S, _FINE_S = 0.5, 0.02
_COARSE_SHIFTS_S = np.arange(-MAX_DELAY_S, MAX_DELAY_S + _COARSE_S, _COARSE_S)
# An antenna ahead of the axle, or of a walker, turns early by that distance over the speed.
_BRISK_MPS, _LONGEST_LEAD_S = 3.0, 1.5
_MIN_ROWS = 20
_BLOCK_S = 7.0
_MAX_MISFIT = 0.75  # what is left of the variation
_HALVES_AGREE_S = 0.25


def imu_delay_s(traces: Traces) -> float | None:
    """Return how late the IMU is against GNSS. None: the motion does not tell."""
    return Lag.of_imu(traces.imu, traces.by_gnss()).delay_s()


def odometry_delay_s(traces: Traces) -> float | None:
    """Return how late the odometry is against GNSS. None: the motion does not tell."""
    return Lag.of_odometry(traces.odometry, traces.by_gnss()).delay_s()


class _Account(NamedTuple):
    """What the travel says of one quantity, and which of a sensor's columns sense it."""

    series: Series
    sensor: Integral
    columns: slice

    def half(self, parity: int) -> "_Account":
        return self._replace(
            series=self.series.where(self.series.starts_s // _BLOCK_S % 2 == parity)
        )

    def misfit(self, delay_s: float) -> float:
        """Return the share of the variation that no mix of the sensor's columns explains."""
        starts_s, ends_s, values = self.series
        sensed = self.sensor.means(starts_s + delay_s, ends_s + delay_s)[:, self.columns]
        rows = np.column_stack([values, sensed])
        rows = rows[np.isfinite(rows).all(axis=1)]
        # A shift must not win by leaving few rows to explain.
        if len(rows) < max(_MIN_ROWS, len(values) / 4) or rows[:, 0].std() < 1e-3:
            return 1.0
        rows -= rows.mean(axis=0)
        mix = np.linalg.lstsq(rows[:, 1:], rows[:, 0], rcond=None)[0]
        return float(np.abs(rows[:, 0] - rows[:, 1:] @ mix).sum() / np.abs(rows[:, 0]).sum())


class Lag:
    """One sensor held against the travel by another."""

    def __init__(self, along: _Account, travel: Travel, turning: slice | None = None) -> None:
        self._all, self._brisk = [along], [along]
        if turning:
            brisk = travel.turns.where(travel.turn_speeds_mps >= _BRISK_MPS)
            self._all.append(_Account(travel.turns, along.sensor, turning))
            self._brisk.append(_Account(brisk, along.sensor, turning))

    @classmethod
    def of_imu(cls, imu: Integral, travel: Travel) -> Self:
        """Compare an IMU, whatever its mounting."""
        return cls(_Account(travel.accelerations, imu, slice(3)), travel, slice(3, 6))

    @classmethod
    def of_odometry(cls, odometry: Integral, travel: Travel) -> Self:
        """Compare odometry."""
        return cls(_Account(travel.speeds, odometry, slice(1)), travel, slice(1, 2))

    @classmethod
    def of_travel(cls, late: Travel, travel: Travel) -> Self:
        """Compare a second receiver's speeds."""
        speeds = Integral(1)
        for start_s, end_s, speed_mps in np.transpose(late.speeds).tolist():
            if math.isfinite(speed_mps):
                speeds.add((start_s + end_s) / 2, [speed_mps])
        return cls(_Account(travel.speeds, speeds, slice(1)), travel)

    def delay_s(self) -> float | None:
        """Return the delay. Slow turns count only for one that no antenna's place explains."""
        if (delay_s := _refined_s(self._brisk)) is not None:
            return delay_s
        delay_s = _refined_s(self._all)
        return delay_s if delay_s and abs(delay_s) > _LONGEST_LEAD_S else None

    def is_about(self, delay_s: float) -> bool:
        """Return whether the best shift is near this large one. That is quick to rule out."""
        if _best_s(self._all, np.array([0.0, delay_s]))[0] != delay_s:
            return False
        return abs(_best_s(self._all, _COARSE_SHIFTS_S)[0] - delay_s) <= _LONGEST_LEAD_S


def _best_s(accounts: list[_Account], shifts_s: Array) -> tuple[float, list[_Account]]:
    """Return the best of these shifts, and the accounts that fit at any. NaN: none does."""
    misfits = np.array([[each.misfit(s) for s in shifts_s] for each in accounts])
    if not (telling := misfits.min(axis=1) < _MAX_MISFIT).any():
        return math.nan, []
    best_s = float(shifts_s[misfits[telling].prod(axis=0).argmin()])
    return best_s, list(compress(accounts, telling))


def _refined_s(accounts: list[_Account]) -> float | None:
    """Return the best shift, if it fits well and two halves of the recording agree on it."""
    near_s, accounts = _best_s(accounts, _COARSE_SHIFTS_S)
    if not accounts:
        return None
    shifts_s = near_s + np.arange(-2 * _COARSE_S, 2 * _COARSE_S + _FINE_S, _FINE_S)
    halves = np.array(
        [
            [math.prod(each.half(parity).misfit(s) for each in accounts) for s in shifts_s]
            for parity in (0, 1)
        ]
    )
    if np.ptp(shifts_s[halves.argmin(axis=1)]) > _HALVES_AGREE_S or not np.ptp(halves, 1).all():
        return None
    return float(shifts_s[halves.prod(axis=0).argmin()])
