"""The context map as a GeoTIFF: one float band for each of `BANDS`, in latitude and longitude."""

import math
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader, MemoryFile
from rasterio.windows import Window

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.outputs.replacing import Kind
from ctxnav_ros.io.reading import require_file
from ctxnav_ros.maps.context_map import (
    BANDS,
    CONFIDENCE,
    CONTEXTS,
    ERROR,
    TILE_CELLS,
    Bands,
    ContextMap,
    Grid,
    Patch,
)

_TAG, _VERSION = "CTXNAV_CONTEXT_MAP", "1"
_LAT_LON = 4326
_CELL_M = (1.0, 100.0)
_STEPS = 256  # to which values are rounded, so that they compress
# No file beside the map is opened, since an overview or a mask can name a URL.
_GDAL = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_CACHEMAX": 64_000_000}


def write_context_map(path: Path, grid: Grid, tiles: Iterable[tuple[Patch, Bands]]) -> None:
    """Write the tiles as they come. One that never comes takes no room, and is unknown."""
    profile = {"width": grid.columns, "height": grid.rows, "count": len(BANDS), "dtype": "float32"}
    layout = {"tiled": True, "blockxsize": TILE_CELLS, "blockysize": TILE_CELLS, "sparse_ok": True}
    transform = rasterio.Affine(
        grid.lon_step_deg, 0, grid.west_deg, 0, -grid.lat_step_deg, grid.north_deg
    )
    # GDAL compresses into memory and Python writes, because GDAL may not report a full disk.
    with rasterio.Env(**_GDAL), MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            crs=f"EPSG:{_LAT_LON}",
            transform=transform,
            nodata=math.nan,
            compress="deflate",
            interleave="band",
            **profile | layout,
        ) as dataset:
            dataset.descriptions = BANDS
            for patch, bands in tiles:
                dataset.write(_rounded(bands), window=_window(patch))
            # Written last, the tag ends the file, so a file that is cut short is refused.
            dataset.update_tags(**{_TAG: _VERSION})
        path.write_bytes(memory.getbuffer())


def read_context_map(path: Path) -> ContextMap:
    """Open a map. Its cells are read as they are needed."""
    require_file(path, "make one with `ctxnav map context`")
    with rasterio.Env(**_GDAL):
        dataset = _open(path)
        _check_content(path, dataset)
        grid = _grid(path, dataset)
    return ContextMap(str(path), grid, lambda patch: _read(path, dataset, patch))


def _open(path: Path) -> DatasetReader:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        try:
            return DatasetReader(path.absolute(), driver=["GTiff"])
        except RasterioError:
            raise _remake(path, "is damaged or cut short, or is no GeoTIFF") from None


def _is_context_map(path: Path) -> bool:
    with rasterio.Env(**_GDAL), _open(path) as dataset:
        return _TAG in dataset.tags()


CONTEXT_MAP_FILE = Kind("a context map", _is_context_map)


def _rounded(bands: Bands) -> Bands:
    """Round so that the probabilities still add up to one."""
    rounded: Bands = np.rint(bands * _STEPS)
    totals = np.rint(bands[CONTEXTS].cumsum(axis=0) * _STEPS)
    rounded[CONTEXTS] = np.diff(totals, axis=0, prepend=0)
    return rounded / np.float32(_STEPS)


def _check_content(path: Path, dataset: DatasetReader) -> None:
    version = dataset.tags().get(_TAG)
    if version is None:
        raise _remake(path, "is no context map, or is cut short")
    if version != _VERSION:
        raise _remake(
            path, f"has format version {version[:20]!r}, and this ctxnav reads {_VERSION}"
        )
    if dataset.descriptions != BANDS:
        raise _remake(path, "lacks some of a context map's bands")


def _grid(path: Path, dataset: DatasetReader) -> Grid:
    lon_step, shear, west, skew, lat_step, north = dataset.transform[:6]
    grid = Grid(north, west, -lat_step, lon_step, *dataset.shape)
    in_degrees = dataset.crs and dataset.crs.to_epsg() == _LAT_LON and abs(north) <= 90
    if not (in_degrees and lon_step > 0 and shear == skew == 0):
        raise _remake(path, f"is no longer north-up in EPSG:{_LAT_LON}")
    if not _CELL_M[0] <= grid.cell_m <= _CELL_M[1]:
        raise _remake(
            path, f"has cells of {grid.cell_m:.3g} m, not {_CELL_M[0]:g} to {_CELL_M[1]:g}"
        )
    return grid


def _read(path: Path, dataset: DatasetReader, patch: Patch) -> Bands:
    bands = np.full((len(BANDS), patch.height, patch.width), np.nan, np.float32)
    top, left = max(patch.row, 0), max(patch.column, 0)
    height = min(patch.row + patch.height, dataset.height) - top
    width = min(patch.column + patch.width, dataset.width) - left
    if height > 0 and width > 0:
        within = bands[:, top - patch.row :, left - patch.column :][:, :height, :width]
        try:
            with rasterio.Env(**_GDAL):
                within[:] = dataset.read(window=_window(Patch(top, left, height, width)))
        except RasterioError:
            raise _remake(path, "is damaged or cut short") from None
    # An editor may have put its own nodata, or anything else, into a cell.
    shares = np.delete(bands, ERROR, axis=0)
    possible = ((shares >= 0) & (shares <= 1)).all(axis=0) & (bands[ERROR] >= 0)
    bands[:, ~(possible & (bands[CONFIDENCE] > 0))] = np.nan
    return bands


def _window(patch: Patch) -> Window:
    return Window(patch.column, patch.row, patch.width, patch.height)


def _remake(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}; make one with `ctxnav map context`")
