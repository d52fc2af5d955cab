"""A bag and maps that keep every node busy: a simulated drive, with real photos as its views."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np
import shapely

from benchmarks.aerial.flights import METRES_PER_PX, ORIGIN_DEG, PLANE, save_orthophoto
from benchmarks.live.maps import save_buildings, save_context_map, save_places
from ctxnav_ros.config import Config
from ctxnav_ros.io.formats.bag.writer import write_bag
from ctxnav_ros.maps.buildings import BuildingMap
from ctxnav_ros.maps.context_map import Grid, Patch
from ctxnav_ros.measurements import Array, Camera, Fetch, Frame, Measurement
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.route import LAP_S
from ctxnav_ros.sim.scenario import Scenario
from ctxnav_ros.vision.frames import pixels
from ctxnav_ros.vision.images import Image, image_files, read_image

_DOWN_PX, _DOWN_METRES_PER_PX = (320, 240), 0.5
_CONTEXT_CELL_M, _CONTEXT_REACH_M = 10.0, 700.0
_TOWNS_APART_DEG = 0.02


class Scene:
    """With a `size` of 10, each frame has ten times the pixels, and each map ten times the area."""

    def __init__(self, data: Path, scenario: Scenario, size: int = 1) -> None:
        """All three cameras run at the scenario's `sky_hz`."""
        self.drive = Drive(replace(scenario, origin=(*ORIGIN_DEG, scenario.origin[2])))
        self._size = size
        self._ground = read_image(data / "aerial/sztaki_airchange/szada_1/im1.jpg")
        self._photos = image_files(data / "places/gardens_point/day_right")
        self._lap_start_s = scenario.start_utc_s - scenario.start_s

    def save(
        self, folder: Path, is_lost: Callable[[Measurement], bool] = lambda _: False
    ) -> dict[str, object]:
        """Write the files, and return the arguments of play.launch.xml that name them."""
        kept = (each for each in self._measurements() if not is_lost(each))
        write_bag(folder / "bag", kept, Config())
        growth = math.sqrt(self._size)
        rims = [[round(side * (growth - 1) / 2)] * 2 for side in self._ground.shape[:2]]
        ground = np.pad(self._ground, [*rims, [0, 0]], "reflect")
        taken_s = self._lap_start_s + np.arange(len(self._photos)) * LAP_S / len(self._photos)
        points_m = np.array([self._point_m(utc_s) for utc_s in taken_s])
        lat_deg, lon_deg = np.array(ORIGIN_DEG)[:, None]
        grid = Grid.around(lat_deg, lon_deg, _CONTEXT_CELL_M, _CONTEXT_REACH_M * growth)
        everywhere = Patch(0, 0, grid.rows, grid.columns)
        return {
            "input": folder / "bag",
            "cameras": "true",
            "buildings": save_buildings(folder / "buildings.geojson", self._towns()),
            "orthophoto": save_orthophoto(folder / "orthophoto.tif", ground),
            "places": save_places(folder / "places", self._photos, points_m, self._size),
            "context_map": save_context_map(folder / "map.tif", grid, everywhere, "suburban", 2.0),
        }

    def _towns(self) -> BuildingMap:
        town, shifts_deg = self.drive.buildings(), np.arange(self._size) * _TOWNS_APART_DEG
        copies = [shapely.transform(town.footprints, partial(np.add, [d, 0])) for d in shifts_deg]
        return replace(
            town, footprints=np.concatenate(copies), roof_m=np.tile(town.roof_m, self._size)
        )

    def _measurements(self) -> Iterator[Measurement]:
        scenario = self.drive.scenario
        stamps_s = scenario.start_utc_s + np.arange(0, scenario.duration_s, 1 / scenario.sky_hz)
        frames = (
            Frame(utc_s, camera, partial(view, utc_s))
            for utc_s in stamps_s.tolist()
            for camera, view in ((Camera.FRONT, self._ahead), (Camera.DOWN, self._below))
        )
        for each in heapq.merge(self.drive.measurements(), frames, key=attrgetter("utc_s")):
            yield replace(each, fetch=self._as_jpeg(each)) if isinstance(each, Frame) else each

    def _as_jpeg(self, frame: Frame) -> Fetch:
        def fetch() -> bytes:
            growth = math.sqrt(self._size)
            image = cv2.resize(pixels(frame), None, fx=growth, fy=growth)
            return cv2.imencode(".jpg", image)[1].tobytes()

        return fetch

    def _point_m(self, utc_s: float) -> Array:
        truth = self.drive.truth_at(utc_s)
        return PLANE.from_geodetic(truth.lat_deg, truth.lon_deg)

    def _ahead(self, utc_s: float) -> Image:
        count = len(self._photos)
        return read_image(self._photos[round((utc_s - self._lap_start_s) / LAP_S * count) % count])

    def _below(self, utc_s: float) -> Image:
        east_px, north_px = self._point_m(utc_s) / METRES_PER_PX
        rows, columns = self._ground.shape[:2]
        centre_px = np.array([(columns - 1) / 2 + east_px, (rows - 1) / 2 - north_px])
        heading_deg, zoom = (
            self.drive.truth_at(utc_s).heading_deg,
            METRES_PER_PX / _DOWN_METRES_PER_PX,
        )
        to_frame = cv2.getRotationMatrix2D(centre_px.tolist(), heading_deg, zoom)
        to_frame[:, 2] += (np.array(_DOWN_PX) - 1) / 2 - centre_px
        return np.asarray(cv2.warpAffine(self._ground, to_frame, _DOWN_PX), np.uint8)
