"""How one keyframe's factors are relinearised, weighed, and folded into one for the graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.localizer.core.factor import Factor
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.measurements import Array

_MAX_ROUNDS = 7
_SETTLED_WEIGHT = 0.1  # a smaller change gains nothing
_SETTLED_SIGMAS = 0.1  # by which a linearisation may mispredict a row
_UNMOVED_SIGMAS = 0.3
_SETTLED_COST = 0.01  # a chi-square
_MAX_STEPS = 40
_LEAST_DAMPING = 1e-4


class _Prior(NamedTuple):
    error: Array
    covariance: Array


def robust_update(
    factors: Sequence[Factor], nominal: State, prior_covariance: Array
) -> tuple[Array, Array]:
    """Weigh the newest keyframe's rows; return its error and covariance under those weights."""
    if not factors:
        return np.zeros(len(prior_covariance)), prior_covariance.copy()
    zero = np.zeros(len(prior_covariance))
    if not (firm := [factor for factor in factors if factor.firm]):
        return _weighed(factors, nominal, _Prior(zero, prior_covariance))
    # These go first and apart: carriers' millimetres would spoil the information form, and their
    # many states would slow each round of it.
    others = [factor for factor in factors if not factor.firm]
    for _ in range(_MAX_ROUNDS):
        prior = _after(firm, prior_covariance)
        error, covariance = _weighed(others, nominal, prior) if others else prior
        if relinearize(firm, nominal, error):
            break
    return error, (covariance + covariance.T) / 2


def _after(factors: Sequence[Factor], covariance: Array) -> _Prior:
    """Return Kalman's update in Joseph's form, which stays definite."""
    jacobian, residual = fold(factors, len(covariance))
    cross = jacobian @ covariance
    gain = np.linalg.solve(cross @ jacobian.T + np.eye(len(residual)), cross).T
    kept = np.eye(len(covariance)) - gain @ jacobian
    return _Prior(gain @ residual, kept @ covariance @ kept.T + gain @ gain.T)


def _weighed(factors: Sequence[Factor], nominal: State, prior: _Prior) -> tuple[Array, Array]:
    problem, change = _Problem(factors, prior), 1.0
    error, weight = prior.error, _weights(factors)
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        precision = weight * problem.full_precision
        start, error = error, problem.solve(precision)
        if not relinearize(factors, nominal, error):
            problem, error = _descend(factors, nominal, prior, precision, start)
        if change < _SETTLED_WEIGHT or not rounds_left:
            break
        before = weight
        weight = _reweight(factors, problem.left(error), problem.fitted_variance(), precision)
        change = np.abs(weight - before).max()
    return error, problem.covariance()


def stale(factors: Sequence[Factor], error: Array) -> list[Factor]:
    """Return the factors whose linearisation does not reach as far as this error."""
    values = error.tolist()
    return [factor for factor in factors if factor.nonlinear and factor.is_stale(values)]


def relinearize(factors: Sequence[Factor], nominal: State, error: Array) -> bool:
    """Linearise the stale factors at this error; tell whether they had foreseen it closely."""
    if not (outrun := stale(factors, error)):
        return True
    foreseen = _left(outrun, error)
    _linearize(outrun, nominal, error)
    missed = (_left(outrun, error) - foreseen) / _sigmas(outrun)
    return bool(np.abs(missed).max() < _SETTLED_SIGMAS)


def reweight(factors: Sequence[Factor], error: Array, covariance: Array) -> bool:
    """Weigh an older keyframe's rows against its smoothed error; tell whether that matters."""
    if not factors:
        return False
    jacobian, residual = _stack(factors)
    left, variance = residual - jacobian @ error, row_variances(jacobian, covariance)
    before = _weights(factors)
    weight = _reweight(factors, left, variance, before * _full_precisions(factors))
    return bool(np.abs(weight - before).max() >= _SETTLED_WEIGHT)


def moves_any(factors: Sequence[Factor], change: Array) -> bool:
    """Tell whether a change of the error moves any row far enough to bear on its weight."""
    if not factors:
        return False
    moved = np.concatenate([factor.jacobian @ change for factor in factors])
    sigma = np.concatenate([factor.innovation_sigma for factor in factors])
    return bool(np.count_nonzero(np.abs(moved) > _UNMOVED_SIGMAS * sigma))


def fold(factors: Sequence[Factor], size: int) -> tuple[Array, Array]:
    """Return the whitened Jacobian and residual of all rows that carry weight."""
    if not factors:
        return np.zeros((0, size)), np.zeros(0)
    jacobian, residual = _stack(factors)
    scale = np.sqrt(_weights(factors) * _full_precisions(factors))
    used = scale > 0
    return jacobian[used] * scale[used, None], (residual * scale)[used]


def row_variances(jacobian: Array, covariance: Array) -> Array:
    """Return the variance that a state's covariance gives each row."""
    return _row_products(jacobian @ covariance, jacobian)


