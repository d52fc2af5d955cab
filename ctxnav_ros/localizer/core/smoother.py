"""GTSAM's incremental fixed-lag smoother, over a chain of keyframe errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import gtsam
import numpy as np

from ctxnav_ros.errors import SolverError
from ctxnav_ros.localizer.core.factor import fold
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.state import POSITION, SIZE
from ctxnav_ros.measurements import Array, Mask


@contextmanager
def solver_errors() -> Iterator[None]:
    """Turn a numerical failure of GTSAM or NumPy into a SolverError."""
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise", under="ignore"):
            yield
    except (RuntimeError, IndexError, FloatingPointError, np.linalg.LinAlgError) as error:
        raise SolverError(" ".join(str(error).split())[:120]) from error


def used_states(keyframes: Iterable[Keyframe]) -> Mask:
    """Return which states the factors involve. The others are independent of everything."""
    used, coupled = np.zeros(SIZE, dtype=bool), np.zeros((SIZE, SIZE), dtype=bool)
    used[POSITION] = True
    for keyframe in keyframes:
        coupled |= keyframe.transition.jacobian != 0
        for term in keyframe.terms.values():
            used |= term.jacobian.any(axis=0)
    np.fill_diagonal(coupled, val=False)
    return used | coupled.any(axis=0) | coupled.any(axis=1)


class Smoother:
    """Each keyframe has a motion factor to the one before, and one replaceable measurement factor.

    Factors are linearised once, at the prediction, as in an error-state filter. What changes
    inside the window is their weights.
    """

    def __init__(self, window_s: float, used: Mask) -> None:
        """Start an empty graph over those states that the sensors in use involve."""
        params = gtsam.ISAM2Params()
        params.enableRelinearization = False
        params.findUnusedFactorSlots = True  # else memory grows with every factor ever added
        params.setFactorization("QR")  # millimetre and kilometre sigmas are too much for Cholesky
        self._smoother = gtsam.IncrementalFixedLagSmoother(window_s, params)
        self.used = used
        self._block, self._zero = np.ix_(used, used), np.zeros(used.sum())
        self._slots: dict[int, int] = {}

    def update(self, keyframes: Iterable[Keyframe]) -> None:
        """Add the keyframes that are new, oldest first, and replace the others' measurements."""
        keyframes = list(keyframes)
        if not keyframes:
            return
        graph = gtsam.NonlinearFactorGraph()
        for keyframe in keyframes:
            jacobian, residual = fold(list(keyframe.terms.values()))
            graph.add(self._factor({keyframe.key: jacobian[:, self.used]}, residual))
        new = [keyframe for keyframe in keyframes if keyframe.key not in self._slots]
        for keyframe in new:
            graph.add(self._motion_factor(keyframe, first=keyframe is new[0] and not self._slots))
        replaced = [
            self._slots[keyframe.key] for keyframe in keyframes if keyframe.key in self._slots
        ]
        stamps_s = {keyframe.key: keyframe.utc_s for keyframe in new}
        self._smoother.update(graph, self._zeros(stamps_s), stamps_s, replaced)
        slots = self._smoother.getISAM2Result().getNewFactorsIndices()
        self._slots.update(zip((keyframe.key for keyframe in keyframes), slots, strict=False))
        self._slots = {key: self._slots[key] for key in self._smoother.timestamps()}

    def read(self, keyframe: Keyframe) -> None:
        """Give a keyframe the graph's estimate of its error and its covariance."""
        error = self._smoother.calculateEstimateVector(keyframe.key)
        if not np.isfinite(error).all():
            raise SolverError("the solution is not finite")
        keyframe.error[self.used] = error
        keyframe.covariance[self._block] = self._smoother.marginalCovariance(keyframe.key)

    def _motion_factor(self, keyframe: Keyframe, *, first: bool) -> gtsam.LinearContainerFactor:
        if first:
            return self._factor(
                {keyframe.key: self._whitener(keyframe.prior_covariance)}, self._zero
            )
        whitener = self._whitener(keyframe.transition.noise)
        back = -whitener @ keyframe.transition.jacobian[self._block]
        target = back @ keyframe.previous_error[self.used]
        return self._factor({keyframe.key - 1: back, keyframe.key: whitener}, target)

    def _whitener(self, covariance: Array) -> Array:
        return np.linalg.inv(np.linalg.cholesky(covariance[self._block])).astype(float)

    def _zeros(self, keys: Iterable[int]) -> gtsam.Values:
        values = gtsam.Values()
        for key in keys:
            values.insert(key, self._zero)
        return values

    def _factor(self, blocks: dict[int, Array], target: Array) -> gtsam.LinearContainerFactor:
        arguments = [item for block in blocks.items() for item in block]
        linear = gtsam.JacobianFactor(*arguments, target, _unit_noise(len(target)))
        return gtsam.LinearContainerFactor(linear, self._zeros(blocks))


@cache
def _unit_noise(rows: int) -> gtsam.noiseModel.Unit:
    return gtsam.noiseModel.Unit.Create(rows)
