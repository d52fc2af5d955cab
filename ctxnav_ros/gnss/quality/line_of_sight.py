"""The probability that a signal arrives directly, from the signal alone.

A logistic model. Its coefficients maximise the likelihood of the UrbanNav line-of-sight labels,
and of the pseudorange errors at the true position on seven recordings from Hong Kong, Berlin and
Tokyo. It therefore assumes a city; the classifier adapts it to other contexts. Position residuals
stay out, because the localizer weighs those itself.
"""

import numpy as np

from ctxnav_ros.gnss.quality.heard import Heard
from ctxnav_ros.gnss.quality.history import median
from ctxnav_ros.gnss.quality.strength import sine_of_elevation
from ctxnav_ros.measurements import Array

# fmt: off
_TERMS = (
    # log odds  value if
    # per unit  unknown
    ( 4.03,     0.0),   # sine of the elevation
    (-0.20,     3.0),   # drop in dB, now and of late
    (-0.10,     4.0),   # dB under the strongest satellite of the epoch
    (-0.14,     0.0),   # dB by which another band has dropped further
    (-1.74,     0.0),   # logarithm of the wander against Doppler, over its usual size
    (-0.56,     0.0),   # lengthening against Doppler, in m/s
)
# fmt: on
_INTERCEPT = 0.04
_USUAL_WANDER_MPS = 2.2
_WANDER_FLOOR_MPS = 0.3
_NOISY_WANDER_MPS = 4.0  # if most signals wander more, that is the receiver's noise, as on a phone
_OTHER_BAND_LIMIT_DB = 10.0

_SLOPES, _IF_UNKNOWN = np.array(_TERMS).T


def features(heard: Heard) -> Array:
    """Return one row per term of the model and one column per satellite. NaN: unknown."""
    noise = max(1.0, median(heard.wander_mps) / _NOISY_WANDER_MPS)
    other_band_db = heard.other_band_drop_db - heard.drop_db
    return np.array(
        (
            sine_of_elevation(heard.elevation_deg),
            (heard.drop_db + 2 * heard.recent_drop_db) / 3,
            np.fmax.reduce(heard.cn0_dbhz, initial=0.0) - heard.cn0_dbhz,
            np.minimum(np.maximum(other_band_db, -_OTHER_BAND_LIMIT_DB), _OTHER_BAND_LIMIT_DB),
            np.log((_WANDER_FLOOR_MPS + heard.wander_mps / noise) / _USUAL_WANDER_MPS),
            heard.lengthening_mps / noise,
        )
    )


def los_probability(heard: Heard) -> Array:
    """Return one probability per satellite."""
    terms = features(heard)
    log_odds = _INTERCEPT + _SLOPES @ np.where(terms == terms, terms, _IF_UNKNOWN[:, None])
    probability: Array = 1 / (1 + np.exp(-log_odds))
    return probability
