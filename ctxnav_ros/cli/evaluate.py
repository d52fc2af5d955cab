"""`ctxnav eval`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def evaluate(
    trajectory: Annotated[
        Path, typer.Argument(metavar="TRAJECTORY", readable=False, help="A trajectory.csv.")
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
    from ctxnav_ros.errors import InputError
    from ctxnav_ros.evaluation import FIGURE_TITLES, WARM_UP_S, score
    from ctxnav_ros.io.tracks import read_track

    result = score(read_track(trajectory), read_track(truth))
    if not result.epochs:
        raise InputError(f"{truth}: its first {WARM_UP_S:g} s are not scored; give a longer truth")
    if not result.available:
        raise InputError(
            f"{trajectory}: no position at any time in {truth}; "
            "check that both are of the same drive, with utc_s in Unix seconds"
        )
    print_table(["Figure", "Value"], zip(FIGURE_TITLES, result.cells(), strict=True))
    typer.echo(json.dumps(result.figures()))
