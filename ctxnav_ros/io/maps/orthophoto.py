"""Opens a georeferenced aerial photo, and reads windows of it onto a local grid."""

import glob
import math
import warnings
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio import warp, windows
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.reading import require_file
from ctxnav_ros.maps.orthophoto import Orthophoto, Window
from ctxnav_ros.measurements import Mask
from ctxnav_ros.vision.images import MIN_SIDE_PX, Image

MAX_SIDE_M = 60_000.0  # at whose corner a flat grid is off by under a metre
MAX_BLOCK_PIXELS = 100_000_000  # of the pieces in which the file is decoded
METRES_PER_PX = (0.005, 30.0)

# Formats that hold their own pixels. Others, such as VRT, can name a URL.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "JPEG", "PNG"]
_CACHE_BYTES = 128_000_000  # GDAL's own default is a twentieth of the machine's memory
_LAT_LON = CRS.from_epsg(4326)
_MAX_PIXEL_DEG = 1e-3
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
_OVERSAMPLING = 1.5  # a finer file is averaged down to this many pixels for each one of a window
_OPAQUE = 240
_PROBES, _PROBE_PX = 5, 128  # windows a side in which the white level is sought, and their size


def open_orthophoto(path: Path | str) -> Orthophoto:
    """Open a GeoTIFF, or an image with a world file, in any coordinate system."""
    path = Path(path).expanduser()
    require_file(path, "name a georeferenced aerial photo")
    with rasterio.Env():
        dataset = _open(path, _DRIVERS)
        _check_pixels(path, dataset)
        crs = _coordinate_system(path, dataset)
        origin_deg = _centre_deg(path, dataset, crs)
        grid = CRS.from_dict(proj="ortho", lat_0=origin_deg[0], lon_0=origin_deg[1], datum="WGS84")
        bounds_m, metres_per_px = _extent(path, dataset, crs, grid)
        reader = _Reader(path, dataset, crs, grid)
    return Orthophoto(str(path), origin_deg, bounds_m, metres_per_px, reader.read)


def _open(path: Path, drivers: list[str]) -> DatasetReader:
    # GDAL opens overviews and masks with any driver, so they are held to the same formats first.
    for sidecar in path.parent.glob(f"{glob.escape(path.stem)}.*"):
        if sidecar.name.lower() in (f"{path.name}.ovr".lower(), f"{path.name}.msk".lower()):
            _open(sidecar, ["GTiff"]).close()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            dataset = DatasetReader(path.absolute(), driver=drivers)
    except RasterioError:
        raise InputError(
            f"{path}: damaged, or not a TIFF, JPEG 2000, JPEG or PNG; save it as a GeoTIFF"
        ) from None
    if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
        raise InputError(f"{path}: names another file for its overviews; save it as one GeoTIFF")
    return dataset


def _check_pixels(path: Path, dataset: DatasetReader) -> None:
    if any(tag.startswith("CTXNAV_") for tag in dataset.tags()):
        raise InputError(f"{path}: is a context map, not a photo; give it with --context-map")
    if min(dataset.shape) < MIN_SIDE_PX or not dataset.count:
        raise InputError(
            f"{path}: too small to match against; each side needs {MIN_SIDE_PX} pixels"
        )
    if math.prod(dataset.block_shapes[0]) > MAX_BLOCK_PIXELS:
        raise InputError(
            f"{path}: stored in pieces of over {MAX_BLOCK_PIXELS // 10**6} megapixels;"
            " tile it, as with `gdal_translate -of COG`"
        )


def _coordinate_system(path: Path, dataset: DatasetReader) -> CRS:
    transform = dataset.transform
    if transform.is_identity or transform.is_degenerate:
        raise InputError(
            f"{path}: has no georeference; save it as a GeoTIFF, or put its world file and"
            f" {path.stem}.prj beside it"
        )
    if dataset.crs:
        return dataset.crs
    if (prj := path.with_suffix(".prj")).is_file():
        try:
            return CRS.from_wkt(prj.read_text("utf-8-sig", "replace"))
        except CRSError:
            raise InputError(f"{prj}: not a coordinate system in WKT; export it again") from None
    if abs(transform.determinant) < _MAX_PIXEL_DEG**2:  # no photo has pixels of a millimetre
        return _LAT_LON
    raise InputError(
        f"{path}: its georeference names no coordinate system; put {prj.name} beside it"
    )


def _centre_deg(path: Path, dataset: DatasetReader, crs: CRS) -> tuple[float, float]:
    x, y = _applied(dataset.transform, np.array([dataset.width, dataset.height]) / 2)
    (lon_deg,), (lat_deg,) = _transformed(path, crs, _LAT_LON, [x], [y])
    if not (abs(lat_deg) <= 90 and abs(lon_deg) <= 360):
        raise _not_on_earth(path)
    return float(lat_deg), float(lon_deg)


