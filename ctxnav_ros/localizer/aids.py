"""Factors from position aids: shadow matching, aerial matching and place recognition."""

import math

import numpy as np

from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.localizer import state as x
from ctxnav_ros.localizer.rig import Rig
from ctxnav_ros.localizer.rotations import UP, skew, yaw_rad
from ctxnav_ros.localizer.state import Mode, State
from ctxnav_ros.localizer.terms import Term, rows
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import PositionAid

_MIN_SIGMA_M = 0.05
_GATE_SIGMAS = 4.0


def aided_state(aid: PositionAid) -> State:
    """Return a state to start a track from."""
    return State(aid.utc_s, to_ecef(aid.lat_deg, aid.lon_deg, np.nan_to_num(aid.height_m)))


class AidTerm(Term):
    """Two rows along the axes of the aid's error ellipse, then any height and any heading."""

    def __init__(self, state: State, dt_s: float, aid: PositionAid, rig: Rig) -> None:
        """Linearise an aid at a keyframe that came `dt_s` after the one before."""
        self.aid = aid
        jacobian, offset_m, slack_m2 = _body_offset(state, aid.utc_s - state.utc_s, dt_s, rig)
        height_m = aid.height_m if math.isfinite(aid.height_m) else state.geodetic[2]
        seen_ecef_m = to_ecef(aid.lat_deg, aid.lon_deg, height_m) - state.position_ecef_m
        variance_m2, level_axes = np.linalg.eigh(aid.cov_en_m2)
        self.axes = np.eye(3)
        self.axes[:2, :2] = level_axes.T
        jacobian = np.concatenate([self.axes @ jacobian, rows(1)])
        residual = np.append(self.axes @ (state.enu_from_ecef @ seen_ecef_m - offset_m), math.nan)
        variance_m2 = np.append(variance_m2, aid.height_sigma_m**2) + slack_m2 + _MIN_SIGMA_M**2
        sigma = np.append(np.sqrt(variance_m2), math.radians(aid.heading_sigma_deg))
        if math.isnan(aid.height_m):
            residual[2] = math.nan
        if state.mode is not Mode.KINEMATIC:
            jacobian[3, x.YAW] = 1.0
            seen_rad = math.radians(90.0 - aid.heading_deg)
            residual[3] = math.remainder(seen_rad - yaw_rad(state.enu_from_body), math.tau)
        kept = np.isfinite(residual + sigma)
        super().__init__(jacobian[kept], residual[kept], sigma[kept])
        self.share = aid.novelty

    def weigh(self) -> Array:
        """Return weights that fall steeply outside a gate. A wrong match is wrong as a whole."""
        squared = self.normalised() ** 2
        worst = np.maximum(squared[:2].sum(), squared)
        weight: Array = 1 / (1 + (worst / _GATE_SIGMAS**2) ** 2) ** 2
        return weight


def _body_offset(state: State, ahead_s: float, dt_s: float, rig: Rig) -> tuple[Array, Array, float]:
    """Return where the body was against the nominal antenna: Jacobian, offset, added variance."""
    # Within the interval, the path is the parabola through both keyframes.
    bend = (ahead_s / dt_s) ** 2 if -dt_s <= ahead_s < 0 else 0.0
    jacobian = rows(3)
    jacobian[:, x.VELOCITY] = (ahead_s + bend * dt_s) * np.eye(3)
    jacobian[:, x.STEP] = -bend * np.eye(3)
    offset_m = jacobian @ state.values
    jacobian[:, x.POSITION] = np.eye(3)
    lever_m = rig.antenna_body_m
    if state.mode is Mode.KINEMATIC:  # the body is somewhere on a circle below
        return jacobian, offset_m - lever_m[2] * UP, float(lever_m[:2] @ lever_m[:2] / 2)
    lever_enu_m = state.enu_from_body @ lever_m
    jacobian[:, x.ATTITUDE] = skew(lever_enu_m)
    return jacobian, offset_m - lever_enu_m, 0.0
