"""Finds the heading, and the IMU's mounting, from how the body moves. No compass is needed."""

import logging
import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.localizer import inertial
from ctxnav_ros.localizer import state as x
from ctxnav_ros.localizer.kinematic import Turn
from ctxnav_ros.localizer.platforms import PLATFORMS
from ctxnav_ros.localizer.rig import Rig
from ctxnav_ros.localizer.rotations import UP, about_up, levelling, skew
from ctxnav_ros.localizer.sensors import Interval
from ctxnav_ros.localizer.state import Mode, State, Transition
from ctxnav_ros.measurements import Array

_log = logging.getLogger(__name__)

_PATH_MEMORY_S = 30.0
_PUSH_SPAN_S = 15.0  # longer, and the gyroscope's drift is no longer a simple curve
_UP_MEMORY_S = 20.0
_ALIGNED_RAD = 0.15
_TILT_SIGMA_RAD = 0.05
_FOUND_MOUNTING_SIGMA_RAD = 0.1
_GRAVITY_RANGE_MPS2 = (8.0, 12.5)
_REVERSED_M = 30.0  # no vehicle backs up this much further than it has gone forward


class PathMatch:
    """The heading that lays the dead-reckoned path onto the estimated one."""

    def __init__(self) -> None:
        """Start with no path. Horizontal vectors are complex numbers: east + i north."""
        self._turned_rad = 0.0
        self._agreement_m2 = 0j
        self._most_m2 = self._noise_m4 = 0.0

    def add(self, state: State, covariance: Array, interval: Interval, turn: Turn) -> None:
        """Take in one step."""
        step_m = complex(*state.values[x.STEP][:2])
        variance_m2 = float(covariance[x.STEP, x.STEP].diagonal()[:2].max())
        if interval.odometry is not None:
            body_m = complex(*np.nan_to_num(interval.odometry.mean[:2])) * interval.duration_s
        else:  # forward, if surely moving
            body_m = complex(max(abs(step_m) - 2 * math.sqrt(variance_m2), 0.0))
        reckoned_m = body_m * np.exp(1j * (self._turned_rad + turn.angle_rad / 2))
        self._turned_rad += turn.angle_rad
        kept = math.exp(-interval.duration_s / _PATH_MEMORY_S)
        trust = 1 / (variance_m2 / min(interval.duration_s, 1.0) + 0.1**2 * interval.duration_s)
        self._agreement_m2 = kept * self._agreement_m2 + trust * step_m * reckoned_m.conjugate()
        self._most_m2 = kept * self._most_m2 + trust * abs(reckoned_m) ** 2

    def heading(self) -> tuple[float, float] | None:
        """Return the present yaw and its standard deviation, once the paths agree."""
        if self._most_m2 < _ALIGNED_RAD**-2 or abs(self._agreement_m2) < 0.6 * self._most_m2:
            return None
        return float(np.angle(self._agreement_m2)) + self._turned_rad, self._most_m2**-0.5


@dataclass(frozen=True, slots=True)
class _Push:
    """One keyframe, with the IMU's integrals in a frame that only the gyroscope holds steady."""

    utc_s: float
    frame_from_imu: Array
    pushed_mps: Array
    velocity_enu_mps: Array
    sigma_mps: float
    backwards: bool


