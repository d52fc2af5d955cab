"""The localizer: stamped measurements and contexts in, estimates out."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ctxnav_ros.config import Config
from ctxnav_ros.errors import SolverError
from ctxnav_ros.localizer.core.batch import Batch
from ctxnav_ros.localizer.core.interval import SensorLog
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.rig import resolve_rig
from ctxnav_ros.localizer.core.smoother import solver_errors
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.localizer.course import Course
from ctxnav_ros.localizer.estimator import KEYFRAME_S, Track
from ctxnav_ros.localizer.output import body_pose, calibration
from ctxnav_ros.localizer.sensors.aids import aided_state
from ctxnav_ros.localizer.sensors.gnss.sensor import first_state
from ctxnav_ros.localizer.sensors.gnss.signal_factors import RangeTerm
from ctxnav_ros.localizer.shadows import Shadows
from ctxnav_ros.measurements import (
    SAME_EPOCH_S,
    GnssEpoch,
    ImuSample,
    MagneticField,
    Mounting,
    Odometry,
    Pressure,
    Signals,
)
from ctxnav_ros.results import (
    AidSource,
    Context,
    ContextLabel,
    Estimate,
    MotionState,
    Pose,
    PositionAid,
    SatelliteWeights,
)

_log = logging.getLogger(__name__)

_COAST_S = 10.0  # with nothing to carry it, a position is reported for this long
_ABANDON_S = 200.0  # and the track is kept for this long, for the sake of its calibration
_VAGUEST_START_M = 150.0  # a vaguer aid would claim the certainty of a new track's prior


class Localizer:
    """Fuses GNSS, aids, IMU and odometry in a fixed-lag smoother, weighted by the context."""

    def __init__(self, config: Config) -> None:
        """Start with no position; the first usable GNSS epoch or aid gives one."""
        self._config = config
        self._counts_steps = PLATFORMS[config.platform].walks
        self._sensors = SensorLog(counts_steps=self._counts_steps)
        self._rig = resolve_rig(config)
        self._track: Track | None = None
        self._context: Context | None = None
        self._batch: Batch | None = None
        self._shadows, self._batch_shadows = Shadows(), Shadows()
        self.restarts = 0
        self.late_epochs = 0
        self.late_aids = 0

    def add_gnss(self, epoch: GnssEpoch) -> Estimate | None:
        """Fuse an epoch at its own time. Return the newest estimate, or None if it is too late."""
        if epoch.signals is not None and not epoch.signals.sats:
            epoch = replace(epoch, signals=None)
        self._catch_up(epoch.utc_s)
        if self._track is None and (start := first_state(epoch)):
            self._track = self._start_track(start, epoch.signals)
        if self._track is not None and (epoch.fix or epoch.signals):
            with self._restart_on_failure():
                if not self._track.add_gnss(epoch, self._context_at(epoch.utc_s)):
                    self.late_epochs += 1
                    return None
        newest_s = self._track.newest.utc_s if self._track else epoch.utc_s
        return self.tick(newest_s if newest_s > epoch.utc_s + SAME_EPOCH_S else epoch.utc_s)

    def add_aid(self, aid: PositionAid) -> None:
        """Fuse a position aid at its own time. It starts a track if there is none."""
        if aid.source is AidSource.SHADOW:
            self._shadows.add(aid)
            if self._batch is not None:
                self._batch_shadows.add(aid)
            return
        if self._track is not None and aid.utc_s - self._track.newest.utc_s > KEYFRAME_S:
            self._catch_up(aid.utc_s)
        if self._track is None:
            if not aid.cov_en_m2.trace() < _VAGUEST_START_M**2:
                return
            self._track = self._start_track(aided_state(aid), None)
            aid = replace(aid, novelty=1.0)  # this track holds none of the source's earlier aids
        with self._restart_on_failure():
            self.late_aids += not self._track.add_aid(aid)

    def add_context(self, context: Context) -> None:
        """Use a context for the epochs to come, and reweight those that it describes."""
        if not self._config.context.enabled:
            return
        self._context = context
        if self._track is not None:
            with self._restart_on_failure():
                self._track.add_context(context)
        self._catch_up(context.utc_s)

    def add_imu(self, sample: ImuSample) -> None:
        """Keep an IMU sample for the next keyframe."""
        self._sensors.add_imu(sample)
        self._catch_up(sample.utc_s)

    def add_odometry(self, sample: Odometry) -> None:
        """Keep an odometry sample for the next keyframe."""
        self._sensors.add_odometry(sample)
        self._catch_up(sample.utc_s)

    def add_pressure(self, sample: Pressure) -> None:
        """Keep a barometer sample for the next keyframe."""
        self._sensors.add_pressure(sample)

    def add_field(self, sample: MagneticField) -> None:
        """Keep a magnetometer sample for the next keyframe, on a platform that can trust it."""
        if PLATFORMS[self._config.platform].compass or self._counts_steps:
            self._sensors.add_field(sample)

    def add_motion(self, motion: MotionState) -> None:
        """Keep the motion gate's verdict for the next keyframe."""
        self._sensors.add_motion(motion)

    def add_mounting(self, mounting: Mounting) -> None:
        """Use static transforms for whatever the parameters leave unset."""
        self._rig = resolve_rig(self._config, mounting)
        if self._track is not None:
            self._track.rig = self._rig

    def tick(self, utc_s: float) -> Estimate:
        """Return the estimate carried forward to this time, without adding to the graph."""
        pose = None
        if self._track is not None and utc_s - self._track.newest.utc_s <= _COAST_S:
            with self._restart_on_failure():
                pose = self._pose(self._track.predict(utc_s), self._track.course)
        context = self._context_at(utc_s)
        estimate = Estimate(
            utc_s=utc_s,
            pose=pose,
            context=context.label if context else ContextLabel.UNKNOWN,
            context_stale=context is None and self._config.context.enabled,
            satellites=_satellites(self._track.newest, utc_s) if self._track else None,
        )
        return self._shadows.fused(estimate, self._rig)

    def calibration(self) -> dict[str, float]:
        """Return the delays, scale and mounting that the data have revealed so far."""
        return calibration(self._track.newest) if self._track else {}

    def smooth_into(self, sink: Callable[[Estimate], object]) -> None:
        """Also solve the recording in batch. Call this first, and `finish` last."""
        course = Course(self._config)

        def deliver(keyframe: Keyframe) -> None:
            course.follow(keyframe)
            label = keyframe.context.label if keyframe.context else ContextLabel.UNKNOWN
            pose, satellites = self._pose(keyframe, course), _satellites(keyframe, keyframe.utc_s)
            estimate = Estimate(keyframe.utc_s, pose, label, False, satellites)
            sink(self._batch_shadows.fused(estimate, self._rig))

        self._batch = Batch(deliver)

    def finish(self) -> None:
        """Deliver the rest of the smoothed estimates. No input may follow."""
        if self._track is not None:
            self._track.close()

    def _start_track(self, start: State, raw: Signals | None) -> Track:
        track = Track(self._config, self._sensors, self._rig, start, raw)
        track.batch = self._batch
        return track

    def _abandon_track(self) -> None:
        self.finish()
        self._track = None

    def _pose(self, keyframe: Keyframe, course: Course) -> Pose | None:
        carried = keyframe.utc_s - keyframe.supported_s <= _COAST_S
        return body_pose(keyframe, self._rig, course.heading) if carried else None

    def _context_at(self, utc_s: float) -> Context | None:
        """Return the newest context, unless the classifier has fallen silent."""
        age_s = abs(utc_s - self._context.utc_s) if self._context else math.inf
        return self._context if age_s <= self._config.context.timeout_s else None

    def _catch_up(self, utc_s: float) -> None:
        """Carry the graph through an outage, staying far enough behind for a late epoch."""
        if self._track is None:
            return
        if utc_s - self._track.newest.supported_s > _ABANDON_S:
            self._abandon_track()
        elif self._track.has_work(until_s := utc_s - self._config.localizer.max_latency_s):
            with self._restart_on_failure():
                self._track.catch_up(until_s)

    @contextmanager
    def _restart_on_failure(self) -> Iterator[None]:
        try:
            with solver_errors():
                yield
        except SolverError as error:
            self.restarts += 1
            _log.warning("The solver failed (%s); restarting from the last good state.", error)
            if self._track is not None and not self._track.restart():
                self._abandon_track()


def _satellites(keyframe: Keyframe, utc_s: float) -> SatelliteWeights | None:
    ranges = keyframe.terms.get("ranges")
    current = abs(keyframe.utc_s - utc_s) <= SAME_EPOCH_S
    return ranges.satellite_weights() if current and isinstance(ranges, RangeTerm) else None
