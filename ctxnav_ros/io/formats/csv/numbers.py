"""A CSV file's rows as numbers, a batch at a time."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.checks.limits import MAX_UTC_S
from ctxnav_ros.io.formats.csv import rows as csv_rows
from ctxnav_ros.io.formats.csv.rows import UNREADABLE
from ctxnav_ros.io.reading import ReadPass
from ctxnav_ros.measurements import Array, FixQuality, Mask

_LOG = logging.getLogger(__name__)

MAX_BAD_SHARE = 0.2  # more than this is not damage but a format that is being misread

_BATCH_CHARACTERS = 1 << 18
_PATIENCE_ROWS = 100_000  # damaged ones, after which the rest of the file is not waited for
_EXAMPLE_ROWS = 200  # from which a column's format is learnt
_MIN_EXAMPLES = 5
_MAX_VALUE = 1e100  # its square is still finite
_SAT = re.compile(r"([A-Z]) ?(\d{1,3})")
_QUALITIES = {
    "fixed": FixQuality.RTK_FIXED,
    "float": FixQuality.RTK_FLOAT,
    "differential": FixQuality.DIFFERENTIAL,
    "single": FixQuality.STANDALONE,
}
_MARK = re.compile("[.,]")
_GROUPED = re.compile(r"\s*[+-]?[1-9]\d{0,2}([,.'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?\s*")


def sat_name(code: float) -> str:
    """Return the satellite that a number in the column `sat` stands for."""
    letter, number = divmod(int(code), 1000)
    return f"{chr(letter)}{number:02d}"


def check_stamps(path: Path, utc_s: Array) -> None:
    """Refuse stamps that are mostly not in seconds."""
    stated_s = np.sort(utc_s[np.isfinite(utc_s)])
    if len(stated_s) and not 0 <= (typical := float(stated_s[len(stated_s) // 2])) < MAX_UTC_S:
        units = {1: "milliseconds", 2: "microseconds", 3: "nanoseconds"}
        unit = units.get(round(math.log(typical / 1.7e9, 1000))) if typical > 0 else None
        cause = f"looks like {unit}" if unit else "is no time"
        raise InputError(
            f"{path}: utc_s holds {typical:.15g}, which {cause}; write seconds since 1970 in UTC"
        )


class NumberReader:
    """Reads the named columns of one file, utc_s first. NaN: an empty cell, or no such column."""

    def __init__(
        self, path: Path, required: Sequence[str], optional: Sequence[str], reading: ReadPass
    ) -> None:
        self._path, self._names, self._reading = path, [*required, *optional], reading
        self._header, self._lines = csv_rows.open_table(path, required, optional, reading)
        columns = self._header.names
        self._places = {name: columns.index(name) for name in self._names if name in columns}
        self._line_number = self._header.line_number
        self._earlier_lines: list[str] = []
        self._first_fault = math.inf, ""

    def batches(self) -> Iterator[Array]:
        """Yield the intact rows in the file's order. Refuse a file that has too many others."""
        rows = damaged = 0
        for lines in _batched(self._lines):
            table = self._parse_plain(lines)
            if table is None:
                table = self._parse_any(lines)
            self._line_number += len(lines)
            self._earlier_lines = lines[-_EXAMPLE_ROWS:]
            if not rows:
                check_stamps(self._path, table[:, 0])
            intact = table[~np.isinf(table).any(axis=1) & _is_time(table[:, 0])]
            rows, damaged = rows + len(table), damaged + len(table) - len(intact)
            if damaged > max(MAX_BAD_SHARE * rows, _PATIENCE_ROWS):
                break
            if len(intact):
                yield intact
        fault = self._first_fault[1]
        if damaged > max(MAX_BAD_SHARE * rows, 1) or damaged == rows:
            cause = f"{fault}; correct its format" if rows else "has no rows; check the export"
            raise InputError(f"{self._path}: {cause}")
        if damaged:
            _LOG.warning("%s: %s; rows left out as damaged: %d", self._path, fault, damaged)
            self._reading.skip("damaged CSV rows", damaged)

    def _parse_plain(self, lines: list[str]) -> Array | None:
        """Return the rows if they are all whole and hold only numbers, as most do. This is fast."""
        delimiter, places = self._header.delimiter, self._places
        text = "".join(lines)
        if text[-1] not in "\r\n" or text.isspace():
            return None
        if delimiter != "," and "." not in text:
            lines = [line.replace(",", ".") for line in lines]
        with suppress(ValueError):
            cells = np.loadtxt(
                lines,
                delimiter=delimiter.strip(" ") or None,
                converters={places[name]: code for name, code in _CODES.items() if name in places},
                comments=None,
                ndmin=2,
            )
            fits = cells.shape[1] == len(self._header.names) and not _is_absurd(cells).any()
            if fits and _is_time(cells[:, places["utc_s"]]).all():
                return self._table({name: cells[:, at] for name, at in places.items()})
        return None

    def _parse_any(self, lines: list[str]) -> Array:
        header, width = self._header, len(self._header.names)
        rows: list[list[str]] = []
        numbers, unfit = [], []
        cut_test = cache(lambda place: self._cut_test(lines, place))
        for number, line in enumerate(lines, self._line_number + 1):
            if not (cells := csv_rows.row_cells(self._path, header, number, line)):
                continue
            is_open = line[-1] not in "\r\n"
            if len(cells) != width or is_open:
                if "".join(cells[width:]).strip():
                    self._fault(number, csv_rows.misshapen(number, cells, header))
                    unfit.append(len(rows))
                elif (is_open and len(cells) < width) or cut_test(len(cells) - 1)(cells[-1]):
                    self._fault(number, f"line {number} is cut short")
                    unfit.append(len(rows))
                cells = (cells + [""] * width)[:width]
            rows.append(cells)
            numbers.append(number)
        columns = {name: [row[at] for row in rows] for name, at in self._places.items()}
        self._check_marks(columns, numbers)
        table = self._table({n: self._parse_column(n, c, numbers) for n, c in columns.items()})
        table[unfit] = UNREADABLE
        return table

    def _table(self, columns: dict[str, Array]) -> Array:
        absent = np.full(len(columns["utc_s"]), np.nan)
        return np.column_stack([columns.get(name, absent) for name in self._names])

    def _parse_column(self, name: str, cells: list[str], line_numbers: list[int]) -> Array:
        try:
            values = np.array(list(map(_CODES.get(name, float), cells)), dtype=float)
        except ValueError:
            parse = csv_rows.parse_stamp if name == "utc_s" else csv_rows.parse_number
            values = np.array(list(map(parse, cells)))
            for row in np.flatnonzero(np.isinf(values)):
                if _GROUPED.fullmatch(cells[row]):  # as damage, only large values would be lost
                    raise self._thousands(line_numbers[row], name, cells[row]) from None
        values[_is_absurd(values)] = UNREADABLE
        for row in np.flatnonzero(~_is_time(values) if name == "utc_s" else np.isinf(values))[:1]:
            self._fault(line_numbers[row], csv_rows.bad_cell(line_numbers[row], name, cells[row]))
        return values

    def _cut_test(self, lines: list[str], place: int) -> Callable[[str], bool]:
        """Return a test for a cell that is shorter than its column is written: 52 of 523.4."""
        others = (self._earlier_lines + lines[:-1])[-_EXAMPLE_ROWS:]
        rows = (csv_rows.split_cells(line, self._header.delimiter) for line in others)
        cells = [row[place] for row in rows if len(row) == len(self._header.names) > place]
        forms = {_form(cell) for cell in cells if cell.strip()}
        if place not in self._places.values() or len(cells) < _MIN_EXAMPLES or not forms:
            return lambda _: False
        has_mark, length = min(forms)
        shortest = has_mark, length if len(forms) == 1 else 0
        return lambda cell: bool(cell.strip()) and _form(cell) < shortest

    def _check_marks(self, columns: dict[str, list[str]], line_numbers: list[int]) -> None:
        """Refuse a column such as 1,601 where the table has other cells with the other mark."""
        texts = {name: "".join(cells) for name, cells in columns.items()}
        texts = {name: text for name, text in texts.items() if ":" not in text}
        in_use = "".join(texts.values())
        for mark, other in (",.", ".,") if "," in in_use and "." in in_use else ():
            for name in (name for name, text in texts.items() if mark in text):
                cells = columns[name]
                marked = [row for row, cell in enumerate(cells) if mark in cell]
                # One cell with the other mark is damage, and no reason to doubt the rest.
                if in_use.count(other) >= len(line_numbers) and all(
                    _GROUPED.fullmatch(cells[row]) for row in marked
                ):
                    raise self._thousands(line_numbers[marked[0]], name, cells[marked[0]])

    def _thousands(self, line_number: int, name: str, cell: str) -> InputError:
        return InputError(
            f"{self._path}: line {line_number} has {cell.strip()!r} as {name}, which seems to mark"
            " thousands; write all numbers with one decimal mark and no thousands marks"
        )

    def _fault(self, line_number: int, description: str) -> None:
        if line_number < self._first_fault[0]:
            self._first_fault = line_number, description


def _batched(lines: Iterator[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _is_absurd(values: Array) -> Mask:
    return np.abs(values) > _MAX_VALUE


def _is_time(utc_s: Array) -> Mask:
    return (utc_s >= 0) & (utc_s < MAX_UTC_S)


def _form(cell: str) -> tuple[bool, int]:
    """Return whether a cell has a decimal mark, and its length after that or else in all."""
    parts = _MARK.split(cell.strip())
    return len(parts) > 1, len(parts[-1])


@lru_cache(maxsize=1024)
def _sat_code(cell: str) -> float:
    match = _SAT.fullmatch(cell.strip().upper())
    return ord(match[1]) * 1000 + int(match[2]) if match else UNREADABLE


def _quality_code(cell: str) -> float:
    """Return a FixQuality. Any other word or number is unknown: no two programs count alike."""
    return float(_QUALITIES.get(cell.strip().lower(), FixQuality.UNKNOWN))


_CODES: dict[str, Callable[[str], float]] = {"sat": _sat_code, "quality": _quality_code}
