"""Searches the `weighting` parameters: python -m training.weighting DATA.

Each stretch of each recording is run at its own quasi-random points. A parabola per parameter is
fitted to the costs, and its lowest point taken. So one set of runs serves every choice of places,
and the luck of a single run, in which one reflection can decide a minute, averages out.
"""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
from scipy.stats import qmc

from ctxnav_ros.cli.console import print_table, progress_bar
from ctxnav_ros.config import Config, ContextConfig
from ctxnav_ros.config.files import load_config
from ctxnav_ros.config.weighting import WeightingConfig
from ctxnav_ros.errors import InputError
from ctxnav_ros.measurements import Array
from training import command
from training.gnss import data as gnss_data
from training.gnss.regions import PLACES, place_of
from training.gnss.stretches import Stretch, stretches_of
from training.held_out import HeldOutModels

# Each is searched on a logarithmic scale. The baseline has these too, and has a say in them.
_SHARED = {
    "range_sigma_m": (0.3, 1.3),
    "range_db_per_decade": (14.0, 26.0),
    "range_memory_s": (0.8, 3.5),
    "rate_sigma_mps": (0.025, 0.12),
    "rate_db_per_decade": (12.0, 22.0),
    "carrier_sigma_m_rts": (0.008, 0.05),
}
RANGES = _SHARED | {
    "line_of_sight_gain": (0.25, 1.2),
    "range_odds": (0.03, 0.4),
    "rate_odds": (0.05, 0.6),
    "rate_width": (1.0, 2.5),
    "history_gain": (0.7, 6.0),
}
_BASELINE_EVERY = 4  # pairs of runs
_BOUND_SHARE, _BEYOND_COST = 0.15, 2.0
_CAUTION = 0.03  # the least bend: about twice its standard error, so that noise leads nowhere


class Run(NamedTuple):
    """One run of one stretch."""

    recording: str
    group: int  # runs are compared only with those of the same stretch and the same mode
    point: Array  # from -1 to 1 in each of RANGES; 0 where the parameter had no effect
    cost: float


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The recordings.")],
    pairs: Annotated[int, typer.Option(min=2, help="Pairs of runs per stretch.")] = 16,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    *,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Classify each place with models that never saw it.")
    ] = False,
) -> None:
    """Print the best values over all places, and without each. The last line is JSON."""
    stretches = _stretches(data, held_out=held_out)
    if not stretches:
        raise InputError(f"{data}: has no minute of raw signals with a gnss/*/truth.csv")
    runs: list[Run] = []
    with progress_bar("Searching") as show:
        for index, stretch in enumerate(stretches):
            show(index / len(stretches))
            runs += _runs(stretch, index, pairs, seed)
    others = {p: [run for run in runs if place_of(run.recording) != p] for p in PLACES}
    without = {place: best(kept) for place, kept in others.items() if 0 < len(kept) < len(runs)}
    columns = {"All": best(runs)} | {f"No {place}": found for place, found in without.items()}
    rows = [[name, *(str(found[name]) for found in columns.values())] for name in RANGES]
    print_table(["weighting", *columns], rows)
    typer.echo(json.dumps({"runs": len(runs), "all": columns["All"], "without": without}))


def best(runs: Sequence[Run]) -> dict[str, float]:
    """Return the values at which the fitted cost is least. Each recording counts alike."""
    points, groups = np.array([r.point for r in runs]), np.array([r.group for r in runs])
    table = np.column_stack([points, points**2, [run.cost for run in runs]])
    for group in set(groups.tolist()):
        table[groups == group] -= table[groups == group].mean(axis=0)
    counts = Counter(run.recording for run in runs)
    table /= np.sqrt([[counts[run.recording]] for run in runs])
    slope, bend = np.split(np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=None)[0], 2)
    return values_at(np.clip(-slope / (2 * np.maximum(bend, _CAUTION)), -1.0, 1.0))


def values_at(point: Array) -> dict[str, float]:
    """Return the parameters at a point, to three digits."""
    shares = zip(RANGES.items(), ((point + 1) / 2).tolist(), strict=True)
    return {name: float(f"{low * (high / low) ** at:.3g}") for (name, (low, high)), at in shares}


def _stretches(data: Path, *, held_out: bool) -> list[Stretch]:
    with tempfile.TemporaryDirectory() as scratch:
        models, stretches = HeldOutModels(data, Path(scratch)) if held_out else None, []
        for folder in gnss_data.recordings(data):
            settings = models.without(place_of(folder.name)) if models else []
            stretches += stretches_of(folder, load_config(None, settings))
    return stretches


def _runs(stretch: Stretch, index: int, pairs: int, seed: int) -> Iterator[Run]:
    """Yield pairs at opposite points, in which the slopes and the bends do not blur each other."""
    points = 2 * qmc.LatinHypercube(len(RANGES), seed=seed + 1000 * index).random(pairs) - 1
    for pair, point in enumerate(points, 1):
        if baseline := pair % _BASELINE_EVERY == 0:
            point[len(_SHARED) :] = 0.0
        for end in (point, -point):
            weighting = WeightingConfig(**values_at(end))
            config = Config(context=ContextConfig(enabled=not baseline), weighting=weighting)
            errors_m, bounds_m = stretch.run(config)
            if len(errors_m):
                yield Run(stretch.name, 2 * index + baseline, end, _cost(errors_m, bounds_m))


def _cost(errors_m: Array, bounds_m: Array) -> float:
    """Return about the logarithm of the error, and more if the bound is wide or does not hold."""
    error = (math.log(np.mean(errors_m**2)) / 2 + math.log(errors_m.mean())) / 2
    beyond = float(np.mean(1 - 1 / (1 + (errors_m / bounds_m) ** 6)))  # a count, with a soft edge
    bound = math.log(np.median(bounds_m))
    return (1 - _BOUND_SHARE) * error + _BOUND_SHARE * bound + _BEYOND_COST * beyond


if __name__ == "__main__":
    command.run(main)
