"""The adapter for files of a receiver's own bytes: UBX, NMEA, RTCM 3 or a mix."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.framing import Framer, Protocol
from ctxnav_ros.io.reading import Reading, read_chunks, read_each
from ctxnav_ros.io.receiver_stream import ReceiverDecoder
from ctxnav_ros.io.time_order import in_time_order, merge_streams
from ctxnav_ros.measurements import GnssEpoch, Measurement

_ENOUGH_FRAMES = 20
_ENOUGH_SHARE = 0.4  # a note that quotes a few sentences is no log


def holds(protocol: Protocol, _path: Path, head: bytes) -> bool:
    """Return whether a file starts as a receiver's log with messages of this protocol."""
    return protocol in _protocols(head)


@lru_cache(maxsize=1)  # each protocol's adapter asks in turn
def _protocols(head: bytes) -> frozenset[Protocol]:
    frames = list(Framer(Counter()).split(head, final=True))
    framed_bytes = sum(len(frame) for _, frame in frames)
    is_log = len(frames) >= _ENOUGH_FRAMES or framed_bytes > _ENOUGH_SHARE * len(head)
    return frozenset(protocol for protocol, _ in frames if is_log)


def read_logs(paths: Sequence[Path], reading: Reading) -> Iterator[Measurement]:
    """Yield the epochs of one receiver's logs."""
    return merge_streams(read_each(paths, _in_order, reading), paths)


def _in_order(path: Path, reading: Reading) -> Iterator[GnssEpoch]:
    return in_time_order(_epochs(path, reading), lambda epoch: epoch.utc_s, reading)


def _epochs(path: Path, reading: Reading) -> Iterator[GnssEpoch]:
    skipped: Counter[str] = Counter()
    decoder = ReceiverDecoder(reading.ephemerides, skipped, wait_for_fix=True)
    count, has_position = 0, False
    for chunk in itertools.chain(read_chunks(path, reading), [b""]):
        for epoch in decoder.feed(chunk) if chunk else decoder.flush():
            count += 1
            has_position = has_position or bool(epoch.fix or epoch.signals)
            yield epoch
    reading.skipped.update(skipped)
    if not count and skipped["receiver epochs without a date"]:
        raise InputError(
            f"{path}: no message states the date; log NMEA RMC or ZDA, UBX-NAV-PVT or RTCM"
            " ephemerides too, or add that day's RINEX navigation file"
        )
    if not has_position and skipped["signals without an ephemeris"]:
        raise InputError(
            f"{path}: has no fixes, and no ephemerides that cover its observations; add that"
            " day's RINEX navigation file"
        )
