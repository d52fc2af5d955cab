"""Map to odom, as REP 105 asks: the correction that puts the robot's own odometry on the map."""

from dataclasses import dataclass

from gtsam import Pose3, Rot3

from ctxnav_ros.ros.frames.body import BodyState

FRESH_S = 0.5  # odometry further than this from an estimate cannot be paired with it


@dataclass(frozen=True, slots=True)
class OdomPose:
    """Where the robot's own odometry says that the body is."""

    utc_s: float
    odom_from_body: Pose3


def map_from_odom(body: BodyState, odom: OdomPose) -> Pose3:
    """Return the transform that takes the odometry's pose to the estimate of the same instant."""
    step_s = odom.utc_s - body.utc_s
    turn = Rot3.Expmap(body.angular_rate_body_radps * step_s)
    then = body.pose.compose(Pose3(turn, body.velocity_body_mps * step_s))
    return then.compose(odom.odom_from_body.inverse())
