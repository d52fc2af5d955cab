"""Pseudorange, Doppler and carrier-phase factors of one epoch."""

import math
from dataclasses import dataclass

import numpy as np

from ctxnav_ros.geodesy import elevation_azimuth_deg
from ctxnav_ros.gnss.geometry import ranges_and_directions, receiver_range_rates_mps
from ctxnav_ros.localizer import kernels
from ctxnav_ros.localizer import state as x
from ctxnav_ros.localizer.noise import ReceiverNoise
from ctxnav_ros.localizer.state import State
from ctxnav_ros.localizer.terms import Term, rows
from ctxnav_ros.measurements import Array, Indices, Mask, Signals
from ctxnav_ros.results import Context, SatelliteWeights

# QZSS keeps GPS time. GPS L1 defines the clock and so has no offset.
_OFFSET_GROUPS = ("G2", "G5", "E1", "E2", "E5", "C1", "C2", "C5", "R1", "R2")
_OFFSET_INDEX = {name: x.CLOCK_OFFSETS.start + n for n, name in enumerate(_OFFSET_GROUPS)}
_OFFSET_INDEX |= {"J2": _OFFSET_INDEX["G2"], "J5": _OFFSET_INDEX["G5"]}

_GLONASS_RANGE_SCALE = 2.0  # each frequency channel has its own delay in the receiver
_LOW_SATELLITE_SCALE = 3.0
_KEPT_SATELLITES = 8  # blocked signals are dropped only while this many satellites remain
_MOVING_MEMORY_S = 2.0  # how long a range error lasts on the move
_STILL_MEMORY_S = 20.0
_MULTIPATH_LENGTH_M = 2.0  # travel that renews a range error
_DOPPLER_MEMORY_S = 0.5
_REFLECTED_RATE_MPS = 0.5
_LOS_FLOOR, _LOS_CEILING = 0.02, 0.97


@dataclass(frozen=True, slots=True)
class Sky:
    """An epoch's signals as seen from a keyframe's nominal position."""

    signals: Signals
    ahead_s: float  # of the keyframe
    ranges_m: Array
    directions_ecef: Array
    directions_enu: Array
    elevation_deg: Array
    azimuth_deg: Array

    @classmethod
    def seen_from(cls, state: State, signals: Signals, ahead_s: float) -> "Sky":
        """Return the geometry of the signals."""
        ranges_m, directions = ranges_and_directions(
            signals,
            state.position_ecef_m + ahead_s * state.values[x.VELOCITY] @ state.enu_from_ecef,
        )
        local = directions @ state.enu_from_ecef.T
        return cls(signals, ahead_s, ranges_m, directions, local, *elevation_azimuth_deg(local))


class SignalTerm(Term):
    """One row per signal. With a context, each is either direct or reflected."""

    one_sided = False

    def __init__(
        self, sky: Sky, picked: Indices, jacobian: Array, residual: Array, sigma: Array, news: float
    ) -> None:
        """Keep the picked rows. `news` is the share of their errors that earlier epochs lack."""
        super().__init__(jacobian[picked], residual[picked], sigma[picked])
        self.sky, self.picked = sky, picked
        self.sats = [sky.signals.sats[index] for index in picked.tolist()]
        self.direct: Array | None = None
        self._direct_sigma, self._news = self.sigma, news
        self._tail = 0.0

    def apply(self, context: Context | None) -> None:
        """Set the priors and the admitted share; start the weights afresh from them."""
        super().apply(context)
        self.share = self._news
        if context is None:
            return
        by_sat = dict(zip(context.sats, context.los_probability.tolist(), strict=True))
        direct = np.array([by_sat.get(sat, 0.5) for sat in self.sats])
        self.direct = self.weight = np.clip(direct, _LOS_FLOOR, _LOS_CEILING)
        self.share = self._news * context.policy.weight
        low = self.sky.elevation_deg[self.picked] < context.policy.low_elevation_deg
        self.sigma = self._direct_sigma * np.where(low, _LOW_SATELLITE_SCALE, 1.0)

    def weigh(self) -> Array:
        """Return mixture weights, or the baseline's symmetric ones."""
        if self.direct is None:
            return super().weigh()
        width = np.sqrt(self.sigma**2 + self.spread)
        return kernels.mixture(self.misfit, width, self.direct, self._tail, self.one_sided)


class RangeTerm(SignalTerm):
    """Pseudoranges. A reflection makes them long, never short."""

    one_sided = True

    def apply(self, context: Context | None) -> None:
        """Also drop the signals that are surely blocked, while geometry allows."""
        super().apply(context)
        if context is None or self.direct is None:
            return
        policy = context.policy
        self.sigma = self.sigma * policy.range_scale
        self._tail = policy.reflection_m
        kept = self.direct >= policy.drop_below
        if (
            len({sat for sat, keep in zip(self.sats, kept, strict=True) if keep})
            >= _KEPT_SATELLITES
        ):
            self.share = self.share * kept

    def satellite_weights(self) -> SatelliteWeights:
        """Return each satellite's weight, which is that of its best pseudorange."""
        sky = self.sky
        weight = np.zeros(len(sky.ranges_m))
        weight[self.picked] = self.weight * self.share / self._news
        best = {sky.signals.sats[index]: index for index in np.argsort(weight).tolist()}
        sats = tuple(sorted(best))
        picked = [best[sat] for sat in sats]
        return SatelliteWeights(
            sats, sky.elevation_deg[picked], sky.azimuth_deg[picked], weight[picked]
        )


