"""What GNSS reception looks like in each context, as one table."""

import numpy as np

from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel

_C = ContextLabel

# fmt: off
EXPECTED = {
    #                 top drop     mean drop    spread
    _C.OPEN_SKY:     ((0, 1.5),   (1, 1.2),    (1.5, 1)),
    _C.SUBURBAN:     ((0, 1.5),   (3, 1.5),    (3.5, 1.2)),
    _C.DENSE_URBAN:  ((0, 2),     (6, 2),      (6, 2)),
    _C.URBAN_CANYON: ((2, 4),     (10, 3),     (7, 2)),
    _C.LIGHT_INDOOR: ((16, 4),    (19, 4),     (3, 2)),
    _C.DEEP_INDOOR:  ((24, 4),    (26, 4),     (2, 2)),
    _C.LIGHT_FOREST: ((2, 2),     (6, 2),      (3.5, 1)),
    _C.DENSE_FOREST: ((6, 2),     (11, 3),     (3.5, 1)),
    _C.WATER:        ((0, 3),     (1, 3),      (2, 3)),
    _C.UNKNOWN:      ((5, 15),    (8, 15),     (4, 8)),
}
# fmt: on
_MEAN, _SIGMA = np.array([EXPECTED[label] for label in ContextLabel], float).transpose(2, 0, 1)


def log_likelihood(indicators: GnssIndicators) -> Array:
    """Return the evidence of one second of such reception, for each context."""
    i = indicators
    features = np.array([i.top_drop_db, i.mean_drop_db, i.drop_spread_db])
    if not i.received_count:
        features = np.array([30.0, 30.0, 0.0])
    terms = -3 * np.log1p(((features - _MEAN) / _SIGMA) ** 2 / 5) - np.log(_SIGMA)
    total: Array = np.nansum(terms, axis=1)
    return total
