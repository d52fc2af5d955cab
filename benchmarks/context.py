"""Context, line of sight and standstill against the real recordings and their labels."""

import csv
import gzip
import itertools
import json
import math
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pymap3d

from benchmarks.data import DEFAULT_DATA, DataFolder
from ctxnav_ros.cli.console import print_table
from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.indicator import GnssIndicator
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.tracks import read_track
from ctxnav_ros.measurements import GnssEpoch, ImuSample, Odometry, SatelliteView
from ctxnav_ros.motion.gate import MotionGate
from ctxnav_ros.results import Context, ContextLabel, MotionState

_TRUTH_CLASS = {
    "suburban": "urban",
    "dense_urban": "urban",
    "urban_canyon": "canyon",
    "light_forest": "trees",
    "dense_forest": "trees",
}
_COLUMNS = {
    "Open": ("open_sky", "water"),
    "Suburb": ("suburban",),
    "Urban": ("dense_urban", "urban_canyon"),
    "Forest": ("light_forest", "dense_forest"),
    "Indoor": ("light_indoor", "deep_indoor"),
    "Unknown": ("unknown",),
}
_AT_REST_MPS, _MOVING_MPS = 0.05, 0.3
_TRUTH_GAP_S = 1.2


def main(data: DataFolder = DEFAULT_DATA) -> None:
    """Print the context of each recording, and the scores on those that have labels or truth."""
    folders = sorted(path for path in data.glob("gnss/*") if path.is_dir())
    if not folders:
        raise InputError(f"{data}: has no recordings under gnss/; name their folder with --data")
    context = {folder.name: context_figures(folder) for folder in folders}
    standstill = {f.name: standstill_figures(f) for f in folders if (f / "truth.csv").exists()}
    labels = sorted(data.glob("los_labels/*.csv.gz"))
    line_of_sight = {path.name.split(".")[0]: line_of_sight_figures(path) for path in labels}

    _print("Recording", {name: _context_row(figures) for name, figures in context.items()})
    _print("Standstill", standstill)
    _print("Line of sight", line_of_sight)
    print("The context table and the line-of-sight model were chosen on these same recordings.")
    print(json.dumps({"context": context, "standstill": standstill, "los": line_of_sight}))


def context_figures(folder: Path) -> dict[str, Any]:
    """Return the share of each context, the CPU time, and the balanced accuracy if labelled."""
    contexts, _, cpu_s = _run(folder)
    counts = Counter(context.label for context in contexts)
    figures = {
        "shares": {label.value: counts[label] / len(contexts) for label in ContextLabel},
        "cpu_ms_per_epoch": 1000 * cpu_s / len(contexts),
    }
    if (path := folder / "truth_context.csv").exists():
        said = {round(c.utc_s, 1): _TRUTH_CLASS.get(c.label, c.label) for c in contexts}
        with path.open() as file:
            rows = list(csv.DictReader(file))
        pairs = [(row["context"], said.get(round(float(row["utc_s"]), 1))) for row in rows]
        figures["balanced_accuracy"] = _balanced_accuracy(pairs)
    return figures


def standstill_figures(folder: Path) -> dict[str, float | None]:
    """Return the share of `still` verdicts while the truth rests, and while it moves."""
    truth = read_track(folder / "truth.csv")
    lat_deg, lon_deg = truth.lat_deg, truth.lon_deg
    east_m, north_m, _ = pymap3d.geodetic2enu(lat_deg, lon_deg, 0, lat_deg[0], lon_deg[0], 0)
    spans_s = np.diff(truth.utc_s)
    speeds_mps = np.hypot(np.diff(east_m), np.diff(north_m)) / spans_s
    speeds_mps[spans_s > _TRUTH_GAP_S] = np.nan
    _, states, _ = _run(folder)
    still = np.array([state.still for state in states])
    speed_mps = np.interp(
        [state.utc_s for state in states], truth.utc_s[1:] - spans_s / 2, speeds_mps, np.nan, np.nan
    )
    cases = {"stops_caught": speed_mps < _AT_REST_MPS, "false_stills": speed_mps > _MOVING_MPS}
    return {name: float(still[c].mean()) if c.any() else None for name, c in cases.items()}


