"""A phone's IMU, magnetometer and barometer rows, moved from its boot clock onto UTC."""

import math
import statistics
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ctxnav_ros.io.checks import limits
from ctxnav_ros.io.formats.android.rows import NS, Row
from ctxnav_ros.measurements import (
    PRESSURE_PA,
    GnssEpoch,
    ImuSample,
    MagneticField,
    Measurement,
    Pressure,
)

# Per kind of row: the columns of its values and of their biases, for each axis.
_VECTORS = {
    "accel": ("accel{}mps2", ""),
    "uncalaccel": ("uncalaccel{}mps2", "bias{}mps2"),
    "gyro": ("gyro{}radpersec", ""),
    "uncalgyro": ("uncalgyro{}radpersec", "drift{}radpersec"),
    "mag": ("mag{}microt", ""),
    "uncalmag": ("uncalmag{}microt", "bias{}microt"),
}
_COLUMNS = {
    kind: [[name.format(axis) for axis in "xyz"] for name in names]
    for kind, names in _VECTORS.items()
}
SENSOR_KINDS = frozenset([*_VECTORS, "pressure"])

_POSSIBLE_SIZES = {
    "accel": (0.0, limits.MAX_ACCEL_MPS2),
    "gyro": (-1.0, limits.MAX_TURN_RADPS),
    "mag": limits.FIELD_T,
    "pressure": PRESSURE_PA,
}
_TIES = 9  # their median outvotes a late delivery
_SLEW_S = 5e-4  # per tie: more than a crystal drifts, less than lies between two samples
_JUMP_S = 1.0
_MAX_HOLD_S = 0.25


class SensorValue(NamedTuple):
    """One row's values in SI units."""

    utc_s: float
    sensor: str
    values: list[float]


def boot_s(row: Row) -> float:
    """Return a row's time since the phone started. NaN: not stated."""
    name = "chipsetelapsedrealtimenanos" if row.kind == "raw" else "elapsedrealtimenanos"
    return (row.number(name) or math.nan) / NS


class Sensors:
    """Reads sensor rows, and stamps them by GNSS: the phone's own UTC can be seconds off."""

    def __init__(self, boot_utc_s: float, skipped: Counter[str]) -> None:
        """Start from a first estimate of when the phone started. NaN: GNSS never tells."""
        self._boot_utc_s, self._skipped = boot_utc_s, skipped
        self._ties_s = deque([boot_utc_s], _TIES)
        self._biases: dict[str, list[float]] = {}

    def tie(self, boot_utc_s: float) -> None:
        """Follow the boot clock's drift by one more estimate."""
        self._ties_s.append(boot_utc_s)
        off_s = statistics.median_low(self._ties_s) - self._boot_utc_s
        self._boot_utc_s += off_s if abs(off_s) > _JUMP_S else min(max(off_s, -_SLEW_S), _SLEW_S)

    def read(self, row: Row) -> SensorValue | None:
        """Return a row's values. Raise ValueError if it is damaged."""
        if "uncal" + row.kind in self._biases:
            return None  # the same sample twice
        sensor = row.kind.removeprefix("uncal")
        values = self._pressure_pa(row) if sensor == "pressure" else self._vector(row, sensor)
        utc_s = boot_s(row) + self._boot_utc_s
        utc_s = row.whole("utctimemillis") / 1e3 if math.isnan(utc_s) else utc_s
        low, high = _POSSIBLE_SIZES[sensor]
        if low < math.hypot(*values) < high and 0 < utc_s < limits.MAX_UTC_S:
            return SensorValue(utc_s, sensor, values)
        self._skipped["GnssLogger rows with impossible values"] += 1
        return None

    def _vector(self, row: Row, sensor: str) -> list[float]:
        names, bias_names = _COLUMNS[row.kind]
        # Android revises a bias in steps, which the localizer would take for motion. It gets the
        # first, and estimates the rest. A magnetometer is of no use without the newest.
        if row.kind not in self._biases or sensor == "mag":
            self._biases[row.kind] = [row.number(name, 0.0) for name in bias_names]
        unit = 1e-6 if sensor == "mag" else 1.0
        pairs = zip(names, self._biases[row.kind], strict=True)
        return [(row.number(name) - bias) * unit for name, bias in pairs]

    def _pressure_pa(self, row: Row) -> list[float]:
        name = next((name for name in row.columns if name.startswith("pressure")), "")
        return [row.number(name) * 100]


def as_measurements(records: Iterable[SensorValue | GnssEpoch]) -> Iterator[Measurement]:
    """Turn values in time order into measurements, with an IMU sample per gyroscope row."""
    accels: list[list[float]] = []
    accel_s = gyro_s = -math.inf
    for record in records:
        if isinstance(record, GnssEpoch):
            yield record
        elif record.sensor == "accel":
            goes_on = accel_s > gyro_s > record.utc_s - _MAX_HOLD_S
            accels, accel_s = [*accels, record.values] if goes_on else [record.values], record.utc_s
        elif record.sensor == "gyro":
            if record.utc_s > gyro_s and record.utc_s - accel_s < _MAX_HOLD_S:
                accel_mps2 = [sum(axis) / len(accels) for axis in zip(*accels, strict=True)]
                yield ImuSample(record.utc_s, np.array(accel_mps2), np.array(record.values))
            gyro_s = record.utc_s
        elif record.sensor == "mag":
            yield MagneticField(record.utc_s, np.array(record.values))
        else:
            yield Pressure(record.utc_s, record.values[0])
