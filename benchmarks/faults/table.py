"""Whether the bound holds through sensor faults, and whether the culprit is named."""

import json
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.faults import maps, motion, positions, signals
from benchmarks.faults.rigs import recording
from benchmarks.faults.trials import Fault, Outcome, estimates, outcome, trials
from ctxnav_ros.cli.console import print_table, progress_bar
from training.data import DEFAULT_DATA, DataFolder

FAULTS = (*positions.FAULTS, *motion.FAULTS, *signals.FAULTS, *maps.FAULTS)

Count = Annotated[int, typer.Option(min=1, help="Trials for each row.")]

_TITLES = (
    "Trials",
    "Beyond the bound (%)",
    "Worst error (m)",
    "Named after (s)",
    "Misnamed for (s)",
    "Used again after (s)",
    "Moved while parked (m)",
)


def main(
    data: DataFolder = DEFAULT_DATA,
    only: Annotated[str, typer.Option(metavar="TEXT", help="The rows that contain this.")] = "",
    count: Count = 6,
) -> None:
    """Lay each fault on each set of sensors, at several times and in several directions."""
    logging.disable()  # each fault draws warnings
    rows = [(fault, rig) for fault in FAULTS for rig in fault.rigs]
    rows = [(fault, rig) for fault, rig in rows if only in f"{fault.title}: {rig}"]
    figures = {}
    with progress_bar("Running") as show:
        for index, (fault, rig) in enumerate(rows):
            show(index / len(rows))
            if found := outcomes(fault, rig, data, count):
                figures[f"{fault.title}: {rig}"] = summary(fault, found)
    cells = [[name, *map(_cell, each.values())] for name, each in figures.items()]
    print_table(["Fault: sensors", *_TITLES], cells)
    print(json.dumps(figures))


def outcomes(fault: Fault, rig: str, data: Path, count: int) -> list[Outcome]:
    """Return the outcome of each trial."""
    sound = recording(rig, data)
    return [
        outcome(fault, sound, onset_s, estimates(fault, sound, onset_s, direction))
        for onset_s, direction in trials(fault, sound, count)
    ]


def summary(fault: Fault, found: Sequence[Outcome]) -> dict[str, float | None]:
    """Return a row's figures. Times are medians. None: it does not apply, or never came."""
    epochs, beyond, worst_m, named_s, misnamed_s, reused_s, moved_m = np.transpose(found)
    blamed = 1.0 if fault.culprit else math.nan
    figures = {
        "trials": len(found),
        "beyond_percent": 100 * beyond.sum() / max(epochs.sum(), 1),
        "worst_m": worst_m.max(),
        "named_s": blamed * np.median(named_s),
        "misnamed_s": blamed * misnamed_s.mean(),
        "reused_s": blamed * np.median(reused_s),
        "moved_m": moved_m.max() if fault.when == "parked" else math.nan,
    }
    return {key: round(float(v), 2) if math.isfinite(v) else None for key, v in figures.items()}


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:g}"
