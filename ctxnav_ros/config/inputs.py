"""Parameters of the receiver node and of the bag reader."""

from typing import Literal

from pydantic import Field, PositiveInt

from ctxnav_ros.config.section import Section


class ReceiverConfig(Section):
    """Where the gnss_receiver node gets its data."""

    port: str = ""
    """A serial device, tcp://HOST:PORT or a file that gives UBX, RTCM 3 MSM or NMEA."""
    baud: PositiveInt = 115200
    """Speed of a serial line. A receiver's own USB port ignores it."""
    enable_ublox_raw: bool = False
    """Switch on a u-blox's raw and satellite messages, in its RAM only, after each connection."""
    corrections_topic: str = ""
    """A topic of rtcm_msgs/Message whose bytes are passed on to the port."""
    driver: Literal["", "ublox_msgs", "ublox_ubx_msgs", "gps_msgs", "nmea_msgs"] = ""
    """Instead of a port: the message package of a driver that is already running."""
    frame: str = Field("gps", min_length=1)
    """The antenna's frame, by which its place is found in the static transforms."""


class BagConfig(Section):
    """Which of a bag's topics to read. Empty: the one of the right type; `none`: do without."""

    fix_topic: str = ""
    """A topic of sensor_msgs/NavSatFix."""
    imu_topic: str = ""
    """A topic of sensor_msgs/Imu."""
    odometry_topic: str = ""
    """A topic of nav_msgs/Odometry."""
    pressure_topic: str = ""
    """A barometer's topic of sensor_msgs/FluidPressure."""
    mag_topic: str = ""
    """A calibrated magnetometer's topic of sensor_msgs/MagneticField."""
    receiver_topic: str = ""
    """A topic of ctxnav/GnssEpoch or of a GNSS driver, whose neighbours are read with it."""
    sky_topic: str = ""
    """The upward camera's Image or CompressedImage topic. Empty: sky/image_raw, if there."""
    front_topic: str = ""
    """The forward camera's Image or CompressedImage topic. Empty: front/image_raw, if there."""
    down_topic: str = ""
    """The downward camera's Image or CompressedImage topic. Empty: down/image_raw, if there."""
