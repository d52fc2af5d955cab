"""How often reception contradicts the map, and so how far the map is to be believed."""

import numpy as np

from ctxnav_ros.aids.shadow.evidence import Look
from ctxnav_ros.measurements import Array

# A good map is contradicted by 5 to 15 % of the signals, and one that is 20 m off by 15 to 40 %.
_SPANS = np.array([4.0, 25.0])  # in looks: one notices a gap in the map, the other a bad map
_LIMITS = np.array([0.22, 0.17])
_RAMP = 0.05
_WORST = 0.3  # no look counts for more in the long span, so that a gap is soon forgiven
_LEAST_NEWS = 0.05
_PULL_SPAN, _PULL_LIMIT_M, _PULL_RAMP_M = 100.0, 9.0, 3.0
_PATIENCE = 60.0  # looks without a say, after which the user is told


class Trust:
    """A map earns its say by predicting reception, and has none at the start."""

    def __init__(self) -> None:
        """Start at the limits."""
        self._contradicted = _LIMITS.copy()
        self._pull_m = np.zeros(2)
        self._looks, self._doubted = 1.0, 0.0

    @property
    def credit(self) -> float:
        """The share of its say that the map has here, from 0 to 1."""
        fitting = (_LIMITS - self._contradicted).min() / _RAMP
        centred = (_PULL_LIMIT_M - np.hypot(*self._pull_m)) / _PULL_RAMP_M
        return float(np.clip(min(fitting, centred), 0.0, 1.0))

    @property
    def refuted(self) -> bool:
        """Whether the map has mostly been wrong for some hundred metres."""
        return self._doubted > _PATIENCE

    def update(self, look: Look, pull_m: Array, news: float) -> None:
        """Take in a look, and the way from the GNSS position to where the shadows lead.

        GNSS errs in turn to every side. A map that always pulls the same way is itself displaced.
        """
        sure = np.abs(2 * look.direct - 1)
        if not sure.any():
            return
        wrong = np.where(look.direct > 0.5, 1 - look.visible, look.visible)
        share, news = float(sure @ wrong / sure.sum()), max(news, _LEAST_NEWS)
        self._looks += news
        gains = -np.expm1(-news / np.minimum(_SPANS, self._looks))
        self._contradicted += gains * (np.array([share, min(share, _WORST)]) - self._contradicted)
        self._pull_m += news / _PULL_SPAN * (pull_m - self._pull_m)
        self._doubted = min(max(self._doubted + news * (1 - 2 * self.credit), 0.0), 2 * _PATIENCE)
