"""The localizer's part of the TF tree: it reads odom to base, and sends one transform of map's."""

from typing import Any

from geometry_msgs.msg import TransformStamped
from gtsam import Pose3
from tf2_msgs.msg import TFMessage

from ctxnav_ros.nodes.inputs import SILENT_S
from ctxnav_ros.nodes.publishers.geometry import rigid, set_quaternion, set_xyz
from ctxnav_ros.nodes.stage import StageNode
from ctxnav_ros.ros.frames.body import BodyState
from ctxnav_ros.ros.frames.odom import FRESH_S, OdomPose, map_from_odom
from ctxnav_ros.ros.messages import frame_name, placement, stamp_s


class Transforms:
    """Broadcasts map to odom or map to base, as `ros.tf` says."""

    def __init__(self, node: StageNode) -> None:
        self._node, self._config = node, node.config.ros
        self._publisher = node.publisher(TFMessage, "/tf")
        self._transform = TransformStamped()
        self._transform.header.frame_id = self._config.map_frame
        self._message = TFMessage(transforms=[self._transform])
        self._unheard = 0  # our own transforms come back on /tf, so any more are another node's
        self._has_rival = False
        self.start()

    def start(self) -> None:
        """Forget the past."""
        self._from_tf: Any = None
        self._from_topic: Any = None
        self._map_from_odom: Pose3 | None = None
        self._paired_s: float | None = None

    def add_transforms(self, message: Any) -> None:
        """Pick the odometry's transform out of a message on /tf, and notice rivals of ours."""
        for transform in message.transforms:
            below_odom = frame_name(transform.header.frame_id) == self._config.odom_frame
            if below_odom and self._body_from(transform.child_frame_id) is not None:
                self._from_tf = transform
            elif frame_name(transform.child_frame_id) == self._transform.child_frame_id:
                self._has_rival |= not self._unheard
                self._unheard = max(0, self._unheard - 1)

    def add_odometry(self, message: Any) -> None:
        """Note the pose on the odometry topic, which stands in where /tf has none."""
        if frame_name(message.header.frame_id) in ("", self._config.odom_frame):
            self._from_topic = message

    def odom(self, utc_s: float) -> OdomPose | None:
        """Return the odometry's newest pose, if that is near the given time."""
        # The topic may be raw wheels where a filter owns the transform: never mix the two.
        if message := self._from_tf:
            pose = rigid(placement(message.transform.translation, message.transform.rotation))
        elif message := self._from_topic:
            pose = rigid(placement(message.pose.pose.position, message.pose.pose.orientation))
        else:
            return None
        odom_s = stamp_s(message.header.stamp)
        body_from_child = self._body_from(message.child_frame_id)
        if pose is None or body_from_child is None or abs(odom_s - utc_s) > FRESH_S:
            return None
        return OdomPose(odom_s, pose.compose(body_from_child.inverse()))

    def send(self, utc_s: float, body: BodyState | None, odom: OdomPose | None) -> None:
        """Broadcast. Map to odom is held, and still sent, while either of its halves is missing."""
        config = self._config
        if config.tf == "map_to_base" and body:
            # A base that hangs below a footprint has its one parent already.
            child = self._node.decoder.static_root(config.base_frame)
            body_from_child = self._body_from(child)
            if body_from_child is None or self._body_from(config.map_frame) is not None:
                child, body_from_child = config.base_frame, Pose3()
            self._send(utc_s, child, body.pose.compose(body_from_child))
        elif config.tf == "map_to_odom":
            if body and odom:
                self._map_from_odom, self._paired_s = map_from_odom(body, odom), utc_s
            if self._map_from_odom is not None:
                self._send(utc_s + config.tf_ahead_s, config.odom_frame, self._map_from_odom)

    def problem(self, utc_s: float) -> str | None:
        """Return why the transform is missing, out of date or contested. Call once a second."""
        config, child = self._config, self._transform.child_frame_id
        has_rival, self._has_rival = self._has_rival, False
        link = f"{config.odom_frame} -> {config.base_frame}"
        if config.tf == "map_to_base" and self._from_tf:
            return (
                f"{config.base_frame} has two parents, as {link} is on /tf; set ros.tf: map_to_odom"
            )
        if child and (has_rival or self._node.decoder.static_root(child) != child):
            return f"another node also sends the parent of {child}; stop it, or set ros.tf: none"
        if config.tf == "map_to_odom" and self._paired_s is None:
            return (
                f"no transform sent, for want of {link}; check ros.odom_frame and ros.base_frame, "
                "or without odometry set ros.tf: map_to_base"
            )
        if self._paired_s is not None and utc_s - self._paired_s > SILENT_S:
            return f"{link} is silent or late, so {config.map_frame} -> {config.odom_frame} is held"
        return None

    def _body_from(self, frame: str) -> Pose3 | None:
        if frame in ("", self._config.base_frame):
            return Pose3()
        return rigid(self._node.decoder.body_from(frame))

    def _send(self, utc_s: float, child: str, map_from_child: Pose3) -> None:
        transform = self._transform
        transform.header.stamp = self._node.encoder.time(utc_s)
        transform.child_frame_id = child
        set_xyz(transform.transform.translation, map_from_child.translation())
        set_quaternion(transform.transform.rotation, map_from_child.rotation())
        self._unheard += 1
        self._publisher.publish(self._message)
