"""What the camera stages share: which frames to work on, and their pixels."""

import math
from functools import lru_cache

import numpy as np

from ctxnav_ros.measurements import Fetch, Frame
from ctxnav_ros.results import MOTION_TIMEOUT_S, MotionState
from ctxnav_ros.vision.images import Image, decode_image

_STILL_PERIOD_S = 1.0
_STEP_BACK_S = 2.0  # so that one wild stamp does not shut out the frames after it
_JITTER = 0.25  # of a period, by which a frame may be early
_FROZEN_AFTER_M = 10.0
_PROBES = (slice(None, None, 8), slice(None, None, 8))


class Pace:
    """Admits frames at up to a given rate, and one a second at a standstill."""

    def __init__(self, rate_hz: float) -> None:
        self._period_s = 1 / rate_hz
        self._still_s = self._slot_s = -math.inf

    def add_motion(self, motion: MotionState) -> None:
        """Take in the motion gate's verdict."""
        self._still_s = motion.utc_s if motion.still else -math.inf

    def admits(self, utc_s: float) -> bool:
        """Return whether a frame is due, and if so count it as taken."""
        still = abs(utc_s - self._still_s) < MOTION_TIMEOUT_S
        due_s = self._slot_s + (_STILL_PERIOD_S if still else self._period_s)
        if self._slot_s - _STEP_BACK_S < utc_s < due_s - _JITTER * self._period_s:
            return False
        self._slot_s = due_s if self._slot_s < utc_s < due_s else utc_s
        return True


class FreezeWatch:
    """Notices a driver that repeats one picture under new stamps while the robot moves on."""

    def __init__(self) -> None:
        self._probes: Image = np.empty(0, np.uint8)
        self._travel_m = 0.0  # since the picture last changed
        self._motion_s = -math.inf

    def add_motion(self, motion: MotionState) -> None:
        """Take in the motion gate's verdict."""
        step_s, self._motion_s = motion.utc_s - self._motion_s, motion.utc_s
        if not motion.still and step_s > 0 and math.isfinite(motion.speed_mps):
            self._travel_m += abs(motion.speed_mps) * min(step_s, MOTION_TIMEOUT_S)

    def is_frozen(self, image: Image) -> bool:
        """Take in a frame, and return whether it shows a place that the robot has left."""
        if not np.array_equal(image[_PROBES], self._probes):
            self._probes, self._travel_m = image[_PROBES].copy(), 0.0
        return self._travel_m > _FROZEN_AFTER_M


def pixels(frame: Frame) -> Image:
    """Fetch and decode a frame, whose pixels the stages share. A corrupt one raises FrameError."""
    return _pixels(frame.fetch, frame.utc_s)


# Two stages may want one frame, and to fetch it again a bag would be read from its start.
@lru_cache(maxsize=1)
def _pixels(fetch: Fetch, _utc_s: float) -> Image:
    content = fetch()
    return decode_image(content) if isinstance(content, bytes) else content
