"""Finds the circle that a fisheye lens draws on the sensor."""

import math
import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.vision.images import Image

_SEARCH_SIDE_PX = 256  # lengths below are in pixels of a copy of this size
_CORNER_PX = 5
_ON_RIM_PX = 1.25
_BLACK_UP_TO, _WHITE_FROM = 80, 224
# How far from the corners' level the picture starts. The larger steps get past a glow at the rim.
_CONTRASTS = (10, 24, 48)
_MIN_RIM_SHARE = 0.35  # of the part of the circle that is within the frame
_MAX_STRAY_SHARE = 0.1  # of the pixels beyond the rim, for a time stamp or a flare
_STEP_PX, _FAINT_STEP, _SHARP_STEP = 2, 4.0, 20.0  # how far across the rim, and levels
_SIGHTINGS = 15
_AROUND = np.array([(math.cos(a), math.sin(a)) for a in np.radians(np.arange(0, 360, 2))])
# Fixed triples of places along an outline, so that a frame always gives the same circle.
_TRIPLES = (np.arange(48)[:, None] * 0.618 + np.linspace(0.06, 0.33, 48)[:, None] * [0, 1, 2]) % 1


@dataclass(frozen=True, slots=True)
class Circle:
    """A circle in a frame's pixels, whose centres are at whole numbers."""

    x_px: float
    y_px: float
    radius_px: float
    found: bool = True  # False: no rim is in view, and this circle passes through the corners

    @staticmethod
    def around(image: Image) -> "Circle":
        """Return the circle of a frame that is filled to its corners."""
        height, width = image.shape[:2]
        return Circle((width - 1) / 2, (height - 1) / 2, math.hypot(width, height) / 2, found=False)


class CircleTracker:
    """Holds one camera's circle steady, also through frames in which the rim does not show."""

    def __init__(self) -> None:
        self._sightings: deque[tuple[float, float, float]] = deque(maxlen=_SIGHTINGS)
        self._shape: tuple[int, ...] = ()

    def update(self, image: Image) -> Circle:
        """Return the median of the latest circles, or the one around a frame without a rim."""
        if image.shape != self._shape:
            self._shape = image.shape
            self._sightings.clear()
        search = _Search(image)
        if seen := search.circle():
            self._sightings.append((seen.x_px, seen.y_px, seen.radius_px))
        if self._sightings:
            held = Circle(*map(statistics.median, zip(*self._sightings, strict=True)))
            if seen or search.is_blank_beyond(held):
                return held
            self._sightings.clear()
        return Circle.around(image)


class _Search:
    """Looks for a round edge with nothing but black or white beyond it."""

    def __init__(self, image: Image) -> None:
        short_px, long_px = sorted(image.shape[:2])
        self._scale = scale = max(min(1.0, _SEARCH_SIDE_PX / long_px), _CORNER_PX / short_px)
        blue, green, red = cv2.split(cv2.resize(image, None, fx=scale, fy=scale))
        self._brightest = cv2.max(cv2.max(blue, green), red)
        self._darkest = cv2.min(cv2.min(blue, green), red)

    def circle(self) -> Circle | None:
        best, best_step = None, _FAINT_STEP
        for picture in self._pictures():
            fit = _fit_rim(picture)
            if fit is None or _stray_share(picture, fit) > _MAX_STRAY_SHARE:
                continue
            if (step := self._step_across(fit)) > best_step:
                best, best_step = fit, step
            if best_step >= _SHARP_STEP:
                break
        if best is None:
            return None
        x_px, y_px = ((best[:2] + 0.5) / self._scale - 0.5).tolist()
        # The outline runs through the centres of the picture's last pixels.
        return Circle(x_px, y_px, float(best[2] + 0.5) / self._scale)

    def is_blank_beyond(self, circle: Circle) -> bool:
        fit = np.array([circle.x_px, circle.y_px, circle.radius_px]) * self._scale
        return any(_stray_share(picture, fit) <= _MAX_STRAY_SHARE for picture in self._pictures())

    def _step_across(self, fit: NDArray[np.float64]) -> float:
        """Return the typical change of level across a circle. The end of a glow has little."""
        directions = _directions_in_frame(fit, self._darkest.shape)
        inner, outer = (
            self._darkest[*(fit[:2] + (fit[2] + px) * directions).round().astype(int).T[::-1]]
            for px in (-_STEP_PX / 2, _STEP_PX)
        )
        return float(statistics.median(np.abs(inner.astype(int) - outer).tolist() or [0]))

    def _pictures(self) -> Iterator[Image]:
        """Yield masks of what differs from the corners, for each way to read them."""
        ends = (slice(_CORNER_PX), slice(-_CORNER_PX, None))
        for depth, limit in (
            (self._brightest, _BLACK_UP_TO),
            (255 - self._darkest, 255 - _WHITE_FROM),
        ):
            level = min(float(depth[rows, columns].mean()) for rows in ends for columns in ends)
            if level <= limit:
                for contrast in _CONTRASTS:
                    picture = (depth > level + contrast).astype(np.uint8)
                    yield np.asarray(cv2.medianBlur(picture, 3))