class RateTerm(SignalTerm):
    """Doppler or carrier steps. A reflection arrives from the wrong side, which shows in motion."""

    def __init__(self, *arguments, tail: float) -> None:
        super().__init__(*arguments)
        self._tail = tail


def range_misfits_m(state: State, sky: Sky) -> tuple[Array, Array]:
    """Return the pseudoranges' Jacobian and residuals."""
    signals = sky.signals
    jacobian = rows(len(signals.sats))
    jacobian[:, x.SKY_BIAS] = -sky.directions_enu
    jacobian[:, x.CLOCK] = 1.0
    jacobian[:, x.DRIFT] = sky.ahead_s
    for row, (sat, band) in enumerate(zip(signals.sats, signals.bands.tolist(), strict=True)):
        if index := _OFFSET_INDEX.get(f"{sat[0]}{band}"):
            jacobian[row, index] = 1.0
    residual_m = signals.pseudorange_m - sky.ranges_m - jacobian @ state.values
    jacobian[:, x.POSITION] = -sky.directions_enu
    return jacobian, residual_m


def range_term(
    state: State, sky: Sky, usable: Mask, noise: ReceiverNoise, dt_s: float, speed_mps: float
) -> RangeTerm:
    """Return the pseudorange rows."""
    jacobian, residual_m = range_misfits_m(state, sky)
    glonass = np.array([sat[0] == "R" for sat in sky.signals.sats])
    sigma_m = noise.range_sigma_m(sky.signals.cn0_dbhz, sky.elevation_deg)
    sigma_m *= np.where(glonass, _GLONASS_RANGE_SCALE, 1.0)
    rate_hz = min(1 / _STILL_MEMORY_S + speed_mps / _MULTIPATH_LENGTH_M, 1 / _MOVING_MEMORY_S)
    news = math.tanh(dt_s * rate_hz / 2)
    return RangeTerm(sky, np.flatnonzero(usable), jacobian, residual_m, sigma_m, news)


def doppler_term(
    state: State, sky: Sky, usable: Mask, noise: ReceiverNoise, dt_s: float, speed_mps: float
) -> RateTerm:
    """Return the range-rate rows."""
    jacobian = rows(len(usable))
    jacobian[:, x.VELOCITY] = -sky.directions_enu
    jacobian[:, x.DRIFT] = jacobian[:, x.DOPPLER_SKEW] = 1.0
    rates_mps = receiver_range_rates_mps(sky.signals, sky.directions_ecef)
    residual_mps = rates_mps - jacobian @ state.values
    sigma_mps = noise.rate_sigma_mps(sky.signals.cn0_dbhz, speed_mps)
    picked = np.flatnonzero(usable & np.isfinite(residual_mps))
    news = math.tanh(dt_s / _DOPPLER_MEMORY_S / 2)
    tail_mps = _REFLECTED_RATE_MPS * (1 + speed_mps / 2)
    return RateTerm(sky, picked, jacobian, residual_mps, sigma_mps, news, tail=tail_mps)


def carrier_term(
    state: State, sky: Sky, usable: Mask, before: Signals, dt_s: float, speed_mps: float
) -> RateTerm:
    """Return rows for the change of each carrier phase since the previous keyframe."""
    signals = sky.signals
    start_ecef_m = state.position_ecef_m - state.values[x.STEP] @ state.enu_from_ecef
    ranges_before_m, _ = ranges_and_directions(before, start_ecef_m)
    names_before = zip(before.sats, before.bands.tolist(), strict=True)
    excess_before = dict(zip(names_before, before.carrier_m - ranges_before_m, strict=True))
    names = zip(signals.sats, signals.bands.tolist(), strict=True)
    excess_before_m = np.array([excess_before.get(name, math.nan) for name in names])
    residual_m = signals.carrier_m - sky.ranges_m - excess_before_m - state.values[x.CLOCK_STEP]
    jacobian = rows(len(usable))
    jacobian[:, x.STEP] = -sky.directions_enu
    jacobian[:, x.CLOCK_STEP] = 1.0
    sigma_m = np.full(len(usable), _CARRIER_SIGMA_M * math.sqrt(dt_s))
    picked = np.flatnonzero(usable & ~signals.slipped & np.isfinite(residual_m))
    tail_m = _REFLECTED_RATE_MPS * (1 + speed_mps / 2) * dt_s
    return RateTerm(sky, picked, jacobian, residual_m, sigma_m, 1.0, tail=tail_m)


_CARRIER_SIGMA_M = 0.02
