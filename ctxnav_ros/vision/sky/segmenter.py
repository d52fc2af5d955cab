"""Finds the sky in an upward camera's frames."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.config import Config
from ctxnav_ros.vision.exposure import Abstention, unusable
from ctxnav_ros.vision.images import Image
from ctxnav_ros.vision.network import Network
from ctxnav_ros.vision.sky import otsu
from ctxnav_ros.vision.sky.circle import CircleTracker
from ctxnav_ros.vision.sky.segmentation import Grid, Segmentation, SkyClass

_DAYLIT_LEVEL = 40  # sky any dimmer is too like a wall
_MIN_DAYLIT_SHARE = 0.02
_UNLIT_LEVEL, _MAX_UNLIT_SHARE = 56, 0.35
_BLUE_SKY_RATIO = 1.2  # of blue to red
_SPARSE = (slice(None, None, 4), slice(None, None, 4))  # enough cells for a share


class SkySegmenter:
    """Segments the frames of one camera, whose image circle it follows from frame to frame."""

    def __init__(self, config: Config) -> None:
        self._network = None
        if config.sky.method == "network":
            self._network = Network("sky", config.sky.model, classes=4, per_pixel=True)
        self._circles = CircleTracker()

    def forget_circle(self) -> None:
        """Judge the next frame by itself, since it may come from another camera."""
        self._circles = CircleTracker()

    def segment(self, image: Image) -> Segmentation:
        """Return the classes of what a frame shows, or the reason why it cannot be told."""
        side = self._network.side_px if self._network else otsu.SIDE_PX
        grid = Grid(self._circles.update(image), (image.shape[1], image.shape[0]), side)
        inside = grid.inside()
        view = np.asarray(cv2.copyTo(grid.sample(image), inside), np.uint8)

        abstained = unusable(view, inside)
        if abstained == "covered" and _is_blue(view, inside):
            abstained = None  # a clear sky with no horizon in view, as from a drone
        if abstained:
            return _abstention(grid, inside, abstained)
        probabilities = (
            self._network(view) if self._network else otsu.otsu_probabilities(view, inside)
        )
        seen = inside[_SPARSE] > 0
        sky = probabilities[SkyClass.SKY][_SPARSE][seen]
        levels = np.asarray(cv2.cvtColor(view[_SPARSE], cv2.COLOR_BGR2GRAY), np.uint8)[seen]
        if _is_night(levels, sky > 0.5):
            return _abstention(grid, inside, "dark")
        return Segmentation(
            grid,
            _classes(probabilities) | ~inside,
            np.asarray(cv2.copyTo(probabilities[SkyClass.SKY], inside)),
            np.asarray(cv2.copyTo(probabilities[SkyClass.VEGETATION], inside)),
            confidence=float(np.abs(2 * sky - 1).mean()),
            abstained=None,
        )


def _is_blue(view: Image, inside: Image) -> bool:
    blue, green, red, _ = cv2.mean(view, inside)
    return blue > green > red and blue > _BLUE_SKY_RATIO * red


def _is_night(levels: Image, is_sky: NDArray[np.bool_]) -> bool:
    """Return whether the view may be of a night sky, which lit walls do not rule out.

    Without daylit sky, a large dark part could be either sky or roof. Saying "no sky" there would
    make the street read as indoors, so only a well-lit ceiling gets that answer.
    """
    daylit_share = np.mean(is_sky & (levels >= _DAYLIT_LEVEL))
    if daylit_share < _MIN_DAYLIT_SHARE:
        return bool(np.mean(is_sky | (levels < _UNLIT_LEVEL)) > _MAX_UNLIT_SHARE)
    return bool(daylit_share < is_sky.mean() / 2)


def _classes(probabilities: NDArray[np.float32]) -> Image:
    """Return sky where it is likelier than all else together, as in the mask."""
    other, sky, building, vegetation = probabilities
    classes = np.zeros(sky.shape, np.uint8)
    classes[building > other] = SkyClass.BUILDING
    classes[(vegetation > other) & (vegetation > building)] = SkyClass.VEGETATION
    classes[sky > 0.5] = SkyClass.SKY
    return classes


def _abstention(grid: Grid, inside: Image, reason: Abstention) -> Segmentation:
    nothing = np.zeros(inside.shape, np.float32)
    return Segmentation(grid, ~inside, nothing, nothing, confidence=0.0, abstained=reason)
