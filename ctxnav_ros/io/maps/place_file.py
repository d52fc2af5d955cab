"""The place database on disk, and the table of matches.

The database is an uncompressed NumPy archive, which holds no pickle. Its arrays are `ctxnav_places`
(the format's version), `model`, and a row per place of `names`, `geotags`, `descriptors` and
`patches`.
"""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.outputs.replacing import Kind, starting_with
from ctxnav_ros.io.reading import require_file
from ctxnav_ros.maps.places import MAX_PLACES, PlaceDatabase

_MARK, _VERSION = "ctxnav_places", 1
_REBUILD = "repeat `ctxnav places build`"
_MATCH_COLUMNS = ("file", "match_file", "accepted")


def write_places(path: Path, database: PlaceDatabase) -> None:
    """Write a database. The same one always gives the same bytes."""
    with path.open("wb") as file:  # given a name, NumPy would add .npz to it
        np.savez(
            file,
            ctxnav_places=_VERSION,
            model=database.model,
            names=np.array(database.names),
            geotags=database.geotags,
            descriptors=database.descriptors,
            patches=database.patches,
        )


def _is_places(path: Path) -> bool:
    """Return whether a file starts as a database of any version does, even if it is cut short."""
    with path.open("rb") as file:
        head = file.read(64)
    return head.startswith(b"PK") and f"{_MARK}.npy".encode() in head


PLACES_FILE = Kind("a place database", _is_places)
MATCHES_FILE = starting_with("a table of matches", ",".join(_MATCH_COLUMNS) + "\n")


def read_places(path: Path) -> PlaceDatabase:
    """Read a database, whichever model built it."""
    require_file(path, "name the --out file of `ctxnav places build`")
    if not _is_places(path):
        raise InputError(f"{path}: is no place database; make one with `ctxnav places build`")
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > path.stat().st_size:
                raise ValueError("compressed, so it might unpack to any size")
            if archive[_MARK].item() == _VERSION:
                model, names = str(archive["model"]), tuple(map(str, archive["names"].tolist()))
                rows = (archive[name] for name in ("geotags", "descriptors", "patches"))
                return _checked(PlaceDatabase(str(path), model, names, *rows))
    except Exception as error:  # zipfile and NumPy answer damage with a dozen kinds
        raise InputError(f"{path}: is damaged; copy it again, or {_REBUILD}") from error
    raise InputError(
        f"{path}: is not of format version {_VERSION}, which this ctxnav reads; update ctxnav, or"
        f" {_REBUILD}"
    )


def _checked(database: PlaceDatabase) -> PlaceDatabase:
    count, arrays = len(database.names), (database.geotags, database.descriptors, database.patches)
    layout = [(len(array), array.ndim, array.dtype.type) for array in arrays]
    if layout != [(count, 2, np.float64), (count, 2, np.float16), (count, 4, np.int8)]:
        raise ValueError("arrays that do not fit together")
    lat_deg, lon_deg, _, sigma_m = database.geotags.T
    possible = (np.abs(lat_deg) <= 90) & np.isfinite(lon_deg + sigma_m) & (sigma_m >= 0)
    if not (0 < count <= MAX_PLACES and possible.all() and np.isfinite(database.descriptors).all()):
        raise ValueError("impossible values")
    return database


def write_matches(path: Path, rows: Iterable[tuple[str, str, bool]]) -> None:
    """Write each image's name, its match's name, and whether that is accepted."""
    with path.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_MATCH_COLUMNS)
        table.writerows([_text(name), _text(match), int(sure)] for name, match, sure in rows)


def _text(name: str) -> str:
    """Return the same path in a form that no spreadsheet takes for a formula."""
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
