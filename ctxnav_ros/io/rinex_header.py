"""Opening a RINEX file of any type: its compression and its header."""

import contextlib
import itertools
import re
import warnings
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.reading import Reading, read_chunks, read_head, split_lines

_FIRST_LABEL = "RINEX VERSION / TYPE"
_FIRST_LINE = re.compile(rf" *(\d\.?\d*) +([A-Z]).*{_FIRST_LABEL}")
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
    lines = itertools.islice(split_lines([head]), _MAX_LINES_BEFORE)
    return next((first[2] for first in map(_FIRST_LINE.match, lines) if first), None)


def open_rinex(
    path: Path, types: Container[str], reading: Reading
) -> Iterator[tuple[RinexHeader, Iterator[str]]]:
    """Yield the header with the lines that follow it, and again for each file joined on."""
    chunks = read_chunks(path, reading)
    if _HATANAKA_MARK in read_head(path)[:100]:
        chunks = iter([_expand_hatanaka(path, b"".join(chunks), reading)])
    headers = 0

    def count_headers(line: str) -> int:
        nonlocal headers
        headers += _FIRST_LABEL in line and "COMMENT" not in line
        return headers

    for number, part in itertools.groupby(split_lines(chunks), count_headers):
        lines = iter(part)
        header = _read_header(lines)
        if header and header.type in types:
            yield header, lines
        elif number == 1:
            raise InputError(f"{path}: the RINEX header has no end; copy or convert the file again")
        elif number:
            reading.skipped["damaged parts of joined RINEX files"] += 1


def _read_header(lines: Iterator[str]) -> RinexHeader | None:
    first = _FIRST_LINE.match(next(lines))
    labelled: defaultdict[str, list[str]] = defaultdict(list)
    for line in itertools.islice(lines, _MAX_HEADER_LINES):
        if first and "END OF HEADER" in line:
            return RinexHeader(float(first[1]), first[2], labelled)
        labelled[line[60:].strip()].append(line[:60])
    return None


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
