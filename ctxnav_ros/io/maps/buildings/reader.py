"""Building files, recognised by content. docs/maps.md lists what is read from each format."""

import io
import json
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from ctxnav_ros.config.maps import MapsConfig
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.maps.buildings.geojson import read_json
from ctxnav_ros.io.maps.buildings.kml import read_kml
from ctxnav_ros.io.maps.buildings.osm import read_osm_xml, read_pbf
from ctxnav_ros.io.maps.buildings.raw_shapes import RawShapes
from ctxnav_ros.io.maps.buildings.shapes import building_map
from ctxnav_ros.io.reading import ReadPass, is_archive, read_chunks
from ctxnav_ros.maps.buildings import BuildingMap

_LOG = logging.getLogger(__name__)

MAX_BYTES = 256_000_000  # once decompressed
MAX_PBF_BYTES = 64_000_000

_ROOT = re.compile(r"<(?:\w+:)?(kml|Document|Folder|Placemark|osm)[\s>]")
_HEAD = 1 << 14


def read_buildings(path: Path, config: MapsConfig) -> BuildingMap:
    """Return the buildings and roads of a KML, KMZ, GeoJSON or OpenStreetMap file.

    One warning counts all that had to be repaired, skipped or assumed.
    """
    raw, content = RawShapes(path), _content(path)
    if content[6:15] == b"OSMHeader":
        _check_size(path, len(content), MAX_PBF_BYTES)
        read_pbf(content, raw)
    else:
        for document in _kml_members(content, path) if is_archive(content) else [content]:
            _read_text(document.decode(json.detect_encoding(document), "replace").strip(), raw)
    raw.drop_untagged()
    buildings = building_map(raw, config.default_height_m)
    if buildings.remarks:
        _LOG.warning("%s: %s", path, raw.counts())
    return buildings


def _read_text(text: str, raw: RawShapes) -> None:
    if text.startswith(("{", "[")):
        read_json(text, raw)
    elif text.startswith("<") and (root := _ROOT.search(text, endpos=_HEAD)):
        (read_osm_xml if root[1] == "osm" else read_kml)(text, raw)
    elif text:
        raise InputError(
            f"{raw.path}: is not KML, KMZ, GeoJSON or OpenStreetMap;"
            " convert other formats with `ogr2ogr OUT.geojson FILE`"
        )
    else:
        raise InputError(f"{raw.path}: is empty; export it again")


def _content(path: Path) -> bytes:
    if path.is_file():
        _check_size(path, path.stat().st_size, MAX_BYTES)
    content = io.BytesIO()
    for chunk in read_chunks(path, ReadPass()):
        content.write(chunk)
        _check_size(path, content.tell(), MAX_BYTES)
    return content.getvalue()


def _kml_members(content: bytes, path: Path) -> Iterator[bytes]:
    """Yield every KML file of a KMZ, since the first often only links to the others."""
    no_kmz = InputError(f"{path}: is an archive other than a KMZ; unpack it first")
    if not content.startswith(b"PK"):
        raise no_kmz
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [
                member
                for member in archive.infolist()
                if member.filename.lower().endswith(".kml")
                and not member.filename.startswith("__MACOSX")
            ]
            if not members:
                raise no_kmz
            _check_size(path, sum(member.file_size for member in members), MAX_BYTES)
            yield from map(archive.read, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{path}: is a damaged KMZ ({error}); export it again") from None


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path}: holds more than {limit // 10**6} MB; cut out the area you need")
