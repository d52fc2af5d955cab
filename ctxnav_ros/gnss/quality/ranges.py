"""What raw signals add: directions, residuals, range change against Doppler, and a speed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxnav_ros.geodesy import elevation_azimuth_deg, enu_from_ecef, to_geodetic
from ctxnav_ros.gnss.geometry import ranges_and_directions, receiver_range_rates_mps
from ctxnav_ros.gnss.quality.history import GAP_S, SignalMemory, mean, median
from ctxnav_ros.gnss.quality.speed import Speed, doppler_speed
from ctxnav_ros.gnss.raim import solve_without_faults
from ctxnav_ros.measurements import Array, Signals

_STRONG_DBHZ = 42.0  # the noise figures here are those of a signal at least this strong
_DOPPLER_SIGMA_MPS = 0.03
_WANDER_S = 5.0
_LARGEST_LEAD_M = 30.0
_JUMP_M = 5.0  # a larger lead says no more about its direction
_STEP_S = 0.9  # differences span about a second at any rate


@dataclass(frozen=True, slots=True)
class RangeChecks:
    """One entry per signal. NaN: no position yet, no Doppler, or no earlier epoch to compare."""

    elevation_deg: Array
    azimuth_deg: Array
    residual_m: Array
    wander_mps: Array  # how fast the pseudorange departs from its Doppler, either way
    lengthening_mps: Array  # the same with its sign: a path that grows is a reflection taking over
    speed: Speed
    solved: bool = False


class RangeChecker:
    """Checks raw signals against each other and against their own past."""

    def __init__(self, speed_axes: int) -> None:
        self._speed_axes = speed_axes
        self._position_ecef_m: Array | None = None
        self._memory = SignalMemory(7)

    def add(self, utc_s: float, signals: Signals) -> RangeChecks:
        """Take in one epoch."""
        unknown = np.full(len(signals.sats), np.nan)
        noise = 10 ** (np.fmax(_STRONG_DBHZ - signals.cn0_dbhz, 0.0) / 20)
        # The first band alone, so that residuals mean the same on every receiver.
        sigma_m = np.where(signals.bands == signals.bands.min(), noise, np.inf)
        solution = solve_without_faults(signals, sigma_m, self._position_ecef_m)
        if solution is not None:
            self._position_ecef_m = solution.position_ecef_m
        wander_mps, lengthening_mps = self._against_doppler(utc_s, signals)
        if self._position_ecef_m is None:
            return RangeChecks(unknown, unknown, unknown, wander_mps, lengthening_mps, Speed())

        _, directions_ecef = ranges_and_directions(signals, self._position_ecef_m)
        directions_enu = directions_ecef @ enu_from_ecef(*to_geodetic(self._position_ecef_m)[:2]).T
        speed, residual_m = Speed(), unknown
        if solution is not None:
            residual_m = solution.residuals_m if solution.spare else unknown
            rates_mps = receiver_range_rates_mps(signals, directions_ecef)
            sigma_mps = _DOPPLER_SIGMA_MPS * noise
            speed = doppler_speed(directions_enu, rates_mps, sigma_mps, self._speed_axes)
        return RangeChecks(
            *elevation_azimuth_deg(directions_enu),
            residual_m=residual_m,
            wander_mps=wander_mps,
            lengthening_mps=lengthening_mps,
            speed=speed,
            solved=solution is not None,
        )

    def _against_doppler(self, utc_s: float, signals: Signals) -> tuple[Array, Array]:
        """Return the recent mean size, and the recent mean, of each pseudorange's lead.

        The lead is range change less integrated Doppler, summed over about the last second.
        """
        columns = self._memory.columns(list(zip(signals.sats, signals.bands.tolist(), strict=True)))
        seen_s, range_m, rate_mps, lead_m, *sums = self._memory.values[:, columns]
        step_s = utc_s - seen_s
        change_m = signals.pseudorange_m - range_m
        change_m -= (signals.range_rate_mps + rate_mps) * (step_s / 2)
        # Only signals of the last epoch share the clock's change, a millisecond step included.
        change_m[step_s > min(np.fmin.reduce(step_s), GAP_S)] = np.nan
        change_m -= median(change_m)
        known = change_m == change_m
        lead_m = np.where(known, lead_m * np.exp(-step_s) + change_m, 0.0)
        lead_m = np.minimum(np.maximum(lead_m, -_LARGEST_LEAD_M), _LARGEST_LEAD_M)
        terms = np.array([known, abs(lead_m), np.minimum(np.maximum(lead_m, -_JUMP_M), _JUMP_M)])
        weight, size_m, sum_m = terms + np.where(
            step_s <= GAP_S, np.exp(step_s / -_WANDER_S) * sums, 0.0
        )
        seen_s.fill(utc_s)
        self._memory.values[:, columns] = (
            seen_s, signals.pseudorange_m, signals.range_rate_mps, lead_m, weight, size_m, sum_m
        )  # fmt: skip
        weight[weight == 0] = np.nan
        return size_m / weight, sum_m / weight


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
