"""The one door to RTKLIB: broadcast ephemerides from any source, and RTCM observations.

Import this only for raw input, since pyrtklib5 is not available everywhere. The binding never
frees an array object, not even a view of a struct's member, so views are taken once and kept.
"""

import math
import tempfile
from pathlib import Path
from typing import Any

from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.ephemeris import Ephemeris
from ctxnav_ros.gnss.gps_time import WEEK_S, nearest_repeat

try:
    import pyrtklib5
except ImportError as error:
    raise InputError(
        "raw GNSS input needs the package pyrtklib5: install it with pip, on ARM from"
        " git+https://github.com/IPNL-POLYU/pyrtklib_demo5"
    ) from error

_rtk: Any = pyrtklib5  # its stubs do not describe the array classes

_END_OF_FILE, _OBSERVATIONS, _EPHEMERIS, _IONOSPHERE = -2, 1, 2, 9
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
_FIRST_GLONASS = _rtk.satno(_rtk.SYS_GLO, 1)
_GALILEO_FNAV_BITS = 0b1_0000_0010
_MAX_GROUP_DELAY_S = 1e-6
_POSITION, _CLOCK, _VARIANCE = _rtk.Arr1Ddouble(3), _rtk.Arr1Ddouble(1), _rtk.Arr1Ddouble(1)


def read_navigation(rinex: str) -> list[Ephemeris]:
    """Return the ephemerides in the text of a RINEX 2 or 3 navigation file."""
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
