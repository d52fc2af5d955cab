"""What GNSS reception looks like in each context, as one table."""

# ruff: noqa: E501

import math

import numpy as np

from ctxnav_ros.context.belief import INDOOR, LABELS, distribution
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.measurements import Array, FixQuality
from ctxnav_ros.results import ContextLabel

_C = ContextLabel

# Buildings split the sky: some satellites stay strong and steady, while others are lost or come
# late by reflection. Leaves weaken and stir them all alike. A roof takes even the best.
# Each cell is a typical value and its scatter; the last column is a handicap per second. Water
# cannot be told from open land by reception, and a street taken for a forest is costly.
# fmt: off
EXPECTED = {
    #                 strong     drop of the  spread of   loss, low    loss, high   K of the     log10 of
    #                 count      best, dB     drops, dB   sky, dB      sky, dB      best, dB     chi2
    _C.OPEN_SKY:     ((6, 1.5), (-0.5, 2.0), (2.2, 1.9), ( 2.5, 2.6), ( 0.9, 1.0), (25.0, 6.0), (-0.5, 0.8), -0.4),
    _C.SUBURBAN:     ((6, 1.5), (-0.5, 2.0), (4.8, 1.6), ( 6.5, 2.8), ( 2.0, 1.6), (18.0, 5.5), ( 0.7, 0.8), 0.0),
    _C.DENSE_URBAN:  ((6, 1.5), (-0.3, 2.0), (5.6, 1.6), (10.5, 3.0), ( 4.0, 2.0), (17.0, 5.5), ( 1.5, 0.9), 0.0),
    _C.URBAN_CANYON: ((6, 2.8), ( 1.0, 3.5), (6.3, 1.8), (13.5, 2.5), ( 9.5, 3.2), (13.0, 7.0), ( 1.6, 0.8), -0.8),
    _C.LIGHT_INDOOR: ((0, 1.5), (18.0, 4.0), (3.0, 2.0), (17.5, 2.5), (17.5, 2.5), (10.0, 9.0), ( 2.3, 0.9), 1.5),
    _C.DEEP_INDOOR:  ((0, 1.0), (26.0, 5.0), (2.0, 2.0), (18.0, 1.5), (18.0, 1.5), (10.0, 9.0), ( 2.3, 0.9), 1.5),
    _C.LIGHT_FOREST: ((6, 1.5), ( 0.5, 2.0), (4.6, 1.1), ( 7.0, 2.8), ( 5.3, 1.7), ( 7.8, 2.4), ( 0.7, 0.5), 0.7),
    _C.DENSE_FOREST: ((6, 1.5), ( 3.0, 2.5), (4.3, 1.1), (11.0, 2.6), ( 8.2, 2.4), ( 7.2, 2.4), ( 0.8, 0.5), 0.7),
    _C.WATER:        ((6, 1.5), (-0.5, 2.0), (2.2, 1.9), ( 2.5, 2.6), ( 0.9, 1.0), (25.0, 6.0), (-0.5, 0.8), 1.0),
    _C.UNKNOWN:      ((4, 4.0), ( 5.0, 12.), (4.0, 5.0), ( 9.0, 9.0), ( 8.0, 9.0), (15.0, 15.), ( 1.0, 2.5), 0.0),
}

# What a fix alone suggests. Most of the probability stays on `unknown`.
_NO_FIX      = distribution({_C.DEEP_INDOOR: 0.45, _C.LIGHT_INDOOR: 0.2})
_PRECISE_FIX = distribution({_C.OPEN_SKY: 0.55, _C.SUBURBAN: 0.15})
_GOOD_FIX    = distribution({_C.OPEN_SKY: 0.25, _C.SUBURBAN: 0.15})
_POOR_FIX    = distribution({_C.DENSE_URBAN: 0.25, _C.URBAN_CANYON: 0.2, _C.DENSE_FOREST: 0.05})
# fmt: on

_TYPICAL, _SCATTER = np.array([EXPECTED[label][:-1] for label in LABELS], float).transpose(2, 1, 0)
_LOG_SCATTER = np.log(_SCATTER)
_HANDICAP = np.array([EXPECTED[label][-1] for label in LABELS])
_DEGREES_OF_FREEDOM = 5.0  # heavy tails: one odd feature cannot decide
_INDEPENDENT_PER_S = 0.8  # the features overlap, and each lasts for longer than a second
_ENOUGH_STRONG = 6  # beyond this, the count depends on the receiver rather than the place
_RULED_OUT = 100.0
_SILENCE = np.array([0.0, 30.0, np.nan, 18.0, 18.0, np.nan, np.nan])

_PRECISE_M, _GOOD_M, _POOR_M = 0.15, 1.0, 8.0
_SMOOTH_JUMP_M, _POOR_JUMP_M = 1.5, 5.0


def tells_reception(indicators: GnssIndicators) -> bool:
    """Whether the input has C/N0, or says without contradicting itself that nothing is heard."""
    if indicators.received_count:
        return not math.isnan(indicators.reference_cn0_dbhz)
    return indicators.has_satellites and not has_live_fix(indicators)


def reception_log_likelihood(indicators: GnssIndicators, *, still: bool) -> Array:
    """Return, for each context, the evidence that one second of such reception gives."""
    features = _SILENCE
    if indicators.received_count:
        features = np.array(
            (
                min(indicators.strong_count, _ENOUGH_STRONG),
                indicators.top_drop_db,
                indicators.drop_spread_db,
                indicators.low_loss_db,
                indicators.high_loss_db,
                math.nan if still else indicators.top_rician_k_db,  # fading needs motion
                math.log10(indicators.residual_chi2 + 0.05),
            )
        )
    squares = ((features[:, None] - _TYPICAL) / _SCATTER) ** 2
    costs = (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squares / _DEGREES_OF_FREEDOM) + _LOG_SCATTER
    cost: Array = costs[features == features].sum(0) * _INDEPENDENT_PER_S + _HANDICAP
    return -cost - _RULED_OUT * INDOOR if _plainly_usable(indicators) else -cost


def _plainly_usable(indicators: GnssIndicators) -> bool:
    """Whether signals are strong, or many and in agreement. No label may lock those out."""
    strong = indicators.strong_count >= 4 and indicators.top_drop_db < 10.0
    return strong or (indicators.received_count >= 7 and indicators.residual_chi2 < 10.0)


def suggested_by_fix(indicators: GnssIndicators) -> Array:
    """Return the probabilities that status, stated accuracy and agreement with motion suggest."""
    sigma_m, jump_m = indicators.fix_sigma_m, indicators.fix_jump_m
    if not has_live_fix(indicators):
        return distribution({}) if indicators.received_count else _NO_FIX
    if sigma_m > _POOR_M or jump_m > _POOR_JUMP_M:
        return _POOR_FIX
    if indicators.fix_quality == FixQuality.RTK_FIXED or sigma_m < _PRECISE_M:
        return _PRECISE_FIX
    return _GOOD_FIX if sigma_m < _GOOD_M and jump_m < _SMOOTH_JUMP_M else distribution({})


def has_live_fix(indicators: GnssIndicators) -> bool:
    """Whether there is a position that comes from satellites."""
    return indicators.has_fix and indicators.fix_quality != FixQuality.DEAD_RECKONING
