"""Tells what covers the ground in a view from above."""

from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.models.onnx_file import OnnxModel
from ctxnav_ros.vision.images import Image

METRES_PER_PX = 1.5  # what the network works at; it was trained on 0.6 to 1.6 times this
CONTEXT_PX = 32  # a pixel nearer than this to the edge of a window is judged on less evidence

_STRIDE_PX = 16  # the network takes sides that are multiples of this


class Cover(IntEnum):
    """The classes, in the order of the probabilities."""

    LAND = 0  # fields, grass, sand and bare soil
    BUILDING = 1  # built-up ground: houses with their yards
    ROAD = 2
    VEGETATION = 3  # trees and shrubs
    WATER = 4


class LandCover:
    """The land-cover network. `own_file` is the parameter aerial.model."""

    def __init__(self, own_file: str = "") -> None:
        self._model = OnnxModel("aerial", own_file, "aerial.model")
        height, width = 2 * _STRIDE_PX, 3 * _STRIDE_PX
        trial = np.full((1, 3, height, width), 0.5, np.float32)
        self._model.check(trial, (1, len(Cover), height, width))

    def __call__(self, image: Image) -> NDArray[np.float32]:
        """Return the probabilities for each pixel of a BGR image, the class first."""
        height, width = image.shape[:2]
        below, right = -height % _STRIDE_PX, -width % _STRIDE_PX
        padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT)
        planes = np.ascontiguousarray(padded.transpose(2, 0, 1)[None, ::-1], np.float32)
        planes *= 1 / 255
        return self._model.run(planes)[0, :, :height, :width]
