"""Any GTSAM factor on the body's pose or velocity, native or custom."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import gtsam
import numpy as np

from ctxnav_ros.errors import SensorError
from ctxnav_ros.geodesy import enu_from_ecef, to_ecef
from ctxnav_ros.localizer.core.factor import Factor, Rows
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.point import Point, add_jacobians, projected
from ctxnav_ros.localizer.core.sensor import VAGUEST_START_M, Sensor
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.measurements import Array
from ctxnav_ros.rotations import about_up, exp

_UNKNOWN_SIGMA_RAD = np.array([0.2, 0.2, math.pi])  # about east, north and up
_STEPS = 10
_SETTLED = 1e-6  # rad or m
_TURN, _MOVE, _SPEED = slice(0, 3), slice(3, 6), slice(6, 9)


@dataclass(frozen=True, slots=True)
class GtsamMeasurement:
    """A factor on the body at one time.

    A key `V(i)` stands for its velocity and `N(i)` for its NavState. Any other is its Pose3.
    """

    utc_s: float
    factor: gtsam.NonlinearFactor
    origin: tuple[float, float, float] | None = None  # of an east-north-up frame; None: ECEF
    constants: gtsam.Values = field(default_factory=gtsam.Values)  # of other keys, as of landmarks
    source: str = "factors"


class _Model:
    """Evaluates a measurement in its own frame."""

    def __init__(self, measurement: GtsamMeasurement) -> None:
        self._measurement, factor, origin = measurement, measurement.factor, measurement.origin
        self.origin_ecef_m = np.zeros(3) if origin is None else to_ecef(*origin)
        self.frame_from_ecef = np.eye(3) if origin is None else enu_from_ecef(*origin[:2])
        noise = factor.noiseModel() if isinstance(factor, gtsam.NoiseModelFactor) else None
        if isinstance(noise, gtsam.noiseModel.Robust):  # which would silence it far from the answer
            factor = factor.cloneWithNewNoiseModel(noise := noise.noise())
        if isinstance(noise, gtsam.noiseModel.Constrained):
            raise SensorError(f"{type(factor).__name__}: has a sigma of zero; give it a small one")
        self._factor = factor
        keys = (key for key in factor.keys() if not measurement.constants.exists(key))  # noqa: SIM118
        self._kinds = {key: chr(gtsam.Symbol(key).chr()) for key in keys}
        kinds = [kind if kind in "vn" else "x" for kind in self._kinds.values()]
        if not kinds or len(set(kinds)) < len(kinds):
            raise SensorError(
                f"{type(factor).__name__}: a factor is on the body at one time, and"
                f" this has {len(kinds)} free keys; give the values of the others as constants"
            )

    def rows(self, rotation: Array, position_m: Array, velocity_mps: Array) -> tuple[Array, Array]:
        """Return the whitened residual, and its Jacobian by rotation, position and velocity."""
        factor, values = self._factor, gtsam.Values(self._measurement.constants)
        pose, tangents = gtsam.Pose3(gtsam.Rot3(rotation), position_m), {}
        in_body = np.kron(np.eye(3), rotation.T).astype(float)  # as GTSAM perturbs a pose
        for key, kind in self._kinds.items():
            if kind == "v":
                values.insert(key, velocity_mps)
                tangents[key] = np.eye(9)[_SPEED]
            else:
                values.insert(key, gtsam.NavState(pose, velocity_mps) if kind == "n" else pose)
                tangents[key] = in_body[: 9 if kind == "n" else 6]
        try:
            linear = factor.linearize(values)
        except (RuntimeError, IndexError) as error:
            raise SensorError(
                f"{type(factor).__name__}: {' '.join(str(error).split())[:200]}; key the body's"
                " Pose3 as X(i), its velocity as V(i) or its NavState as N(i)"
            ) from error
        if linear is None:  # it is not active
            return np.zeros(factor.dim()), np.zeros((factor.dim(), 9))
        jacobian, residual = linear.jacobian()
        by_key = [
            tangents[key] if key in tangents else np.zeros((_width(values, key), 9))
            for key in linear.keys()  # noqa: SIM118
        ]
        return residual, jacobian @ np.concatenate(by_key)


def _width(values: gtsam.Values, key: int) -> int:
    return len(values.zeroVectors().at(key))


class GtsamFactor(Factor):
    """Whatever of the attitude is not yet known is solved for within the factor, and left there."""

    def __init__(self, keyframe: Keyframe, measurement: GtsamMeasurement) -> None:
        """Tie a measurement to a keyframe. Its pose is that of its source, with the body's axes."""
        self._model = _Model(measurement)
        self._point = Point(keyframe, measurement.utc_s, measurement.source)
        self._unknown_rad = np.zeros(3)

    def linearize(self, state: State) -> Rows:
        """Return the factor's rows, whitened."""
        model, point = self._model, self._point
        to_frame = model.frame_from_ecef @ state.enu_from_ecef.T
        (offset_m, by_position), (velocity_mps, by_velocity) = (
            point.offset(state),
            point.velocity(state),
        )
        position_m = model.frame_from_ecef @ (state.position_ecef_m - model.origin_ecef_m)
        place = position_m + to_frame @ offset_m, to_frame @ velocity_mps
        known = np.array([state.has_tilt, state.has_tilt, state.has_heading])
        prior = np.diag(_UNKNOWN_SIGMA_RAD**2 * ~known)
        attitude = point.turned @ state.enu_from_body if state.has_heading else np.eye(3)
        for _ in range(_STEPS):
            unknown = exp(self._unknown_rad * (1, 1, 0)) @ about_up(self._unknown_rad[2])
            residual, jacobian = model.rows(to_frame @ unknown @ attitude, *place)
            turn, move, speed = (jacobian[:, part] @ to_frame for part in (_TURN, _MOVE, _SPEED))
            residual += turn @ self._unknown_rad
            covariance = np.eye(len(residual)) + turn @ prior @ turn.T
            before_rad = self._unknown_rad
            self._unknown_rad = prior @ turn.T @ np.linalg.solve(covariance, residual)
            if np.abs(self._unknown_rad - before_rad).max() < _SETTLED:
                break
        variances, axes = np.linalg.eigh(covariance + point.variance_m2 * move @ move.T)
        whitener = axes / np.sqrt(variances) @ axes.T
        self.carries = bool(np.linalg.matrix_rank(speed[:, :2]) == 2)
        jacobians = projected(whitener @ move, by_position)
        add_jacobians(jacobians, projected(whitener @ speed, by_velocity))
        if state.has_heading:
            add_jacobians(jacobians, state.by_attitude(whitener @ turn @ unknown @ point.turned))
        return Rows(whitener @ residual, jacobians, 1.0)

    def weigh(self) -> Array:
        """Return one weight for all rows, since whitening has mixed them."""
        worst = np.abs(self.normalised()).max()
        return self.kernel.weights(np.full(len(self.residual), worst), self.rounds)


class GtsamFactors(Sensor):
    """The factors that a program hands in."""

    def add(self, sample: GtsamMeasurement) -> None:
        """Refuse a factor that does not fit the body now, while the caller can still be told."""
        residual, _ = _Model(sample).rows(np.eye(3), np.ones(3), np.ones(3))
        if not np.isfinite(residual).all():
            raise ValueError("that are not finite")

    def first_position(self, sample: GtsamMeasurement) -> Array | None:
        """Return the position that a factor gives on its own, if it gives one."""
        model, position_m = _Model(sample), np.zeros(3)
        for _ in range(_STEPS):
            residual, jacobian = model.rows(np.eye(3), position_m, np.zeros(3))
            move = jacobian[:, _MOVE]
            if np.linalg.eigvalsh(move.T @ move)[0] < VAGUEST_START_M**-2:
                return None
            position_m += np.linalg.lstsq(jacobian, residual, rcond=None)[0][_MOVE]
        return model.origin_ecef_m + position_m @ model.frame_from_ecef

    def factors(self, keyframe: Keyframe, samples: Sequence[GtsamMeasurement]) -> Iterator[Factor]:
        """Yield each in its adapter."""
        return (GtsamFactor(keyframe, sample) for sample in samples)
