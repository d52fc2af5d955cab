"""Telling that inputs come from two receivers, such as a rover and its base station."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import to_ecef, to_geodetic
from ctxnav_ros.gnss.observations import RawEpoch
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.io.reading import name_paths
from ctxnav_ros.measurements import Fix, GnssEpoch, Measurement

_SAME_RECEIVER_M = 30.0
_SAME_RANGE_M = 0.1
_SAME_PLACE_M = 500.0  # more than a canyon, or a second of driving, puts between two solutions
_DOUBTS = 30  # one a second


def two_receivers(paths: Sequence[Path]) -> InputError:
    """Return the error for inputs that disagree about the same instants."""
    return InputError(
        f"{name_paths(paths)}: these come from two receivers, such as a rover and its base"
        " station; name only the files of one"
    )


def conflict(first: GnssEpoch, second: GnssEpoch) -> bool:
    """Return whether two parts of one instant state different fixes or different ranges."""
    if first.fix and second.fix:
        place = second.fix.lat_deg, second.fix.lon_deg
        if _apart_m(first.fix, *place) > _SAME_RECEIVER_M:
            return True
    if not (first.signals and second.signals):
        return False
    ones_m, others_m = (
        dict(zip(zip(s.sats, s.bands.tolist(), strict=True), s.pseudorange_m.tolist(), strict=True))
        for s in (first.signals, second.signals)
    )
    common = ones_m.keys() & others_m.keys()
    return any(abs(ones_m[key] - others_m[key]) > _SAME_RECEIVER_M for key in common)


class RawJoiner:
    """Joins what several files hold of one instant, unless they are different receivers'."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._holders: dict[str, set[Path]] = {}  # per system, the files that had it last
        self._handovers: Counter[str] = Counter()

    def join(self, parts: Sequence[tuple[Path, RawEpoch]]) -> RawEpoch:
        """Return the first part, with the observations of the others."""
        if len(self._paths) > 1:
            self._follow_systems(parts)
        raw, *others = (part for _, part in parts)
        for other in others:
            ranges_m = {(o.sat, o.code): o.pseudorange_m for o in raw.observations}
            differing = [
                abs(ranges_m[o.sat, o.code] - o.pseudorange_m) > _SAME_RANGE_M
                for o in other.observations
                if (o.sat, o.code) in ranges_m
            ]
            if sum(differing) > len(differing) / 2:
                raise two_receivers(self._paths)
            raw.observations.extend(other.observations)
        return raw

    def _follow_systems(self, parts: Sequence[tuple[Path, RawEpoch]]) -> None:
        """Consecutive files hand a system over once. Two receivers' files keep taking turns."""
        holders: dict[str, set[Path]] = {}
        for path, raw in parts:
            for system in {observation.sat[0] for observation in raw.observations}:
                holders.setdefault(system, set()).add(path)
        for system, files in holders.items():
            self._handovers[system] += files.isdisjoint(self._holders.get(system, files))
            if self._handovers[system] > 2 * len(self._paths):
                raise two_receivers(self._paths)
        self._holders |= holders


def in_one_place(
    measurements: Iterable[Measurement], paths: Sequence[Path]
) -> Iterator[Measurement]:
    """Pass a recording on, unless its raw signals are far from its fixes from the very start.

    Once the two have agreed, a difference is a fault of reception, and left to the localizer.
    """
    remaining = iter(measurements)
    fix, fix_s, doubted_s, doubts = None, -math.inf, -math.inf, 0
    for epoch in remaining:
        yield epoch
        if not isinstance(epoch, GnssEpoch):
            continue
        if epoch.fix:
            fix, fix_s = epoch.fix, epoch.utc_s
        is_due = epoch.utc_s - fix_s <= 1.0 <= epoch.utc_s - doubted_s
        if is_due and fix and epoch.signals and (point := solve_position(epoch.signals)):
            if _apart_m(fix, *to_geodetic(point.position_ecef_m)[:2]) < _SAME_PLACE_M:
                break
            doubted_s, doubts = epoch.utc_s, doubts + 1
            if doubts == _DOUBTS:
                raise two_receivers(paths)
    yield from remaining


def _apart_m(fix: Fix, lat_deg: float, lon_deg: float) -> float:
    return math.dist(to_ecef(fix.lat_deg, fix.lon_deg, 0.0), to_ecef(lat_deg, lon_deg, 0.0))
