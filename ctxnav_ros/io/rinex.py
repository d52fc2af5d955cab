"""The adapter for RINEX observations: all of one receiver's files, corrected as one stream."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.corrector import Corrector
from ctxnav_ros.gnss.gps_time import to_utc
from ctxnav_ros.gnss.observations import RawEpoch
from ctxnav_ros.io.reading import Reading, name_paths, name_time
from ctxnav_ros.io.rinex_header import rinex_type
from ctxnav_ros.io.rinex_observations import read_raw_epochs
from ctxnav_ros.io.time_order import in_time_order, two_receivers
from ctxnav_ros.measurements import GnssEpoch

_MAX_UNCOVERED_S = 60.0
_SAME_RANGE_M = 0.1


def is_observations(_path: Path, head: bytes) -> bool:
    """Return whether a file starts as a RINEX observation file, plain or Hatanaka's."""
    return rinex_type(head) == "O"


def read_rinex(paths: Sequence[Path], reading: Reading) -> Iterator[GnssEpoch]:
    """Yield corrected epochs. Files may follow each other or split the systems between them."""
    references_gpst_s = reading.ephemerides.reference_times_gpst_s()
    if not references_gpst_s:
        raise InputError(
            f"{name_paths(paths)}: observations need ephemerides; add the RINEX navigation file"
            " of the same day"
        )

    def uncovered(gpst_s: float) -> InputError:
        first, last = (name_time(to_utc(references_gpst_s[index])) for index in (0, -1))
        return InputError(
            f"{name_paths(reading.navigation_paths)}: the ephemerides ({first} to {last} UTC) do"
            f" not cover the satellites in {name_paths(paths)} at {name_time(to_utc(gpst_s))} UTC;"
            " add a navigation file for that time and those systems"
        )

    corrector = Corrector(reading.ephemerides, reading.skipped)
    uncovered_since_s = None
    had_signals = False
    for raw in _one_receiver(paths, reading):
        epoch = corrector.correct(raw)
        had_signals = had_signals or epoch.signals is not None
        if epoch.signals is not None:
            uncovered_since_s = None
        elif corrector.lacks_ephemerides:
            uncovered_since_s = uncovered_since_s or raw.gpst_s
            if raw.gpst_s - uncovered_since_s > _MAX_UNCOVERED_S:
                raise uncovered(uncovered_since_s)
        yield epoch
    if uncovered_since_s and not had_signals:
        raise uncovered(uncovered_since_s)
    if not had_signals:
        raise InputError(
            f"{name_paths(paths)}: no epoch has enough satellites for a position; check the"
            " antenna and the conversion to RINEX"
        )


def _one_receiver(paths: Sequence[Path], reading: Reading) -> Iterator[RawEpoch]:
    def time_s(raw: RawEpoch) -> float:
        return raw.gpst_s

    files = (in_time_order(read_raw_epochs(path, reading), time_s, reading) for path in paths)
    for _, group in itertools.groupby(heapq.merge(*files, key=time_s), key=time_s):
        raw, *others = group
        for other in others:
            ranges_m = {(o.sat, o.code): o.pseudorange_m for o in raw.observations}
            differing = [
                abs(ranges_m[o.sat, o.code] - o.pseudorange_m) > _SAME_RANGE_M
                for o in other.observations
                if (o.sat, o.code) in ranges_m
            ]
            if sum(differing) > len(differing) / 2:
                raise two_receivers(paths)
            raw.observations.extend(other.observations)
        yield raw
