"""All files that a command reads, also those that its command line does not name."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ctxnav_ros.config import Config
from ctxnav_ros.config.files import dotted_values

if TYPE_CHECKING:
    from ctxnav_ros.io.recording import Recording

_SIDECAR = re.compile(r"(?i)\.(\w{2,4}w|wld|prj|xml|ovr|msk)")


def config_files(config_file: Path | None, config: Config) -> list[Path]:
    """Return the file of parameters, and the models that they name."""
    models = [value for key, value in dotted_values(config).items() if key.endswith("model")]
    return [Path(name).expanduser() for name in (config_file, *models) if name]


def recording_files(recording: "Recording", *others: Path) -> Iterator[Path]:
    """Yield a recording's files, with those inside its bags and its tables' images, and others."""
    from ctxnav_ros.io.adapters import FRAMES  # here, so that other commands load no reader
    from ctxnav_ros.io.formats.csv.rows import read_rows

    yield from others
    yield from recording.base.paths if recording.base else ()
    for source in recording.sources:
        yield source.path
        yield from source.path.glob("*")
        if source.kind == FRAMES:
            for row in read_rows(source.path, ["file"]):
                yield source.path.parent / row.cells["file"].replace("\\", "/")


def with_sidecars(photo: Path) -> list[Path]:
    """Return a photo, and what GDAL reads beside it: its world file, CRS, overviews and mask."""
    beside = photo.parent.glob(f"{glob.escape(photo.stem)}.*")
    return [photo, *(path for path in beside if _SIDECAR.fullmatch(path.suffix))]
