"""Deciding whether each carrier phase continues the previous epoch's."""

import math
import statistics
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ctxnav_ros.measurements import Mask, Signals

_MAX_GAP_S = 2.5
_MAX_CODE_CARRIER_STEP_M = 1e3
# Doppler predicts a carrier's change up to its noise, and to the bumps between two epochs.
_DOPPLER_NOISE_M = 0.15
_UNSEEN_ACCEL_MPS2 = 1.0


class _Arc(NamedTuple):
    basis: Hashable
    pseudorange_m: float
    carrier_m: float
    range_rate_mps: float


class CarrierArcs:
    """Follows one receiver's carriers. Not every receiver or converter flags its slips."""

    def __init__(self) -> None:
        self._arcs: dict[tuple[str, int], _Arc] = {}
        self._time_s = -math.inf

    def break_all(self) -> None:
        """Let no carrier continue into the next epoch."""
        self._arcs = {}

    def slipped(self, time_s: float, signals: Signals, bases: Sequence[Hashable]) -> Mask:
        """Return the slips: those flagged in `signals`, and those that they do not own up to.

        A carrier continues only while its basis, such as its code and ephemeris, stays equal.
        """
        step_s, self._time_s = time_s - self._time_s, time_s
        previous = self._arcs if 0 < step_s < _MAX_GAP_S else {}
        columns = signals.pseudorange_m, signals.carrier_m, signals.range_rate_mps
        arcs = map(_Arc, bases, *(column.tolist() for column in columns))
        self._arcs = dict(
            zip(zip(signals.sats, signals.bands.tolist(), strict=True), arcs, strict=True)
        )
        surprises_m = {}
        for row, (key, now) in enumerate(self._arcs.items()):
            before = previous.get(key)
            if before is None or before.basis != now.basis or signals.slipped[row]:
                continue
            change_m = now.carrier_m - before.carrier_m
            if abs(now.pseudorange_m - before.pseudorange_m - change_m) < _MAX_CODE_CARRIER_STEP_M:
                mean_rate_mps = (now.range_rate_mps + before.range_rate_mps) / 2
                surprises_m[row] = change_m - mean_rate_mps * step_s
        known_m = [surprise_m for surprise_m in surprises_m.values() if not math.isnan(surprise_m)]
        clock_m = statistics.median_low(known_m) if known_m else 0.0
        limit_m = _DOPPLER_NOISE_M + _UNSEEN_ACCEL_MPS2 * step_s**2 / 2
        slipped = np.ones(len(bases), dtype=bool)
        for row, surprise_m in surprises_m.items():
            slipped[row] = abs(surprise_m - clock_m) > limit_m
        return slipped
