"""The motion factor: how one keyframe follows from the one before."""

import math

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.interval import Interval
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.state import Mode, State, Transition
from ctxnav_ros.localizer.motion import inertial, kinematic
from ctxnav_ros.localizer.motion.kinematic import Turn
from ctxnav_ros.measurements import Array
from ctxnav_ros.rotations import about_up, yaw_rad

SKY_BIAS_SIGMA_M = np.array([1.0, 1.0, 2.0])
STRIDE_SIGMA = 0.15
_SKY_BIAS_MEMORY_S = 1500.0
_FIX_BIAS_MEMORY_S = 30.0
_LASTING_FIX_BIAS_MEMORY_S = 600.0
_GRADE_SIGMA = 0.05
_GRADE_LENGTH_M = 200.0
_DRIFT_WALK_MPS_RTS = 0.2
_CLOCK_WALK_M_RTS = 0.05
_CODE_CLOCK_WALK_M_RTS = 0.05
_SKEW_WANDER_PER_RTS = 0.01  # a clock that disagrees with Doppler does not do so steadily
_DELAY_SIGMA_S = 0.2
_DECLINATION_SIGMA_RAD = 0.2
_PRESSURE_SCALE_ERROR = 0.05  # the air is seldom at the standard temperature
_IONOSPHERE_SIGMA_M = 0.1
_TROPICAL_SIGMA_M = 2.0
_UNKNOWN_HEIGHT_M = 3000.0  # what starts the track may state none
_FLOOR = 1e-5  # keeps the motion factor's covariance invertible

# Slowly changing parts: standard deviation at the start, and random walk per root second.
_WALKS = (
    (x.POSITION, 300.0, 1e-3),
    (x.DOPPLER_SKEW, 100.0, 1e-3),
    (x.CLOCK_OFFSETS, 3000.0, 0.02),  # kilometres are real: phones delay each band differently
    (x.GYRO_BIAS, 0.01, 3e-5),
    (x.ACCEL_BIAS, 0.2, 5e-4),
    (x.MOUNTING, 0.01, 1e-4),
    (x.ODOMETRY_SCALE, 0.05, 2e-4),
    (x.YAW_RATE_BIAS, 0.01, 5e-5),
    (x.AXLE_BEHIND, 1.0, 1e-3),
    (x.LEAN, 0.005, 1e-5),
    (x.YAW_RATE_SCALE, 0.15, 1e-3),
    (x.DECLINATION, 0.03, 1e-3),  # takes up what the calibration left, too
    (x.BAROMETER_BIAS, 1000.0, 0.05),
    (x.STRIDE_SCALE, STRIDE_SIGMA, 3e-3),
)


def first_transition(state: State, config: Config) -> Transition:
    """Return the prior of a track that starts near this state."""
    transition = Transition(state, jacobian=np.zeros((x.SIZE, x.SIZE)))
    transition.widen(slice(None), _FLOOR)
    platform = PLATFORMS[config.platform]
    transition.widen(x.LEVEL_VELOCITY, platform.speed_sigma_mps)
    transition.widen(x.CLIMB, platform.climb_sigma_mps)
    transition.widen(x.HEIGHT, _UNKNOWN_HEIGHT_M)
    _fade_biases(transition, math.inf)
    transition.widen(slice(x.CLOCK, x.DRIFT + 1), 1000.0)
    for part, sigma, _ in _WALKS:
        transition.widen(part, sigma)
    declination_deg = config.imu.declination_deg
    for part, given, sigma in (
        (x.IMU_DELAY, config.imu.delay_s, _DELAY_SIGMA_S),
        (x.ODOMETRY_DELAY, config.odometry.delay_s, _DELAY_SIGMA_S),
        (x.DECLINATION, declination_deg and math.radians(declination_deg), _DECLINATION_SIGMA_RAD),
    ):
        if given is None:
            transition.widen(part, sigma)
        else:
            state.values[part] = given
    return transition


