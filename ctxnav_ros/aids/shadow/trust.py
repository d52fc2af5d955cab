"""How often reception contradicts the map, and so how far the map is to be believed."""

import numpy as np

from ctxnav_ros.aids.shadow.evidence import Look
from ctxnav_ros.measurements import Array

# A good map is contradicted by 5 to 15 % of the signals, and one that is 20 m off by 15 to 40 %.
# Spans are in looks: the short one notices a gap in the map, and the long one a bad map.
_SPANS, _LIMITS, _RAMP = np.array([4.0, 25.0]), np.array([0.22, 0.17]), 0.05
_WORST = 0.3  # no look counts for more in the long span, so that a gap is soon forgiven
_LEAST_NEWS = 0.05
_TRIAL = 10.0  # looks before any say, and as many again before a full one
_PATIENCE = 60.0  # looks without a say, after which the map is set aside

# Poor GNSS blurs the test and has less to lose. The pairs are for a good and a poor bound.
_BOUNDS_M, _LENIENCIES, _PULL_SPANS = (12.0, 22.0), (0.0, 0.1), (20.0, 80.0)
_BOUND_SPAN, _BOUND_LIMITS_M = 200.0, (6.0, 44.0)
_SETTLING = 30.0  # looks; before, the test is stricter, as a wrong map may have fitted by chance
_PULL_LIMIT, _PULL_RAMP = 0.5, 0.25  # in bounds


class Trust:
    """A map earns its say by predicting reception, and has none at the start."""

    def __init__(self) -> None:
        """Start at the limits."""
        self._contradicted = _LIMITS.copy()
        self._pull = np.zeros(2)
        self._usual_bound_m = self._bound_m = 0.0
        self._looks = self._doubted = 0.0

    @property
    def credit(self) -> float:
        """The share of its say that the map has here, from 0 to 1."""
        settled = min(self._looks / _SETTLING, 1.0)
        leniency = settled * (np.interp(self._bound_m, _BOUNDS_M, _LENIENCIES) + _RAMP) - _RAMP
        fitting = ((_LIMITS - self._contradicted).min() + leniency) / _RAMP
        centred = (_PULL_LIMIT - np.hypot(*self._pull)) / _PULL_RAMP
        return float(np.clip(min(fitting, centred, self._looks / _TRIAL - 1), 0.0, 1.0))

    @property
    def refuted(self) -> bool:
        """Whether the map has mostly been wrong for some hundred metres."""
        return self._doubted > _PATIENCE

    def update(self, look: Look, pull_m: Array, hpl_m: float, news: float) -> None:
        """Take in a look, and the way from the GNSS position to where the shadows lead.

        GNSS errs in turn to every side. A map that always pulls the same way is itself displaced.
        """
        sure = np.abs(2 * look.direct - 1)
        if not sure.any():
            return
        wrong = np.where(look.direct > 0.5, 1 - look.visible, look.visible)
        share, news = float(sure @ wrong / sure.sum()), max(news, _LEAST_NEWS)
        self._looks += news
        gains = -np.expm1(-news / np.minimum(_SPANS, self._looks + 1))
        self._contradicted += gains * (np.array([share, min(share, _WORST)]) - self._contradicted)

        bound_m = float(np.clip(hpl_m, *_BOUND_LIMITS_M))
        gain = news / min(_BOUND_SPAN, self._looks)
        self._usual_bound_m += gain * (bound_m - self._usual_bound_m)
        # GNSS counts as poor only if it is so both now and as a rule.
        self._bound_m = min(self._usual_bound_m, bound_m)
        span = np.interp(self._bound_m, _BOUNDS_M, _PULL_SPANS)
        self._pull += news / span * (pull_m / self._bound_m - self._pull)
        self._doubted = min(max(self._doubted + news * (1 - 2 * self.credit), 0.0), 2 * _PATIENCE)
