"""Real images along a simulated walk: what place recognition adds to dead reckoning."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.maps.atlas import Atlas
from ctxnav_ros.maps.places import Geotag, Look, Place, PlaceDatabase
from ctxnav_ros.measurements import Array, Camera, Frame, Measurement
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sim.walk import Walk, WalkScenario
from ctxnav_ros.vision.images import read_content

SPACING_M = 2.0

_GNSS_S = 120.0  # in which the stride and the heading are learned
_LEAST_SPEED_MPS = 1.0
_CAMERA_HZ = 2.0
_GEOTAG_SIGMA_M, _GEOTAG_CORRELATION = 1.0, 0.95  # the second is from one place to the next


class PhotographedWalk:
    """GNSS ends where the route begins. Frame i shows the walk from i times `SPACING_M` on."""

    def __init__(self, seed: int, places: int, *, compass: bool) -> None:
        duration_s = _GNSS_S + places * SPACING_M / _LEAST_SPEED_MPS
        self._walk = walk = Walk(
            WalkScenario(seed, duration_s, _GNSS_S, magnetometer=compass, iron_t=5e-6)
        )
        self._start_s = walk.start_utc_s + _GNSS_S
        stamps_s = self._start_s + np.arange(0, duration_s - _GNSS_S, 0.05)
        walked_m = np.array([*map(walk.walked_m, stamps_s)]) - walk.walked_m(self._start_s)
        self._passed_s = stamps_s[walked_m.searchsorted(SPACING_M * np.arange(places))]

    def database(self, model: str, looks: Sequence[Look]) -> PlaceDatabase:
        """Return an earlier pass's places, with geotags whose errors last as those of GNSS do."""
        rng, places = np.random.default_rng(self._walk.scenario.seed), []
        error_m = rng.normal(0, _GEOTAG_SIGMA_M, 2)
        for index, (utc_s, look) in enumerate(zip(self._passed_s, looks, strict=True)):
            fresh_m = _GEOTAG_SIGMA_M * np.sqrt(1 - _GEOTAG_CORRELATION**2)
            error_m = rng.normal(_GEOTAG_CORRELATION * error_m, fresh_m)
            geotag = Geotag(*self._around(utc_s).to_geodetic(error_m), np.nan, _GEOTAG_SIGMA_M)
            places.append(Place(str(index), geotag, look))
        return PlaceDatabase.of("the earlier pass", model, places)

    def frames(self, files: Sequence[Path]) -> Iterator[Frame]:
        """Yield the image that was taken nearest to the walker, at the camera's rate."""
        for utc_s in np.arange(self._start_s, self._passed_s[-1], 1 / _CAMERA_HZ).tolist():
            nearest = round(np.interp(utc_s, self._passed_s, np.arange(len(files))))
            yield Frame(utc_s, Camera.FRONT, partial(read_content, files[nearest]))

    def errors_and_bounds_m(
        self, config: Config, database: PlaceDatabase | None = None, frames: Iterable[Frame] = ()
    ) -> Array:
        """Return a row for each second of the route."""
        pipeline = Pipeline(
            config.model_copy(update={"platform": "pedestrian"}), Atlas(places=database)
        )
        stream: Iterable[Measurement] = heapq.merge(
            self._walk.measurements(), frames, key=attrgetter("utc_s")
        )
        rows = []
        for step in pipeline.run(stream):
            utc_s, pose = step.estimate.utc_s, step.estimate.pose
            if utc_s > self._passed_s[-1]:
                break
            if utc_s >= self._start_s and pose:
                error_m = self._around(utc_s).from_geodetic(pose.lat_deg, pose.lon_deg)
                rows.append((np.hypot(*error_m), pose.hpl_m))
            elif utc_s >= self._start_s:
                rows.append((np.nan, np.nan))
        return np.array(rows)

    def _around(self, utc_s: float) -> Plane:
        truth = self._walk.truth_at(utc_s)
        return Plane(truth.lat_deg, truth.lon_deg)
