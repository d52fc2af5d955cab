"""What the stages tell each other and the user. Conventions are those of `measurements`."""

from dataclasses import dataclass
from enum import StrEnum

from ctxnav_ros.measurements import Array


class ContextLabel(StrEnum):
    """The surroundings. Every array of context probabilities has this order."""

    OPEN_SKY = "open_sky"
    SUBURBAN = "suburban"
    DENSE_URBAN = "dense_urban"
    URBAN_CANYON = "urban_canyon"
    LIGHT_INDOOR = "light_indoor"
    DEEP_INDOOR = "deep_indoor"
    LIGHT_FOREST = "light_forest"
    DENSE_FOREST = "dense_forest"
    WATER = "water"
    UNKNOWN = "unknown"


class VisionAdvice(StrEnum):
    """Which image features a visual front end should track."""

    OFF = "off"
    POINTS_OR_LINES = "points_or_lines"
    LINES_WITH_GLARE = "lines_with_glare"
    LINES = "lines"
    POINTS_AND_COLOUR = "points_and_colour"


@dataclass(frozen=True, slots=True)
class MotionState:
    """The motion gate's verdict."""

    utc_s: float
    still: bool
    from_imu: bool  # False: judged by speed alone, so the body may be turning on the spot
    speed_mps: float  # NaN: no source of speed


@dataclass(frozen=True, slots=True)
class GnssPolicy:
    """How the localizer treats GNSS in a context."""

    weight: float  # share of GNSS information that is admitted; 0 drops the factors
    range_scale: float  # multiplies the noise of a direct pseudorange
    reflection_m: float  # typical extra path of a blocked signal; 0 makes the errors symmetric
    drop_below: float  # line-of-sight probability under which a signal goes, if geometry allows
    low_elevation_deg: float  # satellites below this are distrusted
    fix_scale: float  # multiplies the noise of the receiver's own fix


@dataclass(frozen=True, slots=True)
class Context:
    """The classifier's belief about the surroundings, and what follows from it."""

    utc_s: float  # the stamp of the GNSS epoch that it describes, or of a tick
    label: ContextLabel
    probabilities: Array
    policy: GnssPolicy
    vision: VisionAdvice
    sats: tuple[str, ...]
    los_probability: Array  # one per entry of `sats`


@dataclass(frozen=True, slots=True)
class SatelliteWeights:
    """What the localizer made of each satellite in one epoch."""

    sats: tuple[str, ...]
    elevation_deg: Array
    azimuth_deg: Array
    weight: Array  # 1: used in full; 0: dropped


@dataclass(frozen=True, slots=True)
class Pose:
    """The body's state, which is the antenna's unless a lever arm is known."""

    lat_deg: float
    lon_deg: float
    height_m: float
    velocity_enu_mps: Array
    position_cov_enu_m2: Array  # (3, 3)
    velocity_cov_enu_m2ps2: Array  # (3, 3)
    hpl_m: float  # horizontal radius that holds the true position 99 % of the time
    enu_from_body: Array | None  # rotation matrix; None while heading is unknown
    attitude_cov_enu_rad2: Array | None  # (3, 3), about the east, north and up axes
    angular_rate_body_radps: Array  # zero where nothing measures it


@dataclass(frozen=True, slots=True)
class Estimate:
    """The localizer's answer for one instant, from nothing later than that instant."""

    utc_s: float
    pose: Pose | None  # None before the first position, and once nothing carries the estimate
    context: ContextLabel
    context_stale: bool  # the classifier is silent, so the default policy is in force
    satellites: SatelliteWeights | None  # None between epochs, and without raw signals
