"""JSON: GeoJSON as one document or a feature a line, and the answers of Overpass."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.maps.buildings.crs import crs_name, unit_m
from ctxnav_ros.io.maps.buildings.osm import add_elements
from ctxnav_ros.io.maps.buildings.survey import UNREADABLE, Survey
from ctxnav_ros.io.maps.buildings.tags import Datum, tidy_tags

_BETWEEN_DOCUMENTS = re.compile(r"[\s\x1e]*")


def read_json(text: str, survey: Survey) -> None:
    """Add every feature."""
    try:
        for document in _documents(text):
            _add(document, survey)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{survey.path}: is damaged or cut short ({error}); export it again"
        ) from None


def _documents(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (gap := _BETWEEN_DOCUMENTS.match(text, position)) and gap.end() < len(text):
        document, position = decoder.raw_decode(text, gap.end())
        yield document


def _add(item: Any, survey: Survey) -> None:
    if isinstance(item, list):
        for member in item:
            _add(member, survey)
    elif not isinstance(item, dict):
        survey.remarks[UNREADABLE] += 1
    elif "elements" in item:
        add_elements(item["elements"], survey)
    elif item.get("type") == "Topology" or "geometryType" in item:
        raise InputError(
            f"{survey.path}: is TopoJSON or Esri JSON; convert it with `ogr2ogr OUT.geojson FILE`"
        )
    else:
        if "crs" in item:
            _set_crs(crs_name(item["crs"]), survey)
        if "features" in item:
            _add(item["features"], survey)
        else:
            survey.add(tidy_tags(item.get("properties")), item.get("geometry", item))


def _set_crs(name: str, survey: Survey) -> None:
    if name == survey.crs:
        return
    if survey.outlines or survey.roads:
        raise InputError(f"{survey.path}: states more than one CRS; export it in a single one")
    survey.crs = name
    if name:
        survey.z_datum, survey.z_unit_m = Datum.SEA_LEVEL, unit_m(name, survey.path)
