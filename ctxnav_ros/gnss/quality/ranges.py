"""What raw signals add: directions, residuals, range change against Doppler, and a speed."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ctxnav_ros.geodesy import elevation_azimuth_deg, enu_from_ecef, to_geodetic
from ctxnav_ros.gnss.geometry import ranges_and_directions, receiver_range_rates_mps
from ctxnav_ros.gnss.quality.history import GAP_S, SignalMemory, mean, median
from ctxnav_ros.gnss.quality.speed import Speed, doppler_speed
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.measurements import Array, Signals

OPEN_SKY_RANGE_SIGMA_M = 1.5
_STRONG_DBHZ = 42.0  # the noise figures here are those of a signal at least this strong
_DOPPLER_SIGMA_MPS = 0.03
_STEP_S = 0.9  # differences span about a second at any rate


@dataclass(frozen=True, slots=True)
class RangeChecks:
    """One entry per signal. NaN: no position yet, no Doppler, or no earlier epoch to compare."""

    elevation_deg: Array
    azimuth_deg: Array
    residual_m: Array
    range_doppler_mps: Array  # how fast the pseudorange departs from its integrated Doppler
    solved: bool
    speed: Speed


class RangeChecker:
    """Checks raw signals against each other and against their own past."""

    def __init__(self, speed_axes: int) -> None:
        self._speed_axes = speed_axes
        self._position_ecef_m: Array | None = None
        self._memory = SignalMemory(6)

    def add(self, utc_s: float, keys: Sequence[Hashable], signals: Signals) -> RangeChecks:
        """Take in one epoch."""
        unknown = np.full(len(keys), np.nan)
        noise = 10 ** (np.fmax(_STRONG_DBHZ - signals.cn0_dbhz, 0.0) / 20)
        solution = solve_position(signals, noise, self._position_ecef_m)
        if solution is not None:
            self._position_ecef_m = solution.position_ecef_m
        departure_mps = self._departure_mps(utc_s, keys, signals)
        if self._position_ecef_m is None:
            return RangeChecks(unknown, unknown, unknown, departure_mps, False, Speed())

        _, directions_ecef = ranges_and_directions(signals, self._position_ecef_m)
        directions_enu = directions_ecef @ enu_from_ecef(*to_geodetic(self._position_ecef_m)[:2]).T
        if solution is None:
            speed = Speed()
        else:
            rates_mps = receiver_range_rates_mps(signals, directions_ecef)
            sigma_mps = _DOPPLER_SIGMA_MPS * noise
            speed = doppler_speed(directions_enu, rates_mps, sigma_mps, self._speed_axes)
        return RangeChecks(
            *elevation_azimuth_deg(directions_enu),
            residual_m=solution.residuals_m if solution and solution.spare else unknown,
            range_doppler_mps=departure_mps,
            solved=solution is not None,
            speed=speed,
        )

    def _departure_mps(self, utc_s: float, keys: Sequence[Hashable], signals: Signals) -> Array:
        columns = self._memory.columns(keys)
        seen_s, range_m, rate_mps, lead_m, since_s, _ = self._memory.values[:, columns]
        step_s = utc_s - seen_s
        change_m = signals.pseudorange_m - range_m
        change_m -= (signals.range_rate_mps + rate_mps) / 2 * step_s
        # Only signals of the last epoch share the clock's change, a millisecond step included.
        change_m[step_s > min(np.fmin.reduce(step_s), GAP_S)] = np.nan
        change_m -= median(change_m)
        # A leaky sum: the pseudorange's lead over its Doppler-smoothed self.
        keep = np.exp(-step_s)
        lead_m = np.where(lead_m == lead_m, lead_m, 0.0) * keep + change_m
        seen_s.fill(utc_s)
        self._memory.values[:4, columns] = (
            seen_s,
            signals.pseudorange_m,
            signals.range_rate_mps,
            lead_m,
        )
        departure_mps: Array = lead_m
        return departure_mps


class ResidualCurvature:
    """The second difference of each residual: multipath that changes, without slow biases."""

    def __init__(self) -> None:
        self._memory = SignalMemory(3)
        self._utc_s = -math.inf
        self._rms_m = math.nan

    def add(self, utc_s: float, sats: Sequence[str], residual_m: Array) -> float:
        """Return the root mean square over the satellites, renewed once a second."""
        if utc_s - self._utc_s >= _STEP_S:
            columns = self._memory.columns(sats)
            seen_s, earlier_m, earlier_change_m = self._memory.values[:, columns]
            change_m = np.where(utc_s - seen_s <= GAP_S, residual_m - earlier_m, np.nan)
            self._rms_m = math.sqrt(mean((change_m - earlier_change_m) ** 2))
            seen_s.fill(utc_s)
            self._memory.values[:, columns] = seen_s, residual_m, change_m
            self._utc_s = utc_s
        return self._rms_m