def _extent(
    path: Path, dataset: DatasetReader, crs: CRS, grid: CRS
) -> tuple[tuple[float, float, float, float], float]:
    """Return the bounds on the grid, and the size of a pixel."""
    outline = _applied(dataset.transform, _CORNERS * dataset.shape[::-1]).T
    east_m, north_m = _transformed(path, crs, grid, *outline)
    if (side_m := max(np.ptp(east_m), np.ptp(north_m))) > MAX_SIDE_M:
        raise InputError(
            f"{path}: spans {side_m / 1000:.0f} km, over the limit of {MAX_SIDE_M / 1000:.0f};"
            " cut out the area of the flight"
        )
    area_m2 = abs(east_m @ np.roll(north_m, 1) - north_m @ np.roll(east_m, 1)) / 2
    metres_per_px = math.sqrt(area_m2 / math.prod(dataset.shape))
    if not METRES_PER_PX[0] <= metres_per_px <= METRES_PER_PX[1]:
        raise InputError(
            f"{path}: has {metres_per_px:.3g} m per pixel, not {METRES_PER_PX[0]:g} to"
            f" {METRES_PER_PX[1]:g}; check its coordinate system, or resample it"
        )
    west, south, east, north = map(
        float, (east_m.min(), north_m.min(), east_m.max(), north_m.max())
    )
    return (west, south, east, north), metres_per_px


def _applied(transform: rasterio.Affine, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Map rows of x and y. Affine's own operator differs between its versions 2 and 3."""
    matrix = np.array(transform[:6], np.float64).reshape(2, 3)
    return points @ matrix[:, :2].T + matrix[:, 2]


def _transformed(path: Path, source: CRS, target: CRS, *points: object) -> NDArray[np.float64]:
    try:
        result = np.array(warp.transform(source, target, *points))
    except Exception:  # noqa: BLE001 (rasterio keeps the class of PROJ's errors private)
        raise _not_on_earth(path) from None
    if not np.isfinite(result).all():
        raise _not_on_earth(path)
    return result


def _not_on_earth(path: Path) -> InputError:
    return InputError(f"{path}: its georeference is no place on Earth; check its coordinate system")


class _Reader:
    def __init__(self, path: Path, dataset: DatasetReader, crs: CRS, grid: CRS) -> None:
        self._path, self._dataset, self._crs, self._grid = path, dataset, crs, grid
        meanings = dataset.colorinterp
        if set(_RGB) <= set(meanings):
            self._bands = [meanings.index(colour) + 1 for colour in _RGB]
        else:
            self._bands = [1, 2, 3] if dataset.count >= 3 else [1]
        self._palette = None
        if meanings[0] == ColorInterp.palette:
            self._palette = np.array([*dataset.colormap(1).values()], np.uint8)[:, :3].T
        self._gain = 1.0 if dataset.dtypes[0] == "uint8" else 255 / self._white_level()

    def read(self, window: Window) -> tuple[Image, Mask]:
        west_m, north_m, width, height, size_m = window
        corners = _CORNERS * (width, height)
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
            on_grid = corners * (size_m, -size_m) + (west_m, north_m)
            placed = _transformed(self._path, self._grid, self._crs, *on_grid.T)
            in_file = _applied(~self._dataset.transform, placed.T)
            shrink = max(1.0, math.dist(*in_file[:2]) / width / _OVERSAMPLING)
            first = np.floor(in_file.min(axis=0) - shrink).clip(0, self._dataset.shape[::-1])
            span = np.ceil(in_file.max(axis=0) + shrink).clip(0, self._dataset.shape[::-1]) - first
            if not span.all():
                return np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)
            size = np.ceil(span / shrink).astype(int)
            bgra = self._bgra(windows.Window(*first, *span), (size[1], size[0]))
        # Within a window, any projection is a homography to well under a pixel.
        ends = np.array([(in_file - first) * size / span, corners], np.float32) - 0.5
        warped = cv2.warpPerspective(bgra, cv2.getPerspectiveTransform(*ends), (width, height))
        return np.ascontiguousarray(warped[..., :3], np.uint8), warped[..., 3] > _OPAQUE

    def _bgra(self, part: windows.Window, shape: tuple[int, int]) -> Image:
        values, present = self._values(part, shape)
        if self._palette is not None:
            values = self._palette.take(values[0], axis=1, mode="clip")
        elif self._gain != 1:
            values = (np.nan_to_num(values * self._gain) + 0.5).clip(0, 255)
        planes = np.empty((4, *shape), np.uint8)
        planes[:3], planes[3] = values[::-1], 255 * present
        return np.asarray(cv2.merge([*planes]))

    def _values(self, part: windows.Window, shape: tuple[int, int]) -> tuple[np.ndarray, Mask]:
        how = Resampling.average if self._palette is None else Resampling.nearest
        size = len(self._bands), *shape
        try:
            values = self._dataset.read(self._bands, window=part, out_shape=size, resampling=how)
            masks = self._dataset.read_masks(self._bands, window=part, out_shape=size)
        except RasterioError:
            raise InputError(f"{self._path}: damaged or cut short; copy it again") from None
        return values, masks.any(axis=0) & np.isfinite(values[0])

    def _white_level(self) -> float:
        """Return one level for the whole photo, so that windows agree. Few use all their bits."""
        height, width = (min(_PROBE_PX, side) for side in self._dataset.shape)
        levels = []
        for top in np.linspace(0, self._dataset.height - height, _PROBES, dtype=int):
            for left in np.linspace(0, self._dataset.width - width, _PROBES, dtype=int):
                part = windows.Window(left, top, width, height)
                values, present = self._values(part, (height, width))
                levels.append(values[:, present & (values[0] > 0)].ravel())
        if not (found := np.concatenate(levels)).size:
            raise InputError(f"{self._path}: is blank wherever it was sampled; crop it to its data")
        return float(np.percentile(found, 99.9))