class PushMatch:
    """The attitude that lays the IMU's changes of velocity onto the estimated ones."""

    def __init__(self, config: Config) -> None:
        """Start with no samples."""
        self._config = config
        self._pushes: deque[_Push] = deque()

    def add(self, state: State, covariance: Array, interval: Interval) -> None:
        """Take in one keyframe."""
        if interval.imu is None:
            self._pushes.clear()
            return
        attitude, pushed_mps = np.eye(3), np.zeros(3)
        if self._pushes:
            last = self._pushes[-1]
            summed = inertial.preintegrate(interval.imu, state, self._config.imu)
            attitude = last.frame_from_imu @ summed.deltaRij().matrix()
            pushed_mps = last.pushed_mps + last.frame_from_imu @ summed.deltaVij()
        variance = covariance[x.VELOCITY, x.VELOCITY].diagonal()[:2].max()
        sigma_mps = math.sqrt((variance + 0.1**2) / min(max(interval.duration_s, 1e-3), 1.0))
        backwards = interval.odometry is not None and interval.odometry.mean[0] < 0
        velocity_mps = state.values[x.VELOCITY]
        self._pushes.append(
            _Push(state.utc_s, attitude, pushed_mps, velocity_mps, sigma_mps, backwards)
        )
        while state.utc_s - self._pushes[0].utc_s > _PUSH_SPAN_S:
            self._pushes.popleft()

    def attitude(self, gyro_bias_sigma_radps: float) -> tuple[Array, float] | None:
        """Return the IMU's present attitude and the yaw's standard deviation, once observable."""
        pushes = self._pushes
        if len(pushes) < 6 or pushes[-1].utc_s - pushes[0].utc_s < 3.0:
            return None
        age_s = np.array([push.utc_s for push in pushes]) - pushes[-1].utc_s
        pushed_mps = np.array([push.pushed_mps for push in pushes]) - pushes[-1].pushed_mps
        level = levelling(-pushed_mps[0])
        sensed_mps = pushed_mps @ level.T @ [1, 1j, 0]
        seen_mps = np.array([push.velocity_enu_mps for push in pushes]) @ [1, 1j, 0]
        # seen = turn * sensed + a parabola: the first velocity, the tilt and the tilt's drift.
        scale = 1 / np.array([push.sigma_mps for push in pushes])
        design = np.column_stack([sensed_mps, age_s**0, age_s, age_s**2 / 2]) * scale[:, None]
        gravity_mps2 = inertial.GRAVITY_MPS2[2]
        prior = np.diag([1e-2, 0.0, 0.0, (gravity_mps2 * max(gyro_bias_sigma_radps, 1e-3)) ** -2])
        covariance = np.linalg.inv(design.conj().T @ design + prior)
        solution = covariance @ design.conj().T @ (seen_mps * scale)
        misfit = float(np.mean(np.abs(seen_mps * scale - design @ solution) ** 2))
        sigma_rad = math.sqrt(covariance[0, 0].real * max(misfit, 1.0))
        turn, _, lean_mps2, _ = solution
        if sigma_rad > _ALIGNED_RAD or abs(abs(turn) - 1) > 0.3:
            return None
        tilt = levelling(np.array([lean_mps2.real, lean_mps2.imag, gravity_mps2])).T
        return tilt @ about_up(float(np.angle(turn))) @ level @ pushes[-1].frame_from_imu, sigma_rad

    def forward_imu(self, enu_from_imu: Array) -> Array:
        """Return the mean velocity in the IMU's frame, given its present attitude."""
        frame_from_enu = self._pushes[-1].frame_from_imu @ enu_from_imu.T
        total: Array = sum(
            (-1 if push.backwards else 1)
            * push.frame_from_imu.T
            @ frame_from_enu
            @ push.velocity_enu_mps
            for push in self._pushes
        )
        return total / len(self._pushes)


