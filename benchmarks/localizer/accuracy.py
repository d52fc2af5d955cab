"""Error, availability, bound and CPU time of `ctxnav run` on every recording with a truth."""

import json
import sys
from typing import Annotated, Any

import typer

from benchmarks.localizer.cases import Case, HeldOut, Only, find_cases, run_case
from ctxnav_ros.cli.console import print_table, progress_bar
from ctxnav_ros.cli.options import Overrides
from ctxnav_ros.config import Config
from ctxnav_ros.config.files import load_config
from ctxnav_ros.errors import CtxnavError
from ctxnav_ros.evaluation import FIGURE_TITLES
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.measurements import GnssEpoch
from training.data import DEFAULT_DATA, DataFolder


def main(
    data: DataFolder = DEFAULT_DATA,
    only: Only = None,
    overrides: Overrides = None,
    *,
    smooth: Annotated[bool, typer.Option("--smooth", help="Score smoothed.csv.")] = False,
    held_out: HeldOut = False,
) -> None:
    """Score every folder that has a truth.csv, with context and without."""
    load_config(None, overrides or ())
    cases = find_cases(data, only, held_out=held_out)
    rows, figures = [], {}
    with progress_bar("Running") as show:
        for index, case in enumerate(cases):
            show(index / len(cases))
            figures[case.name], case_rows = _measure(case, overrides or [], smooth=smooth)
            rows += case_rows
    print_table(["Recording", "Context", *FIGURE_TITLES, "CPU (ms/epoch)"], rows)
    print(json.dumps(figures))
    if any("error" in runs for runs in figures.values()):
        raise typer.Exit(1)


def _measure(
    case: Case, overrides: list[str], *, smooth: bool
) -> tuple[dict[str, Any], list[list[str]]]:
    """Return the figures and the table's rows. A failure is a result, and the others go on."""
    figures, rows = {}, []
    try:
        measurements = open_recording(case.inputs, Config()).measurements()
        epochs = sum(isinstance(measurement, GnssEpoch) for measurement in measurements)
        for state, enabled in (("on", "true"), ("off", "false")):
            settings = [*overrides, f"context.enabled={enabled}"]
            result, cpu_s = run_case(case, settings, smooth=smooth)
            cpu_ms = round(1000 * cpu_s / epochs, 2)
            figures[f"context_{state}"] = result.figures() | {"cpu_ms_per_epoch": cpu_ms}
            rows.append([case.name, state, *result.cells(), f"{cpu_ms:.2f}"])
    except CtxnavError as error:
        print(f"{case.name}: {error}", file=sys.stderr)
        return {"error": str(error)}, [[case.name, "failed"]]
    return figures, rows
