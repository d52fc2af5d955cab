"""Sky frames whose content is known without the simulator, and runs with a sky camera."""

from dataclasses import replace

import cv2
import numpy as np

from ctxnav_ros.measurements import Frame
from ctxnav_ros.pipeline import Pipeline

# The optical axes in the body's: the image's right is the left, its bottom the rear, its depth up.
FRONT_TO_TOP = np.array([[0.0, 1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]).T


def left_wall():
    """A 180 degree view in which the image's right half is hidden up to 60 degrees."""
    image = np.zeros((401, 401, 3), np.uint8)
    cv2.circle(image, (200, 200), 180, (235, 190, 150), cv2.FILLED)
    cv2.ellipse(image, (200, 200), (180, 180), 0, -90, 90, (90, 110, 130), cv2.FILLED)
    cv2.circle(image, (200, 200), 60, (235, 190, 150), cv2.FILLED)
    return image


def with_sky(drive, config, stated=True):
    """Return a drive's steps. Unless `stated`, no transform gives the camera's mounting."""
    measurements = (
        replace(m, body_from_camera=None) if isinstance(m, Frame) and not stated else m
        for m in drive.measurements()
    )
    return list(Pipeline(config).run(measurements))
