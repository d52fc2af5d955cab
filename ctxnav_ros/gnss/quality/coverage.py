"""Which of the satellites that should be heard are heard, and what geometry they give."""

import math
from typing import NamedTuple

import numpy as np

from ctxnav_ros.geodesy import direction_enu
from ctxnav_ros.measurements import Array, SatelliteView

_MEMORY_S = 600.0  # a satellite moves about five degrees in this time
_HORIZON_DEG = 15.0  # lower satellites set, and many receivers mask them
_HIGH_DEG = 40.0
_SECTORS = 8
_CLEAR_DB = 8.0  # a larger drop counts as obstructed


class Coverage(NamedTuple):
    """The satellites that are missing, and the shares that `GnssIndicators` describes."""

    missing: dict[str, tuple[float, float]]  # elevation and azimuth in degrees
    low_received_share: float
    high_received_share: float
    blocked_azimuth_share: float


class SkyCoverage:
    """Expects the satellites that the receiver lists, and those that it heard not long ago."""

    def __init__(self) -> None:
        self._sky: dict[str, tuple[float, float, float]] = {}  # elevation, azimuth, time
        self._systems: set[str] = set()

    def expect(self, utc_s: float, view: SatelliteView) -> None:
        """Note the listed satellites, of those systems that the receiver really tracks."""
        self._systems.update(s[0] for s, c in zip(view.sats, view.cn0_dbhz.tolist()) if c > 0)
        for sat, elevation, azimuth in zip(
            view.sats, view.elevation_deg.tolist(), view.azimuth_deg.tolist(), strict=True
        ):
            if sat[0] in self._systems and not math.isnan(elevation + azimuth):
                self._sky[sat] = elevation, azimuth, utc_s

    def add(
        self,
        utc_s: float,
        sats: tuple[str, ...],
        elevation_deg: Array,
        azimuth_deg: Array,
        drop_db: Array,
    ) -> Coverage:
        """Compare the received satellites with the expected ones."""
        sky = self._sky
        for sat, elevation, azimuth in zip(
            sats, elevation_deg.tolist(), azimuth_deg.tolist(), strict=True
        ):
            if not math.isnan(elevation + azimuth):
                sky[sat] = elevation, azimuth, utc_s
        drops_db = dict(zip(sats, drop_db.tolist(), strict=True))
        missing = {}
        expected, received = [0, 0], [0, 0]  # low, high
        clear_lead: dict[int, int] = {}  # per sector, clear satellites less obstructed ones
        for sat, (elevation, azimuth, seen_s) in sky.items():
            if elevation < _HORIZON_DEG or utc_s - seen_s > _MEMORY_S:
                continue
            heard = sat in drops_db
            if not heard:
                missing[sat] = elevation, azimuth
            expected[elevation > _HIGH_DEG] += 1
            received[elevation > _HIGH_DEG] += heard
            sector = int(azimuth * _SECTORS / 360) % _SECTORS
            obstructed = not heard or drops_db[sat] > _CLEAR_DB
            clear_lead[sector] = clear_lead.get(sector, 0) + (-1 if obstructed else 1)
        blocked = sum(lead < 0 for lead in clear_lead.values())
        low, high = map(_share, received, expected)
        return Coverage(missing, low, high, _share(blocked, len(clear_lead)))


def _share(part: int, whole: int) -> float:
    return part / whole if whole else math.nan


def dilution_of_precision(elevation_deg: Array, azimuth_deg: Array) -> tuple[float, float]:
    """Return HDOP and VDOP with one receiver clock, or NaN if the geometry fixes no position."""
    known = ~np.isnan(elevation_deg + azimuth_deg)
    design = np.ones((np.count_nonzero(known), 4))
    design[:, :3] = direction_enu(elevation_deg[known], azimuth_deg[known])
    east, north, up, _ = np.linalg.inv(design.T @ design + _LOOSE_PRIOR).diagonal().tolist()
    if len(design) < 4 or east + north + up > 1e5:
        return math.nan, math.nan
    return math.sqrt(east + north), math.sqrt(up)


_LOOSE_PRIOR = np.eye(4) * 1e-8  # keeps a degenerate geometry invertible
