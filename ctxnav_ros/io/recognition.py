"""Which inputs a path stands for, and why a file is none."""

import logging
import mimetypes
import re
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.adapters import ADAPTERS, Adapter
from ctxnav_ros.io.formats.csv.frames import listed_entries
from ctxnav_ros.io.formats.csv.rows import head_header
from ctxnav_ros.io.outputs import rays
from ctxnav_ros.io.reading import is_archive, read_head, why_unreadable

_LOG = logging.getLogger(__name__)

_FORMATS = "RINEX, UBX, NMEA, RTCM 3, GnssLogger, a ROS bag, or a CSV table with the column utc_s"
_TABLES = "fix, satellites, signals, imu, wheel, pressure, magnetometer or frames"
_RESULT = "is a result of ctxnav; give only recordings as input"
_LIST_IMAGES = (
    "list frames in a CSV table of utc_s, camera and file, or for `ctxnav places build` of file,"
    " lat_deg and lon_deg"
)
_TRUTH = re.compile(r"(ground.?)?truth", re.IGNORECASE)
# What editors, spreadsheets and file managers leave beside a file, often with its old content.
_LEFTOVER = re.compile(r"\..*|~\$.*|#.*#|.*(~|\.bak|\.orig|\.swp)", re.IGNORECASE)
# A file with such an extension was meant as input, so skipping it deserves a word.
_MEANT = re.compile(r"(?i)\.([ct]sv|nmea|ubx|rtcm3?|obs|nav|rnx|crx|\d\d[odngp]|bag|mcap|db3)")
_BARE_SENTENCE = re.compile(rb"\$G[A-Z](GGA|RMC),[^*\r\n]*[\r\n]")


def inputs_at(path: Path) -> tuple[list[tuple[Path, Adapter]], int]:
    """Return the inputs that one named path stands for, and the number of stray files."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; check the path")
    if is_truth(path):
        raise InputError(
            f"{path}: by its name this is ground truth, which the estimator must never see;"
            " give it to `ctxnav eval`"
        )
    if adapter := recognise(path):
        return [(path, adapter)], 0
    if not path.is_dir():
        raise InputError(f"{path}: {why_unknown(path)}")
    entries = [entry for entry in sorted(path.iterdir()) if not is_truth(entry)]
    candidates = [entry for entry in entries if not _LEFTOVER.fullmatch(entry.name)]
    pictures = listed_entries(candidates).intersection(entries)
    inputs = []
    for entry in (entry for entry in candidates if entry not in pictures):
        try:
            if adapter := recognise(entry):
                inputs.append((entry, adapter))
            elif any(map(_MEANT.fullmatch, entry.suffixes)) and not entry.is_dir():
                _LOG.warning("%s is skipped: it %s", entry, why_unknown(entry))
        except (InputError, PermissionError) as error:
            _LOG.warning("skipped %s", error)
    if not inputs and any(map(_is_image, candidates)):
        raise InputError(f"{path}: holds images, but no times or positions; {_LIST_IMAGES}")
    if not inputs:
        raise InputError(f"{path}: holds no input; name a folder that directly holds {_FORMATS}")
    return inputs, len(entries) - len(pictures) - len(inputs)


def is_truth(path: Path) -> bool:
    """Return whether a file, or the one that it links to, is named as ground truth."""
    return path.is_file() and any(map(_TRUTH.match, (path.name, path.resolve().name)))


def recognise(path: Path) -> Adapter | None:
    """Return the adapter for a file's or a folder's content."""
    if not (path.is_file() or path.is_dir()):
        return None
    head = read_head(path) if path.is_file() else b""
    if is_archive(head):  # its members may lie in it as they are, truth among them
        return None
    return next((adapter for adapter in ADAPTERS if adapter.recognises(path, head)), None)


def why_unknown(path: Path) -> str:
    """Return what is wrong with a file that no adapter recognises, and the remedy."""
    if cause := why_unreadable(path):
        return cause
    head = read_head(path)
    if head.startswith(rays.MAGIC):
        return _RESULT
    if header := head_header(path, head):
        if "hpl_m" in header.names:
            return _RESULT
        return f"has the columns of no {_TABLES} table; rename them"
    if _BARE_SENTENCE.search(head):
        return "has NMEA sentences without checksums; log them as the receiver sends them"
    if _is_image(path):
        return f"is an image; give a map with --orthophoto, and {_LIST_IMAGES}"
    return f"is of no known format; expected {_FORMATS}"


def _is_image(path: Path) -> bool:
    return mimetypes.types_map.get(path.suffix.lower(), "").startswith("image/")