class _Problem:
    """The rows as they are linearised, in the few states that they touch.

    Those are scaled so that their prior is the identity.
    """

    def __init__(self, factors: Sequence[Factor], prior: _Prior) -> None:
        self._centre, self._prior = prior
        self._jacobian, self._residual = _stack(factors)
        self._surprise = self.left(self._centre)
        self.full_precision = _full_precisions(factors)
        self._touched = touched = np.flatnonzero(self._jacobian.any(axis=0))
        touched_rows = self._prior[touched]
        self._root = np.linalg.cholesky(touched_rows[:, touched])
        self._design = self._jacobian[:, touched] @ self._root
        self._spill = np.linalg.solve(self._root, touched_rows)
        self._identity = np.eye(len(touched))
        self._covariance: NDArray[np.floating] = self._identity

    def solve(self, precision: Array) -> Array:
        """Return the error of all states."""
        self._covariance = np.linalg.inv(self._information(precision))
        error: Array = self._covariance @ (precision * self._surprise @ self._design) @ self._spill
        return self._centre + error

    def solve_near(self, precision: Array, start: Array, damping: float) -> Array:
        """Return Levenberg's step: the error of all states, held back towards a start."""
        pull = damping * self._root.T
        target = (
            precision * self._surprise @ self._design + pull @ (start - self._centre)[self._touched]
        )
        step = np.linalg.solve(self._information(precision) + pull @ self._root, target)
        error: Array = self._centre + step @ self._spill
        return error

    def cost(self, precision: Array, error: Array) -> float:
        """Return the chi-square of the prior and the rows."""
        scaled = np.linalg.solve(self._root, (error - self._centre)[self._touched])
        return float(scaled @ scaled + precision @ self.left(error) ** 2)

    def left(self, error: Array) -> Array:
        """Return what an error leaves of each residual."""
        return self._residual - self._jacobian @ error

    def fitted_variance(self) -> Array:
        """Return the variance that the last solution gives each row."""
        return _row_products(self._design @ self._covariance, self._design)

    def covariance(self) -> Array:
        """Return the covariance of all states in the last solution."""
        learned: Array = self._spill.T @ (self._identity - self._covariance) @ self._spill
        return self._prior - learned

    def _information(self, precision: Array) -> Array:
        return self._identity + self._design.T * precision @ self._design


def _descend(
    factors: Sequence[Factor], nominal: State, prior: _Prior, precision: Array, start: Array
) -> tuple[_Problem, Array]:
    """Return the least error by Levenberg's method, and the problem as linearised there.

    Plain Gauss-Newton steps overshoot where the rows bend, as in the height beside level beacons.
    """
    moving: list[Factor] = []  # once stale, a factor follows every step, or costs would not compare

    def at(error: Array) -> tuple[_Problem, float]:
        moving.extend(each for each in stale(factors, error) if not any(each is m for m in moving))
        _linearize(moving, nominal, error)
        problem = _Problem(factors, prior)
        return problem, problem.cost(precision, error)

    best, damping = start, 0.0
    problem, cost = at(best)
    trial_problem = problem
    for _ in range(_MAX_STEPS):
        trial = problem.solve_near(precision, best, damping)
        if cost - problem.cost(precision, trial) < _SETTLED_COST:
            break
        trial_problem, trial_cost = at(trial)
        if trial_cost < cost:
            best, problem, cost, damping = trial, trial_problem, trial_cost, damping / 5
        else:
            damping = max(10 * damping, _LEAST_DAMPING)
    if problem is not trial_problem:
        _linearize(moving, nominal, best)
    problem.solve(precision)  # for its covariance
    return problem, best


def _linearize(factors: Sequence[Factor], nominal: State, error: Array) -> None:
    state = nominal.corrected(error)
    for factor in factors:
        factor.linearize_at(state, error)


def _reweight(
    factors: Sequence[Factor], left: Array, fitted_variance: Array, precision: Array
) -> Array:
    """Set the weights from what a solution leaves of each residual, and return them.

    Each row is judged against what all the other evidence predicts for it, and with the
    uncertainty of that prediction, as in RAIM. So a row cannot vouch for itself, and after an
    outage nothing is rejected merely for being far from a vague prior.
    """
    others = np.maximum(1 - precision * fitted_variance, 1e-6)
    innovation, variance = left / others, fitted_variance / others
    sigma, stop = np.sqrt(_sigmas(factors) ** 2 + variance), 0
    for factor in factors:
        start, stop = stop, stop + len(factor.residual)
        factor.reweight(innovation[start:stop], variance[start:stop], sigma[start:stop])
    return _weights(factors)


def _left(factors: Sequence[Factor], error: Array) -> Array:
    jacobian, residual = _stack(factors)
    return residual - jacobian @ error


def _row_products(left: Array, right: Array) -> Array:
    products: Array = np.einsum("ij,ij->i", left, right)
    return np.maximum(products, 0.0)


def _weights(factors: Sequence[Factor]) -> Array:
    return np.concatenate([factor.weight for factor in factors])


def _sigmas(factors: Sequence[Factor]) -> Array:
    return np.concatenate([factor.sigma for factor in factors])


def _full_precisions(factors: Sequence[Factor]) -> Array:
    """Return the inverse variance with which each row enters the graph at full weight."""
    return np.concatenate([factor.counts * factor.share / factor.sigma**2 for factor in factors])


def _stack(factors: Sequence[Factor]) -> tuple[Array, Array]:
    jacobian = np.concatenate([factor.jacobian for factor in factors])
    return jacobian, np.concatenate([factor.residual for factor in factors])
