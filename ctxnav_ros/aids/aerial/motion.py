"""How the view moved between frames: by its own flow, else by odometry and the IMU."""

import cmath
import math
from collections import deque
from typing import Any, NamedTuple

import cv2
import numpy as np

from ctxnav_ros.aids.aerial.view import View
from ctxnav_ros.measurements import Array, Odometry
from ctxnav_ros.results import MotionState

_MAX_GAP_S = 1.5  # over which a rate is taken to hold
_KEPT = 512  # samples; a frame may arrive a second or two after its instant
_FEATURES, _MIN_INLIERS = 250, 14
_FLOW_SIGMA_PX, _FLOW_SHAPE_SIGMA = 0.4, 0.006
_ODOMETRY_ERROR, _DRIFT_MPS = 0.05, 1.0  # of the distance; and what a forward speed leaves out
_UNKNOWN_SPEED_MPS, _UNKNOWN_TURN_RADPS, _CHANGE_PER_S = 8.0, 0.2, 0.03
_TILT_MEMORY, _SWAY_MEMORY = 0.9, 0.9  # from one view to the next
_LEAN_SIGMAS, _TRAVEL_SIGMAS = 2.5, 2.0
_LEAST_TRAVEL = 0.02  # in heights; the noise of a hover would add up to a tilt
_TURN_STRETCH = 0.2  # what a radian's turn may add to a tilted view's stretch
_LEAST_NOISE = 1e-10  # a variance, for frames that are the same
_GAUGE_MEMORY, _GAUGE_LEAST = 0.5, 0.03  # travel, in heights
_SLANT_MEMORY, _SLANT_SIGMAS = 2.0, 2.0  # the former is travel too


class Step(NamedTuple):
    """From one view to the next, in the first one's frame: in heights, or in metres."""

    shift: complex = 0j
    shift_m: complex = 0j
    change: complex = 0j  # of the shape
    sigma: float = 0.0  # per axis, in heights
    extra_sigma_m: float = 0.0
    shape_sigma: float = 0.0
    lean: complex = 0j  # the change of any tilt that levelling left in the views

    def applied(self, position_m: Any, shape: Any) -> tuple[Any, Any]:
        """Return one pose or many after the step."""
        shift_m = np.exp(shape) * self.shift + np.exp(1j * shape.imag) * self.shift_m
        return position_m + shift_m, shape + self.change

    def tilted(self, tilt: complex) -> complex:
        """Return a tilt after the step. It fades, or the errors of the steps would add up."""
        return _TILT_MEMORY * tilt * cmath.exp(-1j * self.change.imag) + self.lean

    def sigma_m(self, height_m: float) -> float:
        """Return the standard deviation of the shift, per axis."""
        return math.hypot(self.sigma * height_m, self.extra_sigma_m)

    def new_ground(self, view: View, height_m: float) -> float:
        """Return the share of a view that the one before did not show, or not at this scale."""
        travel = abs(self.shift) + abs(self.shift_m) / height_m
        return min(1.0, travel / view.side + abs(self.change.real))


class _Log:
    """The recent values of some quantities, to be read at any instant."""

    def __init__(self) -> None:
        self.rows: deque[tuple[float, ...]] = deque(maxlen=_KEPT)  # a stamp, then the values

    def add(self, utc_s: float, *values: float) -> None:
        if self.rows and abs(utc_s - self.rows[-1][0]) > _MAX_GAP_S:
            self.rows.clear()
        if not self.rows or utc_s > self.rows[-1][0]:
            self.rows.append((utc_s, *values))

    def at(self, utc_s: float) -> Array | None:
        """Return the values on the line through the two nearest samples."""
        if len(self.rows) < 2 or not self.rows[0][0] <= utc_s <= self.rows[-1][0] + _MAX_GAP_S:
            return None
        after = len(self.rows) - 1
        while after > 1 and self.rows[after - 1][0] > utc_s:
            after -= 1
        first, second = np.array(self.rows[after - 1]), np.array(self.rows[after])
        share = (utc_s - first[0]) / (second[0] - first[0])
        return np.asarray(first + share * (second - first))[1:]


