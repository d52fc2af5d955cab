"""Measurements and results as ROS messages."""

import math

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.measurements import (
    Array,
    Fix,
    FixQuality,
    Frame,
    GnssEpoch,
    ImuSample,
    MagneticField,
    Measurement,
    Mounting,
    Odometry,
    Pressure,
)
from ctxnav_ros.results import (
    Attitude,
    Context,
    Estimate,
    MapView,
    MotionState,
    PositionAid,
    SceneView,
    SkyView,
    Whereabouts,
)
from ctxnav_ros.ros import messages
from ctxnav_ros.ros.camera_messages import frame_messages
from ctxnav_ros.ros.messages import Factory, Message
from ctxnav_ros.ros.records import to_message

_Result = (
    GnssIndicators
    | MotionState
    | Context
    | SkyView
    | SceneView
    | Attitude
    | MapView
    | PositionAid
    | Whereabouts
)

IMU_FRAME = "imu_link"

_NO_FIX, _FIX, _SBAS_FIX, _GBAS_FIX = -1, 0, 1, 2
_STATUS = {
    FixQuality.DIFFERENTIAL: _SBAS_FIX,
    FixQuality.RTK_FLOAT: _GBAS_FIX,
    FixQuality.RTK_FIXED: _GBAS_FIX,
}
_DIAGONAL_KNOWN = 2
_NOT_MEASURED = 1e6  # a variance
_MAX_STEP_S = 1.0  # of dead reckoning; the path through a longer gap is unknown


