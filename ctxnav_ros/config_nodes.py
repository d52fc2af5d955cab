"""Parameters that only the ROS nodes and the bag reader use."""

from ctxnav_ros.config_section import Section


class RosConfig(Section):
    """Frames, topics and outputs."""

    base_frame: str = "base_link"
    """The body frame, against which static transforms are resolved."""
