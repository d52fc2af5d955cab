"""The receiver's place to some hundred metres, moving smoothly so that corrections do too."""

import math
from collections import deque

import numpy as np

from ctxnav_ros.gnss import raim
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.measurements import Array, Signals

_SOLUTIONS = 5  # their median outvotes two wild ones
_SOLVE_EVERY_S = 3.0
_TIME_CONSTANT_S = 30.0
_MAX_MISFIT_M = 2e3
_UNCORRECTED_M = 15.0  # by which the atmosphere and the Earth's rotation scatter the ranges
_JUMP_M = 15e3  # further than any vehicle gets ahead of the smoothing


class CoarsePosition:
    """Glides after the median of the last few single-point solutions."""

    def __init__(self) -> None:
        self.ecef_m: Array | None = None
        self._solutions: deque[Array] = deque(maxlen=_SOLUTIONS)
        self._target_m = np.zeros(3)
        self._solved_s = self._moved_s = -math.inf

    def update(self, time_s: float, signals: Signals) -> bool:
        """Follow the signals. Return whether the position had to jump."""
        if abs(time_s - self._moved_s) > _TIME_CONSTANT_S and self._solutions:
            self._solutions = deque([self._target_m], _SOLUTIONS)  # soon outvoted after an outage
        if len(self._solutions) < _SOLUTIONS or abs(time_s - self._solved_s) >= _SOLVE_EVERY_S:
            self._solved_s = time_s
            if (solution_m := self._solve(signals)) is not None:
                self._solutions.append(solution_m)
                self._target_m = np.sort(self._solutions, axis=0)[len(self._solutions) // 2]
        if not self._solutions:
            return False
        share = min(abs(time_s - self._moved_s) / _TIME_CONSTANT_S, 1.0)
        self._moved_s = time_s
        if self.ecef_m is None or math.dist(self.ecef_m, self._target_m) > _JUMP_M:
            self.ecef_m = self._target_m
            return True
        self.ecef_m = self.ecef_m + share * (self._target_m - self.ecef_m)
        return False

    def _solve(self, signals: Signals) -> Array | None:
        """Return a solution that fits, if need be without the satellites whose data is damaged."""
        solution = solve_position(signals, near_ecef_m=self.ecef_m)
        if solution and not (np.abs(solution.residuals_m) > _MAX_MISFIT_M).any():
            return solution.position_ecef_m
        verdict = raim.judge(signals, least_sigma_m=_UNCORRECTED_M)
        return verdict.position_ecef_m if verdict else None
