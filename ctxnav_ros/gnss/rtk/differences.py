"""Single differences between a rover and its base station."""

import itertools
import math
from collections import defaultdict
from collections.abc import Container
from functools import cache

import numpy as np

from ctxnav_ros.geodesy import LIGHT_SPEED_MPS
from ctxnav_ros.gnss.carrier_arcs import CarrierArcs
from ctxnav_ros.gnss.corrector import RoverEpoch
from ctxnav_ros.gnss.observations import SIGNAL_TYPES
from ctxnav_ros.gnss.rtk.station import Name, Station, paths_m
from ctxnav_ros.measurements import Array, Corrections

LEAST_SATELLITES = 4
_LARGEST_CORRECTION_M = 300.0  # beyond the clock; more is a fault of the base's


class Differencer:
    """Pairs each of the rover's epochs with the newest that its `station` has been given."""

    def __init__(self) -> None:
        self.station = Station()
        self._slips = CarrierArcs()
        self._arcs: dict[tuple[Name, int], int] = {}  # by the rover's signal and the base's arc
        self._numbers = itertools.count()
        self._corrections_m: dict[tuple[Name, str], float] = {}

    def corrections(self, rover: RoverEpoch, base_error_m: float = 0.0) -> Corrections | None:
        """Return an epoch's corrections; None if the base is silent or shares too few signals."""
        names = [each[:2] for each, _ in rover.tracked]
        # A new ephemeris breaks the arcs of `rover.signals`, but cancels in a difference.
        slipped = self._slips.slipped(rover.raw.gpst_s, rover.bare, names).tolist()
        arcs, self._arcs = self._arcs, {}
        at_base = self.station.signals(rover.raw.gpst_s, rover.orbits)
        codes = [_partner(name, at_base) for name in names]
        if len({name[0] for name in itertools.compress(names, codes)}) < LEAST_SATELLITES:
            return None
        columns, numbers = np.full((len(names), 4), np.nan), np.full(len(names), -1, np.intp)
        for row, (name, code) in enumerate(zip(names, codes, strict=True)):
            if not code:
                continue
            base = at_base[name[0], code]
            age_s, carrier_m, drift_m2ps = rover.gpst_s - base.gpst_s, math.nan, math.nan
            if arc := base.arc:
                carrier_m, drift_m2ps = base.carrier_m + arc.rate_mps * age_s, arc.drift_m2ps
                key = name, arc.number
                goes_on = key in arcs and not slipped[row]
                numbers[row] = self._arcs[key] = arcs[key] if goes_on else next(self._numbers)
            columns[row] = base.code_m, carrier_m, max(age_s, 0.0), math.sqrt(drift_m2ps)
        code_m = rover.bare.pseudorange_m - columns[:, 0]
        plain_m = rover.signals.pseudorange_m + paths_m(rover.bare, rover.position_ecef_m)[1]
        signals = list(zip(names, codes, strict=True))
        return Corrections(
            base_ecef_m=self.station.position_ecef_m,
            base_error_m=max(base_error_m, self.station.movement.error_m),
            age_s=columns[:, 2],
            pseudorange_m=self._without_clock(signals, code_m - plain_m),
            code_m=code_m,
            carrier_m=rover.bare.carrier_m - columns[:, 1],
            wavelength_m=LIGHT_SPEED_MPS / rover.frequency_hz,
            arcs=numbers,
            # Two modes of tracking can be a quarter of a cycle apart, so each pair is a group.
            groups=tuple(f"{sat[0]}{own}{other}" for (sat, own), other in signals),
            drift_m_rts=columns[:, 3],
        )

    def _without_clock(self, signals: list[tuple[Name, str]], corrections_m: Array) -> Array:
        """Take the base's clock out, so that the rover's runs on as satellites come and go."""
        before_m, self._corrections_m = self._corrections_m, {}
        groups: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for row, correction_m in enumerate(corrections_m.tolist()):
            if math.isfinite(correction_m):
                sat, code = signals[row][0]
                groups[sat[0] + code[0]][row] = correction_m
        result_m = np.full(len(signals), np.nan)
        for group in groups.values():
            middle_m = sorted(group.values())[len(group) // 2]
            sound = {r: m for r, m in group.items() if abs(m - middle_m) < _LARGEST_CORRECTION_M}
            steps_m = [m - before_m[signals[r]] for r, m in sound.items() if signals[r] in before_m]
            clock_m = sum(steps_m) / len(steps_m) if steps_m else middle_m
            for row, correction_m in sound.items():
                result_m[row] = self._corrections_m[signals[row]] = correction_m - clock_m
        return result_m


def _partner(name: Name, at_base: Container[Name]) -> str:
    """Return the base's code for one of the rover's signals, or nothing."""
    sat, code = name
    return next((each for each in _on_frequency(sat[0], code) if (sat, each) in at_base), "")


@cache
def _on_frequency(system: str, code: str) -> tuple[str, ...]:
    """Return a code, and then the others of its frequency from the best on."""
    return code, *(name[1:] for name in SIGNAL_TYPES if name[:2] == system + code[0])
