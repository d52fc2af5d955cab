"""Factors from position aids: shadow matching, aerial matching and place recognition."""

import math

import numpy as np

from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.factor import Term, rows
from ctxnav_ros.localizer.core.kernels import gate
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.state import Mode, State
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import Context, PositionAid
from ctxnav_ros.rotations import UP, about_up, skew, yaw_rad

_MIN_SIGMA_M = 0.05
_MIN_SIGMA_RAD = 0.005
_GATE_SIGMAS = 4.0
_ADMITTED = 0.5  # a weight
_VAGUE_SIGMAS = 3.0


def aided_state(aid: PositionAid) -> State:
    """Return a state to start a track from."""
    return State(aid.utc_s, to_ecef(aid.lat_deg, aid.lon_deg, np.nan_to_num(aid.height_m)))


class AidTerm(Term):
    """Two rows along the axes of the aid's error ellipse, then any height, then any heading."""

    def __init__(
        self, state: State, aid: PositionAid, dt_s: float, turn_radps: float, rig: Rig
    ) -> None:
        """Linearise an aid at a keyframe, whose interval had this length and this rate of turn."""
        self.utc_s, ahead_s = aid.utc_s, aid.utc_s - state.utc_s
        self.has_height = math.isfinite(aid.height_m + aid.height_sigma_m)
        height_m = aid.height_m if self.has_height else state.geodetic[2]
        self.position_ecef_m = to_ecef(aid.lat_deg, aid.lon_deg, height_m)
        self.heading = _heading(aid, turn_radps * ahead_s)

        jacobian, body_m, slack_m2 = _body_at(state, ahead_s, dt_s, turn_radps, rig)
        self._offset_m = (
            state.enu_from_ecef @ (self.position_ecef_m - state.position_ecef_m) - body_m
        )
        self._axes = np.eye(3)
        variance_m2, self._axes.T[:2, :2] = np.linalg.eigh(aid.cov_en_m2)
        variance_m2 = np.maximum([*variance_m2, aid.height_sigma_m**2], _MIN_SIGMA_M**2) + slack_m2
        self.level_variance_m2 = float(variance_m2[1])  # along the worse axis

        jacobian = np.concatenate([self._axes @ jacobian, rows(1)])
        residual = np.append(self._axes @ self._offset_m, 0.0)
        sigma = np.append(np.sqrt(variance_m2), 0.0)
        self._has_heading = False
        if self.heading is not None and (state.walks or state.mode is not Mode.KINEMATIC):
            own_rad = state.values[x.WALK_YAW] if state.walks else yaw_rad(state.enu_from_body)
            jacobian[3, x.WALK_YAW if state.walks else x.YAW] = 1.0
            residual[3] = math.remainder(self.heading[0] - own_rad, math.tau)
            self._has_heading, sigma[3] = True, self.heading[1]
        kept = [True, True, self.has_height, self._has_heading]
        super().__init__(jacobian[kept], residual[kept], sigma[kept])
        self.share = self.novelty = min(max(aid.novelty, 0.0), 1.0)
        self.weight = np.zeros(len(self.residual))  # until the other evidence has been heard

    @property
    def admitted(self) -> bool:
        """Whether the position agrees with the other evidence."""
        return bool(self.weight[0] > _ADMITTED)

    @property
    def meets_vague_estimate(self) -> bool:
        """Whether the other evidence is so much less sure than the aid that it cannot check it."""
        return bool(self.spread[:2].max() > _VAGUE_SIGMAS**2 * self.level_variance_m2)

    @property
    def faces_elsewhere(self) -> bool:
        """Whether the heading contradicts the other evidence."""
        return self._has_heading and bool(abs(self.normalised()[-1]) > _GATE_SIGMAS)

    def gap_m(self) -> Array:
        """Return the way from where the other evidence puts the body to the aid, east north up."""
        count = 2 + self.has_height
        return np.append(self.misfit[:count], self._offset_m[count:]) @ self._axes

    def apply(self, context: Context | None) -> None:
        """Keep the weights: the context speaks of GNSS alone."""

    def weigh(self) -> Array:
        """Return the gate's weights. A wrong place spoils all; a bad height or heading itself."""
        squared = self.normalised() ** 2
        weight = gate(np.maximum(squared[:2].sum(), squared), _GATE_SIGMAS)
        # The least weight would drag a vague estimate a long way, and its velocity with it.
        return weight * (weight[0] > _ADMITTED or not self.meets_vague_estimate)


def _heading(aid: PositionAid, turned_rad: float) -> tuple[float, float] | None:
    """Return the yaw at the keyframe, from which the body has turned so far, and its sigma."""
    if not math.isfinite(aid.heading_deg + aid.heading_sigma_deg):
        return None
    sigma_rad = math.hypot(math.radians(aid.heading_sigma_deg), _MIN_SIGMA_RAD, turned_rad / 4)
    return math.radians(90.0 - aid.heading_deg) - turned_rad, sigma_rad


def _body_at(
    state: State, ahead_s: float, dt_s: float, turn_radps: float, rig: Rig
) -> tuple[Array, Array, float]:
    """Return the body's place against the nominal antenna: Jacobian, offset and added variance."""
    # Within the interval, the path is the parabola through both keyframes.
    inside = -dt_s <= ahead_s < 0
    bend = (ahead_s / dt_s) ** 2 if inside else 0.0
    slack_m2 = 0.0 if inside else ahead_s**4
    jacobian = rows(3)
    jacobian[:, x.VELOCITY] = (ahead_s + bend * dt_s) * np.eye(3)
    jacobian[:, x.STEP] = -bend * np.eye(3)
    antenna_m = jacobian @ state.values
    jacobian[:, x.POSITION] = np.eye(3)
    lever_m = rig.antenna_body_m
    if state.mode is Mode.KINEMATIC:  # the body is somewhere on a circle below
        return jacobian, antenna_m - lever_m[2] * UP, slack_m2 + math.hypot(*lever_m[:2]) ** 2 / 2
    lever_enu_m = about_up(turn_radps * ahead_s) @ state.enu_from_body @ lever_m
    jacobian[:, x.ATTITUDE] = skew(lever_enu_m)
    return jacobian, antenna_m - lever_enu_m, slack_m2
