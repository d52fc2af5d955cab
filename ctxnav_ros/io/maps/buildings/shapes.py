"""Turns surveyed outlines into valid prisms in degrees, with all mending counted."""

from collections.abc import Sequence

import numpy as np
import shapely

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.maps.buildings.crs import to_degrees
from ctxnav_ros.io.maps.buildings.raw_shapes import NO_AREA, UNREADABLE, RawShapes
from ctxnav_ros.io.maps.buildings.tags import Datum, Roof
from ctxnav_ros.maps.buildings import BuildingMap, Shapes
from ctxnav_ros.measurements import Array, Mask

_MAX_SPAN_DEG = 0.05  # 5 km: a wider outline is a boundary, or has a stray point
_MIN_AREA_DEG2 = 1e-13  # ten square centimetres
_REPLACED_BY_PARTS = 0.8  # share of an outline


def building_map(raw: RawShapes, default_height_m: float) -> BuildingMap:
    """Return the map of all that was read. A default of NaN leaves heights unknown."""
    if not raw.outlines:
        raise _no_buildings(raw)
    shapes = _polygons(raw)
    part, raised = np.array([(outline.part, outline.raised) for outline in raw.outlines]).T
    shapes[_superfluous(raw, shapes, part, raised)] = None
    footprints, owners = shapely.get_parts(shapes, return_index=True)
    if not len(footprints):
        raise _no_buildings(raw)

    roofs = [raw.outlines[owner].roof for owner in owners.tolist()]
    if np.isfinite(default_height_m):
        remark = f"buildings without a height given {default_height_m:g} m"
        raw.remarks[remark] += roofs.count(None)
    default = Roof(default_height_m, Datum.GROUND)
    roof_m, datum = (
        np.array(column) for column in zip(*(r or default for r in roofs), strict=True)
    )
    if (over_sea := datum == Datum.SEA_LEVEL).any():
        roof_m[over_sea] += _sea_level_m(footprints[over_sea])
    roads, absolute = _roads(raw), datum != Datum.GROUND
    return BuildingMap(str(raw.path), footprints, roof_m, absolute, roads, dict(+raw.remarks))


def _no_buildings(raw: RawShapes) -> InputError:
    skipped = raw.counts()
    return InputError(
        f"{raw.path}: has no building outlines{f' ({skipped})' if skipped else ''};"
        " export the buildings as polygons"
    )


def _polygons(raw: RawShapes) -> Shapes:
    """Return a valid polygon or multipolygon for each outline, or None if it cannot have one."""
    rings = [outline.rings for outline in raw.outlines]
    points, ring_of = _stacked([ring for polygon in rings for ring in polygon])
    owner_of = np.repeat(np.arange(len(rings)), [len(polygon) for polygon in rings])
    points = to_degrees(points, raw.crs, raw.path)
    shapes: Shapes = shapely.polygons(
        shapely.linearrings(np.nan_to_num(points), indices=ring_of), indices=owner_of
    )
    unusable = np.unique(owner_of[ring_of[np.isnan(points[:, 0])]])
    shapes[unusable] = None
    west, south, east, north = shapely.bounds(shapes).T
    vast = np.maximum((east - west) * np.cos(np.radians(south)), north - south) > _MAX_SPAN_DEG
    shapes[vast] = None
    invalid = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    for index in np.flatnonzero(invalid):
        shapes[index] = _repaired(shapes[index])
    thin = shapely.area(shapes) < _MIN_AREA_DEG2
    shapes[thin] = None
    raw.remarks[UNREADABLE] += len(unusable)
    raw.remarks["outlines wider than 5 km skipped"] += int(vast.sum())
    raw.remarks["invalid outlines repaired"] += int((invalid & ~thin).sum())
    raw.remarks[NO_AREA] += int(thin.sum())
    return shapes


def _repaired(polygon: shapely.Polygon) -> shapely.MultiPolygon:
    pieces = shapely.get_parts(shapely.get_parts(shapely.make_valid(polygon)))
    return shapely.MultiPolygon(list(pieces[shapely.area(pieces) >= _MIN_AREA_DEG2]))


def _superfluous(raw: RawShapes, shapes: Shapes, part: Mask, raised: Mask) -> Mask:
    """Return the shapes that would make a prism where there is none.

    These are what hangs over open ground, and an outline whose parts give the true heights.
    """
    superfluous = np.zeros(len(shapes), bool)
    if not (detailed := np.flatnonzero(part | raised)).size:
        return superfluous
    grounded = shapes.copy()
    grounded[raised] = None
    inner, outer = shapely.STRtree(grounded).query(
        shapely.point_on_surface(shapes[detailed]), predicate="within"
    )
    inner = detailed[inner]
    hanging = raised & ~shapely.is_missing(shapes)
    hanging[inner] = False
    raw.remarks["canopies and bridges left out"] += int(hanging.sum())

    replacing = ~raised[inner] & ~part[outer]
    inner, outer = inner[replacing], outer[replacing]
    shared = shapely.area(shapely.intersection(shapes[inner], shapes[outer]))
    covered = np.bincount(outer, shared, len(shapes))
    superfluous |= hanging | (covered > _REPLACED_BY_PARTS * shapely.area(shapes))
    return superfluous


def _roads(raw: RawShapes) -> Shapes:
    if not raw.roads:
        return np.empty(0, object)
    points, road_of = _stacked(raw.roads)
    points = to_degrees(points, raw.crs, raw.path)
    unusable = np.unique(road_of[np.isnan(points[:, 0])])
    raw.remarks[UNREADABLE] += len(unusable)
    return np.delete(shapely.linestrings(np.nan_to_num(points), indices=road_of), unusable)


def _stacked(lines: Sequence[Array]) -> tuple[Array, np.typing.NDArray[np.intp]]:
    """Return all points, and the line that each belongs to."""
    return np.concatenate(lines), np.repeat(np.arange(len(lines)), [len(line) for line in lines])


def _sea_level_m(footprints: Shapes) -> Array:
    """Return the geoid's height at each, to the nearest kilometre or so."""
    from ctxnav_ros.gnss.rtklib import geoid_height_m

    corners_deg = shapely.bounds(footprints)[:, :2].round(2)
    places, place_of = np.unique(corners_deg @ [1, 1j], return_inverse=True)
    return np.array([geoid_height_m(place.imag, place.real) for place in places])[place_of]
