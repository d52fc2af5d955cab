"""Each sensor's account of the motion, thinned out, for the checks that compare them."""

import math
from array import array
from collections.abc import Sequence

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.gnss.indicator import GnssIndicator
from ctxnav_ros.measurements import Array, GnssEpoch, ImuSample, Measurement, Odometry

_MAX_SPAN_S = 3600.0  # of each sensor, from its start
_KEPT_STEP_S = 0.045
_MAX_STEP_S = 2.0
_GNSS_STEP_S = 0.95


class Integral:
    """A sensor's values summed over time, so that their mean over any interval is a difference."""

    def __init__(self, width: int) -> None:
        self._rows = array("d")  # time, seconds without data, and the sums
        self._sums = [0.0] * width
        self._values: Sequence[float] = self._sums
        self._last_s = self._kept_s = self._missed_s = math.nan

    def add(self, utc_s: float, values: Sequence[float]) -> None:
        """Take the next sample."""
        if not self._rows:
            self._missed_s = 0.0
        elif utc_s - self._rows[0] > _MAX_SPAN_S:
            return
        else:
            step_s = utc_s - self._last_s
            self._missed_s += step_s * (step_s > _MAX_STEP_S)
            columns = zip(self._sums, self._values, values, strict=True)
            self._sums = [total + (before + now) * step_s / 2 for total, before, now in columns]
        self._last_s, self._values = utc_s, values
        if not utc_s - self._kept_s < _KEPT_STEP_S:
            self._rows.extend([utc_s, self._missed_s, *self._sums])
            self._kept_s = utc_s

    def span_s(self) -> tuple[float, float]:
        """Return the first and the last time that is kept. There must be a sample."""
        return self._rows[0], self._kept_s

    def means(self, starts_s: Array, ends_s: Array) -> Array:
        """Return a row of means per interval. NaN: the sensor does not cover it."""
        times_s, *sums = np.frombuffer(self._rows).reshape(-1, len(self._sums) + 2).T
        edges_s = np.array([starts_s, ends_s])
        missed_s, *changes = (
            np.diff(np.interp(edges_s, times_s, column, np.nan, np.nan), axis=0)[0]
            for column in sums
        )
        return np.transpose(changes / np.where(missed_s == 0, ends_s - starts_s, np.nan))


class Traces:
    """The first hour of the IMU, the odometry and GNSS."""

    def __init__(self, config: Config) -> None:
        self.imu = Integral(6)  # specific force, then angular rate
        self.odometry = Integral(2)  # speed, then yaw rate
        self.fixes: list[tuple[float, float, float]] = []  # time, latitude and longitude
        self.doppler: list[tuple[float, float]] = []  # time and speed
        self._indicator = GnssIndicator(config)

    def add(self, measurement: Measurement) -> None:
        """Take the next measurement."""
        match measurement:
            case ImuSample(utc_s, accel_mps2, gyro_radps):
                self.imu.add(utc_s, accel_mps2.tolist() + gyro_radps.tolist())
            case Odometry(utc_s, forward_mps, yaw_rate_radps):
                known = [v if math.isfinite(v) else 0.0 for v in (abs(forward_mps), yaw_rate_radps)]
                self.odometry.add(utc_s, known)
            case GnssEpoch(utc_s, fix, _, signals):
                if fix and _is_due(utc_s, self.fixes):
                    self.fixes.append((utc_s, fix.lat_deg, fix.lon_deg))
                if signals and _is_due(utc_s, self.doppler):
                    seen = self._indicator.add_gnss(GnssEpoch(utc_s, signals=signals))
                    self.doppler.append((utc_s, seen.speed_mps if seen else math.nan))


def _is_due(utc_s: float, rows: Sequence[tuple[float, ...]]) -> bool:
    return not rows or rows[-1][0] + _GNSS_STEP_S <= utc_s < rows[0][0] + _MAX_SPAN_S
