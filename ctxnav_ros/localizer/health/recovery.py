"""The way back from a wrong capture: loosen the estimate while good GNSS disagrees with it."""

import logging
import math

import numpy as np

from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.state import Mode, Transition
from ctxnav_ros.localizer.health.fix_watch import FixWatch
from ctxnav_ros.localizer.sensors.gnss.fixes import FixTerm
from ctxnav_ros.localizer.sensors.gnss.signal_factors import SignalTerm

_log = logging.getLogger(__name__)

_AXES = np.array([1.0, 1.0, 0.5])
# Motion that every sensor gets wrong alike, per second and per metre. It keeps the memory finite.
_SLIP_M2PS, _SLIP_M2PM = 0.03**2, 0.07**2
_RANGE_SLACK_SIGMAS = 1.5
_RATE_SLACK_SIGMAS = 3.0
_SLIDE_SLACK_SIGMAS = 3.0
_LARGEST_DRIFT_RAD = 0.01
_LARGEST_EXCESS = 30.0  # m or m/s
_MEDIAN_GAIN = 0.5
_OFFSET_GAIN = 0.3
_TURN_RAD_PER_MPS = np.array([0.01, 0.01, 0.02])
_WALKER_RAD_PER_MPS = 0.3
_ASTRAY_MPS = 1.0
_ASTRAY_S = 5.0
_SLIDING_SHARE = 0.3
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 3.0, 300.0


class Recovery:
    """Judges each finished keyframe by the GNSS that it could not fit."""

    def __init__(self, *, wheeled: bool) -> None:
        self._fixes = FixWatch(wheeled=wheeled)
        self._astray_s = 0.0
        self._pause_s = _FIRST_PAUSE_S
        self.paused_until_s = -math.inf  # until when no turn is believed and nothing is aligned

    def update(self, keyframe: Keyframe, change: Transition, *, sliding: bool) -> bool:
        """Enter this keyframe's doubts into `change`; tell whether to give up the attitude."""
        dt_s, strain_mps = keyframe.interval.duration_s, self._loosen(keyframe, change)
        if strain_mps > _ASTRAY_MPS:
            # Doppler corrects the velocity meanwhile. Fixes cannot, so there the worse the sooner.
            pace = 1.0 if "rates" in keyframe.terms else strain_mps / _ASTRAY_MPS
        else:  # an IMU that is not where it is thought to be makes the wheels seem to slide
            pace = _SLIDING_SHARE if sliding else -0.5
        self._astray_s = max(self._astray_s + pace * dt_s, 0.0)
        if change.state.mode is Mode.KINEMATIC and not change.state.walks:
            self._astray_s = 0.0
        if self._astray_s < _ASTRAY_S:
            return False
        _log.warning(
            "GNSS keeps contradicting the IMU or the odometry; check their units and mounting. "
            "The heading and the mounting will be found anew."
        )
        self._astray_s = 0.0
        # A sensor that is broken for good would mislead again, so each pause is longer.
        if keyframe.utc_s - self.paused_until_s > _LONGEST_PAUSE_S:
            self._pause_s = _FIRST_PAUSE_S
        self.paused_until_s = keyframe.utc_s + self._pause_s
        self._pause_s = min(4 * self._pause_s, _LONGEST_PAUSE_S)
        return True

    def _loosen(self, keyframe: Keyframe, change: Transition) -> float:
        """Widen the state by what the GNSS missed; return that for the level velocity."""
        terms, dt_s = keyframe.terms, keyframe.interval.duration_s
        root_s, strain_m, strain_mps = math.sqrt(dt_s), np.zeros(3), np.zeros(3)
        fix = terms.get("fix")
        if isinstance(fix, FixTerm) and (fix.corrected or not fix.beside_raw):
            strain_m, strain_mps = self._fixes.strain(keyframe, fix, change)
        if isinstance(ranges := terms.get("ranges"), SignalTerm):
            clock_m = _early_m(ranges) + _MEDIAN_GAIN * _median_excess(ranges, _RANGE_SLACK_SIGMAS)
            change.widen(x.CLOCK, clock_m * root_s)
            change.widen(x.CLOCK_OFFSETS, _OFFSET_GAIN * clock_m * root_s)
            strain_m += clock_m * _AXES
        if isinstance(rates := terms.get("rates"), SignalTerm):
            drift_mps = _median_excess(rates, _RATE_SLACK_SIGMAS)
            change.widen(x.DRIFT, drift_mps * root_s)
            strain_mps += drift_mps * _AXES
        if not (isinstance(fix, FixTerm) and fix.corrected):
            slip_m2 = _SLIP_M2PS * dt_s + _SLIP_M2PM * change.state.travel_m
            change.widen(x.POSITION, math.sqrt(slip_m2) * _AXES)
        level_mps = float(strain_mps[:2].max())
        change.widen(x.POSITION, strain_m * root_s)
        change.widen(x.VELOCITY, strain_mps * root_s)
        change.widen(x.ATTITUDE, _TURN_RAD_PER_MPS * level_mps * root_s)
        change.widen(x.WALK_YAW, _WALKER_RAD_PER_MPS * level_mps * root_s)
        if (slide := terms.get("slide")) and change.state.mode is Mode.INERTIAL:
            # A gyroscope in a shaky holder drifts faster than its vibration tells.
            drift_rad = slide.excess(_SLIDE_SLACK_SIGMAS).max() / max(change.state.travel_m, dt_s)
            change.widen(x.ATTITUDE, min(drift_rad, _LARGEST_DRIFT_RAD) * root_s)
        return level_mps


def _early_m(ranges: SignalTerm) -> float:
    """Return by how much the trusted ranges come early, which no reflection explains."""
    trust = ranges.trust()
    early_m = np.minimum(ranges.excess(_RANGE_SLACK_SIGMAS), _LARGEST_EXCESS) * (ranges.misfit < 0)
    return float(trust @ early_m / (trust.sum() + 0.5))


def _median_excess(term: SignalTerm, slack_sigmas: float) -> float:
    """Return by how much the majority of the trusted signals is off."""
    excess = np.minimum(term.excess(slack_sigmas), _LARGEST_EXCESS)
    order = np.argsort(excess)
    rising = np.cumsum(term.trust()[order])
    median = excess[order[np.searchsorted(rising, rising[-1] / 2)]]
    return float(median * rising[-1] / (rising[-1] + 0.5))
