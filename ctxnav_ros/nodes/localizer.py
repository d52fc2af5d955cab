"""The localizer node: sensors and context in; pose, bound and transform out."""

import math
from dataclasses import replace
from typing import Any

from ctxnav import msg
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import FluidPressure, Imu, MagneticField, NavSatFix
from tf2_msgs.msg import TFMessage

from ctxnav_ros import measurements
from ctxnav_ros.errors import ConfigError
from ctxnav_ros.localizer.localizer import Localizer
from ctxnav_ros.nodes.base import run_node
from ctxnav_ros.nodes.publishers.outputs import Outputs
from ctxnav_ros.nodes.stage import CLOCK_GAP_S, REWIND_S, StageNode
from ctxnav_ros.results import Attitude, Estimate, Whereabouts
from ctxnav_ros.ros.messages import (
    AID_TOPIC,
    EPOCH_TOPIC,
    FIELD_TOPIC,
    FIX_TOPIC,
    IMU_TOPIC,
    ODOMETRY_TOPIC,
    PRESSURE_TOPIC,
    STATIC_TOPIC,
    WHEREABOUTS_TOPIC,
)

_REPORT_S = 1.0  # between the reports of an outage, as between the rows of a trajectory
_OUTAGE_S = 1.5
_EARLY_S = 2.0  # a result may overtake the measurement that it stems from
_CATCH_UP_S = 15.0  # of a longer gap in all inputs, only the start is filled with predictions
_MATCHERS = {
    "buildings": "shadow_matcher",
    "orthophoto": "aerial_matcher",
    "places": "place_recognizer",
}


