"""What a feature's properties say: whether it is a building or a road, and how high it is."""

import math
import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

Tags = Mapping[str, Any]

LEVEL_M = 3.0
_MAX_HEIGHT_M = 1000.0
_ALTITUDES_M = (-500.0, 9000.0)
_FOOT_M = 0.3048

_HEIGHT_KEYS = ("height", "height_m", "building_height", "measuredheight", "est_height")
_LEVEL_KEYS = ("building_levels", "levels", "num_floors", "floors")
_NOT_BUILDINGS = frozenset(
    {"aeroway", "amenity", "barrier", "boundary", "highway", "landuse", "leisure", "natural"}
    | {"place", "railway", "water", "waterway"}
)
_OPEN_BELOW = ("roof", "carport", "bridge")
_FOR_CARS = re.compile(
    r"\b(motorway|trunk|primary|secondary|tertiary|unclassified|residential|living_street"
    r"|service|road|busway)(_link)?\b"
)
_PACKED_TAG = re.compile(r'"([^"]*)"=>"([^"]*)"')
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_LENGTH = re.compile(
    rf"(?:~|ca\.?)?\s*{_NUMBER}\s*(?:m|meters?|metres?|(ft|feet|')\s*(?:{_NUMBER}\s*(?:in|\")?)?)?\.?"
)


class Datum(IntEnum):
    """What a roof's height is measured from."""

    GROUND = 0
    SEA_LEVEL = 1
    ELLIPSOID = 2


class Roof(NamedTuple):
    """The top of a building."""

    height_m: float
    datum: Datum


def tidy_tags(properties: object) -> dict[str, Any]:
    """Return the properties that have a value, with `Building:Levels` as `building_levels`."""
    if not isinstance(properties, dict):
        return {}
    if isinstance(nested := properties.get("tags"), dict):  # as Overpass converts to GeoJSON
        properties = properties | nested
    if isinstance(packed := properties.get("other_tags"), str):  # as GDAL and QGIS convert
        properties = properties | dict(_PACKED_TAG.findall(packed.replace('\\"', "")))
    return {
        key.strip().lower().replace(":", "_"): value
        for key, value in properties.items()
        if value is not None and value != "" and value == value
    }


def is_tagged_building(tags: Tags) -> bool:
    """Return whether the tags call it a building, or a part of one."""
    return _says_yes(tags, "building") or _says_yes(tags, "building_part")


def may_be_building(tags: Tags) -> bool:
    """Return whether an outline is a building above ground, which it is unless tagged otherwise."""
    if tags.get("location") == "underground":
        return False
    return is_tagged_building(tags) or ("building" not in tags and _NOT_BUILDINGS.isdisjoint(tags))


def is_part(tags: Tags) -> bool:
    """Return whether it details a building that has an outline of its own."""
    return _says_yes(tags, "building_part") and not _says_yes(tags, "building")


def is_raised(tags: Tags) -> bool:
    """Return whether it begins above the ground, as a canopy or a tower's upper floors do."""
    return (
        _number(tags, ("min_height", "building_min_level")) > 0
        or tags.get("building", tags.get("building_part")) in _OPEN_BELOW
    )


def is_road(tags: Tags) -> bool:
    """Return whether cars drive on it. Merged ways have a list of kinds."""
    return "highway" in tags and bool(_FOR_CARS.search(str(tags["highway"])))


def stated_roof(tags: Tags) -> Roof | None:
    """Return the roof by the most telling property that has a possible value."""
    for keys, datum in (
        (("roof_ellipsoid_m",), Datum.ELLIPSOID),
        (("roof_altitude_m", "roof_altitude", "roof_elevation"), Datum.SEA_LEVEL),
        (_HEIGHT_KEYS, Datum.GROUND),
    ):
        if roof := possible_roof(_number(tags, keys), datum):
            return roof
    tops_m = (_number(tags, ("roof_height",)), LEVEL_M * _number(tags, ("roof_levels",)))
    top_m = next((top_m for top_m in tops_m if top_m > 0), 0.0)
    return possible_roof(LEVEL_M * _number(tags, _LEVEL_KEYS) + top_m, Datum.GROUND)


def possible_roof(height_m: float, datum: Datum) -> Roof | None:
    """Return the roof, unless no building has it. Zero is how many files say "unknown"."""
    low_m, high_m = (0.0, _MAX_HEIGHT_M) if datum is Datum.GROUND else _ALTITUDES_M
    return Roof(height_m, datum) if low_m < height_m < high_m and height_m else None


def _says_yes(tags: Tags, key: str) -> bool:
    return tags.get(key, "no") not in ("no", False)


def _number(tags: Tags, keys: tuple[str, ...]) -> float:
    """Return the first of these properties that is a number or a length, in metres; else NaN."""
    for key in keys:
        if key in tags and not math.isnan(number := _metres(str(tags[key]))):
            return number
    return math.nan


def _metres(text: str) -> float:
    """Read `12.5`, `12,5 m`, `40 ft` or `7'4"`, and the largest of `3;4` or `3-4`."""
    try:
        return float(text)
    except ValueError:
        lengths_m = []
    for item in re.split("[;-]", text.lower()):
        if not (match := _LENGTH.fullmatch(item.strip())):
            return math.nan
        number, inches = (float(part.replace(",", ".")) for part in (match[1], match[3] or "0"))
        lengths_m.append((number + inches / 12) * _FOOT_M if match[2] else number)
    return max(lengths_m)
