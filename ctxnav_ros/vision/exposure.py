"""Tells when a frame shows too little to be judged."""

from typing import Literal

import cv2
import numpy as np

from ctxnav_ros.vision.images import Image, halved

Abstention = Literal["dark", "blinded", "covered"]

_SHRINK = 4  # averaging this many pixels a side takes out most of the sensor's noise
_DARK_LEVEL, _DARK_SHARE = 32, 0.9
_SATURATED_LEVEL, _SATURATED_SHARE = 245, 0.93
_VEILED_LEVEL, _VEILED_SHARE = 190, 0.99
# An edge is a second difference of this many levels over the noise. A glow or a vignette has none.
_EDGE_LEVELS, _MIN_EDGE_SHARE = 8, 0.01
_MAX_NOISE = 20  # anything rougher is foliage
_RIM_MARGIN = np.ones((7, 7), np.uint8)


def unusable(view: Image, inside: Image | None = None) -> Abstention | None:
    """Return why a view is of no use, or None if it is fine. Only where `inside` is set counts."""
    fine = np.asarray(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), np.uint8)
    grey, _ = halved(fine, _SHRINK)
    counted = np.ones(grey.shape, bool)
    if inside is not None:  # the rim is an edge, but says nothing about what is in view
        counted = cv2.erode(halved(inside, _SHRINK)[0], _RIM_MARGIN, borderValue=(0,)) > 0
    levels = grey[counted]
    if not levels.size or np.mean(levels < _DARK_LEVEL) > _DARK_SHARE:
        return "dark"
    saturated = np.mean(levels > _SATURATED_LEVEL) > _SATURATED_SHARE
    if saturated or np.mean(levels > _VEILED_LEVEL) > _VEILED_SHARE:
        return "blinded"
    roughness = cv2.Laplacian(fine, cv2.CV_16S)[_SHRINK - 1 :: _SHRINK, _SHRINK - 1 :: _SHRINK]
    noise = min(_MAX_NOISE, np.sort(np.abs(roughness[counted]))[len(levels) // 2])
    edges = np.abs(cv2.Laplacian(grey, cv2.CV_16S))[counted] > _EDGE_LEVELS + 2 * noise
    return "covered" if edges.mean() < _MIN_EDGE_SHARE else None
