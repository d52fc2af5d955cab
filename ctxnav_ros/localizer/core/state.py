"""What the graph estimates at each keyframe.

A keyframe's variable is one vector: the error of a nominal `State`, laid out as below. Position
and velocity are the antenna's, at GNSS time, so GNSS factors know nothing of the other sensors.
The step since the previous keyframe is a state too, which makes every measurement a unary factor.
"""

import math
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from ctxnav_ros import geodesy
from ctxnav_ros.measurements import Array
from ctxnav_ros.rotations import exp

# Motion
POSITION = slice(0, 3)  # m, east north up
LEVEL_POSITION, HEIGHT = slice(0, 2), 2
VELOCITY = slice(3, 6)  # m/s, east north up
LEVEL_VELOCITY, CLIMB = slice(3, 5), 5
STEP = slice(6, 9)  # m moved since the previous keyframe
LEVEL_STEP = slice(6, 8)
ATTITUDE = slice(9, 12)  # rad, about east north up
YAW = 11
GRADE = 12  # rise over run of the ground, while no IMU tells the pitch
# GNSS errors that last
SKY_BIAS = slice(13, 16)  # m by which atmosphere and orbit errors displace every code solution
IONOSPHERE = slice(16, 19)  # m that its model misses at L1: overhead, and per 1000 km east, north
FIX_BIAS = slice(19, 22)  # of the receiver's own fix, in its stated sigmas
LASTING_FIX_BIAS = slice(22, 25)
FIX_BIASES = slice(19, 25)
# The receiver's clock
CLOCK = 25  # m
DRIFT = 26  # m/s
CLOCK_STEP = 27  # m gained since the previous keyframe
DOPPLER_SKEW = 28  # m/s by which Doppler overstates the drift; tens of m/s on some phones
CLOCK_OFFSETS = slice(29, 39)  # m, one per satellite system and band other than GPS L1
# Calibration
GYRO_BIAS = slice(39, 42)  # rad/s
ACCEL_BIAS = slice(42, 45)  # m/s^2
MOUNTING = slice(45, 47)  # rad, the IMU's pitch and yaw on the body
IMU_DELAY = 47  # s
ODOMETRY_SCALE = 48  # true speed over reported speed, less one
ODOMETRY_DELAY = 49  # s
YAW_RATE_BIAS = 50  # rad/s, of the odometry
AXLE_BEHIND = 51  # m from the body's origin back to the axle that does not slide, or the walker
LEAN = slice(52, 54)  # rad of side slip and of squat, per m/s^2 of specific force
YAW_RATE_SCALE = 54  # as the odometry's scale; skid steering is off by tens of percent
BAROMETER_BIAS = 55  # m
DECLINATION = 56  # rad, clockwise
# A walker
WALK_YAW = 57  # rad, anticlockwise from east
GRIP = 58  # rad by which that exceeds the yaw that the magnetometer tells
WALKER_YAWS = slice(57, 59)
STRIDE_SCALE = 59  # true step length over the usual one, less one
SIZE = 60

Part = slice | int


class Mode(Enum):
    """How much of the attitude is known, which selects the motion model."""

    KINEMATIC = auto()  # none
    PLANAR = auto()  # heading, carried by a yaw rate
    INERTIAL = auto()  # all of it, carried by the IMU


@dataclass(slots=True)
class State:
    """A nominal state. The parts that do not add like vectors are kept outside `values`."""

    utc_s: float
    position_ecef_m: Array
    values: Array = field(default_factory=lambda: np.zeros(SIZE))
    mode: Mode = Mode.KINEMATIC
    enu_from_imu: Array = field(default_factory=lambda: np.eye(3))
    body_from_imu: Array = field(default_factory=lambda: np.eye(3))
    walks: bool = False  # WALK_YAW is known, so steps can carry the position
    geodetic: tuple[float, float, float] = field(init=False)
    enu_from_ecef: Array = field(init=False)

    def __post_init__(self) -> None:
        """Derive the local frame."""
        self.geodetic = geodesy.to_geodetic(self.position_ecef_m)
        self.enu_from_ecef = geodesy.enu_from_ecef(*self.geodetic[:2])

    @property
    def enu_from_body(self) -> Array:
        """The body's attitude; it means nothing in kinematic mode."""
        return self.enu_from_imu @ self.body_from_imu.T

    @property
    def travel_m(self) -> float:
        """The level length of the last step."""
        return math.hypot(*self.values[STEP][:2])

    def moved(self, step_enu_m: Array) -> "State":
        """Return a copy at another position."""
        position_ecef_m = self.position_ecef_m + step_enu_m @ self.enu_from_ecef
        return replace(self, position_ecef_m=position_ecef_m, values=self.values.copy())

    def corrected(self, error: Array) -> "State":
        """Return the state that this one is once its estimated error is taken out."""
        state = self.moved(error[POSITION])
        state.values += error
        state.values[POSITION] = state.values[ATTITUDE] = state.values[MOUNTING] = 0.0
        if self.mode is not Mode.KINEMATIC:
            state.enu_from_imu = exp(error[ATTITUDE]) @ self.enu_from_imu
        if self.mode is Mode.INERTIAL:
            state.body_from_imu = exp(np.array([0.0, *error[MOUNTING]])) @ self.body_from_imu
        return state


@dataclass(slots=True)
class Transition:
    """A predicted state, whose error is `jacobian` times the previous error, plus noise."""

    state: State
    jacobian: Array = field(default_factory=lambda: np.eye(SIZE))
    noise: Array = field(default_factory=lambda: np.zeros((SIZE, SIZE)))

    def widen(self, part: Part, sigma: float | Array) -> None:
        """Add independent noise to a part."""
        self.noise.reshape(-1)[:: SIZE + 1][part] += sigma**2

    def widen_heading(self, sigma_rad: float) -> None:
        """Add noise to the body's yaw, and to a walker's by way of the grip."""
        self.widen(YAW, sigma_rad)
        self.noise[WALKER_YAWS, WALKER_YAWS] += sigma_rad**2

    def reset(self, part: Part, sigma: float | Array) -> None:
        """Cut a part off from its past and give it a fresh prior."""
        self.jacobian[part] = self.noise[part] = self.noise[:, part] = 0.0
        self.widen(part, sigma)

    def forget_fix_biases(self) -> None:
        """Start the lasting errors of the receiver's fix afresh."""
        self.state.values[FIX_BIASES] = 0.0
        self.reset(FIX_BIASES, 1.0)

    def fade(self, part: Part, sigma: float | Array, memories: float | Array) -> None:
        """Advance a Gauss-Markov part by so many of its correlation times."""
        kept = np.exp(-memories)
        self.state.values[part] *= kept
        self.jacobian.T[:, part] *= kept
        self.widen(part, sigma * np.sqrt(1 - kept**2))

    def accumulate(self, total: Part, step: Part) -> None:
        """Make the error of `total` grow by the error of `step`."""
        self.jacobian[total] += self.jacobian[step]
        self.noise[total] += self.noise[step]
        self.noise[:, total] += self.noise[:, step]

    def then(self, later: "Transition") -> "Transition":
        """Return this transition followed by another."""
        return Transition(later.state, later.jacobian @ self.jacobian, later.propagate(self.noise))

    def propagate(self, covariance: Array) -> Array:
        """Return the predicted state's covariance, given the previous state's."""
        return self.jacobian @ covariance @ self.jacobian.T + self.noise
