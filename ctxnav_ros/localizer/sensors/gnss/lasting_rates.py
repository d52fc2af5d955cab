"""How much of this receiver's Doppler error lasts, and so how fast a track by Doppler drifts."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from ctxnav_ros.measurements import Array

_RECENT_S, _EARLIER_S = 3.0, 20.0
_LEARNING_S = 120.0
_LASTING_S = 40.0  # the correlation time that such an error is taken to have
_OUTLIER_SIGMAS = 3.0


class LastingRates:
    """Correlates each signal's innovation with its own past, leaving out the last seconds.

    Noise and a passing reflection give nothing. A bias gives its square.
    """

    def __init__(self) -> None:
        """Start with no lasting error."""
        self._names: Sequence[Hashable] = ()
        self._means_mps = np.zeros((2, 0))  # of each signal: recent, earlier
        self._product = self._weight = 0.0

    @property
    def walk_m_rts(self) -> float:
        """The random walk of a position that integrates such errors."""
        variance_m2ps2 = max(self._product, 0.0) / (self._weight + 1e-9)
        return math.sqrt(2 * _LASTING_S * variance_m2ps2)

    def learn(
        self,
        names: Sequence[Hashable],
        innovation_mps: Array,
        sigma_mps: Array,
        trust: Array,
        dt_s: float,
    ) -> None:
        """Take in one epoch's range rates."""
        if names != self._names:
            known = dict(zip(self._names, self._means_mps.T.tolist(), strict=True))
            self._means_mps = np.transpose([known.get(name, (0.0, 0.0)) for name in names])
            self._names = names
        recent_mps, earlier_mps = self._means_mps
        limit_mps = _OUTLIER_SIGMAS * sigma_mps
        error_mps = np.maximum(np.minimum(innovation_mps, limit_mps), -limit_mps)
        weight, kept, span_s = trust / sigma_mps**2, math.exp(-dt_s / _LEARNING_S), min(dt_s, 1.0)
        self._product = kept * self._product + span_s * float(weight @ (error_mps * earlier_mps))
        self._weight = kept * self._weight + span_s * float(weight.sum())
        earlier_mps += min(dt_s / _EARLIER_S, 1.0) * (recent_mps - earlier_mps)
        recent_mps += min(dt_s / _RECENT_S, 1.0) * (error_mps - recent_mps)
