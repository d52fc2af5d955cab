"""The noise of a direct signal on this receiver, learned as it runs."""

import math

import numpy as np

from ctxnav_ros.measurements import Array

_RANGE_SIGMA_M = 1.0
_RATE_SIGMA_MPS = 0.03
_RATE_PER_SPEED = 0.005
_RANGE_DB_PER_DECADE = 30.0
_RATE_DB_PER_DECADE = 20.0
_LEARNING_S = 30.0
_TYPICAL_DROP_DB = 8.0  # for a signal whose C/N0 is not stated
_LEVEL_FALL_DB_PER_S = 0.01
_QUANTILE, _QUANTILE_SIGMAS = 0.5, 0.6745


class ReceiverNoise:
    """Standard deviations from C/N0 and elevation, scaled to fit the strongest signals' misfits."""

    def __init__(self) -> None:
        """Start with the noise of an ordinary receiver."""
        self.range_scale = 1.0
        self.rate_scale = 1.0
        self._level_dbhz = 0.0
        self._learned_s = 0.0

    def follow_level(self, cn0_dbhz: Array, dt_s: float) -> None:
        """Track the C/N0 of the strongest signals: fast up, slow down."""
        strongest = np.sort(cn0_dbhz[np.isfinite(cn0_dbhz)])[-3:]
        if len(strongest):
            sunk_dbhz = self._level_dbhz - _LEVEL_FALL_DB_PER_S * dt_s
            self._level_dbhz = max(float(strongest.mean()), sunk_dbhz)

    def drop_db(self, cn0_dbhz: Array) -> Array:
        """Return how far each signal is below the installation's level."""
        return np.where(
            np.isnan(cn0_dbhz), _TYPICAL_DROP_DB, np.maximum(self._level_dbhz - cn0_dbhz, 0)
        )

    def range_sigma_m(self, cn0_dbhz: Array, elevation_deg: Array) -> Array:
        """Return the standard deviation of each pseudorange."""
        weakness = 10 ** (self.drop_db(cn0_dbhz) / _RANGE_DB_PER_DECADE)
        slant = 1 / np.sqrt(np.sin(np.radians(np.maximum(elevation_deg, 5.0))))
        return _RANGE_SIGMA_M * self.range_scale * weakness * slant

    def rate_sigma_mps(self, cn0_dbhz: Array, speed_mps: float) -> Array:
        """Return the standard deviation of each range rate."""
        weakness = 10 ** (self.drop_db(cn0_dbhz) / _RATE_DB_PER_DECADE)
        return self.rate_scale * weakness * math.hypot(_RATE_SIGMA_MPS, _RATE_PER_SPEED * speed_mps)

    def learn(self, ranges, rates, dt_s: float) -> None:
        """Move each scale towards the one at which half of the trusted misfits are small."""
        self._learned_s += dt_s
        pace = dt_s / min(_LEARNING_S, 3 + self._learned_s / 3)
        self.range_scale = min(
            max(self.range_scale * math.exp(pace * _excess(ranges)), _MIN_RANGE), 30
        )
        self.rate_scale = min(max(self.rate_scale * math.exp(pace * _excess(rates)), _MIN_RATE), 30)


_MIN_RANGE, _MIN_RATE = 0.5, 0.5


def _excess(term) -> float:
    if term is None:
        return 0.0
    trust = (term.direct**2 if term.direct is not None else 1 / term.sigma**2) * term.share
    trust = trust * term.sigma**2 / (term.sigma**2 + term.spread)
    if not trust.sum() > 0:
        return 0.0
    large = np.abs(term.normalised()) > _QUANTILE_SIGMAS
    return float(2 * (trust @ large / trust.sum() - _QUANTILE))