class Encoder:
    """Builds messages for rclpy, or through `make` for a bag."""

    def __init__(self, config: Config, make: Factory = messages.make_generated) -> None:
        self._config = config
        self._make = make
        self._antenna_frame = config.ros.receiver.frame
        self._odometry_s = -math.inf
        self._odom_position_m = np.zeros(3)
        self._odom_yaw_rad = 0.0
        self._cameras: dict[str, object] = {}  # the mountings that have been sent

    def time(self, utc_s: float) -> Message:
        """Return a builtin_interfaces/Time."""
        whole_s = math.floor(utc_s)
        carry, nanosec = divmod(round((utc_s - whole_s) * 1e9), 10**9)
        return self._make("builtin_interfaces/Time", sec=whole_s + carry, nanosec=nanosec)

    def header(self, utc_s: float, frame_id: str = "") -> Message:
        """Return a std_msgs/Header."""
        return self._make("std_msgs/Header", stamp=self.time(utc_s), frame_id=frame_id)

    def measurement(self, measurement: Measurement) -> list[tuple[str, Message]]:
        """Return the topics and messages that carry a measurement. May raise FrameError."""
        if isinstance(measurement, ImuSample):
            return [(messages.IMU_TOPIC, self.imu(measurement))]
        if isinstance(measurement, Odometry):
            return [(messages.ODOMETRY_TOPIC, self.odometry(measurement))]
        if isinstance(measurement, Pressure):
            return [(messages.PRESSURE_TOPIC, self.pressure(measurement))]
        if isinstance(measurement, MagneticField):
            return [(messages.FIELD_TOPIC, self.field(measurement))]
        if isinstance(measurement, Mounting):
            return [(messages.STATIC_TOPIC, self.transforms(measurement))]
        if isinstance(measurement, Frame):
            return self._frame(measurement)
        published = [(messages.EPOCH_TOPIC, self.epoch(measurement, measurement.utc_s))]
        if measurement.fix:
            published.append((messages.FIX_TOPIC, self.fix(measurement.utc_s, measurement.fix)))
        return published

    def epoch(self, epoch: GnssEpoch, gnss_utc_s: float | None = None) -> Message:
        """Return a ctxnav/GnssEpoch. The epoch's own stamp is on the host's clock."""
        parts: dict[str, object] = {}
        for name, kind in (("fix", "GnssFix"), ("view", "SatelliteView"), ("signals", "Signals")):
            if part := getattr(epoch, name):
                parts |= {f"has_{name}": True, name: to_message(self._make, kind, part)}
        header = self.header(epoch.utc_s, self._antenna_frame)
        gnss_time = self.time(gnss_utc_s or 0.0)
        return self._make("ctxnav/GnssEpoch", header=header, gnss_time=gnss_time, **parts)

    def status(self, estimate: Estimate, restarts: int, late_epochs: int) -> Message:
        """Return a ctxnav/LocalizerStatus."""
        pose, weights = estimate.pose, estimate.satellites
        extra = (
            {"satellites": to_message(self._make, "SatelliteWeights", weights)} if weights else {}
        )
        return self._make(
            "ctxnav/LocalizerStatus",
            header=self.header(estimate.utc_s, self._config.ros.map_frame),
            hpl_m=float(pose.hpl_m) if pose else math.inf,
            heading_known=pose is not None and pose.enu_from_body is not None,
            context=estimate.context.value,
            context_stale=bool(estimate.context_stale),
            restarts=restarts,
            late_epochs=late_epochs,
            **extra,
        )

    def fix(self, utc_s: float, fix: Fix | None) -> Message:
        """Return a sensor_msgs/NavSatFix."""
        status = _STATUS.get(fix.quality, _FIX) if fix else _NO_FIX
        fix = fix or Fix(math.nan, math.nan, math.nan)
        sigma_m = np.zeros(3) if fix.sigma_enu_m is None else fix.sigma_enu_m
        return self._make(
            "sensor_msgs/NavSatFix",
            header=self.header(utc_s, self._antenna_frame),
            status=self._make("sensor_msgs/NavSatStatus", status=status),
            latitude=float(fix.lat_deg),
            longitude=float(fix.lon_deg),
            altitude=float(fix.height_m),
            position_covariance=_diagonal(*sigma_m**2),
            position_covariance_type=0 if fix.sigma_enu_m is None else _DIAGONAL_KNOWN,
        )

    def imu(self, sample: ImuSample) -> Message:
        """Return a sensor_msgs/Imu without an orientation."""
        return self._make(
            "sensor_msgs/Imu",
            header=self.header(sample.utc_s, IMU_FRAME),
            orientation_covariance=[-1.0] + [0.0] * 8,
            angular_velocity=self._vector(sample.gyro_radps),
            linear_acceleration=self._vector(sample.accel_mps2),
        )

    def pressure(self, sample: Pressure) -> Message:
        """Return a sensor_msgs/FluidPressure."""
        header = self.header(sample.utc_s, self._config.ros.base_frame)
        return self._make(messages.PRESSURE, header=header, fluid_pressure=sample.pressure_pa)

    def field(self, sample: MagneticField) -> Message:
        """Return a sensor_msgs/MagneticField."""
        header = self.header(sample.utc_s, IMU_FRAME)
        return self._make(
            messages.FIELD, header=header, magnetic_field=self._vector(sample.field_t)
        )

    def odometry(self, odometry: Odometry) -> Message:
        """Return a nav_msgs/Odometry, with a pose dead-reckoned from the earlier calls."""
        make, ros = self._make, self._config.ros
        linear = [odometry.forward_mps, odometry.left_mps, odometry.up_mps]
        stated = np.array([*linear, math.nan, math.nan, odometry.yaw_rate_radps])
        absent = np.isnan(stated)
        rates = np.where(absent, 0.0, stated)
        variances = np.where(absent, _NOT_MEASURED, self._config.odometry.speed_sigma_mps**2)
        twist = make(
            "geometry_msgs/Twist", linear=self._vector(rates[:3]), angular=self._vector(rates[3:])
        )
        return make(
            "nav_msgs/Odometry",
            header=self.header(odometry.utc_s, ros.odom_frame),
            child_frame_id=ros.base_frame,
            pose=make("geometry_msgs/PoseWithCovariance", pose=self._reckon(odometry.utc_s, rates)),
            twist=make(
                "geometry_msgs/TwistWithCovariance", twist=twist, covariance=_diagonal(*variances)
            ),
        )

    def transforms(self, mounting: Mounting) -> Message:
        """Return a tf2_msgs/TFMessage that places the antenna and the IMU, as far as known."""
        places = []
        if mounting.antenna_body_m is not None:
            places.append((self._antenna_frame, np.eye(3), mounting.antenna_body_m))
        if mounting.body_from_imu is not None:
            offset_m = np.zeros(3) if mounting.imu_body_m is None else mounting.imu_body_m
            places.append((IMU_FRAME, mounting.body_from_imu, offset_m))
        return self._static(mounting.utc_s, places)

    def stamped(self, record: _Result) -> Message:
        """Return a stage's result as the message of the same name."""
        header = self.header(record.utc_s)
        return to_message(self._make, type(record).__name__, record, header=header)

    def _static(self, utc_s: float, places: list[tuple[str, Array, Array]]) -> Message:
        transforms = [
            self._make(
                "geometry_msgs/TransformStamped",
                header=self.header(utc_s, self._config.ros.base_frame),
                child_frame_id=frame,
                transform=self._make(
                    "geometry_msgs/Transform",
                    translation=self._vector(offset_m),
                    rotation=self._quaternion(*_quaternion_xyzw(rotation)),
                ),
            )
            for frame, rotation, offset_m in places
        ]
        return self._make("tf2_msgs/TFMessage", transforms=transforms)

    def _frame(self, frame: Frame) -> list[tuple[str, Message]]:
        name, rotation = f"{frame.camera}_optical", frame.body_from_camera
        published = frame_messages(self._make, frame, self.header(frame.utc_s, name))
        if rotation is not None and self._cameras.get(name) != rotation.tolist():
            self._cameras[name] = rotation.tolist()
            transforms = self._static(frame.utc_s, [(name, rotation, np.zeros(3))])
            published.insert(0, (messages.STATIC_TOPIC, transforms))
        return published

    def _reckon(self, utc_s: float, rates: Array) -> Message:
        forward, left, up, _, _, turn = rates * min(max(utc_s - self._odometry_s, 0), _MAX_STEP_S)
        if self._odometry_s > -math.inf:
            midway_rad = self._odom_yaw_rad + turn / 2
            cos, sin = math.cos(midway_rad), math.sin(midway_rad)
            self._odom_position_m += (cos * forward - sin * left, sin * forward + cos * left, up)
            self._odom_yaw_rad += turn
        self._odometry_s, half_rad = utc_s, self._odom_yaw_rad / 2
        return self._make(
            "geometry_msgs/Pose",
            position=self._vector(self._odom_position_m, "Point"),
            orientation=self._quaternion(0.0, 0.0, math.sin(half_rad), math.cos(half_rad)),
        )

    def _vector(self, vector: Array, kind: str = "Vector3") -> Message:
        x, y, z = map(float, vector.tolist())
        return self._make(f"geometry_msgs/{kind}", x=x, y=y, z=z)

    def _quaternion(self, x: float, y: float, z: float, w: float) -> Message:
        return self._make("geometry_msgs/Quaternion", x=x, y=y, z=z, w=w)


def _diagonal(*variances: float) -> list[float]:
    return list(np.diag(np.array(variances, float)).ravel().tolist())


def _quaternion_xyzw(rotation: Array) -> list[float]:
    import gtsam  # here, so that the nodes without a graph do not load it

    return list(gtsam.Rot3(rotation).toQuaternion().coeffs().tolist())
