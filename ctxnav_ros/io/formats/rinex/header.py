"""Opening a RINEX file of any type: its compression and its header."""

import itertools
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.formats.rinex import hatanaka_file
from ctxnav_ros.io.reading import ReadPass, read_chunks, read_head, split_lines

_FIRST_LABEL = "RINEX VERSION / TYPE"
_FIRST_LINE = re.compile(rf" *(\d\.?\d*) +([A-Z]).*{_FIRST_LABEL}")
_MAX_LINE_LENGTH = 4096  # room for 250 observations of a satellite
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
    return first[2] if (first := _label_line(head, _FIRST_LINE)) else None


def open_rinex(
    path: Path, types: Container[str], reading: ReadPass
) -> Iterator[tuple[RinexHeader, Iterator[str]]]:
    """Yield the header with the lines that follow it, and again for each file joined on."""
    is_compact = _label_line(read_head(path), hatanaka_file.FIRST_LINE) is not None
    chunks = (hatanaka_file.expand if is_compact else read_chunks)(path, reading)
    all_lines = (line[:_MAX_LINE_LENGTH] for line in split_lines(chunks, path))
    headers = 0

    def count_headers(line: str) -> int:
        nonlocal headers
        headers += _FIRST_LABEL in line and "COMMENT" not in line
        return headers

    for number, part in itertools.groupby(all_lines, count_headers):
        lines = iter(part)
        header = _read_header(lines)
        if header and header.type in types:
            yield header, lines
        elif number == 1:
            raise InputError(f"{path}: the RINEX header has no end; copy or convert the file again")
        elif number:
            reading.skipped["damaged parts of joined RINEX files"] += 1


def _label_line(head: bytes, pattern: re.Pattern[str]) -> re.Match[str] | None:
    lines = itertools.islice(split_lines([head]), _MAX_LINES_BEFORE)
    return next(filter(None, map(pattern.match, lines)), None)


def _read_header(lines: Iterator[str]) -> RinexHeader | None:
    first = _FIRST_LINE.match(next(lines))
    labelled: defaultdict[str, list[str]] = defaultdict(list)
    for line in itertools.islice(lines, _MAX_HEADER_LINES):
        if first and "END OF HEADER" in line:
            return RinexHeader(float(first[1]), first[2], labelled)
        labelled[line[60:].strip()].append(line[:60])
    return None
