"""The aerial_matcher node: a downward camera and an orthophoto in, position aids out."""

from typing import Any

from ctxnav import msg
from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage

from ctxnav_ros import measurements
from ctxnav_ros.aids.aerial.matcher import AerialMatcher
from ctxnav_ros.nodes.base import run_node
from ctxnav_ros.nodes.camera_aid import CameraAidNode
from ctxnav_ros.ros.messages import ODOMETRY_TOPIC, STATIC_TOPIC


class AerialMatcherNode(CameraAidNode[AerialMatcher]):
    """The shell around `AerialMatcher`."""

    def __init__(self) -> None:
        super().__init__("aerial_matcher", measurements.Camera.DOWN)
        self._orthophoto = self.required_map("orthophoto")
        self.measure(Odometry, ODOMETRY_TOPIC, self.decoder.odometry, self._on_odometry)
        self.listen(msg.Attitude, "localizer/attitude", self._on_attitude)
        self.listen(TFMessage, STATIC_TOPIC, self.decoder.transforms, latched=True)
        self.start()

    def start(self) -> None:
        """Build the stage."""
        self.stage = AerialMatcher(self.config, self._orthophoto)

    def _on_odometry(self, odometry: measurements.Odometry) -> None:
        self.stage.add_odometry(odometry)

    def _on_attitude(self, message: Any) -> None:
        if attitude := self.decoder.attitude(message):
            self.stage.add_attitude(attitude)


def main() -> int:
    """Run the node."""
    return run_node(AerialMatcherNode)
