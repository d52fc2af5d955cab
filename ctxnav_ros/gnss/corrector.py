"""Raw observations in, corrected signals and a satellite view out: once, for every format."""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ctxnav_ros import geodesy
from ctxnav_ros.geodesy import EARTH_RATE_RADPS, LIGHT_SPEED_MPS
from ctxnav_ros.gnss import atmosphere
from ctxnav_ros.gnss.carrier_arcs import CarrierArcs
from ctxnav_ros.gnss.coarse_position import CoarsePosition
from ctxnav_ros.gnss.ephemeris import Ephemerides
from ctxnav_ros.gnss.geometry import ranges_and_directions
from ctxnav_ros.gnss.gps_time import to_utc
from ctxnav_ros.gnss.observations import (
    L1_HZ,
    MAX_CN0_DBHZ,
    MAX_RANGE_RATE_MPS,
    PSEUDORANGE_LIMITS_M,
    SIGNAL_TYPES,
    UNUSABLE_SATS,
    Observation,
    RawEpoch,
    Tracked,
    count_unusable,
)
from ctxnav_ros.gnss.orbits import Orbits
from ctxnav_ros.measurements import Array, Corrections, GnssEpoch, SatelliteView, Signals

_MIN_SATS = 5
_MAX_MISFIT_M = 5e4  # no reflection, but a damaged ephemeris or a code off by a millisecond
_MAX_CARRIER_M = 1e11
_CLOCK_STEP_M = 1e5  # a third of a millisecond


class RoverEpoch(NamedTuple):
    """What a base station's observations are matched with. Rows are those of `signals`."""

    gpst_s: float  # true time
    raw: RawEpoch
    tracked: list[Tracked]
    signals: Signals
    bare: Signals  # with the atmosphere, and only the slips that the receiver has flagged
    frequency_hz: Array
    position_ecef_m: Array  # coarse
    orbits: Orbits


Base = Callable[[RoverEpoch], Corrections | None]


