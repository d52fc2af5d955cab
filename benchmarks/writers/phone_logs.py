"""Writes logs as Android's GnssLogger does, following the API's own definitions."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

from ctxnav_ros.io.formats.rinex.navigation import load_navigation
from ctxnav_ros.io.formats.rinex.observations import read_raw_epochs
from ctxnav_ros.io.reading import ReadPass

Version = dict[str, str]  # the columns of each kind of row

LIGHT_MPS, NS = 299_792_458, 10**9
WEEK_NS, DAY_NS = 604_800 * NS, 86_400 * NS
GPS_START_S = int(datetime(1980, 1, 6, tzinfo=UTC).timestamp())
CONSTELLATIONS = {"G": 1, "R": 3, "J": 4, "C": 5, "E": 6}
FREQUENCIES_HZ = {"1": 1575.42e6, "2": 1227.6e6, "5": 1176.45e6, "7": 1207.14e6}
STATES = {"G": 16431, "J": 16431, "C": 16431, "E": 23567, "R": 32995}

_RAW = (
    "TimeNanos,LeapSecond,TimeUncertaintyNanos,FullBiasNanos,BiasNanos,BiasUncertaintyNanos,"
    "DriftNanosPerSecond,DriftUncertaintyNanosPerSecond,HardwareClockDiscontinuityCount,Svid,"
    "TimeOffsetNanos,State,ReceivedSvTimeNanos,ReceivedSvTimeUncertaintyNanos,Cn0DbHz,"
    "PseudorangeRateMetersPerSecond,PseudorangeRateUncertaintyMetersPerSecond,"
    "AccumulatedDeltaRangeState,AccumulatedDeltaRangeMeters,AccumulatedDeltaRangeUncertaintyMeters,"
    "CarrierFrequencyHz,CarrierCycles,CarrierPhase,CarrierPhaseUncertainty,MultipathIndicator,"
    "SnrInDb,ConstellationType"
)
_STAMPS = "utcTimeMillis,elapsedRealtimeNanos"
_OLD_FIX = "Provider,Latitude,Longitude,Altitude,Speed,Accuracy,(UTC)TimeInMs"
V1 = {"Raw": "ElapsedRealtimeMillis," + _RAW.replace(",Svid", ", Svid"), "Fix": _OLD_FIX}
V2 = {"Raw": f"ElapsedRealtimeMillis,{_RAW},AgcDb,CarrierFrequencyHz", "Fix": _OLD_FIX}
V3 = {
    "Raw": f"utcTimeMillis,{_RAW},AgcDb,BasebandCn0DbHz,CodeType,ChipsetElapsedRealtimeNanos",
    "UncalAccel": f"{_STAMPS},UncalAccelXMps2,UncalAccelYMps2,UncalAccelZMps2,"
    "BiasXMps2,BiasYMps2,BiasZMps2",
    "Accel": f"{_STAMPS},AccelXMps2,AccelYMps2,AccelZMps2",
    "UncalGyro": f"{_STAMPS},UncalGyroXRadPerSec,UncalGyroYRadPerSec,UncalGyroZRadPerSec,"
    "DriftXRadPerSec,DriftYRadPerSec,DriftZRadPerSec",
    "Gyro": f"{_STAMPS},GyroXRadPerSec,GyroYRadPerSec,GyroZRadPerSec",
    "UncalMag": f"{_STAMPS},UncalMagXMicroT,UncalMagYMicroT,UncalMagZMicroT,"
    "BiasXMicroT,BiasYMicroT,BiasZMicroT",
    "Pressure": f"{_STAMPS},PressureHectoPascals",
    "Fix": "Provider,LatitudeDegrees,LongitudeDegrees,AltitudeMeters,SpeedMps,AccuracyMeters,"
    "BearingDegrees,UnixTimeMillis,SpeedAccuracyMps,BearingAccuracyDegrees,elapsedRealtimeNanos,"
    "VerticalAccuracyMeters,MockLocation",
    "Status": "UnixTimeMillis,SignalCount,SignalIndex,ConstellationType,Svid,CarrierFrequencyHz,"
    "Cn0DbHz,AzimuthDegrees,ElevationDegrees,UsedInFix,HasAlmanacData,HasEphemerisData",
}


def write_log(path: Path, lines: Iterable[str], version: Version = V3) -> Path:
    """Write lines under a version's header, and return the path."""
    header = [f"# {kind},{names}\n# " for kind, names in version.items()]
    path.write_text("\n".join(["# ", "# Header Description:", "# ", *header, *lines]) + "\n")
    return path


