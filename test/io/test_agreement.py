"""A wrong sign or unit is named within one bag, and live, as it is between tables."""

from dataclasses import replace

import pytest
from input_files import read

from ctxnav_ros.config import Config
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.checks.agreement import LiveAgreement
from ctxnav_ros.io.formats.bag.writer import write_bag
from ctxnav_ros.measurements import ImuSample, Odometry
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario


@pytest.fixture(scope="module")
def drive():
    return list(Drive(Scenario(gnss="fix", duration_s=65, imu_hz=20, wheel_hz=5)).measurements())


def scaled(drive, gyro=1.0, speed=1.0):
    for each in drive:
        if isinstance(each, ImuSample):
            yield replace(each, gyro_radps=each.gyro_radps * [1, 1, gyro])
        elif isinstance(each, Odometry):
            yield replace(each, forward_mps=each.forward_mps * speed)
        else:
            yield each


def read_as_bag(measurements, path):
    write_bag(path, measurements, Config())
    read(path)


def test_a_sound_bag_draws_no_warning(drive, tmp_path, caplog):
    read_as_bag(drive, tmp_path / "bag")
    assert not caplog.messages


def test_a_bag_names_its_reversed_gyro_and_not_its_odometry(drive, tmp_path, caplog):
    read_as_bag(scaled(drive, gyro=-1), bag := tmp_path / "bag")
    (warning,) = caplog.messages
    assert warning.startswith(f"the IMU in {bag} turns left where GNSS in {bag} turns right")


def test_a_bag_with_a_gyro_in_degrees_is_refused(drive, tmp_path):
    with pytest.raises(InputError, match=r"the IMU in .* degrees per second"):
        read_as_bag(scaled(drive, gyro=57.3), tmp_path / "bag")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({}, []),
        ({"gyro": -1}, ["the IMU turns left"]),
        ({"gyro": 57.3}, ["degrees per second"]),
        ({"speed": 3.6}, ["km/h"]),
    ],
)
def test_live_samples_are_judged_as_they_come(drive, fault, words, caplog):
    agreement = LiveAgreement()
    for each in scaled(drive, **fault):
        agreement.add(each)
    assert all(word in found for word, found in zip(words, agreement.faults, strict=True))
    assert len(caplog.messages) == len(words)