def line_of_sight_figures(path: Path) -> dict[str, float]:
    """Score the probabilities that the localizer would get from a view of labelled signals."""
    indicator, classifier = GnssIndicator(Config()), ContextClassifier(Config())
    pairs = []
    for epoch, direct in _labelled_epochs(path):
        if indicators := indicator.add_gnss(epoch):
            context = classifier.add_indicators(indicators)
            said = dict(zip(context.sats, context.los_probability.tolist(), strict=True))
            pairs += [(label, said.get(sat, 0.0)) for sat, label in direct.items()]
    labels, probabilities = np.array(pairs).T
    return {
        "balanced_accuracy": _balanced_accuracy([(label, p > 0.5) for label, p in pairs]),
        "brier_score": float(np.mean((probabilities - labels) ** 2)),
        "labelled_direct": float(labels.mean()),
        "predicted_direct": float(probabilities.mean()),
    }


def _run(folder: Path) -> tuple[list[Context], list[MotionState], float]:
    """Return every context and motion state, and the CPU seconds that the GNSS epochs took."""
    config = Config()
    indicator, classifier = GnssIndicator(config), ContextClassifier(config)
    gate = MotionGate(config)
    contexts, states, cpu_s = [], [], 0.0
    for measurement in list(open_recording([folder], config).measurements()):
        state = None
        if isinstance(measurement, ImuSample):
            state = gate.add_imu(measurement)
        elif isinstance(measurement, Odometry):
            state = gate.add_odometry(measurement)
        elif isinstance(measurement, GnssEpoch):
            start_s = time.process_time()
            if indicators := indicator.add_gnss(measurement):
                state = gate.add_indicators(indicators)
                contexts.append(classifier.add_indicators(indicators))
            cpu_s += time.process_time() - start_s
        if state:
            classifier.add_motion(state)
            states.append(state)
    return contexts, states, cpu_s


def _labelled_epochs(path: Path) -> Iterator[tuple[GnssEpoch, dict[str, bool]]]:
    with gzip.open(path, "rt") as file:
        for utc_s, group in itertools.groupby(csv.DictReader(file), lambda row: row["utc_s"]):
            rows = {row["sat"]: row for row in group}
            cn0_dbhz, elevation_deg, azimuth_deg = (
                np.array([float(row[name]) for row in rows.values()])
                for name in ("cn0_dbhz", "elevation_deg", "azimuth_deg")
            )
            residual_m = np.full(len(rows), math.nan)
            view = SatelliteView(tuple(rows), cn0_dbhz, elevation_deg, azimuth_deg, residual_m)
            direct = {sat: row["los"] == "1" for sat, row in rows.items()}
            yield GnssEpoch(float(utc_s), view=view), direct


def _balanced_accuracy(pairs: list[tuple[Any, Any]]) -> float:
    totals = Counter(truth for truth, _ in pairs)
    hits = Counter(truth for truth, said in pairs if truth == said)
    return sum(hits[truth] / total for truth, total in totals.items()) / len(totals)


def _context_row(figures: dict[str, Any]) -> dict[str, float | None]:
    shares = {t: sum(figures["shares"][label] for label in group) for t, group in _COLUMNS.items()}
    return shares | {name: figures.get(name) for name in ("balanced_accuracy", "cpu_ms_per_epoch")}


def _print(title: str, table: dict[str, Any]) -> None:
    header = [
        name.replace("_", " ").capitalize().replace("Cpu", "CPU")
        for name in next(iter(table.values()), ())
    ]
    rows = [
        [name, *("" if value is None else f"{value:.3f}" for value in figures.values())]
        for name, figures in table.items()
    ]
    print_table([title, *header], rows)
