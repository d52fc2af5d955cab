"""Linearised measurements of one keyframe, and how they are weighed and folded into one factor."""

from collections.abc import Sequence

import numpy as np

from ctxnav_ros.localizer import kernels
from ctxnav_ros.localizer.state import SIZE
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import Context

_MAX_ROUNDS = 8
_SETTLED = 0.05  # change of weight below which nothing is gained by going on


class Term:
    """Rows that say `residual = jacobian @ error + noise`, with a robust weight each."""

    def __init__(self, jacobian: Array, residual: Array, sigma: Array) -> None:
        """Start with every row at full weight."""
        self.jacobian = jacobian
        self.residual = residual
        self.sigma = sigma
        self.share: Array | float = 1.0  # of a row's information that is new, and admitted
        self.weight: Array = np.ones(len(residual))
        self.misfit = residual  # against all other evidence
        self.spread: Array = np.zeros(len(residual))  # the variance of that other evidence

    def apply(self, context: Context | None) -> None:
        """Take in a context, or None for the baseline. Weights start afresh."""
        self.weight = np.ones(len(self.residual))

    def weigh(self) -> Array:
        """Return the weight that each row's misfit earns."""
        return kernels.cauchy(self.normalised())

    def width(self) -> Array:
        """Return the standard deviation that each misfit has if its row is sound."""
        return np.sqrt(self.sigma**2 + self.spread)

    def normalised(self) -> Array:
        """Return each misfit in standard deviations."""
        return self.misfit / self.width()

    def precision(self) -> Array:
        """Return the inverse variance with which each row enters the graph."""
        return self.weight * self.share / self.sigma**2


def rows(count: int) -> Array:
    """Return an empty Jacobian."""
    return np.zeros((count, SIZE))


def fold(terms: Sequence[Term]) -> tuple[Array, Array]:
    """Return the whitened Jacobian and residual of all rows that carry weight."""
    jacobian, residual = _stack(terms)
    scale = np.sqrt(np.concatenate([np.zeros(0), *(term.precision() for term in terms)]))
    used = scale > 0
    return jacobian[used] * scale[used, None], (residual * scale)[used]


def settle(terms: Sequence[Term], prior_covariance: Array) -> tuple[Array, Array]:
    """Weigh the newest keyframe's rows; return its error and covariance under those weights.

    Each row is judged against what the prior and all the other rows predict for it, and with the
    uncertainty of that prediction. So a row cannot vouch for itself, and after an outage nothing
    is rejected merely for being far from a vague prior.
    """
    if not terms:
        return np.zeros(SIZE), prior_covariance
    jacobian, residual = _stack(terms)
    root = np.linalg.cholesky(prior_covariance)
    design = jacobian @ root
    for _ in range(_MAX_ROUNDS):
        precision = np.concatenate([term.precision() for term in terms])
        covariance = np.linalg.inv(np.eye(SIZE) + design.T * precision @ design)
        gain = design @ covariance
        error = (precision * residual) @ gain
        fitted_variance = np.maximum(np.einsum("ij,ij->i", gain, design), 0.0)
        others = np.maximum(1 - precision * fitted_variance, 1e-6)
        misfit, spread = (residual - design @ error) / others, fitted_variance / others
        start, change = 0, 0.0
        for term in terms:
            part = slice(start, start := start + len(term.residual))
            term.misfit, term.spread = misfit[part], spread[part]
            change = max(change, _update_weight(term))
        if change < _SETTLED:
            break
    return root @ error, root @ covariance @ root.T


def reweigh(terms: Sequence[Term], error: Array) -> bool:
    """Weigh an older keyframe's rows against its smoothed error; tell whether that matters."""
    change = 0.0
    for term in terms:
        term.misfit = term.residual - term.jacobian @ error
        change = max(change, _update_weight(term))
    return change >= _SETTLED


def _update_weight(term: Term) -> float:
    before, term.weight = term.weight, term.weigh()
    return float(np.abs(term.weight - before).max())


def _stack(terms: Sequence[Term]) -> tuple[Array, Array]:
    jacobian = np.concatenate([rows(0), *(term.jacobian for term in terms)])
    return jacobian, np.concatenate([np.zeros(0), *(term.residual for term in terms)])
