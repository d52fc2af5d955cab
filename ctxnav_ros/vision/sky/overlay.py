"""A frame with what the sky stage made of it, and the picture that shows this to people."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.measurements import Array
from ctxnav_ros.results import SkyView
from ctxnav_ros.vision.images import Image
from ctxnav_ros.vision.sky.segmentation import Segmentation, SkyClass

_SIZE_PX = 480  # of the longer side
_SPECK_CELLS = 7  # outlines around every leaf would hide the picture
# All colours are blue, green, red.
_OUTLINES = {SkyClass.VEGETATION: (120, 255, 120), SkyClass.SKY: (255, 255, 0)}
_BLOCKED, _UNSURE, _DIRECT = (60, 60, 230), (40, 200, 250), (80, 190, 40)
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)


@dataclass(frozen=True, slots=True)
class SkyObservation:
    """The sky stage's result for one frame."""

    view: SkyView
    image: Image
    segmentation: Segmentation
    sats_px: Array | None  # a row per satellite of the view; None while azimuth is unknown

    def overlay(self) -> Image:
        """Return the frame with its skyline, and satellites from red (hidden) to green (direct)."""
        scale = _SIZE_PX / max(self.image.shape[:2])
        size = [max(round(side * scale), 1) for side in self.segmentation.grid.image_size]
        canvas = np.asarray(cv2.resize(self.image, size), np.uint8)
        if not self.segmentation.abstained:
            for kind, colour in _OUTLINES.items():
                cv2.polylines(canvas, self._outlines(kind, scale), True, colour, 1, cv2.LINE_AA)
        if self.sats_px is not None:
            rows = zip(self.view.sats, self.sats_px * scale, self.view.los_probability, strict=True)
            for sat, place_px, probability in rows:
                if (np.abs(place_px) < _SIZE_PX).all():
                    _draw_satellite(canvas, sat, place_px, probability)
        _write(canvas, self._caption(), 6, 16)
        return canvas

    def overlay_jpeg(self) -> bytes:
        """Return the overlay as a JPEG file's content."""
        return cv2.imencode(".jpg", self.overlay(), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()

    def _outlines(self, kind: SkyClass, scale: float) -> list[NDArray[np.int32]]:
        region = cv2.medianBlur((self.segmentation.classes == kind).astype(np.uint8), _SPECK_CELLS)
        contours, _ = cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)
        to_image = self.segmentation.grid.to_image
        return [np.rint(scale * to_image(c.astype(float))).astype(np.int32) for c in contours]

    def _caption(self) -> str:
        view = self.view
        if view.problem:
            return f"no evidence: {view.problem}"
        unknown = "camera yaw" if np.isnan(view.camera_yaw_deg) else "heading"
        lack = f", {unknown} unknown" if self.sats_px is None else ""
        return f"sky {100 * view.sky_view_factor:.0f} %{lack}"


def _draw_satellite(canvas: Image, sat: str, place_px: Array, probability: float) -> None:
    x, y = np.rint(place_px).astype(int).tolist()
    channels = zip(_BLOCKED, _UNSURE, _DIRECT, strict=True)
    colour = [float(np.interp(probability, (0.0, 0.5, 1.0), channel)) for channel in channels]
    cv2.circle(canvas, (x, y), 7, _WHITE, cv2.FILLED, cv2.LINE_AA)
    cv2.circle(canvas, (x, y), 5, colour, cv2.FILLED, cv2.LINE_AA)
    _write(canvas, sat, x + 9, y + 4)


def _write(canvas: Image, text: str, x: int, y: int) -> None:
    for colour, shift in ((_BLACK, 1), (_WHITE, 0)):
        place = x + shift, y + shift
        cv2.putText(canvas, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.42, colour, 1, cv2.LINE_AA)