class Motion:
    """Flow comes first, since it alone sees drift and climb. Against odometry it gives height."""

    def __init__(self) -> None:
        self._odometry, self._imu = _Log(), _Log()
        self._has_yaw_rate = False
        self._tilt = 0j  # against its own recent mean
        self.sway_rad = 0.0  # how much that has been lately, per axis
        self._detector = cv2.ORB.create(_FEATURES, 1.2, 2, 16, patchSize=21, fastThreshold=4)
        self._features: tuple[np.ndarray, np.ndarray] | None = None
        self._utc_s = -math.inf
        self._reckoned: tuple[Array | None, Array | None] = None, None  # at that instant
        self._travel_m = self._travel = 0.0  # lately, by odometry and by flow
        self._slant_sum, self._slant_weight = 0j, 0.0

    def add_odometry(self, odometry: Odometry) -> None:
        """Integrate a velocity, on a frame of its own."""
        if math.isnan(odometry.forward_mps):
            return
        last_s, right_m, forward_m, yaw_rad = (self._odometry.rows or [(0.0,) * 4])[-1]
        span_s = min(odometry.utc_s - last_s, _MAX_GAP_S)
        left_mps, rate_radps = np.nan_to_num([odometry.left_mps, odometry.yaw_rate_radps]).tolist()
        self._has_yaw_rate = not math.isnan(odometry.yaw_rate_radps)
        direction = cmath.exp(1j * (yaw_rad + rate_radps * span_s / 2))
        shift_m = complex(-left_mps, odometry.forward_mps) * span_s * direction
        place_m = right_m + shift_m.real, forward_m + shift_m.imag
        self._odometry.add(odometry.utc_s, *place_m, yaw_rad + rate_radps * span_s)

    def add_motion(self, motion: MotionState) -> None:
        """Keep the IMU's vertical and its turn."""
        if motion.up_body is not None and math.isfinite(motion.turned_rad):
            self._imu.add(motion.utc_s, *motion.up_body.tolist(), motion.turned_rad)

    def up_body(self, utc_s: float) -> Array | None:
        """Return the direction against gravity, if an IMU tells it."""
        values = self._imu.at(utc_s)
        return None if values is None else values[:3] / np.linalg.norm(values[:3])

    @property
    def height_m(self) -> float | None:
        """The height at which flow and odometry agree, once they have travelled."""
        known = self._travel > _GAUGE_LEAST and self._travel_m > 0
        return self._travel_m / self._travel if known else None

    @property
    def slant_rad(self) -> float:
        """By how much the views have lately been off level at least, as their flow shows it."""
        if not self._slant_weight:
            return 0.0
        doubt = _SLANT_SIGMAS / math.sqrt(self._slant_weight)
        return math.atan(max(abs(self._slant_sum) / self._slant_weight - doubt, 0.0))

    def step(self, utc_s: float, view: View) -> Step:
        """Return the step since the last view."""
        reckoned, flowed = self._reckon(utc_s), self._flow(view)
        if flowed is None:
            return reckoned
        if reckoned.shift_m:
            kept = math.exp(-abs(flowed.shift) / _GAUGE_MEMORY)
            self._travel = kept * self._travel + abs(flowed.shift)
            self._travel_m = kept * self._travel_m + abs(reckoned.shift_m)
        self._travel /= math.exp(flowed.change.real)
        self._tilt = flowed.tilted(self._tilt)
        self.sway_rad = max(abs(self._tilt) / math.sqrt(2), _SWAY_MEMORY * self.sway_rad)
        return flowed

    def _reckon(self, utc_s: float) -> Step:
        span_s, self._utc_s = min(abs(utc_s - self._utc_s), 60.0), utc_s
        (odometry_before, imu_before) = self._reckoned
        odometry, imu = self._reckoned = self._odometry.at(utc_s), self._imu.at(utc_s)
        shift_m, sigma_m, turn_rad = 0j, _UNKNOWN_SPEED_MPS * span_s, None
        if odometry is not None and odometry_before is not None:
            right_m, forward_m, turned_rad = (odometry - odometry_before).tolist()
            shift_m = complex(right_m, forward_m) * cmath.exp(-1j * odometry_before[2])
            sigma_m = _ODOMETRY_ERROR * abs(shift_m) + _DRIFT_MPS * span_s
            turn_rad = turned_rad if self._has_yaw_rate else None
        if imu is not None and imu_before is not None:
            turn_rad = imu[3] - imu_before[3]
        shape_sigma = (_UNKNOWN_TURN_RADPS if turn_rad is None else _CHANGE_PER_S) * span_s
        return Step(0j, shift_m, 1j * (turn_rad or 0.0), 0.0, sigma_m, min(shape_sigma, 1.0))

    def _flow(self, view: View) -> Step | None:
        inside = cv2.erode(view.seen.view(np.uint8), np.ones((7, 7), np.uint8)) * np.uint8(255)
        mask = cv2.resize(inside, view.doubled.shape[::-1], interpolation=cv2.INTER_NEAREST)
        corners, codes = self._detector.detectAndCompute(view.doubled, mask)
        before, self._features = self._features, None
        if len(corners) < _MIN_INLIERS:
            return None
        columns, rows = (np.array([corner.pt for corner in corners]).T - 0.5) / 2
        points = view.points(columns, rows).astype(np.complex64)[:, None].view(np.float32)
        self._features = points, codes
        if before is None:
            return None
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(codes, before[1])
        if len(matches) < _MIN_INLIERS:
            return None
        now, then = np.array([(match.queryIdx, match.trainIdx) for match in matches]).T
        warp, inliers = cv2.estimateAffinePartial2D(
            points[now], before[0][then], ransacReprojThreshold=1.5 * view.step, maxIters=300
        )
        if warp is None or inliers.sum() < _MIN_INLIERS:
            return None
        shift, change = complex(*warp[:, 2]), cmath.log(complex(*warp[:, 0]))
        sigma = _FLOW_SIGMA_PX * view.step + 0.02 * abs(shift)
        kept = inliers.ravel() > 0
        lean, slant_sum, slant_weight = _perspective(points[now][kept], before[0][then][kept])
        memory = math.exp(-abs(shift) / _SLANT_MEMORY)
        self._slant_sum = memory * self._slant_sum + slant_sum
        self._slant_weight = memory * self._slant_weight + slant_weight
        return Step(shift, 0j, change, sigma, 0.0, _FLOW_SHAPE_SIGMA + 0.03 * abs(shift), lean)