def predict(
    previous: State, interval: Interval, turn: Turn | None, rig: Rig, config: Config
) -> Transition:
    """Return the next keyframe's nominal state and its motion factor."""
    transition = Transition(previous.moved(np.zeros(3)))
    state, dt_s = transition.state, interval.duration_s
    state.utc_s = interval.end_utc_s
    transition.jacobian[x.STEP] = 0.0
    if state.mode is Mode.INERTIAL and interval.imu is not None:
        inertial.advance(transition, interval.imu, dt_s, rig, config.imu)
    else:
        if state.mode is Mode.INERTIAL or turn is None:
            state.mode = Mode.KINEMATIC
        kinematic.advance(transition, interval, turn, config)
    if state.walks:
        kinematic.advance_walker(transition, interval)
    transition.accumulate(x.POSITION, x.STEP)
    transition.state = _take_step(state)

    _advance_clock(transition, dt_s)
    _fade_biases(transition, dt_s)
    transition.widen(x.BAROMETER_BIAS, _PRESSURE_SCALE_ERROR * abs(state.values[x.STEP][2]))
    transition.widen(slice(None), _WALK_SIGMAS * math.sqrt(dt_s) + _FLOOR)
    return transition


def _take_step(state: State) -> State:
    """Return the state a step further, where north lies in a slightly different direction."""
    moved = state.moved(state.values[x.STEP])
    turn = about_up(yaw_rad(moved.enu_from_ecef @ state.enu_from_ecef.T))
    for part in (x.VELOCITY, x.STEP):
        moved.values[part] = turn @ moved.values[part]
    moved.enu_from_imu = turn @ moved.enu_from_imu
    return moved


def _fade_biases(transition: Transition, dt_s: float) -> None:
    state = transition.state
    transition.fade(x.SKY_BIAS, SKY_BIAS_SIGMA_M, dt_s / _SKY_BIAS_MEMORY_S)
    transition.fade(x.IONOSPHERE, _ionosphere_sigma_m(state), dt_s / _SKY_BIAS_MEMORY_S)
    transition.fade(x.FIX_BIAS, 1.0, dt_s / _FIX_BIAS_MEMORY_S)
    transition.fade(x.LASTING_FIX_BIAS, 1.0, dt_s / _LASTING_FIX_BIAS_MEMORY_S)
    transition.fade(x.GRADE, _GRADE_SIGMA, state.travel_m / _GRADE_LENGTH_M + dt_s / 1000)


def _ionosphere_sigma_m(state: State) -> float:
    """Return how much the broadcast model misses: most under the equatorial anomaly."""
    tropical = math.exp(-((state.geodetic[0] / 27) ** 6))
    return _IONOSPHERE_SIGMA_M + _TROPICAL_SIGMA_M * tropical


def _advance_clock(transition: Transition, dt_s: float) -> None:
    values, noise = transition.state.values, transition.noise
    values[x.CLOCK_STEP] = values[x.DRIFT] * dt_s
    values[x.CLOCK] += values[x.CLOCK_STEP]
    transition.jacobian[x.CLOCK_STEP, x.CLOCK_STEP] = 0.0
    transition.jacobian[x.CLOCK_STEP, x.DRIFT] = dt_s
    drift_variance = _DRIFT_WALK_MPS_RTS**2 * dt_s
    noise[x.DRIFT, x.DRIFT] = drift_variance
    noise[x.DRIFT, x.CLOCK_STEP] = noise[x.CLOCK_STEP, x.DRIFT] = drift_variance * dt_s / 2
    noise[x.CLOCK_STEP, x.CLOCK_STEP] = drift_variance * dt_s**2 / 3 + _CLOCK_WALK_M_RTS**2 * dt_s
    transition.accumulate(x.CLOCK, x.CLOCK_STEP)
    transition.widen(x.CLOCK, _CODE_CLOCK_WALK_M_RTS * math.sqrt(dt_s))
    skew_mps = abs(values[x.DOPPLER_SKEW])
    transition.widen(x.DOPPLER_SKEW, _SKEW_WANDER_PER_RTS * skew_mps * math.sqrt(dt_s))


def _walk_sigmas() -> Array:
    sigmas = np.zeros(x.SIZE)
    for part, _, walk in _WALKS:
        sigmas[part] = walk
    return sigmas


_WALK_SIGMAS = _walk_sigmas()
