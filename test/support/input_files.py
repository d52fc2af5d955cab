"""Helpers for the readers' tests: reading, comparing, and writing NMEA sentences."""

import dataclasses
import functools
import operator

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.io.recording import open_recording


def read(*paths):
    """Return all measurements and the counts of what was skipped."""
    recording = open_recording(paths, Config())
    return list(recording.measurements()), recording.skipped


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_same(measurements, expected):
    np.testing.assert_equal(
        [dataclasses.asdict(m) for m in measurements], [dataclasses.asdict(m) for m in expected]
    )


def by_signal(signals, values):
    return dict(zip(zip(signals.sats, signals.bands.tolist(), strict=True), values, strict=True))


def first_epochs(path, count):
    """Return a RINEX 3 file's header and its first epochs, each as text."""
    header, *epochs = path.read_text().split("\n>")[: count + 1]
    return header + "\n", [f">{epoch}\n" for epoch in epochs]


def sentence(body):
    return f"${body}*{functools.reduce(operator.xor, body.encode()):02X}\r\n".encode()
