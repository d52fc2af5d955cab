"""`ctxnav eval`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def evaluate(
    trajectory: Annotated[
        Path,
        typer.Argument(metavar="TRAJECTORY", readable=False, help="A run's folder, or its CSV."),
    ],
    truth: Annotated[
        Path,
        typer.Argument(metavar="TRUTH", readable=False, help="CSV with utc_s, lat_deg, lon_deg."),
    ],
) -> None:
    """Score a trajectory against the truth.

    Prints horizontal errors as a table and, on the last line, as JSON.
    """
    from ctxnav_ros.cli.console import print_table
    from ctxnav_ros.evaluation import FIGURE_TITLES, checked_score
    from ctxnav_ros.io.outputs.run_folder import trajectory_at
    from ctxnav_ros.io.tracks import read_track

    trajectory = trajectory_at(trajectory)
    result = checked_score(read_track(trajectory), read_track(truth), trajectory, truth)
    print_table(["Figure", "Value"], zip(FIGURE_TITLES, result.cells(), strict=True))
    typer.echo(json.dumps(result.figures()))
