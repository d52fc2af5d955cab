"""Turns a GNSS epoch into a keyframe's terms, and learns the receiver's habits from them."""

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.localizer import signals
from ctxnav_ros.localizer import state as x
from ctxnav_ros.localizer.fixes import fix_terms
from ctxnav_ros.localizer.keyframe import Keyframe
from ctxnav_ros.localizer.noise import ReceiverNoise
from ctxnav_ros.localizer.signals import Sky
from ctxnav_ros.localizer.state import State, Transition
from ctxnav_ros.measurements import Array, Fix, GnssEpoch, Signals

_LONGEST_REFLECTION_M = 50.0
_CLOCK_SIGMA_M = 1000.0
_FIX_REACH_S = 0.55  # how far from a keyframe an epoch that is out of order can be tied to it
_SIGNALS_REACH_S = 0.25


def first_state(epoch: GnssEpoch) -> State | None:
    """Return a state to start a track from, if this epoch gives any position."""
    if (fix := epoch.fix) is not None:
        return State(epoch.utc_s, to_ecef(fix.lat_deg, fix.lon_deg, np.nan_to_num(fix.height_m)))
    if epoch.signals is not None and (point := solve_position(epoch.signals)):
        return State(epoch.utc_s, point.position_ecef_m)
    return None


class Receiver:
    """The GNSS side of the graph."""

    def __init__(self, config: Config) -> None:
        """Start with the noise of an ordinary receiver."""
        self._config = config.gnss
        self.noise = ReceiverNoise()
        self._signals_s = -np.inf

    def follow_clock_step(self, transition: Transition, covariance: Array, raw: Signals) -> None:
        """Cut the clock loose if all ranges jumped together; the position stays where it is."""
        sky = Sky.seen_from(transition.state, raw, 0.0)
        jacobian, residual_m = signals.range_misfits_m(transition.state, sky)
        spread_m = np.sqrt(_spread(jacobian, covariance) + _LONGEST_REFLECTION_M**2)
        if np.median(np.abs(residual_m) / spread_m) > 4:
            transition.state.values[x.CLOCK] += np.median(residual_m)
            transition.reset(x.CLOCK, _CLOCK_SIGMA_M)

    def add_epoch(self, keyframe: Keyframe, before: Keyframe | None, epoch: GnssEpoch) -> bool:
        """Add an epoch's terms to a keyframe; tell whether it was near enough in time."""
        apart_s = abs(epoch.utc_s - keyframe.utc_s)
        raw = epoch.signals if keyframe.sky is None and apart_s <= _SIGNALS_REACH_S else None
        fix = epoch.fix if apart_s <= _FIX_REACH_S else None
        if raw is not None:
            self._add_signals(keyframe, before, raw, epoch.utc_s)
        if fix is not None:
            self._add_fix(keyframe, fix, epoch.utc_s)
        return raw is not None or fix is not None

    def _add_signals(
        self, keyframe: Keyframe, before: Keyframe | None, raw: Signals, utc_s: float
    ) -> None:
        """Add pseudorange, Doppler and carrier terms."""
        state = keyframe.nominal
        dt_s = float(np.clip(utc_s - self._signals_s, 1e-3, 5.0))
        self._signals_s = utc_s
        self.noise.follow_level(raw.cn0_dbhz, dt_s)
        keyframe.sky = sky = Sky.seen_from(state, raw, utc_s - keyframe.utc_s)
        usable = sky.elevation_deg >= self._config.min_elevation_deg
        speed_mps = float(np.linalg.norm(state.values[x.VELOCITY]))
        keyframe.add(
            {
                "ranges": signals.range_term(state, sky, usable, self.noise, dt_s, speed_mps),
                "rates": signals.doppler_term(state, sky, usable, self.noise, dt_s, speed_mps),
            }
        )
        if before is not None and before.sky is not None and sky.ahead_s == before.sky.ahead_s == 0:
            steps = signals.carrier_term(state, sky, usable, before.sky.signals, dt_s, speed_mps)
            spread_m = np.sqrt(_spread(steps.jacobian, keyframe.prior_covariance))
            if len(spread_m) and np.median(np.abs(steps.residual) / spread_m) < 10:  # else a step
                keyframe.add({"carriers": steps})

    def _add_fix(self, keyframe: Keyframe, fix: Fix, utc_s: float) -> None:
        """Add the terms of the receiver's own solution."""
        ahead_s = utc_s - keyframe.utc_s
        terms = fix_terms(keyframe.nominal, fix, ahead_s, self._config.default_fix_sigma_m)
        keyframe.add(dict(zip(("fix", "fix velocity"), terms, strict=False)))

    def learn(self, keyframe: Keyframe) -> None:
        """Fit the noise to a finished keyframe."""
        if "ranges" in keyframe.terms:
            terms = keyframe.terms
            self.noise.learn(terms["ranges"], terms.get("rates"), keyframe.interval.duration_s)


def _spread(jacobian: Array, covariance: Array) -> Array:
    spread: Array = np.einsum("ij,ij->i", jacobian @ covariance, jacobian)
    return np.maximum(spread, 1e-9)
