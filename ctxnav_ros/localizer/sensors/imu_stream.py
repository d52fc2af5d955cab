"""Faults that show in an IMU's own samples: they freeze, or they are clipped."""

import math
from collections import deque

import numpy as np

from ctxnav_ros.localizer.core.monitor import Monitor
from ctxnav_ros.results import Health

_LEAST_FREEZE_S, _LONGEST_HOLD_S = 0.2, 1.0
_HOLDS = 3.0  # a freeze lasts so many times longer than this driver's usual repeats
_NOISY_CHANGES = 20  # in a row; a simulator's noiseless values cannot be told from frozen ones
_CHECK_S, _SOUND_S = 0.5, 2.0
_CLIPPED_SHARE, _LEAST_CLIPPED = 0.3, 5
_NOISY_VALUES = 10
_LEAST_SHAKE_MPS2 = 0.3
_LEAST_RANGE_RADPS = 0.03  # under it, a coarse gyroscope that goes straight repeats as much


class _Triad:
    """Follows how long three axes stay exactly the same."""

    def __init__(self) -> None:
        self._values: list[float] = []
        self._since_s, self._usual_s, self._changes = -math.inf, 0.0, 0

    def is_frozen(self, utc_s: float, values: list[float]) -> bool:
        held_s = utc_s - self._since_s
        if values == self._values:
            resting = not any(values)  # some gyroscopes read exactly zero at rest
            limit_s = max(_LEAST_FREEZE_S, _HOLDS * self._usual_s)
            return held_s > limit_s and self._changes >= _NOISY_CHANGES and not resting
        if held_s < _LONGEST_HOLD_S:
            self._usual_s += (held_s - self._usual_s) * (0.3 if held_s > self._usual_s else 0.02)
        noisy = held_s < _LONGEST_HOLD_S and all(map(float.__ne__, values, self._values))
        if self._changes < _NOISY_CHANGES:
            self._changes = self._changes + 1 if noisy else max(self._changes - 1, 0)
        self._values, self._since_s = values, utc_s
        return False


class ImuStream:
    """Screens each sample."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._accel, self._gyro = monitor, _Triad(), _Triad()
        self._rows: deque[list[float]] = deque(maxlen=2000)
        self._checked_s = self._gyro_clipped_s = self._accel_clipped_s = -math.inf
        self._ever_noisy = np.zeros(6, bool)
        self.sound = True
        self.accel_clipped = False  # its turns still hold

    def admits(self, utc_s: float, accel_mps2: list[float], gyro_radps: list[float]) -> bool:
        """Take in a sample, and tell whether it may be used."""
        frozen = self._accel.is_frozen(utc_s, accel_mps2) | self._gyro.is_frozen(utc_s, gyro_radps)
        row = accel_mps2 + gyro_radps
        if not self._rows or row != self._rows[-1]:
            self._rows.append(row)
        if not 0 <= utc_s - self._checked_s < _CHECK_S and len(self._rows) > 1.5 * _NOISY_VALUES:
            self._check_range(utc_s)
        clipped = abs(utc_s - self._gyro_clipped_s) < _SOUND_S
        if frozen or clipped or not self.sound:
            self._report(frozen=frozen, clipped=clipped)
        self.sound = not (frozen or clipped)
        return self.sound

    def _check_range(self, utc_s: float) -> None:
        rows, self._checked_s = np.sort(self._rows, axis=0), utc_s
        self._rows.clear()
        noisy = np.count_nonzero(rows[1:] - rows[:-1], axis=0) >= _NOISY_VALUES - 1
        self._ever_noisy |= noisy
        count = max(math.ceil(_CLIPPED_SHARE * len(rows)), _LEAST_CLIPPED)
        # A clipped axis piles up at an extreme, while another of its three goes on varying.
        ends = rows[[0, -1]]
        piled = (ends == rows[[count - 1, -count]]) & self._ever_noisy
        shaken = (ends[1] - ends[0])[:3].max() > _LEAST_SHAKE_MPS2
        if piled[:, :3].any() and noisy[:3].any() and shaken:
            self._accel_clipped_s = utc_s
        if (piled & (np.abs(ends) > _LEAST_RANGE_RADPS))[:, 3:].any() and noisy[3:].any():
            self._gyro_clipped_s = utc_s
        self.accel_clipped = abs(utc_s - self._accel_clipped_s) < _SOUND_S
        if self.accel_clipped:
            warning = "The IMU's accelerometer is saturated; raise its range, or damp its mounting."
            self._monitor.flag("accelerometer saturated", warning, Health.SUSPECT)
        else:
            self._monitor.unflag("accelerometer saturated")

    def _report(self, *, frozen: bool, clipped: bool) -> None:
        for fault, present, advice in (
            (
                "saturated",
                clipped and not frozen,
                "turns faster than its gyroscope can measure; raise its range",
            ),
            ("frozen", frozen, "repeats its sample; check it and its driver"),
        ):
            if present:
                self._monitor.flag(fault, f"The IMU {advice}. It is left out meanwhile.")
            else:
                self._monitor.unflag(fault)
