"""What the segmenter says about a frame, on a square grid that the image circle fills."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.vision.exposure import Abstention
from ctxnav_ros.vision.images import Image, halved
from ctxnav_ros.vision.sky.circle import Circle


class SkyClass(IntEnum):
    """The classes of a pixel, numbered as in the networks' output and in training masks."""

    OTHER = 0
    SKY = 1
    BUILDING = 2
    VEGETATION = 3
    OUTSIDE = 255  # beyond the circle or the frame


@dataclass(frozen=True, slots=True)
class Grid:
    """The square around a frame's image circle, which looks the same for every camera."""

    circle: Circle
    image_size: tuple[int, int]  # width, height
    side: int

    @property
    def cell_px(self) -> float:
        """The width of a cell in the frame's pixels."""
        return 2 * self.circle.radius_px / self.side

    def to_image(self, grid_xy: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the frame's x and y, in the last axis, of places on the grid."""
        return (grid_xy - (self.side - 1) / 2) * self.cell_px + (self.circle.x_px, self.circle.y_px)

    def to_grid(self, xy_px: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the grid's x and y, in the last axis, of places in the frame."""
        return (xy_px - (self.circle.x_px, self.circle.y_px)) / self.cell_px + (self.side - 1) / 2

    def inside(self) -> Image:
        """Return 255 for the cells within both the circle and the frame, and 0 for the rest."""
        disc = np.zeros((self.side, self.side), np.uint8)
        cv2.circle(disc, (self.side - 1, self.side - 1), self.side, (255,), cv2.FILLED, shift=1)
        first, last = self.to_grid(np.array([(0, 0), self.image_size]) - 0.5)
        left, top = np.floor(first).astype(int).clip(0)
        right, bottom = np.ceil(last).astype(int) + 1
        disc[:top] = disc[bottom:] = disc[:, :left] = disc[:, right:] = 0
        return disc

    def sample(self, image: Image, interpolation: int = cv2.INTER_LINEAR) -> Image:
        """Return a frame, or with INTER_NEAREST its labels, on the grid."""
        factor = 1
        if interpolation != cv2.INTER_NEAREST:
            image, factor = halved(image, self.cell_px)
        placement = self._placement() / factor
        placement[:, 2] += 0.5 / factor - 0.5
        flags = interpolation | cv2.WARP_INVERSE_MAP
        size = (self.side, self.side)
        return np.asarray(cv2.warpAffine(image, placement, size, None, flags, cv2.BORDER_REPLICATE))

    def spread(self, cells: Image, interpolation: int, outside: int) -> Image:
        """Return one value a cell as one value a pixel of the frame."""
        placement, size, border = self._placement(), self.image_size, cv2.BORDER_CONSTANT
        return np.asarray(
            cv2.warpAffine(cells, placement, size, None, interpolation, border, (outside,))
        )

    def _placement(self) -> NDArray[np.float64]:
        return np.column_stack([self.cell_px * np.eye(2), self.to_image(np.zeros(2))])


@dataclass(frozen=True, slots=True)
class Segmentation:
    """One frame's sky. The arrays have one value for each cell of `grid`."""

    grid: Grid
    classes: Image  # of SkyClass
    sky_probability: NDArray[np.float32]  # 0 outside
    vegetation_probability: NDArray[np.float32]  # 0 outside
    confidence: float  # 1: every cell is surely sky or surely not; 0: a guess, or abstained
    abstained: Abstention | None  # if set, the arrays are no evidence of anything

    def mask(self) -> Image:
        """Return an image of the frame's size: 255 for sky, 0 for the rest."""
        levels = np.asarray(cv2.convertScaleAbs(self.sky_probability, alpha=255), np.uint8)
        levels = self.grid.spread(levels, cv2.INTER_LINEAR, outside=0)
        return np.asarray(cv2.threshold(levels, 127, 255, cv2.THRESH_BINARY)[1])
