"""An epoch's signals as seen from a keyframe's nominal state."""

import numpy as np

from ctxnav_ros.geodesy import elevation_azimuth_deg
from ctxnav_ros.gnss.geometry import ranges_and_directions
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.measurements import Indices, Signals


class Sky:
    """Ranges and directions, one row per signal."""

    def __init__(self, state: State, signals: Signals, ahead_s: float = 0.0) -> None:
        """Work out the geometry of signals that were received `ahead_s` after the keyframe."""
        self.signals, self.ahead_s = signals, ahead_s
        self.names = list(zip(signals.sats, signals.bands.tolist(), strict=True))
        travel_ecef_m = ahead_s * state.values[x.VELOCITY] @ state.enu_from_ecef
        position_ecef_m = state.position_ecef_m + travel_ecef_m
        self.ranges_m, self.directions_ecef = ranges_and_directions(signals, position_ecef_m)
        self.directions_enu = self.directions_ecef @ state.enu_from_ecef.T
        self.elevation_deg, self.azimuth_deg = elevation_azimuth_deg(self.directions_enu)

    def rows_in(self, other: "Sky") -> Indices:
        """Return each signal's row in another epoch, or -1."""
        rows = {name: row for row, name in enumerate(other.names)}
        return np.array([rows.get(name, -1) for name in self.names], dtype=np.intp)
