"""The table of camera frames: a stamp, a camera and an image file in each row."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.checks.limits import MAX_UTC_S
from ctxnav_ros.io.formats.csv.numbers import MAX_BAD_SHARE, check_stamps
from ctxnav_ros.io.formats.csv.rows import head_header, parse_stamp, read_rows
from ctxnav_ros.io.reading import ReadPass, name_paths, read_head
from ctxnav_ros.measurements import Camera, Frame

_LOG = logging.getLogger(__name__)

MAX_FRAMES = 2_000_000  # of one table: two cameras at 25 Hz for ten hours

_COLUMNS = ("utc_s", "camera", "file")
_CAMERAS = {camera.value: camera for camera in Camera}
_MAX_PATH_LENGTH = 4096
_Row = tuple[float, Camera, str]  # a million Path objects would take a gigabyte


def is_frames(path: Path, head: bytes) -> bool:
    """Return whether a file starts with the header of a frames table."""
    header = head_header(path, head)
    return header is not None and "file" in header.names and "camera" in header.names


def read_frames(paths: Sequence[Path], reading: ReadPass) -> Iterator[Frame]:
    """Yield the frames of all tables in time order. No image is opened yet."""
    rows = [row for path in paths for row in _rows(path, reading)]
    rows.sort(key=lambda row: row[:2])
    missing = dict.fromkeys(file for _, _, file in rows if not os.path.isfile(file))  # noqa: PTH113
    if missing:
        _LOG.warning("%s: listed as frames but missing, so left out", name_paths([*missing]))
    for index, (utc_s, camera, file) in enumerate(rows):
        if index % len(paths) == 0:
            reading.done.update(dict.fromkeys(paths, index / len(rows)))
        if index and rows[index - 1][:2] == (utc_s, camera):
            reading.skip("repeated CSV rows", 1)
        elif file in missing:
            reading.skip(f"missing {camera} frames", 1)
        else:
            yield Frame(utc_s, camera, partial(_content, Path(file)))


def listed_entries(entries: Iterable[Path]) -> set[Path]:
    """Return those of a folder's entries that are, or hold, the images of a table among them."""
    tables = (e for e in entries if ".csv" in map(str.lower, e.suffixes) and e.is_file())
    return {
        table.parent / name
        for table in tables
        if os.access(table, os.R_OK) and is_frames(table, read_head(table))
        for name in {file.removeprefix("./").partition("/")[0] for _, _, file, _ in _cells(table)}
    }


def _cells(path: Path, reading: ReadPass | None = None) -> Iterator[tuple[str, str, str, int]]:
    for count, row in enumerate(read_rows(path, _COLUMNS, reading=reading), 1):
        stamp, camera, file = row.cells.values()
        if count > MAX_FRAMES:
            raise InputError(f"{path}: lists more than {MAX_FRAMES:,} frames; keep fewer a second")
        if len(file) > _MAX_PATH_LENGTH:
            raise InputError(f"{path}: line {row.line_number} has no path as its file; correct it")
        yield stamp, camera, file.replace("\\", "/"), row.line_number


def _rows(path: Path, reading: ReadPass) -> list[_Row]:
    rows, faults, first_fault = [], 0, ""
    for stamp, name, file, line_number in _cells(path, reading):
        utc_s, camera = parse_stamp(stamp), _CAMERAS.get(name.lower())
        if abs(utc_s) < np.inf and camera and file and "\0" not in file:
            rows.append((utc_s, camera, os.path.join(path.parent, file)))  # noqa: PTH118
        else:
            faults += 1
            first_fault = first_fault or f"line {line_number} is {f'{stamp},{name},{file}'[:60]!r}"
    if faults > max(MAX_BAD_SHARE * (len(rows) + faults), 1) or not rows:
        raise InputError(
            f"{path}: {first_fault or 'has no rows'}; each row needs a time, a camera"
            f" ({', '.join(Camera)}) and a file"
        )
    check_stamps(path, np.array([row[0] for row in rows]))
    if not any(os.path.isfile(file) for _, _, file in rows):  # noqa: PTH113
        raise InputError(
            f"{path}: none of its images exists, such as {rows[0][2]}; give their paths from the"
            " table's folder"
        )
    different = len(set(rows))
    if different - len({row[:2] for row in rows}) > max(MAX_BAD_SHARE * different, 1):
        raise InputError(
            f"{path}: many different frames of one camera share a stamp; save utc_s with all its"
            " decimals"
        )
    if faults:
        _LOG.warning("%s: %s; rows left out as damaged: %d", path, first_fault, faults)
    possible = [row for row in rows if 0 <= row[0] < MAX_UTC_S]
    reading.skip("damaged CSV rows", faults + len(rows) - len(possible))
    return possible


def _content(file: Path) -> bytes:
    from ctxnav_ros.vision.images import read_content  # only once a frame is wanted

    return read_content(file)
