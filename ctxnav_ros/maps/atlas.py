"""The maps that a run may have."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # each brings libraries that a run without it should not load
    from ctxnav_ros.maps.buildings import BuildingMap
    from ctxnav_ros.maps.context_map import ContextMap
    from ctxnav_ros.maps.orthophoto import Orthophoto
    from ctxnav_ros.maps.places import PlaceDatabase


@dataclass(frozen=True, slots=True)
class Atlas:
    """What is known of the area beforehand. None: that map is not given."""

    buildings: "BuildingMap | None" = None
    orthophoto: "Orthophoto | None" = None
    places: "PlaceDatabase | None" = None
    context_map: "ContextMap | None" = None
