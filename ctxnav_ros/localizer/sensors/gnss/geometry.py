"""An epoch's signals as seen from a state."""

import numpy as np

from ctxnav_ros.geodesy import elevation_azimuth_deg
from ctxnav_ros.gnss.geometry import ranges_and_directions
from ctxnav_ros.localizer.core.blocks import LEVEL_VELOCITY, VELOCITY, Key
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.localizer.sensors.gnss.states import clock_offset_block
from ctxnav_ros.measurements import Array, Indices, Signals


class SatelliteGeometry:
    """Ranges and directions, one row per signal."""

    def __init__(self, state: State, signals: Signals, ahead_s: float = 0.0) -> None:
        """Work out the geometry of signals that were received `ahead_s` after the state."""
        self._state, self.signals, self.ahead_s = state, signals, ahead_s
        self.names = list(zip(signals.sats, signals.bands.tolist(), strict=True))
        travel_ecef_m = ahead_s * state[VELOCITY] @ state.enu_from_ecef
        position_ecef_m = state.position_ecef_m + travel_ecef_m
        self.ranges_m, self.directions_ecef = ranges_and_directions(signals, position_ecef_m)
        self.directions_enu = self.directions_ecef @ state.enu_from_ecef.T
        self.elevation_deg, self.azimuth_deg = elevation_azimuth_deg(self.directions_enu)
        offsets = [clock_offset_block(sat[0], band) for sat, band in self.names]
        keys = [block.key if block else "" for block in offsets]
        self.clock_groups: dict[Key, Array] = {
            key: np.array([each == key for each in keys], float)
            for key in dict.fromkeys(keys)
            if key
        }

    @property
    def closing_mps(self) -> Array:
        """The level velocity's part towards each satellite."""
        closing_mps: Array = self.directions_enu[:, :2] @ self._state[LEVEL_VELOCITY]
        return closing_mps

    def seen_from(self, state: State) -> "SatelliteGeometry":
        """Return the geometry of the same signals from another state, or from the same."""
        return (
            self if state is self._state else SatelliteGeometry(state, self.signals, self.ahead_s)
        )

    def rows_in(self, other: "SatelliteGeometry") -> Indices:
        """Return each signal's row in another epoch, or -1."""
        rows = {name: row for row, name in enumerate(other.names)}
        return np.array([rows.get(name, -1) for name in self.names], dtype=np.intp)
