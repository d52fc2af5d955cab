"""The part of the building model that is around the robot, and the ground that it stands on."""

import math

import numpy as np

from ctxnav_ros.maps.buildings import ANTENNA_M, BuildingMap
from ctxnav_ros.maps.neighbourhood import City, Neighbourhood
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import Whereabouts

_ROAMING_M = 200.0  # from its centre, before a neighbourhood is replaced
_TAKE_OFF_MPS, _TAKE_OFF_M = 1.0, 3.0  # a speed, or else a slow climb
_CLIMB_MEMORY_S = 30.0  # so that the velocity's errors do not add up to a take-off
_MAX_STEP_S = 2.0


class Surroundings:
    """Follows the robot through a building model."""

    def __init__(self, buildings: BuildingMap, *, flies: bool) -> None:
        """Index the buildings."""
        self._city, self._flies = City(buildings), flies
        self._airborne, self._climb_m = False, 0.0
        self._ground_m = self._built_on_m = math.nan
        self._centre: Neighbourhood | None = None
        self.problem = ""  # or uncovered, or swapped

    @property
    def neighbourhood(self) -> Neighbourhood | None:
        """The buildings around the robot; None where the map has none."""
        return None if self.problem else self._centre

    def follow(self, here: Whereabouts, dt_s: float) -> tuple[Array, Array]:
        """Return the antenna's place in the neighbourhood, and how far that frame has shifted."""
        self._track_ground(here, dt_s)
        near, shift_m = self._centre, np.zeros(3)
        place_m = near.plane.from_geodetic(here.lat_deg, here.lon_deg) if near else np.zeros(2)
        if near is None or math.hypot(*place_m) > _ROAMING_M:
            near = self._centre = self._city.around(here.lat_deg, here.lon_deg, self._ground_m)
            if not near.absolute:
                shift_m[2] = np.nan_to_num(self._built_on_m - self._ground_m)
            shift_m[:2], place_m, self._built_on_m = place_m, np.zeros(2), self._ground_m
            self._check_cover(here)
        # Roofs that are given over the ground rise and fall with it, whatever GNSS says of height.
        slide_m = 0.0 if near.absolute else self._built_on_m - self._ground_m
        return np.append(place_m, here.height_m + slide_m), shift_m

    @property
    def knows_height(self) -> bool:
        """Whether the antenna's height among the roofs is known without GNSS."""
        return not (self._airborne or (self._centre is not None and self._centre.absolute))

    def _track_ground(self, here: Whereabouts, dt_s: float) -> None:
        if self._airborne:
            return
        if self._flies:
            self._climb_m *= math.exp(-dt_s / _CLIMB_MEMORY_S)
            self._climb_m += here.velocity_enu_mps[2] * min(dt_s, _MAX_STEP_S)
            fast = math.hypot(*here.velocity_enu_mps) > _TAKE_OFF_MPS
            self._airborne = fast or self._climb_m > _TAKE_OFF_M
        self._ground_m = here.height_m - ANTENNA_M - max(self._climb_m, 0.0)

    def _check_cover(self, here: Whereabouts) -> None:
        if self._city.covers(here.lat_deg, here.lon_deg):
            self.problem = ""
        elif abs(here.lon_deg) <= 90 and self._city.covers(here.lon_deg, here.lat_deg):
            self.problem = "swapped"
        else:
            self.problem = "uncovered"
