"""The rows of an Android GnssLogger log. Each starts with its kind, and comments name its cells."""

import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.gps_time import GPS_EPOCH_S, WEEK_S, to_utc
from ctxnav_ros.io.checks.limits import MAX_UTC_S
from ctxnav_ros.io.reading import ReadPass, read_lines

DAMAGED = "damaged GnssLogger rows"
NS = 10**9

_HEADER = re.compile(r'"?#\s*(\w+)"?,(.+)')
_OLD_NAMES = {  # of the Fix rows, before version 3
    "latitude": "latitudedegrees",
    "longitude": "longitudedegrees",
    "altitude": "altitudemeters",
    "speed": "speedmps",
    "accuracy": "accuracymeters",
    "utctimeinms": "unixtimemillis",
}
# By GnssStatus's constellation type: the system, what its Svids add, and how many there are.
_SYSTEMS = {1: ("G", 0, 32), 3: ("R", 0, 25), 4: ("J", 192, 10), 5: ("C", 0, 63), 6: ("E", 0, 36)}
_SATS = {
    (constellation, offset + number): f"{system}{number:02d}"
    for constellation, (system, offset, count) in _SYSTEMS.items()
    for number in range(1, count + 1)
}
_MAX_BIAS_SIGMA_NS = 5e7


class Row(NamedTuple):
    """One line. Its kind and its columns are named in lower case."""

    kind: str
    cells: list[str]
    columns: dict[str, int]
    path: Path

    def text(self, name: str) -> str:
        """Return a cell, which is empty if this version of the app lacks it."""
        index = self.columns.get(name)
        return "" if index is None else self.cells[index].strip()

    def number(self, name: str, default: float = math.nan) -> float:
        """Return a cell's number, or the default if it is empty. Raise ValueError if damaged."""
        value = float(cell) if (cell := self.text(name)) else default
        return value if math.isfinite(value) else default

    def whole(self, name: str) -> int:
        """Return a cell's integer exactly: a float would round GPS time to 80 m of range."""
        cell = self.text(name)
        if "E+" in cell:
            raise InputError(
                f"{self.path}: holds {cell[:20]!r} where all digits are needed, as a spreadsheet"
                " saves it; use the log as the phone wrote it"
            )
        if abs(value := int(cell)) >= 2**63:
            raise ValueError(cell)
        return value

    def sat(self) -> str | None:
        """Return the satellite. None: of another system, or GLONASS with only a channel known."""
        return _SATS.get((self.whole("constellationtype"), self.whole("svid")))

    def gps_clock_ns(self) -> int | None:
        """Return a Raw row's GPS time since 1980, as the phone reckons it. None: it cannot yet."""
        if (
            not self.text("fullbiasnanos")
            or self.number("biasuncertaintynanos") > _MAX_BIAS_SIGMA_NS
        ):
            return None
        # Some early phones state the bias with the wrong sign.
        clock_ns = self.whole("timenanos") + abs(self.whole("fullbiasnanos"))
        return clock_ns if 1024 * WEEK_S * NS < clock_ns < (MAX_UTC_S - GPS_EPOCH_S) * NS else None

    def leap_s(self) -> int | None:
        """Return the leap seconds that a Raw row states."""
        return self.whole("leapsecond") if self.text("leapsecond") else None

    def raw_utc_s(self) -> float:
        """Return a Raw row's time. NaN: the phone does not know it yet."""
        clock_ns = self.gps_clock_ns()
        return math.nan if clock_ns is None else to_utc(GPS_EPOCH_S + clock_ns / NS, self.leap_s())


def declared(line: str) -> tuple[str, dict[str, int]] | None:
    """Return the kind of row that a comment describes, and the place of each of its columns."""
    if not (match := _HEADER.match(line)):
        return None
    names = [re.sub(r"\W", "", name).lower() for name in match[2].rstrip(", \r").split(",")]
    columns: dict[str, int] = {}
    for index, name in enumerate(names, 1):
        columns.setdefault(_OLD_NAMES.get(name, name), index)  # version 2 names one twice
    return match[1].lower(), columns


def read_rows(path: Path, kinds: Collection[str], reading: ReadPass) -> Iterator[Row]:
    """Yield the whole rows of some kinds, in the order of the file."""
    layouts: dict[str, tuple[dict[str, int], int]] = {}
    for line in read_lines(path, reading):
        kind = line[: line.find(",")].lower()
        if kind in layouts:
            columns, width = layouts[kind]
            if len(cells := line.split(",")) >= width:
                yield Row(kind, cells, columns, path)
            else:
                reading.skipped[DAMAGED] += 1
        elif kind in kinds:
            reading.skipped["GnssLogger rows without a header line"] += 1
        elif "#" in kind and (header := declared(line)) and header[0] in kinds:
            layouts[header[0]] = header[1], max(header[1].values()) + 1
