"""The place stage: frames of a forward camera in, positions from a database out."""

import math
from collections import deque

import numpy as np

from ctxnav_ros.aids.pace import MatchPace
from ctxnav_ros.aids.places.describer import Describer
from ctxnav_ros.aids.places.matcher import Match, PlaceMatcher
from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import enu_from_ecef, to_ecef, to_geodetic
from ctxnav_ros.maps.places import Geotag, PlaceDatabase
from ctxnav_ros.measurements import Array, Frame
from ctxnav_ros.results import AidSource, Context, MotionState, PositionAid, Whereabouts
from ctxnav_ros.vision.frames import FreezeWatch, pixels

_MAX_GAP_S = 10.0  # frames further apart are no sequence
_GATE_SIGMAS = 3.0
# A view is recognised from beside the route too, and from a little before or after its place.
_ASIDE_M, _ALONG_STEPS = 1.0, 0.7
# A match's error is a new one after this many steps, plus this many sigmas of the geotags.
_ERROR_STEPS, _ERROR_SIGMAS = 2.0, 4.0
_SIGHTINGS = 8  # remembered, so that swaying between a few places adds nothing
_SAME_PLACE_STEPS = 0.5


class PlaceRecognizer:
    """Follows the camera through the database, and is silent unless it is sure.

    `status` is one of waiting, searching, tracking, disputed (the match is outside the localizer's
    bound and not yet certain), dark, blinded, covered and frozen.
    """

    def __init__(self, config: Config, database: PlaceDatabase) -> None:
        self.status = "waiting"
        self._describer = Describer(config)
        self._describer.check(database)
        self._geotags, self._matcher = database.geotags, PlaceMatcher(database)
        self._timeout_s = config.context.timeout_s
        self._pace, self._freeze = MatchPace(config.places.rate_hz, self._timeout_s), FreezeWatch()
        self._whereabouts: Whereabouts | None = None
        self._matched_s = -math.inf
        self._sighted_ecef_m: deque[Array] = deque(maxlen=_SIGHTINGS)

    def add_motion(self, motion: MotionState) -> None:
        """Take in the motion gate's verdict."""
        self._pace.add_motion(motion)
        self._freeze.add_motion(motion)

    def add_context(self, context: Context) -> None:
        """Take in the context, which decides how often frames are matched."""
        self._pace.add_context(context)

    def add_whereabouts(self, whereabouts: Whereabouts) -> None:
        """Take in the localizer's position, which gates the matches."""
        self._whereabouts = whereabouts

    def add_frame(self, frame: Frame) -> PositionAid | None:
        """Return the position, if a frame is due and tells it. A corrupt one raises FrameError."""
        if not self._pace.admits(frame.utc_s, self._whereabouts) or not (
            match := self._match(frame)
        ):
            return None
        if not match.accepted:
            self.status = "searching"
            return None
        geotag, step_m = Geotag(*self._geotags[match.place].tolist()), self._matcher.index.step_m
        sigma_m = math.hypot(geotag.sigma_m, _ASIDE_M, _ALONG_STEPS * step_m)
        gap_m, bound_m = self._gap_and_bound_m(frame.utc_s, match)
        if gap_m > bound_m + _GATE_SIGMAS * sigma_m and not match.certain:
            self.status = "disputed"
            return None
        self.status = "tracking"
        novelty = self._novelty(match.point_ecef_m, step_m, geotag.sigma_m)
        if gap_m < _GATE_SIGMAS * sigma_m < bound_m:
            # What the localizer has forgotten is told again, up to the worth of one sighting.
            novelty = max(novelty, 1 - (_GATE_SIGMAS * sigma_m / bound_m) ** 2)
        lat_deg, lon_deg, _ = to_geodetic(match.point_ecef_m)
        level = enu_from_ecef(lat_deg, lon_deg)[:2]
        return PositionAid(
            frame.utc_s,
            AidSource.PLACES,
            lat_deg,
            lon_deg,
            cov_en_m2=level @ match.scatter_ecef_m2 @ level.T + sigma_m**2 * np.eye(2),
            novelty=novelty,
            height_m=geotag.height_m,
            height_sigma_m=2 * sigma_m if math.isfinite(geotag.height_m) else math.nan,
        )

    def _match(self, frame: Frame) -> Match | None:
        image = pixels(frame)
        look, unusable = self._describer.describe(image)
        if problem := unusable or ("frozen" if self._freeze.is_frozen(image) else ""):
            self.status = problem
            return None
        dt_s, self._matched_s = frame.utc_s - self._matched_s, frame.utc_s
        if not 0 < dt_s <= _MAX_GAP_S:
            self._matcher.forget()
        return self._matcher.add(look, dt_s)

    def _gap_and_bound_m(self, utc_s: float, match: Match) -> tuple[float, float]:
        """Return how far a match is from the localizer's position, and how far it may be."""
        known = self._whereabouts
        if known is None or (age_s := abs(utc_s - known.utc_s)) > self._timeout_s:
            return math.inf, math.inf
        gap_m = math.dist(to_ecef(known.lat_deg, known.lon_deg, 0.0), match.point_ecef_m)
        return gap_m, known.hpl_m + age_s * math.hypot(*known.velocity_enu_mps[:2])

    def _novelty(self, point_ecef_m: Array, step_m: float, geotag_sigma_m: float) -> float:
        """Return how much a sighting adds to the last few. One of the same place adds nothing."""
        gaps_m = (math.dist(point_ecef_m, sighted) for sighted in self._sighted_ecef_m)
        gap_m = min(gaps_m, default=math.inf)
        if gap_m < _SAME_PLACE_STEPS * step_m:
            return 0.0
        self._sighted_ecef_m.append(point_ecef_m)
        return min(gap_m / (_ERROR_STEPS * step_m + _ERROR_SIGMAS * geotag_sigma_m), 1.0)
