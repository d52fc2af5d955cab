"""Turns a GNSS epoch into a keyframe's terms, and learns the receiver's habits from them."""

import math

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.localizer import signal_models
from ctxnav_ros.localizer import state as x
from ctxnav_ros.localizer.fixes import FixTerm
from ctxnav_ros.localizer.kernels import KERNELS
from ctxnav_ros.localizer.keyframe import Keyframe
from ctxnav_ros.localizer.noise import ReceiverNoise, median
from ctxnav_ros.localizer.signal_terms import RangeTerm, SignalTerm
from ctxnav_ros.localizer.sky import Sky
from ctxnav_ros.localizer.state import Mode, State, Transition
from ctxnav_ros.measurements import Array, GnssEpoch, Signals

# How far from a keyframe an epoch that is out of order can be tied to it.
_FIX_REACH_S = 0.55
_SIGNALS_REACH_S = 0.25
_RAW_TIMEOUT_S = 1.5

# Errors last, so an epoch counts only for the share of a correlation time that it spans.
_MOVING_MEMORY_S = 2.0
_STILL_MEMORY_S = 20.0
_MULTIPATH_LENGTH_M = 4.0  # travel that renews a range error
_DOPPLER_MEMORY_S = 0.5

_CARRIER_SIGMA_M_RTS = 0.02
_REFLECTED_RATE_MPS = 0.3  # at rest; a reflection arrives from the wrong side, so speed adds to it
_REFLECTED_RATE_PER_SPEED = 0.15
_LONG_REFLECTION_M = 50.0
_CLOCK_STEP_SIGMAS = 4.0
_CARRIER_STEP_SIGMAS = 10.0
_CLOCK_SIGMA_M = 1000.0


def first_state(epoch: GnssEpoch) -> State | None:
    """Return a state to start a track from, if this epoch gives any position."""
    if (fix := epoch.fix) is not None:
        return State(epoch.utc_s, to_ecef(fix.lat_deg, fix.lon_deg, np.nan_to_num(fix.height_m)))
    if epoch.signals is not None and (point := solve_position(epoch.signals)):
        return State(epoch.utc_s, point.position_ecef_m)
    return None


def follow_clock_step(transition: Transition, covariance: Array, raw: Signals) -> bool:
    """Cut the clock loose if all ranges jumped together, and tell so. The position stays."""
    jacobian, residual_m = signal_models.pseudoranges(transition.state, Sky(transition.state, raw))
    if _median_sigmas(jacobian, residual_m, covariance, _LONG_REFLECTION_M) < _CLOCK_STEP_SIGMAS:
        return False
    transition.state.values[x.CLOCK] += median(residual_m)
    transition.reset(x.CLOCK, _CLOCK_SIGMA_M)
    return True