class Aligner:
    """Raises the state's mode as soon as the motion allows it."""

    def __init__(self, config: Config) -> None:
        """Start knowing nothing of heading or mounting."""
        self._config = config
        self._wheeled = PLATFORMS[config.platform].wheeled
        self._paths, self._pushes = PathMatch(), PushMatch(config)
        self._force_mps2, self._force_s = np.zeros(3), 0.0
        self._forward_m = 0.0
        self.mounted = False  # the state's body_from_imu is real, not just a levelling

    def restart(self) -> None:
        """Forget the motion so far, but not the mounting."""
        self._paths, self._pushes = PathMatch(), PushMatch(self._config)

    def update(
        self, change: Transition, covariance: Array, interval: Interval, turn: Turn | None, rig: Rig
    ) -> None:
        """Take in a finished keyframe, and enter whatever it reveals into `change`."""
        state = change.state
        self._follow_mounting(state, interval, rig)
        if state.mode is Mode.INERTIAL:
            self._notice_reversal(state, rig)
            return
        if state.mode is Mode.KINEMATIC:
            self._try_planar(change, covariance, interval, turn)
        self._pushes.add(state, covariance, interval)
        low_mps2, high_mps2 = _GRAVITY_RANGE_MPS2
        if interval.imu is not None and low_mps2 < np.linalg.norm(self._force_mps2) < high_mps2:
            self._try_inertial(change, covariance)

    def _follow_mounting(self, state: State, interval: Interval, rig: Rig) -> None:
        if interval.imu is not None and interval.duration_s > 0:
            self._force_s = min(self._force_s + interval.duration_s, _UP_MEMORY_S)
            pace = interval.duration_s / self._force_s
            self._force_mps2 += pace * (interval.imu.mean[:3] - self._force_mps2)
        if self.mounted:
            return
        self.mounted = rig.body_from_imu is not None
        enu_from_body = state.enu_from_body
        if rig.body_from_imu is not None:
            state.body_from_imu = rig.body_from_imu
        elif self._force_mps2.any():
            state.body_from_imu = levelling(self._force_mps2)
        state.enu_from_imu = enu_from_body @ state.body_from_imu

    def _try_planar(
        self, change: Transition, covariance: Array, interval: Interval, turn: Turn | None
    ) -> None:
        if turn is None or not (self._wheeled or interval.odometry):
            self._paths = PathMatch()
            return
        state = change.state
        self._paths.add(state, covariance, interval, turn)
        if found := self._paths.heading():
            state.mode, state.enu_from_imu = Mode.PLANAR, about_up(found[0]) @ state.body_from_imu
            change.reset(x.ATTITUDE, 2 * found[1] * UP)
            self._paths = PathMatch()

    def _try_inertial(self, change: Transition, covariance: Array) -> None:
        state = change.state
        if self.mounted and self._wheeled and state.mode is Mode.PLANAR:
            change.reset(slice(x.ATTITUDE.start, x.YAW), 2 * _TILT_SIGMA_RAD)
        elif found := self._pushes.attitude(math.sqrt(covariance.diagonal()[x.GYRO_BIAS].max())):
            if not self.mounted and not self._mount(change, found[0]):
                return
            state.enu_from_imu = found[0]
            change.reset(x.ATTITUDE, np.array([_TILT_SIGMA_RAD, _TILT_SIGMA_RAD, 2 * found[1]]))
        else:
            return
        state.mode = Mode.INERTIAL
        self.restart()

    def _mount(self, change: Transition, enu_from_imu: Array) -> bool:
        """Find the mounting: wheels give the forward axis; else the IMU is taken to be square."""
        up = self._force_mps2
        if self._wheeled:
            forward = self._pushes.forward_imu(enu_from_imu)
            if np.linalg.norm(forward) < 0.3:
                return False
            change.reset(x.MOUNTING, _FOUND_MOUNTING_SIGMA_RAD)
        else:
            axis = int(np.abs(up).argmax())
            up = np.eye(3)[axis] * np.sign(up[axis])
            forward = np.eye(3)[1 if axis == 0 else 0]
        left = skew(up) @ forward
        axes = np.array([forward, left, skew(forward) @ left])
        change.state.body_from_imu = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        self.mounted = True
        return True

    def _notice_reversal(self, state: State, rig: Rig) -> None:
        """Turn a found mounting round if the vehicle was backing up while it was found."""
        if self._wheeled and rig.body_from_imu is None:
            self._forward_m += float(state.values[x.STEP] @ state.enu_from_body[:, 0])
            if self._forward_m < -_REVERSED_M:
                state.body_from_imu = about_up(math.pi) @ state.body_from_imu
                state.values[x.AXLE_BEHIND] *= -1
                self._forward_m = -self._forward_m
