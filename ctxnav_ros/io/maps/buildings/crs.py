"""The coordinates of a building file, as degrees of longitude and latitude."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.measurements import Array

_CODE = re.compile(r"(EPSG|ESRI)[:/ ]+(?:[\d.]+[:/])?(\d{4,6})\b", re.IGNORECASE)
_WGS84 = re.compile(r"CRS:?84h?$|^WGS ?84$|EPSG.*\b(4326|4979)$", re.IGNORECASE)
_LIMITS_DEG = (180.0, 90.0)


def crs_name(member: Any) -> str:
    """Return what a GeoJSON `crs` member names, in any of its forms; nothing for WGS 84."""
    if isinstance(member, dict) and isinstance(properties := member.get("properties"), dict):
        code = f"{member.get('type')}:{properties.get('code')}"
        member = properties.get("name") or properties.get("href") or code
    name = str(member or "").strip()
    return "" if _WGS84.search(name) else name


def unit_m(name: str, path: Path) -> float:
    """Return the length of a projection's unit, which its altitudes share."""
    crs = _crs(name, path)
    return float(crs.linear_units_factor[1]) if crs.is_projected else 1.0


def to_degrees(points: Array, name: str, path: Path) -> Array:
    """Return longitudes and latitudes, with NaN for the odd point that is nowhere on Earth."""
    degrees = _transformed(points, name, path) if name else points
    on_earth = np.asarray((np.abs(degrees) <= _LIMITS_DEG).all(axis=1))
    if on_earth.mean() > 0.5:
        return np.where(on_earth[:, None], degrees, np.nan)
    x, y = points[on_earth.argmin()].tolist()
    if name:
        cause = f"lie outside {name}; correct the file's crs"
    elif not np.isfinite([x, y]).all():
        cause = "are not numbers; export the file again"
    elif (np.abs(points[:, ::-1]) <= _LIMITS_DEG).all(axis=1).mean() > 0.5:
        cause = "have a latitude beyond 90: latitude and longitude are swapped; put longitude first"
    else:
        cause = "cannot be degrees, and no CRS is stated; add a crs member, or export as WGS 84"
    raise InputError(f"{path}: coordinates such as {x:.10g}, {y:.10g} {cause}")


def _transformed(points: Array, name: str, path: Path) -> Array:
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    crs, finite = _crs(name, path), np.isfinite(points).all(axis=1)
    if (
        crs.is_projected
        and (np.abs(points) <= _LIMITS_DEG).all()
        and np.ptp(points, axis=0).max() < 1
    ):
        raise InputError(f"{path}: states {name}, but its coordinates are degrees; remove its crs")
    degrees = np.full(points.shape, np.nan)
    try:
        degrees[finite] = np.transpose(transform(crs, "EPSG:4326", *points[finite].T))
    except CPLE_BaseError as error:
        raise InputError(
            f"{path}: its coordinates do not fit {name} ({error}); correct its crs"
        ) from None
    return degrees


def _crs(name: str, path: Path) -> Any:
    """Only a code or WKT is handed on: GDAL would fetch a name that is a URL or a path."""
    import rasterio
    from rasterio.crs import CRS

    try:
        with rasterio.Env():  # which keeps GDAL's own complaints off the terminal
            if (code := _CODE.search(name)) and "[" not in name:
                return CRS.from_authority(code[1].upper(), code[2])
            return CRS.from_wkt(name)
    except rasterio.errors.CRSError:
        raise InputError(
            f"{path}: its CRS {name[:80]!r} is unknown; name it by its code, such as EPSG:25833"
        ) from None
