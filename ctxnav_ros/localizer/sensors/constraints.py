"""Factors from odometry, from standing still, and from wheels that do not slide sideways."""

import math

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.factor import Term, rows
from ctxnav_ros.localizer.core.interval import Interval, Span
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.state import Mode, State
from ctxnav_ros.localizer.health.monitor import Doubt
from ctxnav_ros.localizer.motion.kinematic import Turn
from ctxnav_ros.localizer.sensors.air_data import barometer_term, magnetometer_term
from ctxnav_ros.measurements import Array
from ctxnav_ros.rotations import about_up, exp, skew

_STILL_SIGMA_MPS = 0.01
_SLOW_SIGMA_MPS = 0.05  # a standstill that only GNSS has seen
_SLIDE_SIGMA_MPS = 0.05
_UNSTEERED_SIGMA_MPS = 0.3  # a turn that nothing measures bends the step
_BUMPINESS = 0.01  # of the speed
_SLIP = 0.005  # of the distance


class Constraints:
    """Builds the rows that say how the body moved over an interval."""

    def __init__(self, config: Config) -> None:
        """Start with every constraint that suits the platform."""
        self._config = config
        self._wheeled = PLATFORMS[config.platform].wheeled
        self._doubts = {
            "still": Doubt("zero-velocity constraint"),
            "slide": Doubt("non-holonomic constraint"),
            "odometry": Doubt("odometry"),
            "compass": Doubt("magnetometer"),
            "height": Doubt("barometer"),
        }

    @property
    def sliding(self) -> bool:
        """Whether the body seems not to move along its forward axis."""
        return not self._doubts["slide"].holds

    def forgive_sliding(self) -> None:
        """Believe the wheels again, as the attitude that contradicted them is gone."""
        self._doubts["slide"].forget()

    def terms(
        self, state: State, interval: Interval, turn: Turn | None, rig: Rig
    ) -> dict[str, Term]:
        """Return the rows by name. Those of a doubted constraint are watched but not applied."""
        terms = {}
        if interval.still_at_end:
            terms["still"] = _standstill(state, interval)
        if interval.not_turning and interval.imu is not None:
            terms["gyro"] = self._resting_gyro(state, interval.imu, interval.duration_s)
        if self._wheeled and state.mode is not Mode.INERTIAL:
            terms["ground"] = _on_ground(state, interval.duration_s)
        if state.mode is not Mode.KINEMATIC and turn is not None:
            terms |= self._body_step(state, interval, turn, rig)
        elif turn is None and interval.odometry and np.hypot(*state.values[x.VELOCITY][:2]) > 2:
            terms["odometry"] = self._distance(state, interval.odometry, interval.duration_s)
        if interval.pressure is not None:
            terms["height"] = barometer_term(state, interval.pressure, interval.duration_s)
        if (
            state.mode is Mode.INERTIAL
            and interval.field is not None
            and (compass := magnetometer_term(state, interval.field, interval.duration_s))
        ):
            terms["compass"] = compass
        for name in terms.keys() & self._doubts.keys():
            terms[name].share *= self._doubts[name].holds
        return terms

    def learn(self, terms: dict[str, Term], dt_s: float) -> None:
        """Judge each constraint by how its rows fitted."""
        for name in terms.keys() & self._doubts.keys():
            self._doubts[name].update(terms[name], dt_s)

    def _resting_gyro(self, state: State, imu: Span, dt_s: float) -> Term:
        jacobian = rows(3)
        jacobian[:, x.GYRO_BIAS] = np.eye(3)
        sigma_radps = self._config.imu.gyro_noise_radps_rthz / math.sqrt(dt_s)
        return Term(jacobian, imu.mean[3:] - state.values[x.GYRO_BIAS], np.full(3, sigma_radps))

    def _distance(self, state: State, odometry: Span, dt_s: float) -> Term:
        """Return a row for the step's length, which is all that a speed says without a heading."""
        values = state.values
        length_m = float(np.linalg.norm(values[x.STEP]))
        change_mps = abs(odometry.at_end[0]) - abs(odometry.at_start[0])
        reported_m = abs(odometry.mean[0]) * dt_s + change_mps * values[x.ODOMETRY_DELAY]
        jacobian = rows(1)
        jacobian[0, x.STEP] = values[x.STEP] / length_m
        jacobian[0, x.ODOMETRY_SCALE] = -reported_m
        jacobian[0, x.ODOMETRY_DELAY] = -change_mps
        residual_m = reported_m * (1 + values[x.ODOMETRY_SCALE]) - length_m
        sigma_m = _UNSTEERED_SIGMA_MPS * math.sqrt(dt_s)
        return Term(jacobian, np.array([residual_m]), np.array([sigma_m]))

    def _body_step(self, state: State, interval: Interval, turn: Turn, rig: Rig) -> dict[str, Term]:
        """Return rows for the step along the body's axes: as the odometry says, or no sliding."""
        dt_s, values = interval.duration_s, state.values
        jacobian, step_body_m = _step_in_body(state, interval, turn, rig)
        travel_m = abs(step_body_m[0])
        if self._wheeled and state.mode is Mode.INERTIAL and interval.imu is not None:
            forward_mps2, left_mps2, _ = state.body_from_imu @ interval.imu.mean[:3]
            jacobian[1:, x.LEAN] = np.diag([left_mps2, forward_mps2]) * step_body_m[0]
            step_body_m += jacobian[:, x.LEAN] @ values[x.LEAN]
        reported_m = np.full(3, math.nan)
        if (odometry := interval.odometry) is not None:
            change_mps = (odometry.at_end - odometry.at_start)[:3]
            reported_m = odometry.mean[:3] * dt_s + change_mps * values[x.ODOMETRY_DELAY]
            reported_m[0] *= np.sinc(turn.angle_rad / (2 * math.pi))  # the chord of the arc
        measured = np.isfinite(reported_m)
        turning_m = abs(turn.angle_rad) * np.array([0.3, 0.1 + 0.03 * travel_m, 0.0])
        slack_m2 = (turning_m**2 + (_SLIP * travel_m) ** 2) / min(dt_s, 1.0)

        terms = {}
        if odometry is not None and measured.any():
            with_odometry = jacobian.copy()
            with_odometry[:, x.ODOMETRY_SCALE] = -reported_m
            with_odometry[:, x.ODOMETRY_DELAY] = -change_mps
            residual_m = reported_m * (1 + values[x.ODOMETRY_SCALE]) - step_body_m
            sigma_m = np.sqrt(self._config.odometry.speed_sigma_mps**2 * dt_s + slack_m2)
            terms["odometry"] = Term(
                with_odometry[measured], residual_m[measured], sigma_m[measured]
            )
        held = ~measured & [False, True, state.mode is Mode.INERTIAL]
        if self._wheeled and held.any():
            sigma_m = np.sqrt(_SLIDE_SIGMA_MPS**2 * dt_s + slack_m2)
            terms["slide"] = Term(jacobian[held], -step_body_m[held], sigma_m[held])
        return terms


