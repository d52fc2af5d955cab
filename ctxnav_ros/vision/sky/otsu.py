"""The classic baseline: sky is what is bright in the blue channel."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.vision.images import Image
from ctxnav_ros.vision.sky.segmentation import SkyClass

SIDE_PX = 384

_SOFTNESS = 12  # levels of blue over which the odds of sky change by a factor of e


def otsu_probabilities(view: Image, inside: Image) -> NDArray[np.float32]:
    """Return each cell's probabilities of the four classes, of which only two are ever used.

    The threshold always splits the view in two, so even a ceiling has some sky.
    """
    blue = cv2.extractChannel(view, 0)
    threshold, _ = cv2.threshold(blue[inside > 0], 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    by_level = 1 / (1 + np.exp((threshold + 0.5 - np.arange(256)) / _SOFTNESS))
    probabilities = np.zeros((4, *blue.shape), np.float32)
    probabilities[SkyClass.SKY] = cv2.LUT(blue, by_level.astype(np.float32))
    probabilities[SkyClass.OTHER] = 1 - probabilities[SkyClass.SKY]
    return probabilities
