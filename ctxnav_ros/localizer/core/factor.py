"""Linearised measurements of one keyframe, and how they are weighed and folded into one factor."""

import math
from collections.abc import Sequence

import numpy as np

from ctxnav_ros.localizer.core.kernels import Kernel, Lenient
from ctxnav_ros.localizer.core.state import SIZE
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import Context

_MAX_ROUNDS = 7
_SETTLED = 0.1  # change of weight below which nothing is gained by going on


class Term:
    """Rows that say `residual = jacobian @ error + noise`, with a robust weight each."""

    kernel: Kernel = Lenient()

    def __init__(self, jacobian: Array, residual: Array, sigma: Array) -> None:
        """Start with every row at full weight."""
        self.jacobian = jacobian
        self.residual = residual
        self.sigma = sigma
        self.share: Array | float = 1.0  # of a row's information that is new, and admitted
        self.weight: Array = np.ones(len(residual))
        self.rounds = 0
        self.misfit = residual  # against all other evidence
        self.spread: Array = np.zeros(len(residual))  # the variance of that other evidence

    def apply(self, context: Context | None) -> None:
        """Take in a context, or None for the baseline. Weights start afresh."""
        self.weight, self.rounds = np.ones(len(self.residual)), 0

    def judge(self, misfit: Array, spread: Array) -> float:
        """Set the weights from new misfits; return the largest change."""
        self.misfit, self.spread = misfit, spread
        before, self.weight = self.weight, self.weigh()
        self.rounds += 1
        return float(np.abs(self.weight - before).max())

    def weigh(self) -> Array:
        """Return the weight that each row's misfit earns."""
        return self.kernel.weights(self.normalised(), self.rounds)

    def width(self) -> Array:
        """Return the standard deviation that each misfit has if its row is sound."""
        return np.sqrt(self.sigma**2 + self.spread)

    def normalised(self) -> Array:
        """Return each misfit in standard deviations."""
        return self.misfit / self.width()

    def excess(self, slack_sigmas: float) -> Array:
        """Return by how much each misfit exceeds so many standard deviations."""
        return np.maximum(np.abs(self.misfit) - slack_sigmas * self.width(), 0.0)

    def precision(self) -> Array:
        """Return the inverse variance with which each row enters the graph."""
        return self.weight * self.share / self.sigma**2


def rows(count: int) -> Array:
    """Return an empty Jacobian."""
    return np.zeros((count, SIZE))


def news(memories: float) -> float:
    """Return what one of a series of Gauss-Markov errors is worth, against an independent one."""
    return math.tanh(memories / 2)


def row_variances(jacobian: Array, covariance: Array) -> Array:
    """Return the variance that a state's covariance gives each row."""
    return _row_products(jacobian @ covariance, jacobian)


def fold(terms: Sequence[Term]) -> tuple[Array, Array]:
    """Return the whitened Jacobian and residual of all rows that carry weight."""
    jacobian, residual = _stack(terms)
    scale = np.sqrt(_precisions(terms))
    used = scale > 0
    return jacobian[used] * scale[used, None], (residual * scale)[used]


def settle(terms: Sequence[Term], prior_covariance: Array) -> tuple[Array, Array]:
    """Weigh the newest keyframe's rows; return its error and covariance under those weights."""
    jacobian, residual = _stack(terms)
    # Work in the few states that the rows touch, scaled so that their prior is the identity.
    touched = np.flatnonzero(jacobian.any(axis=0))
    root = np.linalg.cholesky(prior_covariance[touched][:, touched])
    design, identity = jacobian[:, touched] @ root, np.eye(len(touched))
    change = 1.0
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        precision = _precisions(terms)
        covariance = np.linalg.inv(identity + design.T * precision @ design)
        gain = design @ covariance
        error = (precision * residual) @ gain
        if change < _SETTLED or not rounds_left:
            break
        change = _judge(terms, residual - design @ error, _row_products(gain, design), precision)
    spill = np.linalg.solve(root, prior_covariance[touched])
    return error @ spill, prior_covariance - spill.T @ (identity - covariance) @ spill


def reweigh(terms: Sequence[Term], error: Array, covariance: Array) -> bool:
    """Weigh an older keyframe's rows against its smoothed error; tell whether that matters."""
    jacobian, residual = _stack(terms)
    variance = row_variances(jacobian, covariance)
    return _judge(terms, residual - jacobian @ error, variance, _precisions(terms)) >= _SETTLED


def _judge(terms: Sequence[Term], left: Array, fitted_variance: Array, precision: Array) -> float:
    """Set the weights from what a solution leaves of each residual; return the largest change.

    Each row is judged against what all the other evidence predicts for it, and with the
    uncertainty of that prediction. So a row cannot vouch for itself, and after an outage nothing
    is rejected merely for being far from a vague prior.
    """
    others = np.maximum(1 - precision * fitted_variance, 1e-6)
    misfit, spread = left / others, fitted_variance / others
    stop, change = 0, 0.0
    for term in terms:
        start, stop = stop, stop + len(term.residual)
        change = max(change, term.judge(misfit[start:stop], spread[start:stop]))
    return change


def _row_products(left: Array, right: Array) -> Array:
    products: Array = np.einsum("ij,ij->i", left, right)
    return np.maximum(products, 0.0)


def _precisions(terms: Sequence[Term]) -> Array:
    return np.concatenate([np.zeros(0), *(term.precision() for term in terms)])


def _stack(terms: Sequence[Term]) -> tuple[Array, Array]:
    jacobian = np.concatenate([rows(0), *(term.jacobian for term in terms)])
    return jacobian, np.concatenate([np.zeros(0), *(term.residual for term in terms)])
