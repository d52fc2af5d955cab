"""Raw observations as a receiver states them, and the signals that ctxnav uses."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

L1_HZ, L2_HZ, L5_HZ, E5B_HZ, B1I_HZ = 1575.42e6, 1227.60e6, 1176.45e6, 1207.14e6, 1561.098e6


class Observation(NamedTuple):
    """One tracked signal. NaN: absent."""

    sat: str
    code: str  # as in RINEX 3: the frequency's digit and the tracking mode, such as 1C
    pseudorange_m: float
    carrier_cycles: float  # NaN also while the half cycle is unresolved
    doppler_hz: float
    cn0_dbhz: float
    lost_lock: bool


class RawEpoch(NamedTuple):
    """The observations of one instant, by the receiver's own clock."""

    gpst_s: float
    observations: list[Observation]
    leap_s: int | None = None


class SignalType(NamedTuple):
    """A code's place in the spectrum."""

    band: int  # as in Signals.bands
    rank: int  # of two codes in one band, the lower is used
    frequency_hz: float
    channel_step_hz: float  # GLONASS gives each satellite its own frequency


class Tracked(NamedTuple):
    """The observation that stands for one satellite and band."""

    observation: Observation
    type: SignalType


# Systems, band, RINEX digit, tracking modes from best to worst, frequency, channel step.
_PLAN = (
    ("GJ", 1, "1", "CLXSEPWY", L1_HZ, 0.0),
    ("GJ", 2, "2", "LXSCWPYD", L2_HZ, 0.0),
    ("GJ", 5, "5", "QXI", L5_HZ, 0.0),
    ("E", 1, "1", "CXB", L1_HZ, 0.0),
    ("E", 2, "7", "QXI", E5B_HZ, 0.0),
    ("E", 5, "5", "QXI", L5_HZ, 0.0),
    ("C", 1, "2", "IXQ", B1I_HZ, 0.0),
    ("C", 1, "1", "PXD", L1_HZ, 0.0),
    ("C", 2, "7", "IXQ", E5B_HZ, 0.0),
    ("C", 5, "5", "PXDQI", L5_HZ, 0.0),
    ("R", 1, "1", "CP", 1602e6, 562.5e3),
    ("R", 2, "2", "CP", 1246e6, 437.5e3),
)

# Keyed by system letter and code, such as G1C.
SIGNAL_TYPES = {
    system + digit + mode: SignalType(band, 10 * row + rank, frequency_hz, step_hz)
    for row, (systems, band, digit, modes, frequency_hz, step_hz) in enumerate(_PLAN)
    for system in systems
    for rank, mode in enumerate(modes)
}
SYSTEMS = frozenset(name[0] for name in SIGNAL_TYPES)

# Wide enough for a geostationary satellite and a receiver clock that is 50 ms off.
PSEUDORANGE_LIMITS_M = (3e6, 6e7)
MAX_RANGE_RATE_MPS = 2e4
MAX_CN0_DBHZ = 70.0
ORBIT_RADII_M = (2e7, 4.7e7)

LAST_BEIDOU = 46  # RTKLIB, as pyrtklib5 builds it, has no room for the orbits of later ones
UNUSABLE_SATS = frozenset(f"C{number}" for number in range(LAST_BEIDOU + 1, 64))


def count_unusable(sats: Iterable[str], skipped: Counter[str]) -> None:
    """Count, by name, those of one epoch's satellites that no ephemeris can make usable."""
    for sat in sorted(UNUSABLE_SATS.intersection(sats)):
        skipped[f"observations of {sat} (BeiDou above C{LAST_BEIDOU} is not supported)"] += 1