class Corrector:
    """Turns one receiver's raw epochs, in time order, into GnssEpochs."""

    def __init__(
        self, ephemerides: Ephemerides, skipped: Counter[str], base: Base | None = None
    ) -> None:
        self._ephemerides, self._base = ephemerides, base
        self._skipped = skipped
        self._orbits = Orbits(ephemerides)
        self._position = CoarsePosition()
        self._systems: set[str] = set()
        self._tracks_b1i = False
        self._arcs = CarrierArcs()
        self._klobuchar = atmosphere.DEFAULT_KLOBUCHAR
        self._clock_m = 0.0
        self.lacks_ephemerides = False  # the last epoch had no signals, and this is why

    def correct(self, raw: RawEpoch) -> GnssEpoch:
        """Return the epoch, stamped with true time. It has signals once they give a position."""
        self._orbits.advance(raw.gpst_s)
        tracked = self._one_per_band(raw.observations)
        usable = [signal for signal in tracked if self._has_orbit(signal.observation.sat)]
        signals, corrections = self._signals(raw, usable) if usable else (None, None)
        if signals is None:
            self._arcs.break_all()
        heard = {signal.observation.sat for signal in tracked}
        count_unusable(heard, self._skipped)
        known = heard & self._orbits.row_of.keys()
        self.lacks_ephemerides = signals is None and len(known) < _MIN_SATS <= len(heard)
        utc_s = to_utc(raw.gpst_s, raw.leap_s) - self._clock_m / LIGHT_SPEED_MPS
        # To 10 microseconds, so that a receiver that samples on the second is stamped on it.
        view = self._view(raw.gpst_s, tracked)
        return GnssEpoch(round(utc_s, 5), view=view, signals=signals, corrections=corrections)

    def _one_per_band(self, observations: list[Observation]) -> list[Tracked]:
        best: dict[tuple[str, int], Tracked] = {}
        for observation in observations:
            kind = SIGNAL_TYPES.get(observation.sat[0] + observation.code)
            if kind is None or math.isnan(observation.pseudorange_m):
                continue
            if not PSEUDORANGE_LIMITS_M[0] < observation.pseudorange_m < PSEUDORANGE_LIMITS_M[1]:
                self._skipped["impossible pseudoranges"] += 1
                continue
            key = observation.sat, kind.band
            if key not in best or kind.rank < best[key].type.rank:
                best[key] = Tracked(observation, kind)
        # B1I and B1C share band 1 but not a receiver's delay, so one receiver gets one of them.
        beidou = {key: best[key].observation.code[0] for key in best if key[0][0] == "C"}
        self._tracks_b1i = self._tracks_b1i or "2" in beidou.values()
        return [best[key] for key in sorted(best) if beidou.get(key) != "1" or not self._tracks_b1i]

    def _has_orbit(self, sat: str) -> bool:
        if sat not in self._orbits.row_of:
            if sat not in UNUSABLE_SATS:
                self._skipped["signals without an ephemeris"] += 1
            return False
        if not self._orbits.ephemeris(sat).healthy:
            self._skipped["signals of unhealthy satellites"] += 1
            return False
        return True

    def _signals(
        self, raw: RawEpoch, tracked: list[Tracked]
    ) -> tuple[Signals | None, Corrections | None]:
        gpst_s = raw.gpst_s
        signals, frequency_hz = without_satellite_errors(self._orbits, gpst_s, tracked)
        jumped = self._position.update(gpst_s, signals)
        position_m = self._position.ecef_m
        if position_m is None:
            return None, None
        misfits_m = signals.pseudorange_m - ranges_and_directions(signals, position_m)[0]
        clock_m = float(np.sort(misfits_m)[len(misfits_m) // 2])
        if (wild := np.abs(misfits_m - clock_m) > _MAX_MISFIT_M).any():
            self._skipped["impossible pseudoranges"] += int(wild.sum())
            tracked = list(itertools.compress(tracked, ~wild))
            signals, frequency_hz = without_satellite_errors(self._orbits, gpst_s, tracked)
        klobuchar = self._ephemerides.klobuchar or self._klobuchar
        new_model, self._klobuchar = klobuchar != self._klobuchar, klobuchar
        signals = bare = in_frame_of_reception(signals, position_m)
        ranges_m, directions = ranges_and_directions(signals, position_m)
        signals = self._without_atmosphere(
            gpst_s, signals, frequency_hz, position_m, ranges_m, directions
        )
        stepped, self._clock_m = abs(clock_m - self._clock_m) > _CLOCK_STEP_M, clock_m
        if jumped or new_model or stepped:
            self._arcs.break_all()
        bases = [(o.code, self._orbits.ephemeris(o.sat)) for o, _ in tracked]
        signals = replace(signals, slipped=self._arcs.slipped(gpst_s, signals, bases))
        if self._base is None:
            return signals, None
        true_gpst_s = gpst_s - clock_m / LIGHT_SPEED_MPS
        rover = true_gpst_s, raw, tracked, signals, bare, frequency_hz, position_m, self._orbits
        return signals, self._base(RoverEpoch(*rover))

    def _without_atmosphere(
        self,
        gpst_s: float,
        signals: Signals,
        frequency_hz: Array,
        position_m: Array,
        ranges_m: Array,
        directions: Array,
    ) -> Signals:
        lat_deg, lon_deg, height_m = geodesy.to_geodetic(position_m)
        enu_from_ecef = geodesy.enu_from_ecef(lat_deg, lon_deg)
        directions_enu = directions @ enu_from_ecef.T
        angles_deg = geodesy.elevation_azimuth_deg(directions_enu)
        l1_m = atmosphere.ionosphere_l1_m(self._klobuchar, gpst_s, lat_deg, lon_deg, *angles_deg)
        ionosphere_m = l1_m * (L1_HZ / frequency_hz) ** 2
        zenith_m = atmosphere.troposphere_zenith_m(lat_deg, height_m)
        sine = directions_enu[:, 2]
        ratio, ratio_by_sine = atmosphere.troposphere_mapping(sine)
        # A low satellite's delay changes by centimetres a second as it rises, and Doppler sees it.
        velocity_mps = signals.sat_velocity_ecef_mps
        receding_mps = np.einsum("ij,ij->i", velocity_mps, directions)
        sine_rate = (velocity_mps @ enu_from_ecef[2] - receding_mps * sine) / ranges_m
        return replace(
            signals,
            pseudorange_m=signals.pseudorange_m - zenith_m * ratio - ionosphere_m,
            carrier_m=signals.carrier_m - zenith_m * ratio + ionosphere_m,
            range_rate_mps=signals.range_rate_mps - zenith_m * ratio_by_sine * sine_rate,
        )

    def _view(self, gpst_s: float, tracked: list[Tracked]) -> SatelliteView | None:
        """Return what is received, and what else of the same systems is above the horizon."""
        cn0_dbhz = {
            observation.sat: observation.cn0_dbhz
            for observation, _ in reversed(tracked)  # the lowest band has the last word
            if 0 < observation.cn0_dbhz < MAX_CN0_DBHZ
        }
        if tracked and not cn0_dbhz:
            return None  # without C/N0, a view would claim that nothing is received
        self._systems.update(sat[0] for sat in cn0_dbhz)
        angles_deg = {}
        if (position_m := self._position.ecef_m) is not None:
            enu_from_ecef = geodesy.enu_from_ecef(*geodesy.to_geodetic(position_m)[:2])
            offsets_m = (self._orbits.positions_ecef_m(gpst_s) - position_m) @ enu_from_ecef.T
            elevations, azimuths = (a.tolist() for a in geodesy.elevation_azimuth_deg(offsets_m))
            for ephemeris, elevation, azimuth in zip(
                self._orbits.ephemerides, elevations, azimuths, strict=True
            ):
                sat = ephemeris.sat
                if sat in cn0_dbhz or (
                    elevation > 0 and ephemeris.healthy and sat[0] in self._systems
                ):
                    angles_deg[sat] = elevation, azimuth
        sats = tuple(sorted(cn0_dbhz.keys() | angles_deg.keys()))
        unknown = math.nan, math.nan
        rows = [(cn0_dbhz.get(sat, 0.0), *angles_deg.get(sat, unknown), math.nan) for sat in sats]
        return SatelliteView(sats, *np.array(rows).reshape(-1, 4).T)


def without_satellite_errors(
    orbits: Orbits, gpst_s: float, tracked: list[Tracked]
) -> tuple[Signals, Array]:
    """Return the signals in metres, less satellite clock and group delay, and frequencies."""
    rows = [orbits.row_of[observation.sat] for observation, _ in tracked]
    columns = []
    for observation, kind in tracked:
        ephemeris = orbits.ephemeris(observation.sat)
        hz = kind.frequency_hz + kind.channel_step_hz * ephemeris.channel
        columns.append((*observation[2:6], hz, ephemeris.group_delay_s(kind.band)))
    code_m, cycles, doppler_hz, cn0_dbhz, frequency_hz, delay_s = np.array(columns).T
    wavelength_m = LIGHT_SPEED_MPS / frequency_hz
    states, rates = orbits.states(np.array(rows), gpst_s, code_m / LIGHT_SPEED_MPS)
    # The code gives the time of transmission by the satellite's clock, which is a little off.
    states -= rates * states[:, 3:] / LIGHT_SPEED_MPS
    signals = Signals(
        sats=tuple(observation.sat for observation, _ in tracked),
        bands=np.array([kind.band for _, kind in tracked], dtype=np.intp),
        pseudorange_m=code_m + states[:, 3] - delay_s * LIGHT_SPEED_MPS,
        range_rate_mps=_within(-doppler_hz * wavelength_m, MAX_RANGE_RATE_MPS) + rates[:, 3],
        carrier_m=_within(cycles * wavelength_m, _MAX_CARRIER_M) + states[:, 3],
        slipped=np.array([observation.lost_lock for observation, _ in tracked]),
        cn0_dbhz=np.where((cn0_dbhz > 0) & (cn0_dbhz < MAX_CN0_DBHZ), cn0_dbhz, np.nan),
        sat_position_ecef_m=states[:, :3],
        sat_velocity_ecef_mps=rates[:, :3],
    )
    return signals, frequency_hz


def _within(values: Array, limit: float) -> Array:
    return np.where(np.abs(values) < limit, values, np.nan)


def in_frame_of_reception(signals: Signals, position_m: Array) -> Signals:
    """Turn the satellites' states by the angle that the Earth turned while the signal flew."""
    ranges_m, _ = ranges_and_directions(signals, position_m)
    angle = ranges_m * (EARTH_RATE_RADPS / LIGHT_SPEED_MPS)
    cos, sin = np.cos(angle), np.sin(angle)
    states = np.array([signals.sat_position_ecef_m, signals.sat_velocity_ecef_mps])
    x, y = states[..., 0], states[..., 1]
    states[..., 0], states[..., 1] = cos * x + sin * y, cos * y - sin * x
    return replace(signals, sat_position_ecef_m=states[0], sat_velocity_ecef_mps=states[1])
