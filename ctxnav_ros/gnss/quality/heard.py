"""All signal evidence about the satellites that are received."""

from typing import NamedTuple

from ctxnav_ros.measurements import Array


class Heard(NamedTuple):
    """One entry per satellite, for its primary band. The arrays are those of `GnssIndicators`."""

    sats: tuple[str, ...]
    elevation_deg: Array
    azimuth_deg: Array
    cn0_dbhz: Array
    cn0_drop_db: Array  # this and the next two as in `Strength`
    recent_drop_db: Array
    fading_db: Array
    residual_m: Array  # this and the next two as in `RangeChecks`
    wander_mps: Array
    lengthening_mps: Array
    other_band_drop_db: Array
