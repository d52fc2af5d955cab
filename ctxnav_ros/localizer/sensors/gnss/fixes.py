"""Factors from the receiver's own fix.

A receiver smooths its fixes, so their errors last. Most of a fix's stated sigma is therefore
carried by two bias states, and averaging many fixes does not shrink the bound to nothing.
The scatter that the fixes show adds to the briefer of the two, and to the noise.
"""

import math

import numpy as np

from ctxnav_ros.config import GnssConfig
from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.factor import Term, news, rows
from ctxnav_ros.localizer.core.kernels import gate
from ctxnav_ros.localizer.core.state import State, Transition
from ctxnav_ros.localizer.sensors.gnss.fix_noise import Scatter
from ctxnav_ros.measurements import Array, Fix, FixQuality
from ctxnav_ros.results import Context

_MIN_SIGMA_M = 0.01
_CORRECTED_SIGMA_M = 0.15  # a fix that claims less comes from RTK or PPP
_FIXED_SIGMA_M = 0.05  # and this little only with its ambiguities fixed, which speaks for itself
_UNSTATED_SIGMA_M = np.array([0.8, 0.8, 1.6])  # multipath, which receivers leave out of their sigma
_BESIDE_RAW_SCALE = 1.2  # the fix is made of the same signals, so only its filtering is news
_BESIDE_RAW_DRIFT_MPS = 0.25  # with more, it has not filtered the reflections out
_TYPICAL_SIGMA_M = {FixQuality.RTK_FIXED: 0.02, FixQuality.RTK_FLOAT: 0.5}
_FRESH_SHARE, _BRIEF_SHARE, _LASTING_SHARE = 0.1, 0.7, 0.7  # of the sigma
_VELOCITY_SIGMA_MPS = np.array([0.2, 0.2, 0.4])
_VELOCITY_MEMORY_S = 2.0
_TIMING_SIGMA_S = 0.002
_GATE_SIGMAS = 5.0
_AXES = np.array([1.0, 1.0, 2.0])
_FRESH_PER_JITTER, _BRIEF_PER_JITTER = 1.5, 1.8
_BRIEF_PER_DRIFT_S = 1.8
_HOLD_S, _MOST_HELD = 20.0, 1.5  # the biases lag a falling sigma, by this factor at most


