"""Error, availability, bound and CPU time of `ctxnav run` on every recording with a truth."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks.data import DEFAULT_DATA, DataFolder
from ctxnav_ros.cli.console import print_table, progress_bar
from ctxnav_ros.cli.options import Overrides
from ctxnav_ros.config import Config
from ctxnav_ros.errors import CtxnavError, InputError
from ctxnav_ros.evaluation import FIGURE_TITLES, Score, score
from ctxnav_ros.io.adapters import ADAPTERS
from ctxnav_ros.io.config_file import load_config
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.run_folder import TRAJECTORY
from ctxnav_ros.io.tracks import read_track
from ctxnav_ros.measurements import GnssEpoch

_PLATFORMS = {"walk_ubx": "pedestrian"}  # the one setting that differs between recordings
_FIX_KINDS = {"fix", "nmea"}
_RAW_KINDS = {adapter.kind for adapter in ADAPTERS if adapter.has_position} - _FIX_KINDS


@dataclass(frozen=True, slots=True)
class Case:
    """A recording, or a part of its files."""

    name: str
    folder: Path
    inputs: list[Path]


def main(
    data: DataFolder = DEFAULT_DATA,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="One recording. May be repeated.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Score every folder that has a truth.csv, with context and without."""
    load_config(None, overrides or ())
    tree = os.walk(data.resolve(), followlinks=True)
    folders = sorted(Path(folder) for folder, _, files in tree if "truth.csv" in files)
    names = [folder.name for folder in folders]
    if not folders or set(only or ()) - set(names):
        raise InputError(f"{data}: the folders with a truth.csv are {', '.join(names) or 'none'}")
    cases = [case for f in folders if not only or f.name in only for case in _cases(f)]

    rows, figures = [], {}
    with progress_bar("Running") as show:
        for index, case in enumerate(cases):
            show(index / len(cases))
            figures[case.name], case_rows = _measure(case, overrides or [])
            rows += case_rows
    print_table(["Recording", "Context", *FIGURE_TITLES, "CPU (ms/epoch)"], rows)
    print(json.dumps(figures))
    if any("error" in runs for runs in figures.values()):
        raise typer.Exit(1)


def _cases(folder: Path) -> Iterator[Case]:
    """Yield the whole folder and, if it has raw signals beside separate fixes, those alone."""
    yield Case(folder.name, folder, [folder])
    sources = open_recording([folder], Config()).sources
    fixes = [source.path.name for source in sources if source.kind in _FIX_KINDS]
    if fixes and any(source.kind in _RAW_KINDS for source in sources):
        others = [source.path for source in sources if source.kind not in _FIX_KINDS]
        yield Case(f"{folder.name} without {', '.join(fixes)}", folder, others)


def _measure(case: Case, overrides: list[str]) -> tuple[dict[str, Any], list[list[str]]]:
    """Return the figures and the table's rows. A failure is a result, and the others go on."""
    figures, rows = {}, []
    platform = _PLATFORMS.get(case.folder.name, "ground")
    try:
        measurements = open_recording(case.inputs, Config()).measurements()
        epochs = sum(isinstance(measurement, GnssEpoch) for measurement in measurements)
        for state, enabled in (("on", "true"), ("off", "false")):
            settings = [f"platform={platform}", *overrides, f"context.enabled={enabled}"]
            result, cpu_s = _run(case, settings)
            cpu_ms = round(1000 * cpu_s / epochs, 2)
            figures[f"context_{state}"] = result.figures() | {"cpu_ms_per_epoch": cpu_ms}
            rows.append([case.name, state, *result.cells(), f"{cpu_ms:.2f}"])
    except CtxnavError as error:
        print(f"{case.name}: {error}", file=sys.stderr)
        return {"error": str(error)}, [[case.name, "failed"]]
    return figures, rows


def _run(case: Case, settings: list[str]) -> tuple[Score, float]:
    """Return the score, and the CPU seconds of the whole process from its start to its report."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "ctxnav_ros.cli", "run", *map(str, case.inputs)]
        command += ["--out", out, *(f"--set={setting}" for setting in settings)]
        before_s = _children_cpu_s()
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        cpu_s = _children_cpu_s() - before_s
        if process.returncode:
            raise CtxnavError(process.stderr.strip() or f"exit status {process.returncode}")
        track = read_track(Path(out, TRAJECTORY))
    return score(track, read_track(case.folder / "truth.csv")), cpu_s


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
