"""Trains the line-of-sight model: python -m training.line_of_sight DATA --out FILE.onnx."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ctxnav_ros.context.features import signal_features
from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.indicators import GnssIndicators
from training import command
from training.gnss import data as gnss_data
from training.gnss import range_errors
from training.gnss.recipe import Recipe
from training.gnss.small_network import Examples

_SIGNALS_PER_RECORDING = 4000
_TABLE_WEIGHT = 0.5  # range errors are what the localizer meets, and only they come with Doppler


def collect(data: Path, seed: int) -> dict[str, Examples]:
    """Return examples from the tables in los_labels/, and the recordings that have a truth."""
    examples = {}
    for path in sorted(data.glob("los_labels/*.csv*")):
        epochs, direct = gnss_data.labelled_signals(path)
        labels = {key: (float(not label), float(label)) for key, label in direct.items()}
        name = path.name.split(".")[0]
        examples[name] = _examples(gnss_data.indicate(epochs), labels, _TABLE_WEIGHT, seed)
    for folder in gnss_data.recordings(data):
        name, truth = folder.name, folder / "truth.csv"
        # A recording's own labels beat inferred ones.
        if truth.exists() and name not in examples and name not in gnss_data.OFFSET_TRUTH:
            epochs = [epoch for epoch in gnss_data.read_epochs(folder) if epoch.signals]
            indicators = gnss_data.indicate(epochs)
            if labels := range_errors.likelihoods(epochs, indicators, truth):
                examples[name] = _examples(indicators, labels, 1.0, seed)
    if not examples:
        raise InputError(f"{data}: has no los_labels/*.csv, nor raw signals with gnss/*/truth.csv")
    return examples


def _examples(
    indicators: Iterable[GnssIndicators],
    labels: Mapping[tuple[float, str], tuple[float, float]],
    weight: float,
    seed: int,
) -> Examples:
    rows = [
        (*row, *labels[epoch.utc_s, sat])
        for epoch in indicators
        if epoch.sats
        for sat, row in zip(epoch.sats, signal_features(epoch).tolist(), strict=True)
        if (epoch.utc_s, sat) in labels
    ]
    table = np.random.default_rng(seed).permutation(rows)[:_SIGNALS_PER_RECORDING]
    return Examples(table[:, :-2], table[:, -2:], np.full(len(table), weight / len(table)))


RECIPE = Recipe(collect, units=6, decay=1e-3)

if __name__ == "__main__":
    command.run(RECIPE.main)
