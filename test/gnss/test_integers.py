import itertools
import math

import numpy as np
import pytest

from ctxnav_ros.gnss.rtk.integers import nearest_integers


def correlated(rng, size, sigma):
    """Return a covariance as GNSS gives it: wide in three directions, narrow in the others."""
    geometry = rng.normal(0, sigma, (size, 3))
    return geometry @ geometry.T + 0.05**2 * (np.eye(size) + 1)


@pytest.mark.parametrize("seed", range(10))
def test_the_two_best_are_those_of_a_full_search(seed):
    rng = np.random.default_rng(seed)
    covariance, floats = correlated(rng, 4, 0.4), rng.uniform(-1e3, 1e3, 4)
    candidates = np.round(floats) + np.array(list(itertools.product(range(-5, 6), repeat=4)))
    gaps = candidates - floats
    misfits = np.einsum("ij,ij->i", gaps @ np.linalg.inv(covariance), gaps)
    best, second = np.argsort(misfits)[:2]
    found = nearest_integers(floats, covariance)
    assert (found.best == candidates[best]).all()
    assert (found.second == candidates[second]).all()
    assert (found.best_misfit, found.second_misfit) == pytest.approx(misfits[[best, second]])


def test_the_success_rate_is_a_close_lower_bound():
    rng = np.random.default_rng(0)
    covariance = correlated(rng, 7, 2.0)
    found = [
        nearest_integers(each, covariance)
        for each in rng.multivariate_normal(np.zeros(7), covariance, 2000)
    ]
    share = np.mean([not each.best.any() for each in found])
    assert 0.2 < share < 0.95
    assert share - 0.1 < found[0].success_rate < share + 2 / math.sqrt(len(found))


def test_forty_ambiguities_are_found():
    rng = np.random.default_rng(0)
    covariance, integers = correlated(rng, 40, 10.0), rng.integers(-999, 999, 40)
    found = nearest_integers(rng.multivariate_normal(integers, covariance), covariance)
    assert (found.best == integers).all()


def test_a_hopeless_search_ends():
    assert nearest_integers(np.full(40, 0.5), 0.01 * np.eye(40)) is None
