"""CSV files as people keep them, read into columns of numbers in time order."""

import csv
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.limits import MAX_UTC_S
from ctxnav_ros.io.reading import Reading, read_chunks, split_lines
from ctxnav_ros.measurements import Array

_MAX_TITLE_LINES = 100
_BATCH_ROWS = 8192
MAX_BAD_SHARE = 0.2  # more than this is not damage but a format that is being misread
_EMPTY_CELLS = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-"})
_UNREADABLE = math.inf
_SAT = re.compile(r"([A-Z]) ?(\d{1,3})")


class Header(NamedTuple):
    """A table's column names, in lower case, and its place in the file."""

    names: list[str]
    delimiter: str
    line_number: int


def find_header(lines: Iterator[str]) -> Header | None:
    """Consume lines up to the one that names the column utc_s."""
    for number, line in enumerate(itertools.islice(lines, _MAX_TITLE_LINES), 1):
        for delimiter in ",;\t|" if "utc" in line.lower() else "":
            cells = split_cells(line.lstrip("#"), delimiter)
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            if "utc_s" in names and len(names) > 1:
                return Header(names, delimiter, number)
    return None


def sat_name(code: float) -> str:
    """Return the satellite that a number in the column `sat` stands for."""
    letter, number = divmod(int(code), 1000)
    return f"{chr(letter)}{number:02d}"


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str], reading: Reading
) -> Array:
    """Return the named columns, utc_s first, sorted and without repeats. NaN: an empty cell."""
    lines = split_lines(read_chunks(path, reading))
    header = find_header(lines)
    missing = [name for name in required if header is None or name not in header.names]
    if header is None or missing:
        raise InputError(
            f"{path}: has no column {', '.join(missing)}; its header must name"
            f" {', '.join(required)}"
        )
    names = [*required, *optional]
    if twice := [name for name in names if header.names.count(name) > 1]:
        raise InputError(f"{path}: has two columns named {twice[0]}; rename or remove one")
    table = _Parser(path, header, names).parse(lines, reading)
    check_stamps(path, table[:, 0])
    possible = (table[:, 0] >= 0) & (table[:, 0] < MAX_UTC_S)
    reading.skip("damaged CSV rows", (~possible).sum())
    return _in_order(path, table[possible], keys=2 if "sat" in names else 1, reading=reading)


class _Parser:
    """Converts a batch of rows at a time, cell by cell only where a column needs it."""

    def __init__(self, path: Path, header: Header, names: list[str]) -> None:
        self._path, self._header, self._names = path, header, names
        self._line_number = header.line_number
        self._first_fault = ""

    def parse(self, lines: Iterator[str], reading: Reading) -> Array:
        batches = [np.empty((0, len(self._names)))]
        while batch := list(itertools.islice(lines, _BATCH_ROWS)):
            batches.append(self._parse_batch(batch))
        table = np.concatenate(batches)
        damaged = np.isinf(table).any(axis=1)
        if damaged.sum() > max(MAX_BAD_SHARE * len(table), 1) or damaged.all():
            raise InputError(
                f"{self._path}: {self._first_fault or 'has no rows; check the export'}"
            )
        reading.skip("damaged CSV rows", damaged.sum())
        intact: Array = table[~damaged]
        return intact

    def _parse_batch(self, lines: list[str]) -> Array:
        delimiter, width = self._header.delimiter, len(self._header.names)
        rows: list[list[str]] = []
        numbers, misshapen = [], []
        for number, line in enumerate(lines, self._line_number + 1):
            cells = split_cells(line, delimiter)
            if line[0] == "#" or not (cells[0].strip() or "".join(cells).strip()):
                continue
            if len(cells) != width:
                cut = len(cells) < width and line[-1] not in "\r\n"
                if cut or "".join(cells[width:]).strip():
                    misshapen.append(len(rows))
                    self._fault(f"line {number} has {len(cells)} cells under {width} column names")
                cells = (cells + [""] * width)[:width]
            rows.append(cells)
            numbers.append(number)
        self._line_number += len(lines)
        table = np.full((len(rows), len(self._names)), np.nan)
        columns = dict(zip(self._header.names, zip(*rows, strict=True), strict=False))
        for index, name in enumerate(self._names):
            if name in columns:
                table[:, index] = self._parse_column(name, columns[name], numbers)
        table[misshapen] = _UNREADABLE
        return table

    def _parse_column(self, name: str, cells: Sequence[str], line_numbers: list[int]) -> Array:
        parse = _PARSERS.get(name, _number)
        try:
            values = np.array(list(map(_sat_code if name == "sat" else float, cells)))
        except ValueError:
            if self._header.delimiter != ",":
                cells = [cell.replace(",", ".") for cell in cells]
            values = np.array(list(map(parse, cells)))
        for row in np.flatnonzero(np.isinf(values))[:1]:
            wanted = {"sat": "a name such as G12", "utc_s": "Unix seconds or an ISO 8601 time"}
            self._fault(
                f"line {line_numbers[row]} has {cells[row].strip()[:40]!r} as {name}, which should"
                f" be {wanted.get(name, 'a plain number such as 1234.5')}"
            )
        return values

    def _fault(self, description: str) -> None:
        self._first_fault = self._first_fault or f"{description}; correct the file's format"


