"""Recordings as the localizer gets them, so that it can be run on them many times."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.evaluation import errors_and_bounds_m
from ctxnav_ros.gnss.indicator import GnssIndicator
from ctxnav_ros.io.tracks import Track, read_track
from ctxnav_ros.localizer.localizer import Localizer
from ctxnav_ros.measurements import Array, GnssEpoch
from ctxnav_ros.motion.gate import MotionGate
from ctxnav_ros.results import Context, Estimate, MotionState
from training.gnss import data as gnss_data

_MOST_EPOCHS = 500
_LEAST_EPOCHS = 60  # of the truth


class _Epoch(NamedTuple):
    signals: GnssEpoch
    motion: MotionState | None
    context: Context


class Stretch(NamedTuple):
    """Some minutes of raw signals at 1 Hz, with what the earlier stages made of them."""

    name: str  # of its recording
    epochs: list[_Epoch]
    truth: Track

    def run(self, config: Config) -> tuple[Array, Array]:
        """Return the errors and bounds in metres of a localizer that starts here."""
        localizer, estimates = Localizer(config), []
        for signals, motion, context in self.epochs:
            if motion:
                localizer.add_motion(motion)
            localizer.add_context(context)
            estimates.append(localizer.add_gnss(signals))
        errors_m, bounds_m = errors_and_bounds_m(as_track(filter(None, estimates)), self.truth)
        return errors_m[np.isfinite(errors_m)], bounds_m[np.isfinite(errors_m)]


def stretches_of(folder: Path, config: Config) -> list[Stretch]:
    """Cut a recording into even stretches. One without raw signals or a truth gives none."""
    if not (folder / "truth.csv").exists() or folder.name in gnss_data.OFFSET_TRUTH:
        return []
    truth, epochs = read_track(folder / "truth.csv"), list(_classified(folder, config))
    count, stretches = math.ceil(len(epochs) / _MOST_EPOCHS), []
    for index in range(count):
        part = epochs[index * len(epochs) // count : (index + 1) * len(epochs) // count]
        inside = (truth.utc_s > part[0].signals.utc_s) & (truth.utc_s < part[-1].signals.utc_s)
        if inside.sum() >= _LEAST_EPOCHS:
            stretches.append(Stretch(folder.name, part, truth))
    return stretches


def as_track(estimates: Iterable[Estimate]) -> Track:
    """Return the estimates that have a position."""
    rows = [
        (estimate.utc_s, pose.lat_deg, pose.lon_deg, pose.height_m, pose.hpl_m)
        for estimate in estimates
        if (pose := estimate.pose)
    ]
    return Track(*np.reshape(rows, (-1, 5)).T)


def _classified(folder: Path, config: Config) -> Iterator[_Epoch]:
    indicator, gate = GnssIndicator(config), MotionGate(config)
    classifier = ContextClassifier(config)
    raw = (epoch for epoch in gnss_data.read_epochs(folder) if epoch.signals)
    for epoch in gnss_data.Receiver(period_s=1.0).hears(raw):
        signals = GnssEpoch(epoch.utc_s, signals=epoch.signals)
        if indicators := indicator.add_gnss(signals):
            if motion := gate.add_indicators(indicators):
                classifier.add_motion(motion)
            yield _Epoch(signals, motion, classifier.add_indicators(indicators))
