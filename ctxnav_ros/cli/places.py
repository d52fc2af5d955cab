"""`ctxnav places build` and `ctxnav places query`."""

import logging
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ctxnav_ros.cli.options import ConfigFile, Force, Overrides
from ctxnav_ros.errors import InputError

_LOG = logging.getLogger(__name__)

Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="FRAMES.csv | INPUT...",
        readable=False,
        help="A table of file, lat_deg and lon_deg, or a recording with a forward camera.",
    ),
]
Trajectory = Annotated[
    Path | None,
    typer.Option(
        "--trajectory",
        metavar="FILE",
        readable=False,
        help="The recording's positions, such as a run's smoothed.csv. Default: solve it now.",
    ),
]
OutDatabase = Annotated[
    Path, typer.Option("--out", metavar="FILE", readable=False, help="The new database.")
]
Database = Annotated[
    Path, typer.Argument(metavar="FILE", readable=False, help="From `ctxnav places build`.")
]
ImageFolder = Annotated[
    Path, typer.Argument(metavar="IMAGE_DIR", readable=False, help="The frames of one route.")
]
OutMatches = Annotated[
    Path, typer.Option("--out", metavar="MATCHES.csv", readable=False, help="The new table.")
]


def build(
    sources: Sources,
    out: OutDatabase,
    trajectory: Trajectory = None,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
    *,
    force: Force = False,
) -> None:
    """Make a database for `ctxnav run --places`.

    From a recording it keeps the forward frames of the moments when the bound was tight.
    """
    from ctxnav_ros.cli.console import print_counts, print_line
    from ctxnav_ros.cli.places_build import build_places
    from ctxnav_ros.config.files import load_config

    config = load_config(config_file, overrides or ())
    print_counts("Frames", build_places(config, sources, trajectory, out, config_file, force=force))
    print_line(f"The database is {out} ({out.stat().st_size / 1e6:.1f} MB)")


def query(
    database_file: Database,
    image_dir: ImageFolder,
    out: OutMatches,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
    *,
    force: Force = False,
) -> None:
    """Match a folder's images, as a sequence in name order.

    Writes the columns file, match_file (the best match, however poor) and accepted (0 or 1).
    """
    from ctxnav_ros.aids.places.describer import Describer
    from ctxnav_ros.aids.places.matcher import PlaceMatcher
    from ctxnav_ros.cli.console import print_counts, print_line, progress_bar
    from ctxnav_ros.config.files import load_config
    from ctxnav_ros.io.maps.place_file import MATCHES_FILE, read_places, write_matches
    from ctxnav_ros.io.outputs.protected import config_files
    from ctxnav_ros.io.outputs.replacing import one_output
    from ctxnav_ros.io.outputs.staging import staged_file
    from ctxnav_ros.vision.images import FrameError, image_files, read_image

    config = load_config(config_file, overrides or ())
    describer = Describer(config)
    database, paths = read_places(database_file), image_files(image_dir)
    describer.check(database)
    matcher, rows, counts = PlaceMatcher(database), [], Counter[str]()
    inputs = [database_file, *paths, *config_files(config_file, config)]
    output = one_output(out, MATCHES_FILE, inputs, force=force)

    with staged_file(output) as scratch, progress_bar("Matching") as show:
        for done, path in enumerate(paths):
            show(done / len(paths))
            try:
                look, unusable = describer.describe(read_image(path))
            except FrameError as error:
                _LOG.warning("no match for %s", error)
                counts["Damaged"] += 1
                rows.append((path.name, "", False))
                continue
            match = matcher.add(look)
            accepted = match.accepted and not unusable
            counts["Accepted" if accepted else f"Not accepted: {unusable or 'unsure'}"] += 1
            rows.append((path.name, database.names[match.place], accepted))
        if counts["Damaged"] == len(paths):
            raise InputError(f"{image_dir}: none of its images can be used; see the warnings above")
        write_matches(scratch, rows)
    print_counts("Frames", counts)
    print_line(f"The matches are in {out}")
