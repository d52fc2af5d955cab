"""Telling that inputs come from two receivers, such as a rover and its base station."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import to_ecef, to_geodetic
from ctxnav_ros.gnss.observations import RawEpoch
from ctxnav_ros.gnss.raim import judge
from ctxnav_ros.io.reading import name_paths
from ctxnav_ros.measurements import Fix, GnssEpoch, Measurement, is_main_epoch

_SAME_RECEIVER_M = 30.0
_SAME_RANGE_M = 0.1
_SAME_PLACE_M = 500.0  # more than a canyon, or a second of driving, puts between two solutions
_DOUBTS = 30  # one a second


def two_receivers(paths: Sequence[Path]) -> InputError:
    """Return the error for inputs that disagree about the same instants."""
    return InputError(
        f"{name_paths(paths)}: these come from two receivers, such as a rover and its base"
        " station, or one is stamped in GPS time; name only the files of one receiver, in UTC"
    )


def refuse_swapped(paths: Sequence[Path], fix: Fix, lat_deg: float, lon_deg: float) -> None:
    """Refuse a fix that is at another input's place only with its coordinates exchanged."""
    if _apart_m(fix, lon_deg, lat_deg) < _SAME_PLACE_M < _apart_m(fix, lat_deg, lon_deg) / 4:
        raise InputError(
            f"{name_paths(paths)}: one has the position {fix.lat_deg:.4f}, {fix.lon_deg:.4f} where"
            f" another has {lat_deg:.4f}, {lon_deg:.4f}; latitude and longitude seem swapped in"
            " the table of fixes"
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

    def join(self, parts: Iterator[tuple[Path, RawEpoch]]) -> RawEpoch:
        """Return the first part, with what the others add to its observations."""
        first = next(parts)
        raw = first[1]
        holders: dict[str, set[Path]] = {}
        for path, other in itertools.chain([first], parts):
            for system in {observation.sat[0] for observation in other.observations}:
                holders.setdefault(system, set()).add(path)
            if other is raw:
                continue
            ranges_m = {(o.sat, o.code): o.pseudorange_m for o in raw.observations}
            differing = [
                abs(ranges_m[o.sat, o.code] - o.pseudorange_m) > _SAME_RANGE_M
                for o in other.observations
                if (o.sat, o.code) in ranges_m
            ]
            if sum(differing) > len(differing) / 2:
                raise two_receivers(self._paths)
            raw.observations.extend(o for o in other.observations if o[:2] not in ranges_m)
        self._follow_systems(holders)
        return raw

    def _follow_systems(self, holders: dict[str, set[Path]]) -> None:
        """Consecutive files hand a system over once. Two receivers' files keep taking turns."""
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
        if not is_main_epoch(epoch):
            continue
        if epoch.fix:
            fix, fix_s = epoch.fix, epoch.utc_s
        is_due = epoch.utc_s - fix_s <= 1.0 <= epoch.utc_s - doubted_s
        if is_due and fix and epoch.signals and (point := judge(epoch.signals)):
            place = to_geodetic(point.position_ecef_m)[:2]
            if _apart_m(fix, *place) < _SAME_PLACE_M:
                break
            refuse_swapped(paths, fix, *place)
            doubted_s, doubts = epoch.utc_s, doubts + 1
            if doubts == _DOUBTS:
                raise two_receivers(paths)
    yield from remaining


def _apart_m(fix: Fix, lat_deg: float, lon_deg: float) -> float:
    return math.dist(to_ecef(fix.lat_deg, fix.lon_deg, 0.0), to_ecef(lat_deg, lon_deg, 0.0))
