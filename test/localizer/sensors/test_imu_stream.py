"""Frozen and clipped samples are told from coarse, repeated and noiseless ones."""

import numpy as np
import pytest

from ctxnav_ros.localizer.core.monitor import Monitor
from ctxnav_ros.localizer.sensors.imu_stream import ImuStream

HZ = 100


def samples():
    rows = np.random.default_rng(0).normal(0.0, np.repeat([0.2, 0.01], 3), (10 * HZ, 6))
    return rows + np.array([0.0, 0.0, 9.8, 0.0, 0.0, 0.2])


def screened(rows):
    """Return which samples are admitted, and the reason given at each."""
    monitor = Monitor("imu", "imu")
    stream, admitted, reasons = ImuStream(monitor), [], []
    for index, row in enumerate(rows.tolist()):
        admitted.append(stream.admits(index / HZ, row[:3], row[3:]))
        reasons.append(monitor.health.reason)
    return np.array(admitted), reasons


@pytest.mark.parametrize("axes", [slice(0, 6), slice(0, 3), slice(3, 6)])
def test_a_freeze_is_left_out_until_it_ends(axes):
    rows = samples()
    rows[300:600, axes] = rows[300, axes]
    admitted, reasons = screened(rows)
    assert admitted[:300].all()
    assert not admitted[330:600].any()
    assert reasons[400] == "frozen"
    assert admitted[900:].all()


def test_a_clipped_gyroscope_is_left_out():
    rows = samples()
    rows[300:600, 5] = np.minimum(rows[300:600, 5], 0.19)
    admitted, reasons = screened(rows)
    assert not admitted[400:600].any()
    assert reasons[500] == "saturated"
    assert admitted[900:].all()


def test_a_clipped_accelerometer_is_named_and_its_turns_are_kept():
    rows = samples()
    rows[300:600, 2] = np.minimum(rows[300:600, 2], 9.75)
    admitted, reasons = screened(rows)
    assert admitted.all()
    assert reasons[500] == "accelerometer saturated"


def deadband(rows):
    rows[300:, 3:] = 0.0
    return rows


@pytest.mark.parametrize(
    "edit",
    [
        lambda rows: np.repeat(rows[::10], 10, axis=0),
        lambda rows: np.round(rows / np.repeat([0.1, 0.01], 3)) * np.repeat([0.1, 0.01], 3),
        lambda rows: 0 * rows + rows[0],
        deadband,
    ],
    ids=["republished", "coarse", "noiseless", "deadband"],
)
def test_a_sound_but_plain_imu_is_kept(edit):
    admitted, reasons = screened(edit(samples()))
    assert admitted.all()
    assert not any(reasons)