class LocalizerNode(StageNode):
    """The shell around `Localizer`. Its outputs keep their rate in the time of the stamps."""

    def __init__(self) -> None:
        super().__init__("localizer")
        self._period_s = 1 / self.config.ros.rate_hz
        self._status = self.publisher(msg.LocalizerStatus, "localizer/status")
        self._attitude = self.publisher(msg.Attitude, "localizer/attitude")
        self._whereabouts = self.publisher(msg.Whereabouts, WHEREABOUTS_TOPIC)
        self._outputs = outputs = Outputs(self)
        decoder = self.decoder
        gnss = [
            self.measure(NavSatFix, FIX_TOPIC, decoder.fix, self._on_epoch, wake=True),
            self.measure(msg.GnssEpoch, EPOCH_TOPIC, decoder.epoch, self._on_epoch, wake=True),
        ]
        self._sensors = [
            *gnss,
            self.measure(Imu, IMU_TOPIC, self._decode_imu, self._on_imu),
            self.measure(Odometry, ODOMETRY_TOPIC, self._decode_odometry, self._on_odometry),
        ]
        self._aids = self.listen(msg.PositionAid, AID_TOPIC, self._on_aid, wake=True)
        self.needs = [*gnss, self._aids]
        # Optional, so their silence is reported only once they have spoken.
        self._barometer = self.listen(FluidPressure, PRESSURE_TOPIC, self._on_pressure)
        self._magnetometer = self.listen(MagneticField, FIELD_TOPIC, self._on_field)
        self.listen(msg.Context, "context", self._on_context, watched=True)
        self.listen(msg.MotionState, "motion", self._on_motion, watched=True)
        self._static = self.listen(TFMessage, STATIC_TOPIC, decoder.transforms, latched=True)
        self.listen(TFMessage, "/tf", outputs.transforms.add_transforms)
        self.listen(PoseWithCovarianceStamped, "initialpose", outputs.add_initial_pose)
        if looped := [s.topic_name for s in self.subscriptions if s.topic_name in outputs.topics]:
            raise ConfigError(
                f"{looped[0]} is both an input and an output, so the estimate would confirm "
                "itself; give the sensor's own topic"
            )
        self.start()

    def start(self) -> None:
        """Build the localizer."""
        self._localizer = Localizer(self.config)
        self._outputs.start()
        self._latest: Estimate | None = None
        self._output_s = self._report_s = self._epoch_s = -math.inf

    def tick(self, utc_s: float) -> None:
        """Publish the estimate for the present."""
        if utc_s < self._output_s - REWIND_S:  # a replay was paused, and the timer ran on
            self._output_s = self._report_s = -math.inf
        self._catch_up(utc_s)
        if utc_s > self._output_s + 1e-6:
            self._predict(utc_s)

    def health(self) -> tuple[list[str], dict[str, object]]:
        """Add what the estimate lacks."""
        problems, values = super().health()
        if estimate := self._latest:
            if estimate.context_stale:
                problems.append("no recent context: using the context-free baseline weighting")
            if estimate.pose:
                values["hpl_m"] = f"{estimate.pose.hpl_m:.2f}"
                problems += self._outputs.problems(estimate.utc_s)
            else:
                problems.append("no position")
            values["context"] = estimate.context
        if self._static.count:  # the robot has a description, so a gap in it is a mistake
            problems += self._unplaced()
        problems += self._unused_maps()
        localizer = self._localizer
        values |= {"restarts": localizer.restarts, "late_epochs": localizer.late_epochs}
        values |= {"aids": self._aids.count, "late_aids": localizer.late_aids}
        values |= {name: f"{value:.4g}" for name, value in localizer.calibration().items()}
        return problems, values | self._outputs.values()

    def _unused_maps(self) -> list[str]:
        given = {key: name for key, name in _MATCHERS.items() if getattr(self.config.maps, key)}
        if not (given and self.has_started):
            return []
        running = {offer.node_name for offer in self.get_publishers_info_by_topic(self._aids.topic)}
        return [
            f"maps.{key} is set, but {name} is not running; launch with {name}:=true"
            for key, name in given.items()
            if name not in running
        ]

    def _unplaced(self) -> list[str]:
        config = self.config
        settings = {
            "antenna": ("gnss.antenna_body_m", config.gnss.antenna_body_m),
            "IMU": ("imu.mounting_rpy_deg", config.imu.mounting_rpy_deg),
        }
        return [
            f"{STATIC_TOPIC} does not tie the {sensor}'s frame {frame} to {config.ros.base_frame}: "
            f"add that, or set {settings[sensor][0]}"
            for sensor, frame in self.decoder.unplaced_frames().items()
            if settings[sensor][1] is None
        ]

    def _decode_imu(self, message: Any, clock_s: float) -> measurements.ImuSample | None:
        if sample := self.decoder.imu(message, clock_s):
            self._outputs.imu = message
        return sample

    def _decode_odometry(self, message: Any, clock_s: float) -> measurements.Odometry | None:
        self._outputs.transforms.add_odometry(message)
        return self.decoder.odometry(message, clock_s)

    def _on_epoch(self, epoch: measurements.GnssEpoch) -> None:
        self._prepare(epoch.utc_s)
        if estimate := self._localizer.add_gnss(epoch):
            self._epoch_s = max(epoch.utc_s, self._output_s)  # the next may be just as late
            self._report(estimate)
            self.tick(self.now_s() or epoch.utc_s)  # a correction does not wait for the timer

    def _on_imu(self, sample: measurements.ImuSample) -> None:
        self._prepare(sample.utc_s)
        self._localizer.add_imu(sample)

    def _on_odometry(self, odometry: measurements.Odometry) -> None:
        self._prepare(odometry.utc_s)
        self._localizer.add_odometry(odometry)

    def _on_aid(self, message: Any) -> None:
        if not (aid := self.decoder.aid(message, self.arrival_s)):
            return
        ahead_s = aid.utc_s - (self.now_s() or aid.utc_s)
        if all(sensor.silent for sensor in self._sensors):  # then the aids alone tell the time
            if (step_s := (self.stream.newest_s or 0.0) - aid.utc_s) > CLOCK_GAP_S:
                self.rewind(f"the stamps of {self._aids.topic}", step_s)
            self.stream.observe(aid.utc_s, self.arrival_s)
        elif ahead_s > _EARLY_S:
            self.decoder.skipped["position aids from the future"] += 1
            return
        self._prepare(aid.utc_s)
        self._localizer.add_aid(aid)
        self.tick(self.now_s() or aid.utc_s)

    def _on_pressure(self, message: Any) -> None:
        self._barometer.watched = True
        if sample := self.decoder.pressure(message, self.arrival_s):
            self._localizer.add_pressure(sample)

    def _on_field(self, message: Any) -> None:
        self._magnetometer.watched = True
        if sample := self.decoder.field(message, self.arrival_s):
            self._localizer.add_field(sample)

    def _on_context(self, message: Any) -> None:
        if context := self.decoder.context(message, self.arrival_s):
            # It bears the stamp that its fix stated, so it moves to the host's clock as that did.
            utc_s = context.utc_s + (self.decoder.fix_clock.offset_s or 0.0)
            if self._is_current(utc_s):
                self._localizer.add_context(replace(context, utc_s=utc_s))

    def _on_motion(self, message: Any) -> None:
        motion = self.decoder.motion(message, self.arrival_s)
        if motion and self._is_current(motion.utc_s):
            self._localizer.add_motion(motion)

    def _is_current(self, utc_s: float) -> bool:
        """Tell another node's result from one that predates a rewind, and so lies in the future."""
        return self.stream.newest_s is None or utc_s < self.stream.newest_s + _EARLY_S

    def _prepare(self, utc_s: float) -> None:
        if mounting := self.decoder.new_mounting(utc_s):
            self._localizer.add_mounting(mounting)
        self._catch_up(utc_s)

    def _catch_up(self, utc_s: float) -> None:
        """Publish the outputs that the timer has missed, because the stamps outrun it."""
        if self._output_s == -math.inf:
            self._output_s = self._report_s = utc_s - self._period_s
        # Half a period of slack leaves the work to the timer whenever that keeps up.
        due_s = utc_s - 1.5 * self._period_s
        limit_s = self._output_s + _CATCH_UP_S
        while self._output_s < due_s:
            self._predict(self._output_s + self._period_s if self._output_s < limit_s else due_s)

    def _predict(self, utc_s: float) -> None:
        self._output_s = utc_s
        self._latest = estimate = self._localizer.tick(utc_s)
        self._outputs.publish(estimate)
        if self._attitude.get_subscription_count():
            self._attitude.publish(self.encoder.stamped(Attitude.of(estimate)))
        # The first report of an outage waits a little, as an epoch may just be on its way.
        if utc_s - self._report_s >= _REPORT_S and utc_s - self._epoch_s >= _OUTAGE_S:
            self._report(estimate)

    def _report(self, estimate: Estimate) -> None:
        self._report_s = max(self._report_s, estimate.utc_s)
        self._outputs.report(estimate)
        if self._whereabouts.get_subscription_count() and (where := Whereabouts.of(estimate)):
            self._whereabouts.publish(self.encoder.stamped(where))
        localizer = self._localizer
        self._status.publish(
            self.encoder.status(estimate, localizer.restarts, localizer.late_epochs)
        )


def main() -> int:
    """Run the node."""
    return run_node(LocalizerNode)
