"""A sky mask and a context map that are wrong, beside fixes that cannot show it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import cycle

import numpy as np

from benchmarks.faults.rigs import CANYON_FIXES, CAR, PHONE_FIXES, ROBOT, Recording
from benchmarks.faults.trials import Fault
from ctxnav_ros.maps.atlas import Atlas
from ctxnav_ros.maps.context_map import BANDS, CONFIDENCE, ContextMap, Grid
from ctxnav_ros.measurements import Frame, GnssEpoch
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

_FRAME_HZ = 0.5
_STARTS_S = {ContextLabel.OPEN_SKY: 20.0, ContextLabel.URBAN_CANYON: 116.0}  # on the simulated lap


@cache
def _pictures(label: ContextLabel) -> list[Frame]:
    lap = Scenario(start_s=_STARTS_S[label], duration_s=4, imu_hz=0, wheel_hz=0, sky_hz=1)
    frames = [each for each in Drive(lap).measurements() if isinstance(each, Frame)]
    return [replace(each, fetch=cache(each.fetch)) for each in frames]


def frames_of(label: ContextLabel, start_s: float, end_s: float) -> Iterator[Frame]:
    """Yield rendered frames of the sky in a context, wherever the body is."""
    for utc_s, frame in zip(np.arange(start_s, end_s, 1 / _FRAME_HZ), cycle(_pictures(label))):
        yield replace(frame, utc_s=float(utc_s))


def map_of(label: ContextLabel, recording: Recording) -> Atlas:
    """Return a context map that is sure of one context everywhere."""
    cell = np.array([band == label for band in BANDS], np.float32)
    cell[CONFIDENCE] = 1.0
    grid = Grid.around(recording.truth.lat_deg, recording.truth.lon_deg, 10.0, 100.0)
    context_map = ContextMap(
        label, grid, lambda patch: np.tile(cell[:, None, None], (patch.height, patch.width))
    )
    return Atlas(context_map=context_map)


_wrong = partial(
    Fault,
    kind=GnssEpoch,
    edit=lambda epoch, _: epoch,
    culprit="",
    rigs=(CANYON_FIXES, PHONE_FIXES, CAR, ROBOT),
    lead_s=10.0,
    duration_s=60.0,
)

FAULTS = (
    *(_wrong(f"a sky mask of {label}", added=partial(frames_of, label)) for label in _STARTS_S),
    *(_wrong(f"a context map of {label}", atlas=partial(map_of, label)) for label in _STARTS_S),
)
