"""Tells when a frame shows too little to be judged."""

from typing import Literal

import cv2
import numpy as np

from ctxnav_ros.camera.images import Image

Abstention = Literal["dark", "blinded", "covered"]

_SIDE_PX = 96  # small enough that the sensor's noise averages out
_DARK_LEVEL, _DARK_SHARE = 32, 0.9
_SATURATED_LEVEL, _SATURATED_SHARE = 245, 0.93
# An edge is a second difference of this many levels. A glow or a vignette has none.
_EDGE_LEVELS, _MIN_EDGE_SHARE = 10, 0.01
_GLARE_LEVEL = 200
_RIM_MARGIN = np.ones((7, 7), np.uint8)


def unusable(view: Image, inside: Image | None = None) -> Abstention | None:
    """Return why a square view is of no use, if it is not. Only where `inside` is set counts."""
    size = (_SIDE_PX, _SIDE_PX)
    grey = cv2.resize(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)
    counted = np.ones(size, bool)
    if inside is not None:  # the rim is an edge, but says nothing about what is in view
        counted = cv2.erode(cv2.resize(inside, size), _RIM_MARGIN, borderValue=(0,)) > 0
    levels = grey[counted]
    if not levels.size or np.mean(levels < _DARK_LEVEL) > _DARK_SHARE:
        return "dark"
    if np.mean(levels > _SATURATED_LEVEL) > _SATURATED_SHARE:
        return "blinded"
    edges = np.abs(cv2.Laplacian(grey, cv2.CV_16S))[counted] > _EDGE_LEVELS
    if edges.mean() < _MIN_EDGE_SHARE:
        return "blinded" if levels.mean() > _GLARE_LEVEL else "covered"
    return None
