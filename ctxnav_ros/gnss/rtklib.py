"""The one door to RTKLIB: broadcast ephemerides from any source, raw observations and the geoid.

Import this only when needed, since pyrtklib5 is not available everywhere. The binding never
frees an array object, not even a view of a struct's member, so views are taken once and kept.
"""

import math
import tempfile
import weakref
from functools import cached_property
from pathlib import Path
from typing import Any

from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.atmosphere import is_klobuchar
from ctxnav_ros.gnss.ephemeris import Ephemerides, Ephemeris
from ctxnav_ros.gnss.gps_time import WEEK_S, nearest_repeat
from ctxnav_ros.gnss.observations import Observation, RawEpoch

try:
    import pyrtklib5
except ImportError as error:
    raise InputError(
        "raw GNSS input and heights over sea level need the package pyrtklib5: install it with"
        " pip, on ARM from git+https://github.com/IPNL-POLYU/pyrtklib_demo5"
    ) from error

_rtk: Any = pyrtklib5  # its stubs do not describe the array classes

_END_OF_FILE, _EPHEMERIS, _IONOSPHERE = -2, 2, 9
_SAT_NAMES = {
    number: f"{letter}{prn:02d}"
    for letter, system, first_prn in (
        ("G", _rtk.SYS_GPS, 0),
        ("R", _rtk.SYS_GLO, 0),
        ("E", _rtk.SYS_GAL, 0),
        ("C", _rtk.SYS_CMP, 0),
        ("J", _rtk.SYS_QZS, 192),
    )
    for prn in range(1, 64)
    if (number := _rtk.satno(system, first_prn + prn))
}
_PROTOCOLS = {
    "ubx": (_rtk.STRFMT_UBX, _rtk.input_ubx),
    "sbf": (_rtk.STRFMT_SEPT, _rtk.input_sbf),
    "novatel": (_rtk.STRFMT_OEM4, _rtk.input_oem4),
    "unicore": (_rtk.STRFMT_UNICORE, _rtk.input_unicore),
}
_FIRST_GLONASS = _rtk.satno(_rtk.SYS_GLO, 1)
_GALILEO_FNAV_BITS = 0b1_0000_0010
_MAX_GROUP_DELAY_S = 1e-6
_POSITION, _CLOCK, _VARIANCE = _rtk.Arr1Ddouble(3), _rtk.Arr1Ddouble(1), _rtk.Arr1Ddouble(1)


def geoid_height_m(lat_deg: float, lon_deg: float) -> float:
    """Return the height of sea level over the ellipsoid, by EGM96 on a grid of one degree."""
    # Rounded, since RTKLIB takes a hair west of Greenwich for 360 degrees and off its grid.
    _POSITION[0], _POSITION[1] = math.radians(lat_deg), math.radians(round(lon_deg, 6))
    return float(_rtk.geoidh(_POSITION))


def read_navigation(rinex: str) -> list[Ephemeris]:
    """Return the ephemerides in the text of a RINEX 3 navigation file."""
    control = _rtk.rnxctr_t()
    _rtk.init_rnxctr(control)
    ephemerides = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "navigation")
        path.write_text(rinex, encoding="ascii")
        file = _rtk.FileWrapper(str(path), "r")
        _rtk.open_rnxctr(control, file)
        while (status := _rtk.input_rnxctr(control, file)) != _END_OF_FILE:
            if status == _EPHEMERIS and (ephemeris := _newest_ephemeris(control)):
                ephemerides.append(ephemeris)
    _rtk.free_rnxctr(control)
    return ephemerides


class _Table:
    """A decoder's observations of one instant."""

    def __init__(self, table: Any) -> None:
        self._table, data = table, table.data
        self._rows = [
            (row, row.code, row.P, row.L, row.D, row.SNR, row.LLI)
            for row in (data[index] for index in range(_rtk.MAXOBS))
        ]

    def take(self) -> RawEpoch | None:
        """Return the observations, and empty the table."""
        rows, self._table.n = self._rows[: self._table.n], 0
        observations = [
            Observation(
                _SAT_NAMES[row.sat],
                _rtk.code2obs(codes[band]),
                ranges_m[band] or math.nan,
                math.nan if locks[band] & _rtk.LLI_HALFC else _phase_cycles(cycles[band]),
                doppler_hz[band] or math.nan,
                cn0_dbhz[band],
                bool(locks[band] & _rtk.LLI_SLIP),
            )
            for row, codes, ranges_m, cycles, doppler_hz, cn0_dbhz, locks in rows
            for band in range(_rtk.NFREQ)
            if codes[band] and row.sat in _SAT_NAMES
        ]
        return RawEpoch(_seconds(rows[0][0].time), observations) if rows else None


