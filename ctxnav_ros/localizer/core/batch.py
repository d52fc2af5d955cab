"""The recording solved as a whole, so that every keyframe also learns from its future."""

import logging
import math
from collections.abc import Callable

from ctxnav_ros.errors import SolverError
from ctxnav_ros.localizer.core.blocks import POSITION
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.smoother import Smoother, solver_errors

_log = logging.getLogger(__name__)

# A keyframe takes about 0.4 MB, so a longer recording is solved in overlapping blocks.
_BLOCK = 2000
_OVERLAP = 600
_CARRIER_COST = 4  # RTK doubles the states
_LASTING_SCALE = 1.35  # of the smoothed sigma


class Batch:
    """Collects the keyframes that leave the window, and passes them on once they are smoothed.

    The weights stay as the window left them: weighing again gained nothing on real drives.
    """

    def __init__(
        self, deliver: Callable[[Keyframe], None], fix: Callable[[Keyframe], bool]
    ) -> None:
        """Start empty. `fix` tries a smoothed keyframe's integers, and tells whether they hold."""
        self._deliver, self._fix = deliver, fix
        self._keyframes: list[Keyframe] = []

    def add(self, keyframe: Keyframe) -> None:
        """Take the next keyframe of a chain."""
        self._keyframes.append(keyframe)
        shorter = _CARRIER_COST if any(factor.firm for factor in keyframe.factors) else 1
        if len(self._keyframes) >= _BLOCK // shorter:
            self._solve(len(self._keyframes) - _OVERLAP // shorter)

    def finish(self) -> None:
        """Smooth and deliver all that is left; the next keyframe starts a new chain."""
        if self._keyframes:
            self._solve(len(self._keyframes))

    def _solve(self, delivered: int) -> None:
        keyframes = self._keyframes
        try:
            with solver_errors():
                smoother = Smoother(math.inf)
                smoother.update(keyframes)
                smoother.relinearize(keyframes)
                for keyframe in keyframes[:delivered]:
                    _read(smoother, keyframe, self._fix)
        except SolverError as error:
            _log.warning("Smoothing failed (%s); that part keeps its earlier estimate.", error)
        for keyframe in keyframes[:delivered]:
            self._deliver(keyframe)
        del keyframes[:delivered]


def _read(smoother: Smoother, keyframe: Keyframe, fix: Callable[[Keyframe], bool]) -> None:
    """Give a keyframe its smoothed covariance, but only part of the gain in certainty.

    Past and future share more of their reflections than the graph knows, on a phone above all.
    """
    before_m2 = keyframe.level_variance_m2
    smoother.read_covariance(keyframe)
    if fix(keyframe):  # integers could not take away what is added below
        return
    gain = before_m2 / keyframe.level_variance_m2
    keyframe.covariance_of(POSITION)[:] *= min(max(gain, 1.0), _LASTING_SCALE**2)
