"""A measurement of one keyframe: its model, and the robust weights that its rows have earned."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from ctxnav_ros.localizer.core.blocks import LEVEL_POSITION, Key
from ctxnav_ros.localizer.core.kernels import Kernel, Lenient
from ctxnav_ros.localizer.core.state import Jacobians, State
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import Context

ADMITTED = 0.5  # a weight
_NO_ROWS = np.zeros(0)
_STILL = 1e-4  # in any state's unit


class Rows(NamedTuple):
    """A measurement at a state. One row may be given as plain numbers."""

    residual: float | Array  # measured less predicted
    jacobians: Jacobians  # of the prediction
    sigma: float | Array


class Factor:
    """Subclasses give `linearize`. The estimator keeps the rest up to date.

    Once linearised, the rows say `residual = jacobian @ error + noise`, where `error` is that of
    the keyframe's nominal state.
    """

    kernel: Kernel = Lenient()
    nonlinear = True  # False saves looking at it again
    # How far states may move before it is linearised anew. Empty: any move of any of its states.
    linear_within: Mapping[Key, float] = MappingProxyType({})
    share: float | Array = 1.0  # of a row's information that is new, and admitted
    follows_context = False  # `apply` changes what `linearize` gives
    carries = False  # it measures the whole level step

    source = ""  # the name of its sensor
    state: State | None = None  # at which it was last linearised
    jacobian = residual = sigma = weight = _NO_ROWS
    innovation = _NO_ROWS  # the residual against all other evidence
    predicted_variance = _NO_ROWS  # of that other evidence
    rounds = 0

    def linearize(self, state: State) -> Rows:
        """Return the rows at this state: the same ones, in the same order, at any state."""
        raise NotImplementedError

    def apply(self, context: Context | None) -> None:
        """Take in a context, or None for the baseline. Weights start afresh."""
        self.weight, self.rounds = np.ones(len(self.residual)), 0

    def weigh(self) -> Array:
        """Return the weight that each row's innovation earns."""
        return self.kernel.weights(self.normalised(), self.rounds)

    @property
    def locates(self) -> bool:
        """Whether it has been admitted as a measurement of the level position."""
        assert self.state is not None
        level = self.jacobian[:, self.state.layout[LEVEL_POSITION]].any(axis=1)
        return bool((level * self.share * (self.weight > ADMITTED)).any())

    def linearize_at(self, state: State, error: Array | None = None) -> None:
        """Linearise at the keyframe's nominal state, or at that state less this error."""
        rows, layout = self.linearize(state), state.layout
        self.state, self.residual = state, np.atleast_1d(rows.residual)
        count = len(self.residual)
        self.sigma = np.full(count, rows.sigma)
        self.jacobian = layout.dense(count, rows.jacobians)
        if error is not None:
            self.residual = self.residual + self.jacobian @ error
        if len(self.weight) != count:
            self.weight = np.ones(count)
        if len(self.innovation) != count:
            self.innovation, self.predicted_variance = self.residual, np.zeros(count)
        if self.nonlinear:
            self._linearised_at = 0.0 if error is None else error.copy()
            self._reach = np.full(layout.size, math.inf)
            for key, reach in (self.linear_within or dict.fromkeys(rows.jacobians, _STILL)).items():
                self._reach[layout[key]] = reach

    def is_stale(self, error: Array) -> bool:
        """Tell whether the estimate has left the reach of the linearisation."""
        return self.nonlinear and bool((np.abs(error - self._linearised_at) > self._reach).any())

    def reweight(self, innovation: Array, predicted_variance: Array) -> float:
        """Set the weights from new innovations; return the largest change."""
        self.innovation, self.predicted_variance = innovation, predicted_variance
        before, self.weight = self.weight, self.weigh()
        self.rounds += 1
        return float(np.abs(self.weight - before).max())

    def innovation_sigma(self) -> Array:
        """Return the standard deviation that each innovation has if its row is sound."""
        return np.sqrt(self.sigma**2 + self.predicted_variance)

    def normalised(self) -> Array:
        """Return each innovation in standard deviations."""
        return self.innovation / self.innovation_sigma()

    def excess(self, slack_sigmas: float) -> Array:
        """Return by how much each innovation exceeds so many standard deviations."""
        return np.maximum(np.abs(self.innovation) - slack_sigmas * self.innovation_sigma(), 0.0)

    def precision(self) -> Array:
        """Return the inverse variance with which each row enters the graph."""
        return self.weight * self.share / self.sigma**2


def independent_share(memories: float) -> float:
    """Return what one of a series of Gauss-Markov errors is worth, against an independent one."""
    return math.tanh(memories / 2)