class RawDecoder:
    """Builds observations, ephemerides and the ionosphere model from one maker's frames."""

    def __init__(self, protocol: str, ephemerides: Ephemerides) -> None:
        self._protocol, self._ephemerides = protocol, ephemerides
        stream_format, self._input = _PROTOCOLS[protocol]
        self._raw = _rtk.raw_t()
        _rtk.init_raw(self._raw, stream_format)
        weakref.finalize(self, _rtk.free_raw, self._raw)
        self._klobuchar, self._orbits = self._raw.nav.ion_gps, self._raw.nav.eph
        _learn_channels(self._raw.nav.glo_fcn, ephemerides)
        if protocol in ("sbf", "unicore"):  # or GLONASS's civil signal on G2 is left out
            options = self._raw.opt
            for index, letter in enumerate("-RL2C\0"):
                options[index] = letter

    def decode(self, frame: bytes, gpst_s: float) -> None:
        """Take one frame of about this time. Raise ValueError if damaged."""
        self._raw.time = _time(gpst_s)
        status = [self._input(self._raw, byte) for byte in frame][-1]
        if status == _EPHEMERIS and (ephemeris := _newest_ephemeris(self._raw, gpst_s)):
            self._ephemerides.add(ephemeris)
            if self._protocol == "sbf" and ephemeris.sat[0] == "C":
                # RTKLIB tells a new BDSNav by its age of data alone, which seldom changes.
                self._orbits[self._raw.ephsat - 1].iode = -1
        elif status == _IONOSPHERE and is_klobuchar(coefficients := tuple(self._klobuchar)):
            self._ephemerides.klobuchar = coefficients
        elif status < 0 and self._protocol != "ubx":  # a u-blox also sends unknown subframes
            raise ValueError(frame)

    def take_observations(self) -> list[Observation]:
        """Return the observations in the last frame."""
        epoch = self._table.take()
        return epoch.observations if epoch else []

    @cached_property
    def _table(self) -> _Table:
        # SBF's wait in a buffer for a block that ends the epoch, which a log need not have.
        return _Table(self._raw.obuf if self._protocol == "sbf" else self._raw.obs)


class RtcmDecoder:
    """Builds raw epochs and ephemerides from RTCM 3 frames."""

    def __init__(self, ephemerides: Ephemerides) -> None:
        self._ephemerides = ephemerides
        self._rtcm = _rtk.rtcm_t()
        _rtk.init_rtcm(self._rtcm)
        weakref.finalize(self, _rtk.free_rtcm, self._rtcm)
        self._table = _Table(self._rtcm.obs)
        self._channels = self._rtcm.nav.glo_fcn
        self.learn_channels(ephemerides)

    def learn_channels(self, ephemerides: Ephemerides) -> None:
        """Take GLONASS's channels, without which MSM4 and MSM6 give no phase in cycles."""
        _learn_channels(self._channels, ephemerides)

    def decode(self, frame: bytes, near_gpst_s: float) -> None:
        """Take one frame, whose time is right to within half a day. Raise ValueError if damaged."""
        self._rtcm.time = _time(near_gpst_s)
        status = [_rtk.input_rtcm3(self._rtcm, byte) for byte in frame][-1]
        if status == _EPHEMERIS and (ephemeris := _newest_ephemeris(self._rtcm, near_gpst_s)):
            self._ephemerides.add(ephemeris)
        elif status < 0:
            raise ValueError(frame)

    def take_epoch(self) -> RawEpoch | None:
        """Return the observations gathered since the last call."""
        return self._table.take()


def _learn_channels(channels: Any, ephemerides: Ephemerides) -> None:
    for sat, known in ephemerides.by_sat.items():
        for ephemeris in known.values() if sat[0] == "R" else ():
            channels[int(sat[1:]) - 1] = ephemeris.channel + 8


def _phase_cycles(cycles: float) -> float:
    """Return NaN for none: zero, or the 1e-9 of a RANGECMP whose GLONASS channel is unknown."""
    return cycles if abs(cycles) > 1e-9 else math.nan


def _newest_ephemeris(decoder: Any, near_gpst_s: float | None = None) -> Ephemeris | None:
    """Copy the ephemeris that a decoder has just stored, and move it to the data's own week."""
    sat = _SAT_NAMES.get(decoder.ephsat)
    if sat is None:
        return None
    if sat[0] == "R":
        holder, propagate = _rtk.Arr1Dgeph_t(1), _rtk.geph2pos
        holder[0] = decoder.nav.geph[decoder.ephsat - _FIRST_GLONASS]
    else:
        holder, propagate = _rtk.Arr1Deph_t(1), _rtk.eph2pos
        holder[0] = decoder.nav.eph[decoder.ephsat - 1 + _rtk.MAXSAT * decoder.ephset]
    record = holder[0]
    if near_gpst_s is None and sat[0] != "R":  # some files count the week modulo 1024
        record.toe = _time(nearest_repeat(_seconds(record.toe), WEEK_S, _seconds(record.toc)))

    def state(age_s: float) -> list[float]:
        propagate(_rtk.timeadd(record.toe, age_s), record, _POSITION, _CLOCK, _VARIANCE)
        return [_POSITION[0], _POSITION[1], _POSITION[2], _CLOCK[0]]

    gpst_s = _seconds(record.toe)
    if near_gpst_s is not None:  # RTKLIB resolves a broadcast week by the computer's clock
        gpst_s = nearest_repeat(gpst_s, WEEK_S, near_gpst_s)
    if sat[0] == "R":
        healthy = not record.svh & 1
        return Ephemeris(sat, gpst_s, healthy, state, channel=record.frq)
    delays = record.tgd
    if not all(abs(delays[index]) < _MAX_GROUP_DELAY_S for index in (0, 1)):
        return None
    health = record.svh & ~1 if sat[0] == "J" else record.svh  # QZSS's last bit is about L6
    is_fnav = sat[0] == "E" and bool(record.code & _GALILEO_FNAV_BITS)
    return Ephemeris(sat, gpst_s, health == 0, state, (delays[0], delays[1]), is_fnav=is_fnav)


def _seconds(time: Any) -> float:
    return float(time.time + time.sec)


def _time(gpst_s: float) -> Any:
    time = _rtk.gtime_t()
    time.time, time.sec = math.floor(gpst_s), gpst_s % 1
    return time
