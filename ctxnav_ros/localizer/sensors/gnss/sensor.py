"""Turns a GNSS epoch into a keyframe's terms, and learns the receiver's habits from them."""

import math
from typing import NamedTuple

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.gnss.quality.history import median
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.factor import news, row_variances
from ctxnav_ros.localizer.core.kernels import KERNELS
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.state import Mode, State, Transition
from ctxnav_ros.localizer.sensors.gnss import signal_models
from ctxnav_ros.localizer.sensors.gnss.fix_noise import FixNoise
from ctxnav_ros.localizer.sensors.gnss.fixes import FixTerm, is_fixed
from ctxnav_ros.localizer.sensors.gnss.geometry import Sky
from ctxnav_ros.localizer.sensors.gnss.noise import ReceiverNoise
from ctxnav_ros.localizer.sensors.gnss.signal_factors import RangeTerm, SignalTerm
from ctxnav_ros.measurements import SAME_EPOCH_S, Array, GnssEpoch, Signals

# How far from a keyframe an epoch that is out of order can be tied to it.
_FIX_REACH_S = 0.55
_SIGNALS_REACH_S = 0.25
_RAW_TIMEOUT_S = 1.5
_BESIDE_S = 0.1
_LONGEST_PERIOD_S = 5.0
SAME_INSTANT_S = 1e-4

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
_LOST_CLOCK_M = 1e4  # after a long time without raw signals; such a variance would cost precision


def first_state(epoch: GnssEpoch) -> State | None:
    """Return a state to start a track from, if this epoch gives any position."""
    if (fix := epoch.fix) is not None:
        return State(epoch.utc_s, to_ecef(fix.lat_deg, fix.lon_deg, np.nan_to_num(fix.height_m)))
    if epoch.signals is not None and (point := solve_position(epoch.signals)):
        return State(epoch.utc_s, point.position_ecef_m)
    return None


class _Ranging(NamedTuple):
    """An epoch's pseudoranges, linearised at a state."""

    state: State
    sky: Sky
    model: tuple[Array, Array]

    @classmethod
    def of(cls, state: State, raw: Signals, ahead_s: float = 0.0) -> "_Ranging":
        sky = Sky(state, raw, ahead_s)
        return cls(state, sky, signal_models.pseudoranges(state, sky))

    def clock_step_m(self, covariance: Array) -> float:
        """Return by how much all ranges have jumped together, or zero."""
        sigmas = _median_sigmas(*self.model, covariance, _LONG_REFLECTION_M)
        lost = covariance[x.CLOCK, x.CLOCK] > _LOST_CLOCK_M**2
        return median(self.model[1]) if lost or sigmas > _CLOCK_STEP_SIGMAS else 0.0


