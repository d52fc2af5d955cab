"""The way back from a wrong capture: loosen the estimate while good GNSS disagrees with it."""

import logging
import math

import numpy as np

from ctxnav_ros.localizer import state as x
from ctxnav_ros.localizer.fixes import FixTerm
from ctxnav_ros.localizer.keyframe import Keyframe
from ctxnav_ros.localizer.signal_terms import SignalTerm
from ctxnav_ros.localizer.state import Mode, Transition
from ctxnav_ros.measurements import Array

_log = logging.getLogger(__name__)

_AXES = np.array([1.0, 1.0, 0.5])
# Motion that every sensor gets wrong alike, per second and per metre. It keeps the memory finite.
_SLIP_M2PS, _SLIP_M2PM = 0.03**2, 0.07**2
_RANGE_SLACK_SIGMAS = 1.5
_RATE_SLACK_SIGMAS = 3.0
_FIX_SLACK_SIGMAS = 2.5
_LARGEST_STRAIN = 30.0
_MEDIAN_GAIN = 0.5
_OFFSET_GAIN = 0.3
_FIX_GAIN = 0.5
_FIX_SPEED_GAIN = 0.2
_TILT_RAD_PER_MPS = np.array([0.01, 0.01, 0.02])
_CREEP_MPS = 2.0
_JUMP_SIGMAS = 3.0
_JUMP_PATIENCE_S = 20.0
_ASTRAY_MPS = 1.0
_ASTRAY_S = 5.0
_SLIDING_SHARE = 0.3


class Recovery:
    """Judges each finished keyframe by the GNSS that it could not fit."""

    def __init__(self) -> None:
        """Start with no doubt."""
        self._fix_misfit_m: Array = np.zeros(3)
        self._fix_s = self._jumped_s = -math.inf
        self._astray_s = 0.0

    def update(self, keyframe: Keyframe, change: Transition, *, sliding: bool) -> bool:
        """Enter this keyframe's doubts into `change`; tell whether the attitude was given up."""
        terms, dt_s = keyframe.terms, keyframe.interval.duration_s
        strain_m, strain_mps = np.zeros(3), np.zeros(3)
        if isinstance(ranges := terms.get("ranges"), SignalTerm):
            clock_m = _early_m(ranges) + _MEDIAN_GAIN * _median_excess(ranges, _RANGE_SLACK_SIGMAS)
            change.widen(x.CLOCK, clock_m * math.sqrt(dt_s))
            change.widen(x.CLOCK_OFFSETS, _OFFSET_GAIN * clock_m * math.sqrt(dt_s))
            strain_m += clock_m * _AXES
        if isinstance(rates := terms.get("rates"), SignalTerm):
            drift_mps = _median_excess(rates, _RATE_SLACK_SIGMAS)
            change.widen(x.DRIFT, drift_mps * math.sqrt(dt_s))
            strain_mps += drift_mps * _AXES
        fix = terms.get("fix")
        if (
            isinstance(fix, FixTerm)
            and (fix.corrected or not fix.beside_raw)
            and not self._has_jumped(keyframe, fix)
        ):
            excess_m = _excess(fix, _FIX_SLACK_SIGMAS)[:3] * np.max(fix.share)
            strain_m += _FIX_GAIN * excess_m
            strain_mps += _FIX_SPEED_GAIN * excess_m
        if not (isinstance(fix, FixTerm) and fix.corrected):
            slip_m2 = _SLIP_M2PS * dt_s + _SLIP_M2PM * change.state.travel_m
            change.widen(x.POSITION, math.sqrt(slip_m2) * _AXES)
        change.widen(x.POSITION, strain_m * math.sqrt(dt_s))
        change.widen(x.VELOCITY, strain_mps * math.sqrt(dt_s))
        level_mps = float(strain_mps[:2].max())
        change.widen(x.ATTITUDE, _TILT_RAD_PER_MPS * level_mps * math.sqrt(dt_s))

        # An IMU that was knocked out of its mounting makes the wheels seem to slide for good.
        astray = 1.0 if level_mps > _ASTRAY_MPS else _SLIDING_SHARE if sliding else -0.5
        self._astray_s = max(self._astray_s + astray * dt_s, 0.0)
        if self._astray_s < _ASTRAY_S or change.state.mode is Mode.KINEMATIC:
            return False
        _log.warning("GNSS keeps contradicting the IMU or the odometry; aligning them anew.")
        change.state.mode, self._astray_s = Mode.KINEMATIC, 0.0
        return True

    def _has_jumped(self, keyframe: Keyframe, fix: FixTerm) -> bool:
        """Tell whether the fixes have lately leapt away. Our own errors only ever creep."""
        misfit_m, utc_s = fix.misfit[:3], keyframe.utc_s
        if fix.weight[:3].min() > 0.5:
            self._jumped_s = -math.inf
        elif (dt_s := utc_s - self._fix_s) < 1.5 and self._jumped_s == -math.inf:
            sigma_mps = np.sqrt(keyframe.prior_covariance.diagonal()[x.VELOCITY])
            creep_m = _CREEP_MPS * dt_s + _JUMP_SIGMAS * (fix.sigma[:3] + sigma_mps * dt_s)
            if (np.abs(misfit_m - self._fix_misfit_m) > creep_m).any():
                self._jumped_s = utc_s
        self._fix_misfit_m, self._fix_s = misfit_m, utc_s
        return utc_s - self._jumped_s < _JUMP_PATIENCE_S


def _excess(term: SignalTerm | FixTerm, slack_sigmas: float) -> Array:
    return np.clip(np.abs(term.misfit) - slack_sigmas * term.width(), 0.0, _LARGEST_STRAIN)


def _early_m(ranges: SignalTerm) -> float:
    """Return by how much the trusted ranges come early, which no reflection explains."""
    trust = ranges.trust()
    early_m = _excess(ranges, _RANGE_SLACK_SIGMAS) * (ranges.misfit < 0)
    return float(trust @ early_m / (trust.sum() + 0.5))


def _median_excess(term: SignalTerm, slack_sigmas: float) -> float:
    """Return by how much the majority of the trusted signals is off."""
    excess = _excess(term, slack_sigmas)
    order = np.argsort(excess)
    rising = np.cumsum(term.trust()[order])
    return float(
        excess[order[np.searchsorted(rising, rising[-1] / 2)]] * rising[-1] / (rising[-1] + 0.5)
    )
