"""The particles: hypotheses of the antenna's position, weighted by the map alone."""

import numpy as np

from ctxnav_ros.aids.sampling import sample
from ctxnav_ros.aids.shadow.prior import Prior
from ctxnav_ros.measurements import Array

_FRESH_SHARE = 0.15  # of the particles, drawn anew at each step
_VALLEY = 0.5  # a dip to this share of the lower peak parts two modes
_MODE_MASS = 0.15
_BINS = np.linspace(-3.0, 3.0, 25)  # in standard deviations
_SMOOTHING = np.array([1.0, 3.0, 4.0, 3.0, 1.0])
_TINY = 1e-30


class Cloud:
    """A particle filter that starts flat. The prior says where to look, and is never multiplied in.

    So the weights hold no position of the localizer's, however often it is asked.
    """

    def __init__(self, count: int, prior: Prior) -> None:
        """Fill the reach of a prior evenly."""
        self._rng = np.random.default_rng(0)
        self.points_m = prior.scatter(self._rng, count)
        self.weights = np.full(count, 1 / count)

    def move(self, step_m: Array, sigma_m: Array, lost: float, prior: Prior) -> None:
        """Resample and move. With probability `lost`, the antenna is anywhere within reach."""
        count = len(self.weights)
        fresh = round(_FRESH_SHARE * count)
        # More copies are made near the prior's centre, and each weighs that much less.
        aim = np.sqrt(prior.density(self.points_m + step_m)) + _TINY
        picked = sample(self.weights * aim, count - fresh, self._rng.uniform())
        kept = 1 / aim[picked]
        noise_m = sigma_m * self._rng.standard_normal((len(picked), 3))
        moved_m = self.points_m[picked] + step_m + noise_m
        self.points_m = np.concatenate([moved_m, prior.scatter(self._rng, fresh)])
        self.weights = np.append((1 - lost) * kept / kept.sum(), np.full(fresh, lost / fresh))

    def times(self, factors: Array) -> Array:
        """Return the weights multiplied by these, and scaled to sum to one."""
        weights: Array = self.weights * factors + _TINY
        return weights / float(weights.sum())


def moments(points_m: Array, weights: Array) -> tuple[Array, Array]:
    """Return the mean and the covariance, for weights that sum to one."""
    mean_m = weights @ points_m
    offsets_m = points_m - mean_m
    return mean_m, offsets_m.T * weights @ offsets_m


def has_several_modes(points_m: Array, weights: Array) -> bool:
    """Tell whether the points fall into two weighty groups with a valley between."""
    mean_m, cov_m2 = moments(points_m, weights)
    variance_m2, axes = np.linalg.eigh(cov_m2)
    standard = (points_m - mean_m) @ axes / np.sqrt(np.maximum(variance_m2, 1.0))
    return any(_has_valley(values, weights) for values in standard.T)


def _has_valley(values: Array, weights: Array) -> bool:
    bins = np.searchsorted(_BINS, values)
    mass = np.bincount(bins, weights, len(_BINS) + 1)
    density, below = np.convolve(mass, _SMOOTHING, "same"), np.cumsum(mass)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    return bool(((density < _VALLEY * peaks) & (np.minimum(below, 1 - below) > _MODE_MASS)).any())
