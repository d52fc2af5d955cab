"""The probability that a signal arrives directly, from the signal alone."""

import numpy as np

from ctxnav_ros.gnss.quality.strength import Strength
from ctxnav_ros.measurements import Array


def los_probability(strength: Strength, elevation_deg: Array) -> Array:
    """Return one probability per signal."""
    drop_db = np.nan_to_num((strength.drop_db + strength.recent_drop_db) / 2, nan=4.0)
    log_odds = 1.2 - 0.3 * drop_db + 2.2 * np.sin(np.radians(elevation_deg))
    probability: Array = 1 / (1 + np.exp(-log_odds))
    return probability
