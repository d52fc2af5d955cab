"""Merging sorted runs of rows through a temporary file, so that their number is no limit."""

import itertools
import math
import tempfile
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.measurements import Array

_IN_MEMORY_BYTES = 1 << 24
_PAGE_ROWS = 128
_BLOCK_PAGES = 256


class _Run(NamedTuple):
    first_row: int  # in the file
    rows: int
    page_keys: Array  # of each page's first row
    last_key: float


class SortedRuns:
    """Rows of numbers whose first column is the key."""

    def __init__(self, width: int) -> None:
        self.rows = 0
        self._width, self._row_bytes = width, width * np.dtype(float).itemsize
        self._runs: list[_Run] = []
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, run: Array) -> None:
        """Keep one or more rows, which are sorted by their key."""
        try:
            self._file.write(run.tobytes())
        except OSError as error:
            raise InputError(
                f"{tempfile.gettempdir()}: cannot hold a long table while it is sorted"
                f" ({error.strerror}); set TMPDIR to a folder with more room"
            ) from None
        self._runs.append(_Run(self.rows, len(run), run[::_PAGE_ROWS, 0].copy(), run[-1, 0]))
        self.rows += len(run)

    def blocks(self) -> Iterator[Array]:
        """Yield all rows, each block with lower keys than the next. A block is not sorted."""
        keys = np.sort(np.concatenate([run.page_keys for run in self._runs]))
        spans = np.array([(run.page_keys[0], run.last_key) for run in self._runs])
        for low, high in itertools.pairwise([*keys[::_BLOCK_PAGES].tolist(), math.inf]):
            if low < high:
                within = np.flatnonzero((spans[:, 0] < high) & (spans[:, 1] >= low))
                yield np.concatenate([self._read(self._runs[i], low, high) for i in within])

    def _read(self, run: _Run, low: float, high: float) -> Array:
        first_page, end_page = np.searchsorted(run.page_keys, (low, high)).tolist()
        start, end = max(first_page - 1, 0) * _PAGE_ROWS, min(end_page * _PAGE_ROWS, run.rows)
        self._file.seek((run.first_row + start) * self._row_bytes)
        content = self._file.read((end - start) * self._row_bytes)
        rows = np.frombuffer(content).reshape(-1, self._width)
        wanted: Array = rows[(low <= rows[:, 0]) & (rows[:, 0] < high)]
        return wanted
