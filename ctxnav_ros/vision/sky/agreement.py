"""What C/N0 says about the mask: which way the camera is turned, and whether to believe it."""

import math

import numpy as np

from ctxnav_ros.geodesy import wrapped_deg
from ctxnav_ros.measurements import Array
from ctxnav_ros.vision.sky.dome import AZIMUTHS_DEG

_STRONG_DROP_DB, _WEAK_DROP_DB = 3.0, 9.0
_STRONG_IF_OPEN, _STRONG_IF_HIDDEN = 0.8, 0.12

_YAW_MEMORY_S = 300.0
_INDEPENDENT_PER_S = 0.3  # satellites share an attitude error, and a street lasts for many seconds
_GIVEN_SIGMA_DEG = 3.0
_GIVEN_LOG_ODDS = 15.0  # by which C/N0 has to favour another yaw to overrule a given one
_PEAK_DEG = 15.0
_KNOWN_SHARE = 0.95

_CHECK_MEMORY_S = 20.0
_SURE = 0.9
_BENEFIT_OF_DOUBT = 15.0  # satellite seconds of agreement that every mask is granted
_SUSPEND_SHARE, _RESUME_SHARE = 0.3, 0.15


def strength(drop_db: Array) -> Array:
    """Return 1 for a signal as strong as under an open sky, and 0 for a weak or unheard one."""
    scaled = (_WEAK_DROP_DB - drop_db) / (_WEAK_DROP_DB - _STRONG_DROP_DB)
    return np.clip(np.nan_to_num(scaled), 0.0, 1.0)


class YawSearch:
    """The probability of each anticlockwise turn of the camera from its assumed mounting."""

    def __init__(self, *, given: bool) -> None:
        self._evidence = np.zeros(len(AZIMUTHS_DEG))
        self._prior = np.zeros(len(AZIMUTHS_DEG))
        if given:
            self._prior = np.maximum(-0.5 * (_from(0.0) / _GIVEN_SIGMA_DEG) ** 2, -_GIVEN_LOG_ODDS)
        self._conclude()

    def add(self, sky_by_yaw: Array, strong: Array, step_s: float) -> None:
        """Weigh one epoch: a row per satellite of the probability that it is in open sky."""
        expected = _STRONG_IF_HIDDEN + (_STRONG_IF_OPEN - _STRONG_IF_HIDDEN) * sky_by_yaw
        fit = strong[:, None] * expected + (1 - strong[:, None]) * (1 - expected)
        # Where no yaw explains the signals better than their mere share, the mask is at fault.
        share = (strong.sum() + 1) / (len(strong) + 2)
        blind = np.log(strong * share + (1 - strong) * (1 - share)).sum()
        lead = np.logaddexp(np.log(fit).sum(axis=0) - blind, 0.0)
        self._evidence *= math.exp(-step_s / _YAW_MEMORY_S)
        self._evidence += _INDEPENDENT_PER_S * step_s * lead
        self._conclude()

    def _conclude(self) -> None:
        score = self._prior + self._evidence
        probability = np.exp(score - score.max())
        best_deg = AZIMUTHS_DEG[score.argmax()]
        peak = probability * (np.abs(_from(best_deg)) <= _PEAK_DEG)
        self.weights: Array = peak / peak.sum()  # over the yaws, if it is known
        self.yaw_deg: float | None = None
        if peak.sum() > _KNOWN_SHARE * probability.sum():
            self.yaw_deg = float(wrapped_deg(best_deg + self.weights @ _from(best_deg)))


class ContradictionCheck:
    """Suspends a mask whose walls let strong signals through, or whose sky gives weak ones."""

    def __init__(self) -> None:
        self.suspended = False
        self._claims, self._wrong = np.zeros((2, 2))

    def add(self, sky: Array, foliage: Array, strong: Array, step_s: float) -> None:
        """Weigh the received satellites of one epoch. Behind leaves any strength is plausible."""
        claims = np.array([sky + foliage < 1 - _SURE, sky > _SURE])
        keep = math.exp(-step_s / _CHECK_MEMORY_S)
        self._claims = keep * self._claims + step_s * claims.sum(axis=1)
        self._wrong = keep * self._wrong + step_s * (claims & [strong == 1, strong == 0]).sum(
            axis=1
        )
        share = (self._wrong / (self._claims + _BENEFIT_OF_DOUBT)).max()
        self.suspended = bool(share > (_RESUME_SHARE if self.suspended else _SUSPEND_SHARE))


def _from(yaw_deg: float) -> Array:
    """Return the signed angle from a yaw to each of the candidates."""
    return wrapped_deg(AZIMUTHS_DEG - yaw_deg)