def _step_in_body(state: State, interval: Interval, turn: Turn, rig: Rig) -> tuple[Array, Array]:
    """Return the body origin's step in the body frame of half-way, and its Jacobian."""
    half_turn = about_up(turn.angle_rad / 2)
    if state.mode is Mode.INERTIAL and interval.imu is not None:  # it pitches and rolls too
        rate_radps = state.body_from_imu @ (interval.imu.mean[3:] - state.values[x.GYRO_BIAS])
        half_turn = exp(rate_radps * interval.duration_s / 2)
    body_from_enu = half_turn @ state.enu_from_body.T
    step_enu_m = state.values[x.STEP]
    step_body_m = body_from_enu @ step_enu_m - (half_turn - half_turn.T) @ rig.antenna_body_m
    jacobian = rows(3)
    jacobian[:, x.STEP] = body_from_enu
    jacobian[:, x.ATTITUDE] = body_from_enu @ skew(step_enu_m)
    jacobian[1, x.AXLE_BEHIND] = -turn.angle_rad
    step_body_m[1] -= turn.angle_rad * state.values[x.AXLE_BEHIND]
    if state.mode is Mode.INERTIAL:
        jacobian[:, x.MOUNTING] = -skew(step_body_m)[:, 1:]
    return jacobian, step_body_m


def _standstill(state: State, interval: Interval) -> Term:
    count = 6 if interval.still_throughout else 3
    part = slice(x.VELOCITY.start, x.VELOCITY.start + count)  # the step follows the velocity
    jacobian = rows(count)
    jacobian[:, part] = np.eye(count)
    sigma_mps = _STILL_SIGMA_MPS if interval.imu or interval.odometry else _SLOW_SIGMA_MPS
    sigma = sigma_mps * np.repeat([1.0, interval.duration_s], 3)[:count]
    return Term(jacobian, -state.values[part], sigma)


def usual_climb(state: State, covariance: Array, sigma_mps: float) -> dict[str, Term]:
    """Return a row that keeps the climb plausible, once nothing else has for a while."""
    if covariance[x.CLIMB, x.CLIMB] < sigma_mps**2:
        return {}
    jacobian = rows(1)
    jacobian[0, x.CLIMB] = 1.0
    return {"climb": Term(jacobian, -state.values[[x.CLIMB]], np.array([2 * sigma_mps]))}


def _on_ground(state: State, dt_s: float) -> Term:
    """Return a row that ties the climb to the grade of the ground."""
    east_mps, north_mps, up_mps = state.values[x.VELOCITY]
    speed_mps = math.hypot(east_mps, north_mps)
    jacobian = rows(1)
    jacobian[0, x.CLIMB] = 1.0
    jacobian[0, x.GRADE] = -speed_mps
    sigma_mps = (_SLIDE_SIGMA_MPS + _BUMPINESS * speed_mps) / math.sqrt(min(dt_s, 1.0))
    return Term(
        jacobian, np.array([state.values[x.GRADE] * speed_mps - up_mps]), np.array([sigma_mps])
    )
