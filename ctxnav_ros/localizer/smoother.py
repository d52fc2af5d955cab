"""GTSAM's incremental fixed-lag smoother, over a chain of keyframe errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import gtsam
import numpy as np

from ctxnav_ros.errors import SolverError
from ctxnav_ros.localizer.state import SIZE, Transition
from ctxnav_ros.measurements import Array

_ZERO = np.zeros(SIZE)


@contextmanager
def solver_errors() -> Iterator[None]:
    """Turn a numerical failure of GTSAM or NumPy into a SolverError."""
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise", under="ignore"):
            yield
    except (RuntimeError, IndexError, FloatingPointError, np.linalg.LinAlgError) as error:
        raise SolverError(" ".join(str(error).split())[:120]) from error


class Smoother:
    """Each keyframe has a motion factor to the one before, and one replaceable measurement factor.

    Factors are linearised once, at the prediction, as in an error-state filter. What changes
    inside the window is their weights.
    """

    def __init__(self, window_s: float) -> None:
        """Start an empty graph that marginalises keyframes older than the window."""
        params = gtsam.ISAM2Params()
        params.enableRelinearization = False
        params.findUnusedFactorSlots = True  # else memory grows with every factor ever added
        params.setFactorization("QR")  # millimetre and kilometre sigmas are too much for Cholesky
        self._smoother = gtsam.IncrementalFixedLagSmoother(window_s, params)
        self._slots: dict[int, int] = {}
        self._links: list[gtsam.LinearContainerFactor] = []
        self._stamps_s: dict[int, float] = {}
        self._measurements: dict[int, gtsam.LinearContainerFactor] = {}

    def add_first(self, key: int, utc_s: float, covariance: Array) -> None:
        """Stage the first keyframe, with its prior."""
        self._links.append(_factor({key: _whitener(covariance)}, _ZERO))
        self._stamps_s[key] = utc_s

    def add_next(self, key: int, transition: Transition, previous_error: Array) -> None:
        """Stage a keyframe that was predicted from the previous one, corrected by its error."""
        whitener = _whitener(transition.noise)
        back = -whitener @ transition.jacobian
        self._links.append(_factor({key - 1: back, key: whitener}, back @ previous_error))
        self._stamps_s[key] = transition.state.utc_s

    def set_measurements(self, key: int, jacobian: Array, residual: Array) -> None:
        """Stage a keyframe's whitened measurements, in place of those it had."""
        self._measurements[key] = _factor({key: jacobian}, residual)

    def solve(self) -> None:
        """Apply all that is staged."""
        graph = gtsam.NonlinearFactorGraph()
        for factor in [*self._measurements.values(), *self._links]:
            graph.add(factor)
        replaced = [self._slots[key] for key in self._measurements if key in self._slots]
        self._smoother.update(graph, _zeros(self._stamps_s), self._stamps_s, replaced)
        slots = self._smoother.getISAM2Result().getNewFactorsIndices()
        self._slots.update(zip(self._measurements, slots, strict=False))
        self._links, self._stamps_s, self._measurements = [], {}, {}

    def forget(self, key: int) -> None:
        """Let go of a keyframe that leaves the window."""
        self._slots.pop(key, None)

    def error(self, key: int) -> Array:
        """Return the estimated error of a keyframe's nominal state."""
        error = np.array(self._smoother.calculateEstimateVector(key))
        if not np.isfinite(error).all():
            raise SolverError("the solution is not finite")
        return error

    def covariance(self, key: int) -> Array:
        """Return a keyframe's marginal covariance."""
        return np.array(self._smoother.marginalCovariance(key))


def _whitener(covariance: Array) -> Array:
    return np.asarray(gtsam.noiseModel.Gaussian.Covariance(covariance, False).R())


def _zeros(keys: dict[int, float] | dict[int, Array]) -> gtsam.Values:
    values = gtsam.Values()
    for key in keys:
        values.insert(key, _ZERO)
    return values


@cache
def _unit_noise(rows: int) -> gtsam.noiseModel.Unit:
    return gtsam.noiseModel.Unit.Create(rows)


def _factor(blocks: dict[int, Array], target: Array) -> gtsam.LinearContainerFactor:
    arguments = [item for block in blocks.items() for item in block]
    linear = gtsam.JacobianFactor(*arguments, target, _unit_noise(len(target)))
    return gtsam.LinearContainerFactor(linear, _zeros(blocks))