def split_cells(line: str, delimiter: str) -> list[str]:
    """Split one line by itself, so that a stray quote cannot swallow the lines after it."""
    if '"' in line:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return line.split(delimiter)


def _number(cell: str) -> float:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan if cell.strip().lower() in _EMPTY_CELLS else _UNREADABLE


def parse_stamp(cell: str) -> float:
    """Return Unix seconds or an ISO 8601 time in seconds. NaN: empty; infinite: unreadable."""
    if ":" not in cell:
        return _number(cell)
    try:
        moment = datetime.fromisoformat(cell.strip().removesuffix("UTC").strip())
    except ValueError:
        return _UNREADABLE
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@lru_cache(maxsize=1024)
def _sat_code(cell: str) -> float:
    match = _SAT.fullmatch(cell.strip().upper())
    return ord(match[1]) * 1000 + int(match[2]) if match else _UNREADABLE


_PARSERS: dict[str, Callable[[str], float]] = {"sat": _sat_code, "utc_s": parse_stamp}


def check_stamps(path: Path, utc_s: Array) -> None:
    """Refuse stamps that are mostly not in seconds."""
    typical = float(np.sort(utc_s)[len(utc_s) // 2])
    if not 0 <= typical < MAX_UTC_S:
        units = {1: "milliseconds", 2: "microseconds", 3: "nanoseconds"}
        unit = units.get(round(math.log(typical / 1.7e9, 1000))) if typical > 0 else None
        cause = f"looks like {unit}" if unit else "is no time"
        raise InputError(
            f"{path}: utc_s holds {typical:.0f}, which {cause}; write seconds since 1970 in UTC"
        )


def _in_order(path: Path, table: Array, keys: int, reading: Reading) -> Array:
    """Sort by the first columns, and keep the first of the rows that agree in them."""
    table = table[np.lexsort(table[:, :keys].T[::-1])]
    same = (table[1:] == table[:-1]) | (np.isnan(table[1:]) & np.isnan(table[:-1]))
    repeated = same[:, :keys].all(axis=1)
    conflicting = repeated & ~same.all(axis=1)
    if conflicting.sum() > max(MAX_BAD_SHARE * len(table), 1):
        raise InputError(
            f"{path}: many different rows share one stamp, such as {table[1:][conflicting][0, 0]};"
            " save utc_s with all its decimals, and one sensor to a file"
        )
    reading.skip("repeated CSV rows", repeated.sum())
    return np.delete(table, np.flatnonzero(repeated) + 1, axis=0)
