"""The sets of sensors on which faults are laid: real recordings, and two simulated robots."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Literal

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.tracks import Track, read_track
from ctxnav_ros.measurements import Fix, FixQuality, GnssEpoch, Measurement
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

Phase = Literal["moving", "stopping", "parked"]

_REST_MPS, _DRIVING_MPS = 0.1, 0.7
_TRUTH_GAP_S = 1.5
_FIX_MEMORY_S = 30.0


@dataclass(frozen=True, slots=True)
class Recording:
    """Measurements in time order, and where the body was."""

    measurements: list[Measurement]
    truth: Track

    def between(self, start_s: float, end_s: float) -> list[Measurement]:
        """Return the measurements of a stretch."""
        first, stop = (
            bisect_left(self.measurements, s, key=attrgetter("utc_s")) for s in (start_s, end_s)
        )
        return self.measurements[first:stop]

    def onsets(self, lead_s: float, span_s: float, phase: Phase) -> list[float]:
        """Return the times that follow some driving, and begin a span in this phase."""
        truth = self.truth
        plane = Plane(truth.lat_deg[0], truth.lon_deg[0])
        path_m = plane.from_geodetic(truth.lat_deg, truth.lon_deg)
        ticks_s = np.arange(truth.utc_s[0], truth.utc_s[-1])
        speed_mps = np.hypot(*(np.diff(np.interp(ticks_s, truth.utc_s, a)) for a in path_m.T))
        known = np.diff(truth.utc_s)[np.searchsorted(truth.utc_s, ticks_s, "right") - 1]
        lead, span, found = round(lead_s), round(span_s), []
        for tick in range(lead, len(speed_mps) - span):
            moves, rests = speed_mps[tick:] > _DRIVING_MPS, speed_mps < _REST_MPS
            suits = {
                "moving": moves[:5].all(),
                "stopping": moves[0] and rests[tick + 3 : tick + span].all(),
                "parked": rests[tick - 3 : tick + span].all(),
            }[phase]
            driven = (speed_mps[tick - lead : tick] > _DRIVING_MPS).sum() > lead / 2 or not lead
            if suits and driven and (known[tick : tick + span] < _TRUTH_GAP_S).mean() > 0.7:
                found.append(float(ticks_s[tick]))
        return found


def real(folder: str, *names: str) -> Callable[[Path], Recording]:
    """Return the reader of a recording's folder, or of the named files in it."""
    return partial(_read, folder, names)


def _read(folder: str, names: tuple[str, ...], data: Path) -> Recording:
    inputs = [data / folder / name for name in names] or [data / folder]
    measurements = list(open_recording(inputs, Config()).measurements())
    return Recording(measurements, read_track(data / folder / "truth.csv"))


def bare(read: Callable[[Path], Recording], data: Path) -> Recording:
    """Return a recording's fixes, without its satellites."""
    whole = read(data)
    epochs = (each for each in whole.measurements if isinstance(each, GnssEpoch))
    return Recording([GnssEpoch(each.utc_s, each.fix) for each in epochs], whole.truth)


def simulated(sigma_m: float, quality: FixQuality, scenario: Scenario) -> Recording:
    """Return a drive under an open sky, whose fixes have lasting errors of the stated size."""
    drive, rng = Drive(replace(scenario, gnss="fix")), np.random.default_rng(scenario.seed)
    kept = math.exp(-1 / (scenario.gnss_hz * _FIX_MEMORY_S))

    def measurements() -> Iterator[Measurement]:
        error_m = rng.normal(0.0, sigma_m, 3)
        for each in drive.measurements():
            if not isinstance(each, GnssEpoch):
                yield each
                continue
            error_m = kept * error_m + rng.normal(0.0, sigma_m * math.sqrt(1 - kept**2), 3)
            truth = drive.truth_at(each.utc_s)
            place = Plane(truth.lat_deg, truth.lon_deg).to_geodetic(error_m[:2])
            fix = Fix(*place, truth.height_m + error_m[2], np.full(3, sigma_m), quality=quality)
            yield GnssEpoch(each.utc_s, fix)

    rows = [(*astuple(truth)[:4], math.nan) for truth in drive.truth()]
    return Recording(list(measurements()), Track(*np.transpose(rows)))


_YARD = Scenario(duration_s=560, gnss_hz=5, stop_s=80)
_rtk = partial(simulated, 0.01, FixQuality.RTK_FIXED)

RIGS: dict[str, Callable[[Path], Recording]] = {
    "fixes (real)": real("drives/changping_m8p"),
    "fixes, wheels: car (real)": real("gnss/berlin", "fix.csv", "wheel.csv"),
    "fixes, wheels: robot (real)": real("robots/nclt_20130110"),
    "RTK, IMU (real)": real("gnss/suburb_drive"),
    "raw, IMU, wheels (real)": real("gnss/tokyo_tsukishima"),
    "fixes, IMU, wheels (simulated)": lambda _: simulated(1.5, FixQuality.STANDALONE, _YARD),
    "RTK, wheels (simulated)": lambda _: _rtk(replace(_YARD, imu_hz=0)),
    "RTK, IMU, wheels (simulated)": lambda _: _rtk(_YARD),
}
FIXES, CAR, ROBOT, RTK_IMU, RAW_FULL, FIXES_FULL, RTK_WHEELS, RTK_FULL = RIGS

_GNSS_ALONE: dict[str, Callable[[Path], Recording]] = {
    "raw: open sky (real)": real("drives/calgary_2020"),
    "raw: canyon (real)": real("gnss/whampoa_m8t"),
    "raw: phone (real)": real("drives/mountain_view_pixel5"),
    "raw: few satellites (real)": real("gnss/mongkok_novatel"),
    "bare fixes: canyon (real)": partial(bare, real("gnss/tst_f9p", "receiver.nmea")),
    "bare fixes: phone in a canyon (real)": partial(
        bare, real("drives/tst_mi8", "receiver.nmea.gz")
    ),
}
RAW, STREET_RAW, PHONE_RAW, FEW_RAW, CANYON_FIXES, PHONE_FIXES = _GNSS_ALONE
RIGS |= _GNSS_ALONE


@cache
def recording(rig: str, data: Path) -> Recording:
    """Return a rig's recording."""
    return RIGS[rig](data)
