"""Where the sensors sit: from the parameters first, then from static transforms."""

from dataclasses import dataclass

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.measurements import Array, Mounting
from ctxnav_ros.motion.angles import from_rpy_deg


@dataclass(frozen=True, slots=True)
class Rig:
    """Lever arms in the body frame. One that nobody states is zero."""

    antenna_body_m: Array
    imu_body_m: Array
    body_from_imu: Array | None  # None: to be found


def resolve_rig(config: Config, transforms: Mounting | None = None) -> Rig:
    """Return the rig that the parameters and the static transforms describe together."""
    given = transforms or Mounting(0.0)
    antenna_m = _first(config.gnss.antenna_body_m, given.antenna_body_m, np.zeros(3))
    imu_m = _first(config.imu.position_body_m, given.imu_body_m, np.zeros(3))
    rpy_deg = config.imu.mounting_rpy_deg
    if rpy_deg is None:
        return Rig(antenna_m, imu_m, given.body_from_imu)
    return Rig(antenna_m, imu_m, from_rpy_deg(rpy_deg))


def _first(*places: tuple[float, ...] | Array | None) -> Array:
    return np.array(next(place for place in places if place is not None), dtype=float)
