"""One pass over measurements, which counts what each sensor gives."""

import logging
import math
from collections import Counter, defaultdict
from enum import StrEnum

import numpy as np

from ctxnav_ros.doctor.cadence import Cadence
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.checks.traces import Traces
from ctxnav_ros.measurements import (
    Camera,
    Frame,
    GnssEpoch,
    ImuSample,
    MagneticField,
    Measurement,
    Mounting,
    Odometry,
    Pressure,
    SatelliteView,
    Signals,
)
from ctxnav_ros.report.tally import Tally

_LOG = logging.getLogger(__name__)


class Sensor(StrEnum):
    """What a recording can hold, as the user is told."""

    FIXES = "fixes"
    SATELLITES = "satellite view"
    SIGNALS = "raw signals"
    IMU = "IMU"
    ODOMETRY = "odometry"
    BAROMETER = "barometer"
    MAGNETOMETER = "magnetometer"
    SKY = "sky camera"
    FRONT = "front camera"
    DOWN = "down camera"


GNSS = (Sensor.FIXES, Sensor.SATELLITES, Sensor.SIGNALS)

_CAMERAS = {Camera.SKY: Sensor.SKY, Camera.FRONT: Sensor.FRONT, Camera.DOWN: Sensor.DOWN}
_FRAMES_TO_TRY = 5


class SensorSurvey:
    """What has been seen of each sensor so far."""

    def __init__(self) -> None:
        self.cadences: defaultdict[Sensor, Cadence] = defaultdict(Cadence)
        self.traces = Traces()
        self.mounting: Mounting | None = None
        # How many records, or signals, have each optional part.
        self.parts: defaultdict[Sensor, Counter[str]] = defaultdict(Counter)
        self.signals = 0
        self.bands: set[int] = set()
        self.strongest_dbhz = Tally()  # of each view
        self.pictures: dict[Sensor, str] = {}
        # By system, summed over epochs: satellites that are received, and those with a signal.
        self.received: Counter[str] = Counter()
        self.ranged: Counter[str] = Counter()

    def add(self, measurement: Measurement) -> None:
        """Take the next measurement."""
        utc_s = measurement.utc_s
        self.traces.add(measurement)
        match measurement:
            case ImuSample():
                self.cadences[Sensor.IMU].add(utc_s)
            case Odometry():
                has_turn = math.isfinite(measurement.yaw_rate_radps)
                self._count(Sensor.ODOMETRY, utc_s, {"yaw rate": has_turn})
            case Pressure():
                self.cadences[Sensor.BAROMETER].add(utc_s)
            case MagneticField():
                self.cadences[Sensor.MAGNETOMETER].add(utc_s)
            case Mounting():
                self.mounting = measurement
            case Frame():
                self._add_frame(measurement)
            case GnssEpoch():
                self._add_epoch(measurement)

    def _count(self, sensor: Sensor, utc_s: float, parts: dict[str, int]) -> None:
        self.cadences[sensor].add(utc_s)
        self.parts[sensor].update(parts)

    def _add_epoch(self, epoch: GnssEpoch) -> None:
        if fix := epoch.fix:
            parts: dict[str, int] = {
                "height": math.isfinite(fix.height_m),
                "accuracy": fix.sigma_enu_m is not None,
                "velocity": fix.velocity_enu_mps is not None,
            }
            self._count(Sensor.FIXES, epoch.utc_s, parts)
        if epoch.view:
            self._add_view(epoch.utc_s, epoch.view)
        if epoch.signals:
            self._add_signals(epoch.utc_s, epoch.signals, epoch.view)

    def _add_view(self, utc_s: float, view: SatelliteView) -> None:
        has_directions = bool(np.isfinite(view.elevation_deg).any())
        self._count(Sensor.SATELLITES, utc_s, {"directions": has_directions})
        if strongest_dbhz := view.cn0_dbhz.max(initial=0):
            self.strongest_dbhz.add(strongest_dbhz)

    def _add_signals(self, utc_s: float, signals: Signals, view: SatelliteView | None) -> None:
        columns = {
            "Doppler": signals.range_rate_mps,
            "carrier phase": signals.carrier_m,
            "C/N0": signals.cn0_dbhz,
        }
        parts = {name: int(np.isfinite(column).sum()) for name, column in columns.items()}
        self._count(Sensor.SIGNALS, utc_s, parts)
        self.signals += len(signals.sats)
        self.bands.update(signals.bands.tolist())
        ranged = set(signals.sats)
        heard = {s for s, cn0 in zip(view.sats, view.cn0_dbhz, strict=True) if cn0} if view else ()
        self.ranged.update(sat[0] for sat in ranged)
        self.received.update(sat[0] for sat in ranged.union(heard))

    def _add_frame(self, frame: Frame) -> None:
        sensor = _CAMERAS[frame.camera]
        self._count(sensor, frame.utc_s, {"calibration": frame.calibration is not None})
        if sensor not in self.pictures and self.cadences[sensor].count <= _FRAMES_TO_TRY:
            from ctxnav_ros.vision.frames import pixels  # here, so that no camera means no OpenCV

            try:
                height, width, _ = pixels(frame).shape
            except InputError as error:
                _LOG.warning("a frame of the %s cannot be used: %s", sensor, error)
            else:
                self.pictures[sensor] = f"{width} x {height} pixels"
