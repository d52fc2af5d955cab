"""Factors from the receiver's own fix."""

import math

import numpy as np

from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.localizer import state as x
from ctxnav_ros.localizer.state import State
from ctxnav_ros.localizer.terms import Term, rows
from ctxnav_ros.measurements import Array, Fix, FixQuality
from ctxnav_ros.results import Context

_MIN_SIGMA_M = 0.01
_CORRECTED_SIGMA_M = 0.25  # a fix that claims less has had the atmosphere taken out
_FRESH_SHARE = 0.2  # of a fix's sigma that is new in each epoch; the rest lasts
_TYPICAL_SIGMA_M = {FixQuality.RTK_FIXED: 0.02, FixQuality.RTK_FLOAT: 0.5}
_VELOCITY_SIGMA_MPS = np.array([0.2, 0.2, 0.4])
_GATE_SIGMAS = 4.0


class FixTerm(Term):
    """A position or a velocity. East and north stand or fall together."""

    def __init__(self, jacobian: Array, residual: Array, sigma: Array, corrected: bool) -> None:
        """Keep the rows that were measured."""
        measured = np.isfinite(residual)
        super().__init__(jacobian[measured], residual[measured], sigma[measured])
        self._corrected = corrected

    def apply(self, context: Context | None) -> None:
        """Trust the fix as far as the context allows. An RTK solution speaks for itself."""
        super().apply(context)
        if context is not None and not self._corrected:
            self.share = context.policy.weight / context.policy.fix_scale**2

    def weigh(self) -> Array:
        """Return weights that fall steeply outside a gate, so a run-away fix does not drag."""
        squared = self.normalised() ** 2
        squared[:2] = squared[:2].sum()
        return 1 / (1 + (squared / _GATE_SIGMAS**2) ** 2) ** 2


def fix_sigma_m(fix: Fix, default_sigma_m: float) -> Array:
    """Return the fix's standard deviations: its own if it states any, else typical ones."""
    if fix.sigma_enu_m is not None:
        return np.maximum(fix.sigma_enu_m, _MIN_SIGMA_M)
    return _TYPICAL_SIGMA_M.get(fix.quality, default_sigma_m) * np.array([1.0, 1.0, 2.0])


def fix_terms(state: State, fix: Fix, ahead_s: float, default_sigma_m: float) -> list[FixTerm]:
    """Return the rows of a fix that was taken `ahead_s` after the keyframe."""
    sigma_m = fix_sigma_m(fix, default_sigma_m)
    corrected = bool(sigma_m[:2].max() < _CORRECTED_SIGMA_M)
    height_m = fix.height_m if math.isfinite(fix.height_m) else state.geodetic[2]
    offset_m = state.enu_from_ecef @ (
        to_ecef(fix.lat_deg, fix.lon_deg, height_m) - state.position_ecef_m
    )
    jacobian = rows(3)
    jacobian[:, x.VELOCITY] = ahead_s * np.eye(3)
    jacobian[:, x.FIX_BIAS] = np.diag(sigma_m)
    if not corrected:
        jacobian[:, x.SKY_BIAS] = np.eye(3)
    residual_m = offset_m - jacobian @ state.values
    jacobian[:, x.POSITION] = np.eye(3)
    fresh_m = np.hypot(_FRESH_SHARE * sigma_m, _MIN_SIGMA_M + ahead_s**2)
    if math.isnan(fix.height_m):
        fresh_m[2] = 1000.0  # only holds the height where it is
    terms = [FixTerm(jacobian, residual_m, fresh_m, corrected)]
    if fix.velocity_enu_mps is not None:
        jacobian = rows(3)
        jacobian[:, x.VELOCITY] = np.eye(3)
        residual_mps = fix.velocity_enu_mps - state.values[x.VELOCITY]
        terms.append(FixTerm(jacobian, residual_mps, _VELOCITY_SIGMA_MPS + abs(ahead_s), corrected))
    return terms
