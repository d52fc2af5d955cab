"""Makes a second visit out of one photo: from another spot, and in another light."""

import cv2
import numpy as np
from numpy.random import Generator

from ctxnav_ros.measurements import Array
from ctxnav_ros.vision.images import Image
from training.photometry import exposed, through_a_camera

_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_NIGHT_SHARE = 0.5


def visit(photo: Image, side_px: int, rng: Generator) -> tuple[Image, Array]:
    """Return a view, and the homography from it to the photo, both with sides from 0 to 1."""
    size = rng.uniform(0.72, 0.95) * np.array([rng.uniform(0.85, 1), 1])
    corners = rng.uniform(0, 1 - size) + size * _CORNERS + rng.normal(0, 0.03, (4, 2))
    photo_from_view = cv2.getPerspectiveTransform(_CORNERS, corners.astype(np.float32))
    in_pixels = np.diag([*photo.shape[1::-1], 1]) @ photo_from_view / [side_px, side_px, 1]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(photo, in_pixels, (side_px,) * 2, None, flags, cv2.BORDER_REFLECT)
    view = np.asarray(warped, np.uint8)
    if rng.random() < _NIGHT_SHARE:
        view = _at_night(view, rng)
    return through_a_camera(view, rng), np.asarray(photo_from_view, float)


def _at_night(view: Image, rng: Generator) -> Image:
    """Put out the daylight, light the scene in pools, add lamps, and turn up the camera's gain."""
    side_px = len(view)
    grey = cv2.cvtColor(view, cv2.COLOR_BGR2GRAY).astype(np.float32)
    if rng.random() < 0.5:  # what was brightest, the sky and the windows, is now the darkest
        grey *= np.interp(grey, [rng.uniform(150, 220), 240], [1, rng.uniform(0.05, 0.4)])
    pools = rng.normal(0, 0.6, rng.integers(2, 8, 2))
    grey *= np.exp(cv2.resize(pools, (side_px, side_px), interpolation=cv2.INTER_CUBIC))
    for _ in range(rng.integers(5)):
        offsets = np.arange(side_px) - rng.uniform(0, np.array([[side_px / 2], [side_px]]))
        glow = np.exp(-np.abs(offsets) / rng.uniform(2, 10))
        grey += 500 * np.outer(*glow)
    grey = grey * (rng.uniform(60, 150) / (grey.mean() + 1))
    grey = cv2.GaussianBlur(grey, (5, 5), rng.uniform(0.3, 1.3))
    grey += rng.normal(0, rng.uniform(1, 8), grey.shape)
    lit = np.asarray(cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR))
    return exposed(lit, np.ones(3), rng.lognormal(0, 0.3))