def _fit_rim(picture: Image) -> NDArray[np.float64] | None:
    """Return x, y and radius of the circle that most of the picture's outline follows.

    Dark trees and white sky merge with the corners and bite into the outline, so the circle is
    drawn through three points of its convex hull, and must hold the rest.
    """
    height, width = picture.shape
    contours, _ = cv2.findContours(picture, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    large = [contour for contour in contours if cv2.contourArea(contour) > 0.02 * picture.size]
    if not large:
        return None
    outline = np.concatenate(large)[:, 0]
    outline = outline[((outline > 0) & (outline < (width - 1, height - 1))).all(axis=1)]
    if len(outline) < min(width, height) / 4:
        return None
    hull = cv2.convexHull(outline)[:, 0].astype(float)
    points = outline.astype(float)

    fits = _circles_through(hull[(_TRIPLES * len(hull)).astype(int)])
    beyond_px = _beyond_px(points[::4], fits)
    scores = (np.abs(beyond_px) < _ON_RIM_PX).sum(axis=1) - (beyond_px > 2 * _ON_RIM_PX).sum(axis=1)
    fit: NDArray[np.float64] = fits[scores.argmax()]
    for _ in range(2):
        on_rim = points[np.abs(_beyond_px(points, fit[None])[0]) < _ON_RIM_PX]
        if len(on_rim) < min(width, height) / 4:
            return None
        fit = _circles_through(on_rim[None])[0]

    x, y, radius = fit
    rim_in_frame_px = (
        2 * np.pi * radius * len(_directions_in_frame(fit, picture.shape)) / len(_AROUND)
    )
    central = abs(x / width - 0.5) < 0.3 and abs(y / height - 0.5) < 0.3
    sized = 0.25 * min(width, height) < radius < 0.6 * math.hypot(width, height)
    return fit if central and sized and len(on_rim) > _MIN_RIM_SHARE * rim_in_frame_px else None


def _directions_in_frame(fit: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return the directions from a circle's centre in which its rim is well within the frame."""
    rim = fit[:2] + fit[2] * _AROUND
    within = (rim >= _STEP_PX) & (rim <= np.subtract(shape[::-1], 1 + _STEP_PX))
    return np.asarray(_AROUND[within.all(axis=1)])


def _circles_through(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the least-squares circle of each set of points. Points in a line give a poor one."""
    design = np.concatenate([2 * points, np.ones((*points.shape[:2], 1))], axis=2)
    normal = design.transpose(0, 2, 1) @ design + 1e-6 * np.eye(3)
    moments = design.transpose(0, 2, 1) @ (points**2).sum(axis=2, keepdims=True)
    x, y, offset = np.linalg.solve(normal, moments)[..., 0].T
    return np.column_stack([x, y, np.sqrt(np.abs(offset + x**2 + y**2))])


def _beyond_px(points: NDArray[np.float64], fits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return how far each point (column) lies beyond each circle (row)."""
    x, y, radius = fits.T[..., None]
    return np.asarray(np.sqrt((points[:, 0] - x) ** 2 + (points[:, 1] - y) ** 2) - radius)


def _stray_share(picture: Image, fit: NDArray[np.float64]) -> float:
    """Return the share of the pixels beyond a circle that are not blank."""
    beyond = np.ones_like(picture)
    cv2.circle(beyond, (round(fit[0]), round(fit[1])), round(fit[2] + 2), (0,), cv2.FILLED)
    return cv2.countNonZero(picture & beyond) / max(1, cv2.countNonZero(beyond))
