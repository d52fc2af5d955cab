"""A context map made from some runs, as the prior for another run of the same place."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.gnss.indicator import GnssIndicator
from ctxnav_ros.io.maps.context_map import read_context_map, write_context_map
from ctxnav_ros.io.outputs.rays import RAYS, rays_writer
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.maps.build.context_runs import map_runs
from ctxnav_ros.maps.context_map import BANDS, ContextMap
from ctxnav_ros.measurements import GnssEpoch
from ctxnav_ros.pipeline import Pipeline, Step
from ctxnav_ros.results import Context, Whereabouts

# Each outdoor context is given the band of one from another class.
_MISLABELLED = {
    "open_sky": "urban_canyon",
    "suburban": "light_forest",
    "dense_urban": "dense_forest",
}
_MISLABELLED |= {other: one for one, other in _MISLABELLED.items()}
_SHIFT_M = 30.0


def steps_of(folder: Path, config: Config) -> list[Step]:
    """Return a run without a map. Its positions serve every replay."""
    return list(Pipeline(config).run(open_recording([folder], config).measurements()))


def from_fixes(folder: Path, steps: Sequence[Step]) -> list[Step]:
    """Return the steps with what a receiver that gives only fixes would indicate."""
    indicator = GnssIndicator(Config())
    indicated = {
        epoch.utc_s: indicator.add_gnss(GnssEpoch(epoch.utc_s, fix=epoch.fix))
        for epoch in open_recording([folder], Config()).measurements()
        if isinstance(epoch, GnssEpoch) and epoch.fix
    }
    return [replace(step, indicators=indicated.get(step.estimate.utc_s)) for step in steps]


def map_of(runs: Iterable[tuple[Sequence[Step], Config]], folder: Path) -> ContextMap:
    """Return the map of these runs, each classified afresh under its configuration."""
    files = []
    for number, (steps, config) in enumerate(runs):
        files.append(folder / str(number) / RAYS)
        files[-1].parent.mkdir(parents=True)
        with rays_writer(files[-1]) as write:
            for step, context in replayed(steps, config):
                write(replace(step, context=context))
    write_context_map(folder / "context.tif", *map_runs(files))
    return read_context_map(folder / "context.tif")


def wrong_maps(right: ContextMap) -> dict[str, ContextMap]:
    """Return the map shifted to the north-east, and with its contexts swapped."""
    cells = _SHIFT_M / right.grid.cell_m / np.sqrt(2)
    north_deg, west_deg = right.grid.place(-cells, cells)
    order = [BANDS.index(_MISLABELLED.get(band, band)) for band in BANDS]
    return {
        "shifted": replace(right, grid=right.grid._replace(north_deg=north_deg, west_deg=west_deg)),
        "mislabelled": replace(right, read=lambda patch: right.read(patch)[order]),
    }


def replayed(
    steps: Sequence[Step], config: Config, context_map: ContextMap | None = None
) -> Iterator[tuple[Step, Context]]:
    """Yield each epoch's step and its new context, from the position of the step before."""
    classifier = ContextClassifier(config, context_map)
    for step in steps:
        if step.motion:
            classifier.add_motion(step.motion)
        if step.indicators:
            yield step, classifier.add_indicators(step.indicators)
        if where := Whereabouts.of(step.estimate):
            classifier.add_whereabouts(where)