class Receiver:
    """The GNSS side of the graph."""

    def __init__(self, config: Config) -> None:
        """Start with the noise of an ordinary receiver."""
        self._config = config
        self._noise = ReceiverNoise()
        self._kernels = {
            name: KERNELS[config.localizer.robust]() for name in ("ranges", "rates", "carriers")
        }
        self._signals_s = self._fix_s = -math.inf

    def add_epoch(self, keyframe: Keyframe, before: Keyframe | None, epoch: GnssEpoch) -> bool:
        """Add an epoch's terms to a keyframe; tell whether it was near enough in time."""
        ahead_s = epoch.utc_s - keyframe.utc_s
        raw = epoch.signals if keyframe.sky is None and abs(ahead_s) <= _SIGNALS_REACH_S else None
        fix = epoch.fix if abs(ahead_s) <= _FIX_REACH_S else None
        if raw is not None:
            dt_s = min(max(epoch.utc_s - self._signals_s, 1e-3), 5.0)
            self._signals_s = epoch.utc_s
            self._add_signals(keyframe, Sky(keyframe.nominal, raw, ahead_s), before, dt_s)
        if fix is not None:
            dt_s, self._fix_s = max(epoch.utc_s - self._fix_s, 1e-3), epoch.utc_s
            term = FixTerm(keyframe.nominal, fix, ahead_s, dt_s, self._config.gnss)
            term.beside_raw = epoch.utc_s - self._signals_s < _RAW_TIMEOUT_S
            keyframe.add({"fix": term})
        return raw is not None or fix is not None

    def learn(self, keyframe: Keyframe, change: Transition) -> None:
        """Fit the noise to a finished keyframe, and let the clock wander as this one does."""
        dt_s = keyframe.interval.duration_s
        if isinstance(rates := keyframe.terms.get("rates"), SignalTerm):
            self._noise.learn_rates(rates.normalised(), rates.trust(), dt_s)
        for name in keyframe.terms.keys() & self._kernels.keys():
            self._kernels[name].learn(keyframe.terms[name].normalised(), dt_s)
        change.widen(x.CLOCK, self._noise.clock_walk_m_rts * math.sqrt(dt_s))
        fix = keyframe.terms.get("fix")
        if isinstance(fix, FixTerm) and change.state.mode is Mode.KINEMATIC and fix.is_filtered():
            # Its velocity is already in its position. With no other sensor, follow the position.
            change.widen(x.POSITION, fix.whole_sigma_m * fix.weight[:3] * math.sqrt(dt_s))

    def _add_signals(
        self, keyframe: Keyframe, sky: Sky, before: Keyframe | None, dt_s: float
    ) -> None:
        keyframe.sky, state, noise = sky, keyframe.nominal, self._noise
        earlier = before.sky if before else None
        noise.follow_level(sky, dt_s)
        if earlier is not None and keyframe.key > 2:  # by then the Doppler skew is roughly known
            noise.learn_ranges(sky, earlier, dt_s, state.values[x.DOPPLER_SKEW])

        speed_mps = float(np.linalg.norm(state.values[x.VELOCITY]))
        usable = np.where(sky.elevation_deg >= self._config.gnss.min_elevation_deg, 1.0, np.nan)
        renewal_hz = min(
            1 / _STILL_MEMORY_S + speed_mps / _MULTIPATH_LENGTH_M, 1 / _MOVING_MEMORY_S
        )
        tail_mps = _REFLECTED_RATE_MPS + _REFLECTED_RATE_PER_SPEED * speed_mps
        ranges = RangeTerm(
            sky,
            signal_models.pseudoranges(state, sky),
            noise.range_sigma_m(sky) * usable,
            _news(dt_s * renewal_hz),
        )
        rates = SignalTerm(
            sky,
            signal_models.range_rates(state, sky),
            noise.rate_sigma_mps(sky, speed_mps) * usable,
            _news(dt_s / _DOPPLER_MEMORY_S),
            tail_mps,
        )
        terms = {"ranges": ranges, "rates": rates}
        if earlier is not None and sky.ahead_s == earlier.ahead_s == 0:
            model = signal_models.carrier_steps(state, sky, earlier)
            sigma_m = _CARRIER_SIGMA_M_RTS * math.sqrt(dt_s) * usable
            steps = SignalTerm(sky, model, sigma_m, 1.0, tail_mps * dt_s)
            jump = _median_sigmas(steps.jacobian, steps.residual, keyframe.prior_covariance, 0.01)
            if jump < _CARRIER_STEP_SIGMAS:  # else the carriers' clock has stepped
                terms["carriers"] = steps
        for name, term in terms.items():
            term.kernel = self._kernels[name]
            term.mixture = self._config.localizer.robust == "reflection_mixture"
        keyframe.add(terms)


def _news(memories: float) -> float:
    """Return what one of a series of Gauss-Markov errors is worth, against an independent one."""
    return math.tanh(memories / 2)


def _median_sigmas(jacobian: Array, residual: Array, covariance: Array, sigma: float) -> float:
    spread = np.einsum("ij,ij->i", jacobian @ covariance, jacobian)
    return median(np.abs(residual) / np.sqrt(spread + sigma**2)) if len(residual) else 0.0