class Receiver:
    """The GNSS side of the graph."""

    def __init__(self, config: Config) -> None:
        """Start with the noise of an ordinary receiver."""
        self._config = config
        self._noise = ReceiverNoise()
        self._fix_noise = FixNoise()
        self._fix_scales_m: Array | None = None
        self._kernels = {
            name: KERNELS[config.localizer.robust]() for name in ("ranges", "rates", "carriers")
        }
        self._signals_s = self._fix_s = -math.inf
        self._period_s = _LONGEST_PERIOD_S  # between the last two raw epochs
        self._held: GnssEpoch | None = None
        self._checked: _Ranging | None = None  # for a clock step, and kept for the factor

    def follow_clock_step(self, transition: Transition, covariance: Array, raw: Signals) -> bool:
        """Cut the clock loose if all ranges jumped together, and tell so. The position stays."""
        self._checked = _Ranging.of(transition.state, raw)
        if step_m := self._checked.clock_step_m(covariance):
            transition.state.values[x.CLOCK] += step_m
            transition.reset(x.CLOCK, _CLOCK_SIGMA_M)
            self._checked = None
        return bool(step_m)

    def hold(self, epoch: GnssEpoch) -> bool:
        """Keep a fix that has come just before its raw signals, and tell so.

        Carrier steps and clock steps need the signals to open their keyframe themselves.
        """
        if epoch.signals or epoch.fix is None or is_fixed(epoch.fix, self._config.gnss):
            return False
        early = abs(self._signals_s + self._period_s - epoch.utc_s) < self._beside_s()
        self._held = epoch if early else None
        return early

    def needs_keyframe(self, epoch: GnssEpoch, newest: Keyframe) -> bool:
        """Tell whether an epoch is too long after the newest keyframe to join it."""
        reach_s = SAME_EPOCH_S if newest.sky is None else self._beside_s()
        return epoch.utc_s - newest.utc_s > (SAME_INSTANT_S if epoch.signals else reach_s)

    def add_epoch(self, keyframe: Keyframe, before: Keyframe | None, epoch: GnssEpoch) -> bool:
        """Add an epoch's terms to a keyframe; tell whether it was near enough in time."""
        ahead_s = epoch.utc_s - keyframe.utc_s
        raw = epoch.signals if keyframe.sky is None and abs(ahead_s) <= _SIGNALS_REACH_S else None
        if raw is not None:
            self._period_s = min(max(epoch.utc_s - self._signals_s, 1e-3), _LONGEST_PERIOD_S)
            self._signals_s = epoch.utc_s
            ranging, self._checked = self._checked, None
            if ranging is None or ranging.state is not keyframe.nominal:
                ranging = _Ranging.of(keyframe.nominal, raw, ahead_s)
            # Where a fix opened the keyframe, a clock step has to wait for the next one.
            if "fix" not in keyframe.terms or not ranging.clock_step_m(keyframe.prior_covariance):
                self._add_signals(keyframe, ranging, before)
        held, self._held = self._held, None
        return self._add_fix(keyframe, held if held and not epoch.fix else epoch) or raw is not None

    def learn(self, keyframe: Keyframe, change: Transition) -> None:
        """Fit the noise to a finished keyframe, and let the clock wander as this one does."""
        dt_s = keyframe.interval.duration_s
        if isinstance(rates := keyframe.terms.get("rates"), SignalTerm):
            self._noise.learn_rates(rates.normalised(), rates.trust(), dt_s)
        for name in keyframe.terms.keys() & self._kernels.keys():
            self._kernels[name].learn(keyframe.terms[name].normalised(), dt_s)
        change.widen(x.CLOCK, self._noise.clock_walk_m_rts * math.sqrt(dt_s))
        if not isinstance(fix := keyframe.terms.get("fix"), FixTerm):
            return
        self._fix_scales_m = fix.hand_on(change)
        unaided = change.state.mode is Mode.KINEMATIC and not change.state.walks
        if unaided and fix.is_filtered():
            # Its velocity is already in its position. With no other sensor, follow the position.
            change.widen(x.POSITION, fix.whole_sigma_m * fix.weight[:3] * math.sqrt(dt_s))

    def _beside_s(self) -> float:
        """Return how near to raw signals a fix must be to share their keyframe."""
        return min(_BESIDE_S, 0.4 * self._period_s)

    def _add_fix(self, keyframe: Keyframe, epoch: GnssEpoch) -> bool:
        ahead_s = epoch.utc_s - keyframe.utc_s
        if epoch.fix is None or abs(ahead_s) > _FIX_REACH_S:
            return False
        dt_s, self._fix_s = max(epoch.utc_s - self._fix_s, 1e-3), epoch.utc_s
        term = FixTerm(keyframe.nominal, epoch.fix, ahead_s, dt_s, self._config.gnss)
        term.beside_raw = epoch.utc_s - self._signals_s < _RAW_TIMEOUT_S
        if not PLATFORMS[self._config.platform].flies:  # in flight, unsteady fixes are running away
            term.scatter = self._fix_noise.follow(epoch.utc_s, epoch.fix)
        term.held_m = self._fix_scales_m
        keyframe.add({"fix": term})
        return True

    def _add_signals(self, keyframe: Keyframe, ranging: _Ranging, before: Keyframe | None) -> None:
        state, sky, noise, dt_s = keyframe.nominal, ranging.sky, self._noise, self._period_s
        keyframe.sky = sky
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
        range_sigma_m = noise.range_sigma_m(sky) * usable
        ranges = RangeTerm(sky, ranging.model, range_sigma_m, news(dt_s * renewal_hz))
        rates = SignalTerm(
            sky,
            signal_models.range_rates(state, sky),
            noise.rate_sigma_mps(sky, speed_mps) * usable,
            news(dt_s / _DOPPLER_MEMORY_S),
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


def _median_sigmas(jacobian: Array, residual: Array, covariance: Array, sigma: float) -> float:
    spread = row_variances(jacobian, covariance)
    return median(np.abs(residual) / np.sqrt(spread + sigma**2)) if len(residual) else 0.0
