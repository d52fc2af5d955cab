"""Building files."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ctxnav_ros.config_maps import MapsConfig
from ctxnav_ros.io.buildings_survey import Survey
from ctxnav_ros.maps.buildings import BuildingMap


def read_buildings(path: Path, config: MapsConfig) -> BuildingMap:
    """Return the buildings of a KML file."""
    survey = Survey(path)
    for line in ElementTree.parse(path).iterfind(".//{*}LineString"):
        points = line.findtext("{*}coordinates", "").split()
        ring = np.array([point.split(",") for point in points], float)
        if len(ring) > 2:
            survey.add(ring, ring[:, 2].max(), line.findtext("{*}altitudeMode") == "absolute")
    return survey.building_map(config.default_height_m)
