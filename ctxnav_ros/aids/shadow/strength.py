"""What a satellite's C/N0, or its silence, says about line of sight."""

import math

import numpy as np

from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.gnss.quality.strength import rician_k_db
from ctxnav_ros.measurements import Array

# Where the fits start, and how far they may go: mean and standard deviation of the drop, in dB.
USUAL_MEAN_DB, USUAL_SIGMA_DB = np.array([2.5, 13.5]), np.array([3.0, 5.0])  # direct, blocked
_MEAN_LIMITS_DB = (-2.0, 8.0), (6.0, 22.0)
_SIGMA_LIMITS_DB = (1.5, 3.5), (4.0, 7.0)
_MIN_GAP_DB = 6.0
# Shares of the direct and of the blocked signals that are not received.
_SILENT = np.array([[0.1, 0.55], [0.8, 0.9]])  # of satellites heard before, and of the others
_PRIOR_COUNT = 30.0
_MEMORY = 200.0  # in looks at the sky


class StrengthModel:
    """A direct signal's power is Rician, and a blocked one's log-normal.

    Both are fitted to the receiver as it runs, and so is how often it misses either kind.
    """

    def __init__(self) -> None:
        """Start from a typical receiver."""
        mean_db, sigma_db = USUAL_MEAN_DB, USUAL_SIGMA_DB
        self._prior = _PRIOR_COUNT * np.array([np.ones(2), mean_db, mean_db**2 + sigma_db**2])
        self._moments = np.zeros((3, 2))  # count, sum and sum of squares, direct and blocked
        self._silence = np.zeros((2, 2, 2))  # expected and silent, for each entry of _SILENT
        self._heard: set[str] = set()

    def direct(self, sky: GnssIndicators) -> Array:
        """Return each satellite's probability of being direct, from even odds."""
        mean_db, sigma_db = self._fit()
        # Past the two means the tails' shapes would decide, and no receiver follows those.
        drop_db = np.clip(sky.cn0_drop_db, mean_db[0] - sigma_db[0], mean_db[1] + sigma_db[1])
        blocked = np.exp(-0.5 * ((drop_db - mean_db[1]) / sigma_db[1]) ** 2)
        density = np.array(
            [_rician(drop_db - mean_db[0], sigma_db[0]), blocked / (sigma_db[1] * math.tau**0.5)]
        )
        expected, missed = self._silence
        silent = ((missed + _PRIOR_COUNT * _SILENT) / (expected + _PRIOR_COUNT))[self._new(sky)].T
        density[:, np.isnan(drop_db)] = 1.0
        likelihood = np.where(sky.cn0_dbhz == 0, silent, (1 - silent) * density)
        direct: Array = likelihood[0] / likelihood.sum(axis=0)
        return direct

    def learn(self, sky: GnssIndicators, direct: Array, news: float) -> None:
        """Fit to an epoch, given each satellite's probability of being direct."""
        shares, kept = news * np.array([direct, 1 - direct]), math.exp(-news / _MEMORY)
        measured = np.isfinite(sky.cn0_drop_db)
        powers = sky.cn0_drop_db[measured] ** np.arange(3)[:, None]
        self._moments = kept * self._moments + powers @ shares[:, measured].T
        kinds, silent = np.eye(2)[self._new(sky)].T, sky.cn0_dbhz == 0
        self._silence = kept * self._silence + [kinds @ shares.T, kinds * silent @ shares.T]
        self._heard.update(sat for sat, quiet in zip(sky.sats, silent, strict=True) if not quiet)

    def _fit(self) -> tuple[Array, Array]:
        count, sum_db, squares_db2 = self._prior + self._moments
        sigma_db = np.sqrt(np.maximum(squares_db2 / count - (sum_db / count) ** 2, 0.0))
        mean_db = np.clip(sum_db / count, *np.transpose(_MEAN_LIMITS_DB))
        mean_db[1] = max(mean_db[1], mean_db[0] + _MIN_GAP_DB)
        return mean_db, np.clip(sigma_db, *np.transpose(_SIGMA_LIMITS_DB))

    def _new(self, sky: GnssIndicators) -> list[int]:
        """Mark the satellites never yet heard, which the receiver may be unable to track."""
        return [int(sat not in self._heard) for sat in sky.sats]


def _rician(drop_db: Array, sigma_db: float) -> Array:
    """Return the density per dB of a Rician power that spreads this much around its median."""
    k = 10 ** (rician_k_db(sigma_db) / 10)
    power = 10 ** (-drop_db / 10) * (k + 0.5) / (k + 1)
    density = (k + 1) * np.exp(-k - (k + 1) * power) * np.i0(2 * np.sqrt(k * (k + 1) * power))
    per_db: Array = density * power * math.log(10) / 10
    return per_db
