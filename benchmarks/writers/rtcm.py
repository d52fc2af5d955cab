"""RINEX files as RTKLIB reads them, and as it encodes them in RTCM 3."""

from pathlib import Path
from typing import Any

import numpy as np
import pyrtklib5 as rtk


def rtklib_rinex(*paths: Path) -> tuple[list[tuple[int, int]], Any, Any]:
    """Return RTKLIB's own reading of RINEX files: the epochs' row ranges, the rows and orbits."""
    obs, nav = rtk.obs_t(), rtk.nav_t()
    for path in paths:
        rtk.readrnx(str(path), 1, "", obs, nav, rtk.sta_t())
    rows = obs.data
    times_s = [rows[i].time.time + rows[i].time.sec for i in range(obs.n)]
    starts = np.flatnonzero(np.diff(times_s, prepend=0, append=np.inf)).tolist()
    return list(zip(starts, np.diff(starts).tolist(), strict=False)), rows, nav


def rtcm_frames(
    observations: Path, navigation: Path, epochs: int, level: int = 7
) -> tuple[list[bytes], list[list[bytes]]]:
    """Return RINEX data as RTKLIB encodes it: the ephemeris frames, and each epoch's MSM frames."""
    spans, rows, nav = rtklib_rinex(observations, navigation)
    rtcm = rtk.rtcm_t()
    rtk.init_rtcm(rtcm)

    def frame(number: int, more_follow: int = 0) -> bytes:
        assert rtk.gen_rtcm3(rtcm, number, 0, more_follow)
        buffer = rtcm.buff
        return bytes(buffer[i] for i in range(rtcm.nbyte))

    ephemerides = []
    rtcm.time = rows[0].time
    numbers = {rtk.SYS_GPS: 1019, rtk.SYS_GAL: 1046, rtk.SYS_CMP: 1042}
    for record in (nav.eph[i] for i in range(nav.n)):
        system = rtk.satsys(record.sat, rtk.Arr1Dint(1))
        if abs(rtk.timediff(record.toe, rtcm.time)) < 7200 and not record.code & 256:
            rtcm.nav.eph[record.sat - 1], rtcm.ephsat = record, record.sat
            ephemerides.append(frame(numbers[system]))
    for record in (nav.geph[i] for i in range(nav.ng)):
        if abs(rtk.timediff(record.toe, rtcm.time)) < 1800:
            rtcm.nav.geph[record.sat - rtk.satno(rtk.SYS_GLO, 1)], rtcm.ephsat = record, record.sat
            ephemerides.append(frame(1020))
    messages = []
    for start, count in spans[:epochs]:
        rtcm.time, rtcm.obs.n = rows[start].time, count
        for index in range(count):
            rtcm.obs.data[index] = rows[start + index]
        messages.append([frame(base + level, base != 1120) for base in (1070, 1080, 1090, 1120)])
    return ephemerides, messages
