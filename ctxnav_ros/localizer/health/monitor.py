"""Switches a sensor or a constraint off while the other sensors keep contradicting it."""

import logging
import math

import numpy as np

from ctxnav_ros.localizer.core.factor import Factor
from ctxnav_ros.localizer.core.keyframe import Keyframe

_log = logging.getLogger(__name__)

_CONTRADICTED_SIGMAS = 4.0
_PATIENCE_S = 5.0


class Monitor:
    """Whether one sensor or constraint holds. It is quick to go and slow to return."""

    def __init__(self, name: str) -> None:
        """Start by believing it. `name` is what a warning calls it."""
        self._name = name
        self.forget()

    def forget(self) -> None:
        """Believe it."""
        self._contradicted = 0.0  # the recent share of the time
        self.holds = True

    def admit(self, factor: Factor) -> Factor:
        """Return a new factor, with no share while it is contradicted: then it is only watched."""
        factor.share *= self.holds
        return factor

    def update(self, keyframe: Keyframe, kind: type[Factor], source: str | None = None) -> None:
        """Take in how a finished keyframe's factor fitted, if it has one of this kind."""
        if (factor := keyframe.find(kind, source)) is None:
            return
        dt_s = keyframe.interval.duration_s
        contradicted = np.abs(factor.normalised()).max() > _CONTRADICTED_SIGMAS
        memory_s = _PATIENCE_S if contradicted or self.holds else 6 * _PATIENCE_S
        self._contradicted += (contradicted - self._contradicted) * -math.expm1(-dt_s / memory_s)
        if self.holds and self._contradicted > 0.5:
            _log.warning("The data contradict the %s; it is off until they agree.", self._name)
            self.holds = False
        elif self._contradicted < 0.1:
            self.holds = True
