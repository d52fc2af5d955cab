"""OpenStreetMap's nodes, ways and relations: as XML, as Overpass JSON, and as PBF."""

import itertools
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.maps.buildings.raw_shapes import RawShapes
from ctxnav_ros.io.maps.buildings.tags import Tags, is_road, is_tagged_building, tidy_tags
from ctxnav_ros.io.maps.buildings.xml_records import read_records

_Position = tuple[Any, Any]
_INCOMPLETE = "buildings with missing nodes skipped"
# GDAL's layers, and the tag that each has as a column. It takes a building's parts for lines.
_PBF_LAYERS = {"multipolygons": "building", "lines": "highway"}


class _Elements:
    """Elements in the form of Overpass JSON. They refer to each other, and come in any order."""

    def __init__(self) -> None:
        self._nodes: dict[str, _Position] = {}
        self._ways: dict[str, Any] = {}
        self._wanted: list[tuple[Tags, Any]] = []

    def add(self, element: Any) -> None:
        if element["type"] == "node":
            if "lat" in element:
                self._nodes[str(element["id"])] = element["lon"], element["lat"]
            return
        if element["type"] == "way":
            self._ways[str(element["id"])] = element
        tags = tidy_tags(element.get("tags"))
        # A relation of the type `building` only groups ways that are buildings themselves.
        if _is_wanted(tags) and (element["type"] == "way" or tags.get("type") == "multipolygon"):
            self._wanted.append((tags, element))

    def add_to(self, raw: RawShapes) -> None:
        for tags, element in self._wanted:
            if element["type"] == "way" and is_road(tags):
                self._add_road(tags, self._line(element), raw)
            elif is_tagged_building(tags):
                self._add_building(tags, element, raw)

    def _add_road(self, tags: Tags, line: list[_Position | None], raw: RawShapes) -> None:
        """Add the stretches that are known. An extract may lack the nodes beyond its edge."""
        for known, stretch in itertools.groupby(line, bool):
            if known:
                raw.add(tags, {"type": "LineString", "coordinates": list(stretch)})

    def _add_building(self, tags: Tags, element: Any, raw: RawShapes) -> None:
        if element["type"] == "way":
            lines = [self._line(element)]
        else:
            members = [member for member in element.get("members", ()) if member["type"] == "way"]
            lines = [
                self._line(m if m.get("geometry") else self._ways.get(str(m["ref"]), {}))
                for m in members
            ]
        if not lines or not all(len(line) > 1 and all(line) for line in lines):
            raw.remarks[_INCOMPLETE] += 1
        elif len(lines) == 1:
            raw.add(tags, {"type": "Polygon", "coordinates": lines})
        else:
            edges = shapely.MultiLineString([np.array(line, float) for line in lines])
            area = shapely.build_area(shapely.node(edges))
            raw.remarks[_INCOMPLETE] += area.is_empty
            raw.add(tags, area.__geo_interface__)

    def _line(self, way: Any) -> list[_Position | None]:
        if way.get("geometry"):
            return [(at["lon"], at["lat"]) if at else None for at in way["geometry"]]
        return [self._nodes.get(str(node)) for node in way.get("nodes", ())]


def add_elements(elements: Iterable[Any], raw: RawShapes) -> None:
    """Add the buildings and roads among the elements of an Overpass answer."""
    found = _Elements()
    with _checked(raw):
        for element in elements:
            found.add(element)
        found.add_to(raw)


def read_osm_xml(text: str, raw: RawShapes) -> None:
    """Add the buildings and roads of an export, an Overpass answer or a file saved by JOSM."""
    found = _Elements()

    def take(element: Element) -> None:
        if element.get("action") != "delete" and element.get("visible") != "false":
            found.add(_as_json(element))

    with _checked(raw):
        read_records(text, ("node", "way", "relation"), take, raw.path)
        found.add_to(raw)


def read_pbf(content: bytes, raw: RawShapes) -> None:
    """Add the buildings and roads of an extract. GDAL gets its bytes, and never its name."""
    import pyogrio

    for layer, key in _PBF_LAYERS.items():
        wanted = f"{key} IS NOT NULL OR other_tags LIKE '%building%'"
        query = f"SELECT {key}, other_tags FROM {layer} WHERE {wanted}"
        try:
            with warnings.catch_warnings(action="ignore"):
                _, _, shapes, columns = pyogrio.raw.read(
                    content, sql=query, USE_CUSTOM_INDEXING="NO"
                )
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
            raise InputError(f"{raw.path}: is a damaged PBF file; download it again") from None
        for shape, kind, others in zip(shapely.from_wkb(shapes, "ignore"), *columns, strict=True):
            tags = tidy_tags({key: kind, "other_tags": others})
            if _is_wanted(tags):
                raw.add(tags, shape and json.loads(shapely.to_geojson(shape)))


def _is_wanted(tags: Tags) -> bool:
    return is_tagged_building(tags) or is_road(tags)


def _as_json(element: Element) -> dict[str, Any]:
    described: dict[str, Any] = {"type": element.tag} | element.attrib
    if element.tag != "node":
        points = element.findall("nd")
        described["nodes"] = [point.get("ref") for point in points]
        if any("lat" in point.attrib for point in points):
            described["geometry"] = [p.attrib if "lat" in p.attrib else None for p in points]
        described["members"] = [_as_json(member) for member in element.findall("member")]
        described["tags"] = {tag.get("k", ""): tag.get("v") for tag in element.findall("tag")}
    return described


@contextmanager
def _checked(raw: RawShapes) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, KeyError, AttributeError, shapely.errors.GEOSException) as error:
        raise InputError(
            f"{raw.path}: has a damaged OpenStreetMap element ({error}); export it again"
        ) from None
