"""Lays the path of plain fixes over that of the odometry, and widens the bound where they differ.

The two cannot tell which is wrong, and the graph lies between them, heading and all. The comparison
needs neither the estimate's position nor its heading, so a dragged one cannot hide the gap.
"""

import cmath
import math
from collections import deque

import numpy as np

from ctxnav_ros.localizer.core.factor import ADMITTED
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.sensors.gnss.fix_factor import FixFactor
from ctxnav_ros.localizer.sensors.odometry import BodyStepFactor
from ctxnav_ros.measurements import Array

_WINDOW_S, _SPACING_S, _ENOUGH = 20.0, 0.9, 5
_SOUND_SIGMAS = 0.45  # the RMS gap of sound fixes; most of their error outlasts the window
_LARGEST_FACTOR = 25.0
_MEMORY_S, _PARKED_MEMORY_S = 30.0, 120.0  # under fixes; only driving can mend a heading
_OUTLIER_S = 2.5  # fixes that are rejected for no longer have moved nothing


class PathWatch:
    """Keeps the last fixes of one receiver, each with its place by dead reckoning."""

    def __init__(self) -> None:
        """Start with no gap."""
        self._points: deque[tuple[float, complex, Array]] = deque()
        self._place_m, self._yaw_rad = 0j, 0.0
        self._source: str | None = None
        self._admitted_s = -math.inf
        self.factor = 1.0  # on the position's variance

    def learn(self, keyframe: Keyframe, *, fine: bool) -> None:
        """Take in a finished keyframe. `fine`: a better source holds its position."""
        fix, wheels = keyframe.find(FixFactor), keyframe.find(BodyStepFactor)
        if fine or (fix and fix.beside_raw):
            self.factor = 1.0
            self._points.clear()
            return
        if fix:
            memory_s = _PARKED_MEMORY_S if keyframe.interval.still_throughout else _MEMORY_S
            self.factor = max(self.factor * math.exp(-keyframe.interval.duration_s / memory_s), 1.0)
        if not (wheels and wheels.share and keyframe.turn):
            self._points.clear()
            return
        turn_rad = keyframe.turn.angle_rad
        self._place_m += wheels.level_step_m(keyframe) * cmath.rect(1, self._yaw_rad + turn_rad / 2)
        self._yaw_rad += turn_rad
        if fix and (not self._points or keyframe.utc_s - self._points[-1][0] > _WINDOW_S):
            self._source = fix.source
        if self._source and (fix := keyframe.find(FixFactor, self._source)) and fix.locates:
            if fix.weight[0] > ADMITTED:
                self._admitted_s = keyframe.utc_s
            if not 0 < keyframe.utc_s - self._admitted_s < _OUTLIER_S:
                self._compare(keyframe, fix)

    def _compare(self, keyframe: Keyframe, fix: FixFactor) -> None:
        points = self._points
        if points and keyframe.utc_s - points[-1][0] < _SPACING_S:
            return
        lever_m = complex(*keyframe.rig.body_m(fix.source)[:2]) * cmath.rect(1, self._yaw_rad)
        points.append((keyframe.utc_s, self._place_m + lever_m, fix.position_ecef_m))
        while keyframe.utc_s - points[0][0] > _WINDOW_S:
            points.popleft()
        if len(points) < _ENOUGH:
            return
        _, reckoned, fixed = map(np.array, zip(*points, strict=True))
        fixed_m = (fixed - fixed.mean(axis=0)) @ keyframe.nominal.enu_from_ecef[:2].T @ [1, 1j]
        reckoned_m = reckoned - reckoned.mean()
        turned = cmath.rect(1.0, cmath.phase(np.vdot(reckoned_m, fixed_m)))
        gap_m2 = float(np.mean(np.abs(fixed_m - turned * reckoned_m) ** 2))
        factor = gap_m2 / (_SOUND_SIGMAS * float(fix.whole_sigma_m[:2].max())) ** 2
        self.factor = max(self.factor, min(factor, _LARGEST_FACTOR))
