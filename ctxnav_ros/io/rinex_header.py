"""Opening a RINEX file of any type: its compression and its header."""

import contextlib
import itertools
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.reading import Reading, read_chunks, read_head, split_lines

_FIRST_LINE = re.compile(r" *(\d\.?\d*) +([A-Z]).*RINEX VERSION / TYPE")
_HATANAKA_MARK = b"CRINEX VERS"
_MAX_LINES_BEFORE = 10
_MAX_HEADER_LINES = 10_000


@dataclass(frozen=True)
class RinexHeader:
    """A header's lines, without their labels, by label."""

    version: float
    type: str  # O for observations
    lines: defaultdict[str, list[str]]


def rinex_type(head: bytes) -> str | None:
    """Return the letter for a RINEX file's type, or None for any other file."""
    first = _first_line(split_lines([head]))
    return first[2] if first else None


def open_rinex(path: Path, reading: Reading) -> tuple[RinexHeader, Iterator[str]]:
    """Return the header, and the lines that follow it."""
    chunks = read_chunks(path, reading)
    if _HATANAKA_MARK in read_head(path)[:100]:
        chunks = iter([_expand_hatanaka(path, b"".join(chunks), reading)])
    lines = split_lines(chunks)
    first = _first_line(lines)
    labelled = defaultdict(list)
    for line in itertools.islice(lines, _MAX_HEADER_LINES):
        if first and "END OF HEADER" in line:
            return RinexHeader(float(first[1]), first[2], labelled), lines
        labelled[line[60:].strip()].append(line[:60])
    raise InputError(f"{path}: the RINEX header has no end; copy or convert the file again")


def _first_line(lines: Iterator[str]) -> re.Match[str] | None:
    matches = map(_FIRST_LINE.match, itertools.islice(lines, _MAX_LINES_BEFORE))
    return next(filter(None, matches), None)


def _expand_hatanaka(path: Path, compact: bytes, reading: Reading) -> bytes:
    import hatanaka

    # The converter gives all or nothing, so a cut file is tried again without its last epoch,
    # whose first line is the one before the empty line for the receiver's clock.
    last_epoch = compact.rfind(b"\n", 0, compact.rfind(b"\n\n")) + 1
    for end in (len(compact), last_epoch):
        with (
            contextlib.suppress(hatanaka.HatanakaException),
            warnings.catch_warnings(record=True, action="always") as complaints,
        ):
            rinex = bytes(hatanaka.crx2rnx(compact[:end], skip_strange_epochs=True))
            reading.skip("damaged RINEX epochs", len(complaints) + (end < len(compact)))
            return rinex
    raise InputError(f"{path}: the Hatanaka file is damaged; copy it again")
