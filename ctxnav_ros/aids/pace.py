"""How often a camera is matched to its map, which the context decides."""

import numpy as np

from ctxnav_ros.results import Context, ContextLabel, MotionState, Whereabouts
from ctxnav_ros.vision.frames import Pace

_SELDOM_HZ = 0.5
_GOOD_RECEPTION = np.isin(
    [*ContextLabel], [ContextLabel.OPEN_SKY, ContextLabel.SUBURBAN, ContextLabel.WATER]
)
_GOOD_PROBABILITY, _GOOD_HPL_M = 0.7, 15.0


class MatchPace:
    """Admits frames at the full rate, and only now and then while GNSS is good."""

    def __init__(self, rate_hz: float, context_timeout_s: float) -> None:
        self._full, self._seldom = Pace(rate_hz), Pace(_SELDOM_HZ)
        self._timeout_s = context_timeout_s
        self._context: Context | None = None

    def add_motion(self, motion: MotionState) -> None:
        """Take in the motion gate's verdict."""
        self._full.add_motion(motion)

    def add_context(self, context: Context) -> None:
        """Take in the context."""
        self._context = context

    def admits(self, utc_s: float, whereabouts: Whereabouts | None) -> bool:
        """Return whether a frame is due, and if so count it as taken."""
        context = self._context
        gnss_is_good = (
            context is not None
            and abs(utc_s - context.utc_s) <= self._timeout_s
            and context.probabilities[_GOOD_RECEPTION].sum() > _GOOD_PROBABILITY
            and (whereabouts is None or whereabouts.hpl_m < _GOOD_HPL_M)
        )
        return (self._seldom if gnss_is_good else self._full).admits(utc_s)