def raw_line(version: Version = V3, **cells: object) -> str:
    """Return a Raw row, in which the other cells are empty."""
    names = (name.strip() for name in version["Raw"].split(","))
    return "Raw," + ",".join(str(cells.get(name, "")) for name in names)


def raw_cells(
    sat: str, gps_ns: int, range_m: float, phone_ns: int = 5 * NS, leap_s: int = 18, **more: object
) -> dict[str, Any]:
    """Return the cells of a locked signal that is received at a GPS time, counted from 1980."""
    sent_ns = gps_ns - round(Fraction(range_m) * NS / LIGHT_MPS)
    sent_ns = {
        "R": (sent_ns + (3 * 3600 - leap_s) * NS) % DAY_NS,
        "C": (sent_ns - 14 * NS) % WEEK_NS,
    }.get(sat[0], sent_ns % WEEK_NS)
    return {
        "TimeNanos": phone_ns,
        "FullBiasNanos": phone_ns - gps_ns,
        "BiasNanos": 0.0,
        "HardwareClockDiscontinuityCount": 0,
        "Svid": int(sat[1:]) + 192 * (sat[0] == "J"),
        "ConstellationType": CONSTELLATIONS[sat[0]],
        "State": STATES[sat[0]],
        "ReceivedSvTimeNanos": sent_ns,
        "ReceivedSvTimeUncertaintyNanos": 20,
        "Cn0DbHz": 40.0,
        "PseudorangeRateMetersPerSecond": 0.0,
        **more,
    }


def rinex_as_lines(
    observations: Path, navigation: Path, epochs: int, version: Version = V3
) -> Iterator[str]:
    """Yield a RINEX file's first epochs as Raw rows, with the phone's jittering clock bias."""
    reading = ReadPass()
    load_navigation(navigation, reading)
    start_ns = 0
    for number, epoch in zip(range(epochs), read_raw_epochs(observations, reading), strict=False):
        gps_ns = round((Fraction(epoch.gpst_s) - GPS_START_S) * NS)
        start_ns = start_ns or gps_ns - 5 * NS
        for o in epoch.observations:
            hz = 1561.098e6 if o.sat[0] + o.code[0] == "C2" else FREQUENCIES_HZ[o.code[0]]
            if o.sat[0] == "R":
                channel = next((e.channel for e in reading.ephemerides.by_sat[o.sat].values()), 0)
                hz = (1602e6 + channel * 562.5e3) * (1 if o.code[0] == "1" else 7 / 9)
            has_phase = not math.isnan(o.carrier_cycles)
            cells = raw_cells(o.sat, gps_ns, o.pseudorange_m, gps_ns - start_ns)
            cells |= {
                "FullBiasNanos": cells["FullBiasNanos"] + 130 * number + number % 7,
                "Cn0DbHz": o.cn0_dbhz,
                "CarrierFrequencyHz": f"{hz:.7E}".replace("E+0", "E"),
                "CodeType": o.code[1],
                "PseudorangeRateMetersPerSecond": -o.doppler_hz * LIGHT_MPS / hz,
                "AccumulatedDeltaRangeState": 16 + has_phase * (9 + 4 * o.lost_lock),
                "AccumulatedDeltaRangeMeters": has_phase and o.carrier_cycles * LIGHT_MPS / hz,
            }
            yield raw_line(version, **cells).replace("False", "0.0")
