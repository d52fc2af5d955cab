"""The files of a run."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ctxnav_ros.config.files import WRITTEN_BY_CTXNAV
from ctxnav_ros.io.outputs.rays import RAYS, RAYS_FILE
from ctxnav_ros.io.outputs.replacing import Kind, Outputs, starting_with
from ctxnav_ros.io.outputs.trajectory import TRAJECTORY_FILE
from ctxnav_ros.io.reading import require_file

TRAJECTORY, CONFIG, REPORT = "trajectory.csv", "config.yaml", "report.html"
SMOOTHED = "smoothed.csv"

RUN_FILES = {
    TRAJECTORY: TRAJECTORY_FILE,
    SMOOTHED: TRAJECTORY_FILE,
    RAYS: RAYS_FILE,
    CONFIG: starting_with("a run's parameters", re.escape(WRITTEN_BY_CTXNAV)),
    REPORT: starting_with(
        "a report",
        r'<!doctype html>\n<html lang="en">\n<head>\n(<meta[^>]*>\n)+<title>[^<]* · ctxnav<',
    ),
}


def run_outputs(
    folder: Path,
    inputs: Iterable[Path] = (),
    *,
    force: bool,
    smooth: bool = False,
    more: Mapping[str, Kind] | None = None,
) -> Outputs:
    """Return the files that a run writes."""
    kinds = {**RUN_FILES, **(more or {})}
    stale = {} if smooth else {SMOOTHED: kinds.pop(SMOOTHED)}
    return Outputs(folder, kinds, inputs, force=force, stale=stale)


def trajectory_at(path: Path) -> Path:
    """Return the table of positions that a path stands for: itself, or a run folder's."""
    file = path / TRAJECTORY if path.is_dir() else path
    require_file(file, "give the folder or the trajectory of a run")
    return file


def with_run_files(runs: Sequence[Path]) -> list[Path]:
    """Return these run folders or files of rays, and all results of their runs."""
    folders = [run if run.is_dir() else run.parent for run in runs]
    return [*runs, *(folder / name for folder in folders for name in RUN_FILES)]
