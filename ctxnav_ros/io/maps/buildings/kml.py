"""KML: polygons and outlines, usually extruded from the roof down to the ground."""

import re
from typing import Any
from xml.etree.ElementTree import Element

from ctxnav_ros.io.maps.buildings.raw_shapes import RawShapes
from ctxnav_ros.io.maps.buildings.tags import tidy_tags
from ctxnav_ros.io.maps.buildings.xml_records import read_records

_NOT_READ = {"NetworkLink": "network links not followed", "Model": "COLLADA models skipped"}
_SPACED_COMMA = re.compile(r"\s+,\s*|,\s+")


def read_kml(text: str, raw: RawShapes) -> None:
    """Add every placemark, in whatever folder."""

    def take(element: Element) -> None:
        if element.tag in _NOT_READ:
            raw.remarks[_NOT_READ[element.tag]] += 1
        else:
            data = {e.get("name", ""): e.findtext("value") for e in element.iter("Data")}
            data |= {e.get("name", ""): e.text for e in element.iter("SimpleData")}
            _add_shapes(element, tidy_tags(data) | {"altitudemode": "clampToGround"}, raw)

    read_records(text, {"Placemark", *_NOT_READ}, take, raw.path)


def _add_shapes(element: Element, tags: dict[str, Any], raw: RawShapes) -> None:
    for shape in element:
        if shape.tag not in ("MultiGeometry", "Polygon", "LineString", "LinearRing"):
            continue
        own = tags | {
            setting.tag.lower(): (setting.text or "").strip()
            for setting in shape
            if setting.tag in ("altitudeMode", "extrude")
        }
        if shape.tag == "MultiGeometry":
            _add_shapes(shape, own, raw)
        elif shape.tag == "LineString":
            raw.add(own, {"type": "LineString", "coordinates": _positions(shape)})
        else:
            outer_first = sorted(shape, key=lambda side: side.tag != "outerBoundaryIs")
            rings = [ring for side in outer_first for ring in side.iter("LinearRing")] or [shape]
            raw.add(own, {"type": "Polygon", "coordinates": [_positions(r) for r in rings]})


def _positions(line: Element) -> list[list[str]]:
    text = line.findtext("coordinates", "")
    if ", " in text or " ," in text:  # against the standard, but Google Earth reads it
        text = _SPACED_COMMA.sub(",", text)
    return [position.split(",") for position in text.split()]