class FixTerm(Term):
    """A position in the first three rows, then any velocity."""

    def __init__(
        self, state: State, fix: Fix, ahead_s: float, dt_s: float, config: GnssConfig
    ) -> None:
        """Linearise a fix taken `ahead_s` after the keyframe and `dt_s` after the last fix."""
        self._values, self._stated_m = state.values, _stated_sigma_m(fix, config)
        claim_m = self._stated_m[:2].max()
        self.corrected = fix.quality >= FixQuality.RTK_FLOAT or bool(claim_m < _CORRECTED_SIGMA_M)
        self.fixed, self._guessed = is_fixed(fix, config), fix.sigma_enu_m is None
        self.beside_raw = False
        self.scatter, self._dt_s = Scatter(), dt_s
        self.held_m: Array | None = None  # the scales that the previous fix left the biases at
        self.whole_sigma_m = self._stated_m
        self._due_m = self._scales_m = np.tile(self._stated_m, 2)
        height_m = fix.height_m if math.isfinite(fix.height_m) else state.geodetic[2]
        offset_ecef_m = to_ecef(fix.lat_deg, fix.lon_deg, height_m) - state.position_ecef_m
        velocity_mps = np.full(3, np.nan) if fix.velocity_enu_mps is None else fix.velocity_enu_mps
        self.position_ecef_m = state.position_ecef_m + offset_ecef_m
        self.velocity_mps = velocity_mps
        measured = np.concatenate([state.enu_from_ecef @ offset_ecef_m, velocity_mps])

        jacobian = rows(6)
        jacobian[:3, x.POSITION] = jacobian[3:, x.VELOCITY] = np.eye(3)
        jacobian[:3, x.VELOCITY] = ahead_s * np.eye(3)
        jacobian[:3, x.SKY_BIAS] = np.eye(3) * (not self.corrected)
        timing_m = ahead_s**2 + _TIMING_SIGMA_S * np.linalg.norm(state.values[x.VELOCITY])
        fresh_m = np.full(3, _MIN_SIGMA_M + timing_m)
        sigma = np.concatenate([fresh_m, _VELOCITY_SIGMA_MPS + abs(ahead_s)])
        shares = np.repeat([1.0, news(dt_s / _VELOCITY_MEMORY_S)], 3)
        shares[2] = math.isfinite(fix.height_m)

        kept = np.isfinite(measured)
        super().__init__(jacobian[kept], measured[kept], sigma[kept])
        self._measured, self._least_sigma, self._news = measured[kept], sigma[kept], shares[kept]

    def apply(self, context: Context | None) -> None:
        """Trust the fix as far as the context allows."""
        super().apply(context)
        policy = None if context is None or self.fixed else context.policy
        scale = policy.fix_scale if policy else 1.0
        self.share = share = self._news * (policy.weight if policy else 1.0)
        self.sigma = self._least_sigma.copy()
        sigma_m = self._stated_m * scale
        if not self.corrected:
            sigma_m = np.hypot(
                sigma_m if self._guessed else self._stated_m, _UNSTATED_SIGMA_M * scale
            )
            if self.beside_raw:
                sigma_m *= _BESIDE_RAW_SCALE
                share[3:] = 0.0
                share *= gate(np.square(self.scatter.drift_mps), _BESIDE_RAW_DRIFT_MPS)
        jitter_m, leap_m, drift_mps = Scatter() if self.corrected else self.scatter
        brief_m = np.maximum(_BRIEF_SHARE * sigma_m, _AXES * _BRIEF_PER_DRIFT_S * scale * drift_mps)
        brief_m = np.hypot(brief_m, _AXES * _BRIEF_PER_JITTER * jitter_m)
        self.whole_sigma_m = np.hypot(brief_m, _LASTING_SHARE * sigma_m)
        fresh_m = np.hypot(
            _FRESH_SHARE * sigma_m, _AXES * _FRESH_PER_JITTER * max(jitter_m, leap_m)
        )
        self.sigma[:3] = np.hypot(self.sigma[:3], fresh_m)
        self.sigma[3:] *= scale
        self._scale_biases(brief_m, _LASTING_SHARE * sigma_m)

    def _scale_biases(self, brief_m: Array, lasting_m: Array) -> None:
        """Keep the biases' scales steady, or each change of sigma would seem to reveal them."""
        self._due_m = self._scales_m = np.concatenate([brief_m, lasting_m])
        if self.held_m is not None and not (self.fixed or self.beside_raw):
            self._scales_m = np.minimum(self.held_m, _MOST_HELD * self._due_m)
            rise_m2 = np.maximum(self._due_m**2 - self._scales_m**2, 0.0)
            self.sigma[:3] = np.sqrt(self.sigma[:3] ** 2 + rise_m2[:3] + rise_m2[3:])
        self.jacobian[:3, x.FIX_BIAS] = np.diag(self._scales_m[:3])
        self.jacobian[:3, x.LASTING_FIX_BIAS] = np.diag(self._scales_m[3:])
        self.residual = self._measured - self.jacobian @ self._values

    def hand_on(self, change: Transition) -> Array | None:
        """Return the next fix's `held_m`. A rise enters `change` as a new, independent error."""
        if self.fixed or self.beside_raw:
            return None
        lag_m = np.maximum(self._scales_m - self._due_m, 0.0) * math.exp(-self._dt_s / _HOLD_S)
        change.fade(x.FIX_BIASES, 1.0, np.log(np.maximum(self._due_m / self._scales_m, 1.0)))
        return self._due_m + lag_m

    def is_filtered(self) -> bool:
        """Tell whether all that the receiver gives is a position and a velocity of its own."""
        return len(self.residual) > 3 and not self.beside_raw

    def weigh(self) -> Array:
        """Return weights that fall steeply outside a gate, so that a run-away fix does not drag.

        A solution stands or falls as a whole, except that a bad height spoils only itself.
        """
        squared = self.normalised() ** 2
        vertical = slice(2, None, 3)
        level = squared.sum() - squared[vertical].sum()
        worst = np.full(len(squared), level)
        worst[vertical] = max(level, squared[vertical].sum())
        return gate(worst, _GATE_SIGMAS)


def is_fixed(fix: Fix, config: GnssConfig) -> bool:
    """Tell whether a fix claims the accuracy of RTK with its ambiguities fixed."""
    return bool(_stated_sigma_m(fix, config)[:2].max() < _FIXED_SIGMA_M)


def _stated_sigma_m(fix: Fix, config: GnssConfig) -> Array:
    """Return the fix's standard deviations: its own if it states any, else typical ones."""
    if fix.sigma_enu_m is not None:
        return np.maximum(fix.sigma_enu_m, _MIN_SIGMA_M)
    level_m = _TYPICAL_SIGMA_M.get(fix.quality, config.default_fix_sigma_m)
    return np.array([level_m, level_m, 2 * level_m])
