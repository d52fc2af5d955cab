"""GTSAM's incremental fixed-lag smoother, over a chain of keyframe errors."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

import gtsam
import numpy as np

from ctxnav_ros.errors import SolverError
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.update import fold
from ctxnav_ros.measurements import Array

_MAX_PASSES, _FULL_PASSES, _SHORT_PACE = 20, 5, 0.5
_MEASUREMENTS, _MOTION = range(2)


@contextmanager
def _as_solver_error(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise SolverError(" ".join(str(error).split())[:120]) from error


@contextmanager
def solver_errors() -> Iterator[None]:
    """Turn a numerical failure into a SolverError. A sensor's own mistake stays what it is."""
    errors = np.errstate(over="raise", divide="raise", invalid="raise", under="ignore")
    with errors, _as_solver_error(FloatingPointError, np.linalg.LinAlgError):
        yield


_in_gtsam = _as_solver_error(RuntimeError, IndexError)


class Smoother:
    """Each keyframe has a motion factor to the one before, and one factor for its measurements.

    GTSAM sees both as linear. One is swapped when its weights or its linearisation change.
    """

    def __init__(self, window_s: float) -> None:
        """Start an empty graph."""
        params = gtsam.ISAM2Params()
        params.enableRelinearization = False
        params.findUnusedFactorSlots = True  # else memory grows with every factor ever added
        params.setFactorization("QR")  # millimetre and kilometre sigmas are too much for Cholesky
        self._smoother = gtsam.IncrementalFixedLagSmoother(window_s, params)
        self._slots: dict[tuple[int, int], int] = {}

    def holds(self, keyframe: Keyframe) -> bool:
        """Tell whether a keyframe is in the graph."""
        return (keyframe.key, _MOTION) in self._slots

    @_in_gtsam
    def update(self, keyframes: Iterable[Keyframe], moved: Iterable[Keyframe] = ()) -> None:
        """Add the keyframes that are new, oldest first, and replace the others' measurements.

        `moved` are those whose motion factor is to be replaced.
        """
        factors = {(each.key, _MEASUREMENTS): each for each in keyframes}
        new = [keyframe for keyframe in factors.values() if not self.holds(keyframe)]
        factors |= {(each.key, _MOTION): each for each in (*new, *moved)}
        if not factors:
            return
        graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
        for (key, kind), keyframe in factors.items():
            if kind == _MEASUREMENTS:
                jacobian, residual = fold(keyframe.factors, keyframe.layout.size)
                graph.add(_linear({key: jacobian}, residual))
            else:
                graph.add(_motion_factor(keyframe, first=not self._slots and keyframe is new[0]))
        for keyframe in new:
            values.insert(keyframe.key, np.zeros(keyframe.layout.size))
        replaced = [self._slots[name] for name in factors if name in self._slots]
        self._smoother.update(graph, values, {each.key: each.utc_s for each in new}, replaced)
        slots = self._smoother.getISAM2Result().getNewFactorsIndices()
        self._slots.update(zip(factors, slots, strict=False))
        kept = self._smoother.timestamps()
        self._slots = {name: slot for name, slot in self._slots.items() if name[0] in kept}

    def relinearize(self, keyframes: Sequence[Keyframe]) -> None:
        """Give consecutive keyframes their errors, linearising anew until those settle."""
        for passes in range(_MAX_PASSES):
            # Full steps can swing to and fro for ever, where the factors say little.
            pace = 1.0 if passes < _FULL_PASSES else _SHORT_PACE
            for keyframe in keyframes:
                keyframe.error += pace * (self._error(keyframe) - keyframe.error)
            stale = [keyframe for keyframe in keyframes if keyframe.is_stale()]
            settled = [keyframe.relinearize() for keyframe in stale]
            moved = [late for early, late in pairwise(keyframes) if late.relinearize_motion(early)]
            self.update(stale, moved)
            if all(settled) and not moved:
                return

    @_in_gtsam
    def read_covariance(self, keyframe: Keyframe) -> None:
        """Give a keyframe its marginal covariance."""
        keyframe.covariance = self._smoother.marginalCovariance(keyframe.key)

    @_in_gtsam
    def _error(self, keyframe: Keyframe) -> Array:
        error: Array = self._smoother.calculateEstimateVector(keyframe.key)
        if not np.isfinite(error).all():
            raise SolverError("the solution is not finite")
        return error


def _motion_factor(keyframe: Keyframe, *, first: bool) -> gtsam.LinearContainerFactor:
    if first:
        whitener = _whitener(keyframe.prior_covariance)
        return _linear({keyframe.key: whitener}, np.zeros(len(whitener)))
    whitener, (jacobian, offset) = _whitener(keyframe.transition.noise), keyframe.motion()
    blocks = {keyframe.key - 1: -whitener @ jacobian, keyframe.key: whitener}
    return _linear(blocks, whitener @ offset)


def _whitener(covariance: Array) -> Array:
    return np.linalg.inv(np.linalg.cholesky(covariance)).astype(float)


def _linear(blocks: dict[int, Array], target: Array) -> gtsam.LinearContainerFactor:
    arguments = [item for block in blocks.items() for item in block]
    linear = gtsam.JacobianFactor(*arguments, target, _unit_noise(len(target)))
    return gtsam.LinearContainerFactor(linear)  # GTSAM's own linearisation point never leaves zero


@cache
def _unit_noise(rows: int) -> gtsam.noiseModel.Unit:
    return gtsam.noiseModel.Unit.Create(rows)
