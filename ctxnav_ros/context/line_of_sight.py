"""One probability of line of sight per satellite, from all evidence about it and the context."""

import numpy as np

from ctxnav_ros.context.belief import LABELS
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel

_C = ContextLabel

# The signal's own evidence assumes a city. Each context rescales and shifts its log odds: an open
# sky has little to reflect from, and under trees a weak signal is still the direct one.
# fmt: off
_ADAPTATION = {
    #                 scale  shift
    _C.OPEN_SKY:     (1.0,   2.0),
    _C.SUBURBAN:     (1.0,   0.6),
    _C.DENSE_URBAN:  (1.2,   0.1),
    _C.URBAN_CANYON: (1.15, -0.1),
    _C.LIGHT_INDOOR: (1.0,   0.0),
    _C.DEEP_INDOOR:  (1.0,  -1.0),
    _C.LIGHT_FOREST: (0.6,   1.5),
    _C.DENSE_FOREST: (0.4,   1.8),
    _C.WATER:        (1.0,   2.0),
    _C.UNKNOWN:      (1.0,   0.3),
}
# fmt: on
_SCALE, _SHIFT = np.array([_ADAPTATION[label] for label in LABELS]).T[:, :, None]
_DOUBT = 0.005  # no signal evidence is certain, and the localizer must be able to overrule it


def combine(from_signal: Array, belief: Array) -> Array:
    """Return the probabilities averaged over the contexts. An unheard satellite keeps its zero."""
    bounded = np.minimum(np.maximum(from_signal, 1e-6), 1 - 1e-6)
    log_odds = np.log(bounded / (1 - bounded))
    probability = belief @ (1 / (1 + np.exp(-(_SCALE * log_odds + _SHIFT))))
    return np.where(from_signal > 0, _DOUBT + (1 - 2 * _DOUBT) * probability, 0.0)