def _perspective(now: np.ndarray, then: np.ndarray) -> tuple[complex, complex, float]:
    """Return what matched points tell of tilt: its change, itself times a weight, and that weight.

    Travel stretches a tilted view by half its length times the tilt. A change within noise is 0.
    """
    p, q = (points.astype(float).view(complex).ravel() for points in (now, then))
    one = np.ones_like(p)
    terms = np.array([one, 1j * one, p, 1j * p, p.conj(), 1j * p.conj(), -p * p.real, -p * p.imag])
    design, target = terms.view(float).T, q.view(float)
    inverse = np.linalg.pinv(design.T @ design, hermitian=True)
    solution = inverse @ (design.T @ target)
    noise = np.square(design @ solution - target).mean() + _LEAST_NOISE
    shift, factor, stretch, lean = solution.view(complex).tolist()
    blocks = noise * np.einsum("ikjk->ij", inverse.reshape(4, 2, 4, 2))
    *_, stretch_variance, lean_variance = blocks.diagonal().tolist()
    travel = shift + lean  # the rest of the shift came from the lean
    moved = abs(travel) > _TRAVEL_SIGMAS * math.sqrt(blocks[::3, ::3].sum())
    moved &= bool(abs((q - p).mean()) > _LEAST_TRAVEL)
    unmodelled = abs(lean) ** 4 + (_TURN_STRETCH * factor.imag) ** 2
    precision = moved / (stretch_variance + unmodelled)
    leaned = abs(lean) > _LEAN_SIGMAS * math.sqrt(lean_variance)
    slant_sum = precision * stretch * travel.conjugate() / 2
    return lean * leaned, slant_sum, precision * abs(travel / 2) ** 2
