"""Feeds frames to an image network."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.models.onnx_file import OnnxModel
from ctxnav_ros.vision.images import MIN_SIDE_PX, Image

_MAX_SIDE_PX = 2048


class Network:
    """Takes a square RGB image in 0..1, as 1 x 3 x side x side, and gives probabilities.

    `name` is the shipped model's, and that of the parameters' section. A `per_pixel` network gives
    1 x classes x side x side, any other 1 x classes.
    """

    def __init__(self, name: str, own_file: str, classes: int, *, per_pixel: bool) -> None:
        self._model = OnnxModel(name, own_file, f"{name}.model")
        self.side_px = side = square_side_px(self._model)
        self._planes = np.full((1, 3, side, side), 0.5, np.float32)
        answers = (1, classes, side, side) if per_pixel else (1, classes)
        self._model.check(self._planes, answers)

    def __call__(self, image: Image) -> NDArray[np.float32]:
        """Return the probabilities for an image of `side_px` a side, the class first."""
        for plane, colour in zip(self._planes[0], reversed(cv2.split(image)), strict=True):
            np.multiply(colour, np.float32(1 / 255), out=plane)
        return np.asarray(self._model.run(self._planes)[0])


def square_side_px(model: OnnxModel) -> int:
    """Return the side of the image that a network takes, or raise if it takes something else."""
    match [size for entry in model.inputs for size in entry.shape]:
        case [_, 3, int(side), width] if width == side and MIN_SIDE_PX <= side <= _MAX_SIDE_PX:
            return side
        case shape:
            raise model.error(
                f"takes {shape}, not an image [1, 3, N, N] "
                f"with a fixed N from {MIN_SIDE_PX} to {_MAX_SIDE_PX}"
            )
