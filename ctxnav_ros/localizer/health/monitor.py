"""Switches a constraint off while the other sensors keep contradicting it."""

import logging
import math

import numpy as np

from ctxnav_ros.localizer.core.factor import Term

_log = logging.getLogger(__name__)

_CONTRADICTED_SIGMAS = 4.0
_PATIENCE_S = 5.0


class Doubt:
    """Whether one constraint holds. It is quick to go and slow to return."""

    def __init__(self, name: str) -> None:
        """Start by believing the constraint."""
        self._name = name
        self.forget()

    def forget(self) -> None:
        """Believe the constraint."""
        self._contradicted = 0.0  # the recent share of the time
        self.holds = True

    def update(self, term: Term, dt_s: float) -> None:
        """Take in how the constraint fitted, whether or not it was applied."""
        contradicted = np.abs(term.normalised()).max() > _CONTRADICTED_SIGMAS
        memory_s = _PATIENCE_S if contradicted or self.holds else 6 * _PATIENCE_S
        self._contradicted += (contradicted - self._contradicted) * -math.expm1(-dt_s / memory_s)
        if self.holds and self._contradicted > 0.5:
            _log.warning("The data contradict the %s; it is off until they agree.", self._name)
            self.holds = False
        elif self._contradicted < 0.1:
            self.holds = True
