"""The context classifier: evidence in, a filtered belief about the surroundings out."""

import math

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.context.gnss_evidence import log_likelihood
from ctxnav_ros.context.policy import blend_policy, vision_advice
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import Context, ContextLabel, MotionState

_LABELS = tuple(ContextLabel)
_UNKNOWN = np.eye(len(_LABELS))[_LABELS.index(ContextLabel.UNKNOWN)]


class ContextClassifier:
    """Filters the evidence with a hidden Markov model in continuous time."""

    def __init__(self, config: Config) -> None:
        self._config = config.context
        self._belief = _UNKNOWN
        self._utc_s = -math.inf
        self._still = False

    def add_motion(self, motion: MotionState) -> None:
        """Take in the motion gate's verdict."""
        self._still = motion.still

    def add_indicators(self, indicators: GnssIndicators) -> Context:
        """Return the context at this epoch."""
        step_s = max(indicators.utc_s - self._utc_s, 0.0)
        self._utc_s = max(indicators.utc_s, self._utc_s)
        if indicators.has_satellites:
            keep = math.exp(-step_s / self._config.dwell_s / (4 if self._still else 1))
            belief = keep * self._belief + (1 - keep) / len(_LABELS)
            belief *= np.exp(log_likelihood(indicators) * min(step_s, 1.0))
            self._belief = belief / belief.sum()
        else:
            self._belief = _UNKNOWN
        return self._context(indicators.utc_s, indicators.sats, indicators.los_probability)

    def tick(self, utc_s: float) -> Context | None:
        """Return `unknown` once GNSS has been silent: a dead link says nothing of the place."""
        if utc_s - self._utc_s < self._config.timeout_s:
            return None
        self._belief = _UNKNOWN
        return self._context(utc_s, (), np.empty(0))

    def _context(self, utc_s: float, sats: tuple[str, ...], los: Array) -> Context:
        label = _LABELS[int(self._belief.argmax())]
        policy = blend_policy(self._belief)
        return Context(utc_s, label, self._belief, policy, vision_advice(label), sats, los)
