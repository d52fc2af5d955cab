"""The table of camera frames: a stamp, a camera and an image file in each row."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.io import csv_table
from ctxnav_ros.io.limits import MAX_UTC_S
from ctxnav_ros.io.reading import Reading, name_paths, read_chunks, read_head, split_lines
from ctxnav_ros.measurements import Camera, Frame

_LOG = logging.getLogger(__name__)

_COLUMNS = ("utc_s", "camera", "file")
_Row = tuple[float, Camera, Path]


def is_frames(_path: Path, head: bytes) -> bool:
    """Return whether a file starts with the header of a frames table."""
    header = csv_table.find_header(split_lines([head]))
    return header is not None and "file" in header.names and "camera" in header.names


def read_frames(paths: Sequence[Path], reading: Reading) -> Iterator[Frame]:
    """Yield the frames of all tables in time order. No image is opened yet."""
    rows = [row for path in paths for row in _rows(path, reading)]
    files = {(utc_s, camera): file for utc_s, camera, file in reversed(rows)}
    reading.skip("repeated CSV rows", len(rows) - len(files))
    if missing := [file for file in reversed(files.values()) if not _is_file(file)]:
        _LOG.warning("%s: listed as frames but missing, so left out", name_paths(missing))
    for index, ((utc_s, camera), file) in enumerate(sorted(files.items())):
        reading.done.update(dict.fromkeys(paths, index / len(files)))
        yield Frame(utc_s, camera, partial(_content, file))


def listed_entries(entries: Iterable[Path]) -> set[Path]:
    """Return the images, and their folders, that the tables among a folder's entries list."""
    tables = (e for e in entries if ".csv" in map(str.lower, e.suffixes) and e.is_file())
    return {
        place
        for table in tables
        if is_frames(table, read_head(table))
        for _, _, file in _rows(table, Reading())
        for place in (file, *file.parents)
    }


def _rows(path: Path, reading: Reading) -> list[_Row]:
    lines = split_lines(read_chunks(path, reading))
    header = csv_table.find_header(lines)
    assert header, "the table was recognised by it"
    rows, faults = [], []
    for number, line in enumerate(lines, header.line_number + 1):
        cells = [cell.strip() for cell in csv_table.split_cells(line, header.delimiter)]
        if line[0] == "#" or not any(cells):
            continue
        by_name = dict(zip(header.names, cells, strict=False))
        stamp, camera, file = (by_name.get(name, "") for name in _COLUMNS)
        utc_s = csv_table.parse_stamp(stamp.replace(",", "."))
        if np.isfinite(utc_s) and camera.lower() in list(Camera) and file and "\0" not in file:
            rows.append((utc_s, Camera(camera.lower()), path.parent / file.replace("\\", "/")))
        else:
            faults.append(f"line {number} is {line.strip()[:60]!r}")
    if len(faults) > max(csv_table.MAX_BAD_SHARE * (len(rows) + len(faults)), 1) or not rows:
        raise InputError(
            f"{path}: {faults[0] if faults else 'has no rows'}; each row needs a time, a camera"
            f" ({', '.join(Camera)}) and a file"
        )
    csv_table.check_stamps(path, np.array([row[0] for row in rows]))
    if not any(_is_file(file) for _, _, file in rows):
        raise InputError(
            f"{path}: none of its images exists, such as {rows[0][2]}; give their paths from the"
            " table's folder"
        )
    possible = [row for row in rows if 0 <= row[0] < MAX_UTC_S]
    reading.skip("damaged CSV rows", len(faults) + len(rows) - len(possible))
    return possible


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _content(file: Path) -> bytes:
    from ctxnav_ros.camera.images import MAX_FILE_BYTES, FrameError  # only once a frame is wanted

    if not _is_file(file):
        raise FrameError(f"{file}: no such file")
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise FrameError(f"{file}: larger than any image that is supported")
        return file.read_bytes()
    except OSError as error:
        raise FrameError(f"{file}: {error.strerror}") from None
