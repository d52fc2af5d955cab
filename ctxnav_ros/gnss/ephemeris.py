"""Broadcast ephemerides, and the choice of one for a satellite and a time."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from ctxnav_ros.gnss.observations import E5B_HZ, L1_HZ, L2_HZ, L5_HZ

# How long before and after its reference time an ephemeris is used. Galileo's is fitted forwards.
_VALID_S = {
    "G": (7500, 7500),
    "J": (7200, 7200),
    "E": (1800, 14400),
    "C": (7200, 14400),
    "R": (1800, 1800),
}


@dataclass(frozen=True, eq=False)
class Ephemeris:
    """One satellite's broadcast orbit and clock."""

    sat: str
    reference_gpst_s: float
    healthy: bool
    # Seconds from the reference time -> ECEF x, y, z in metres and the clock's offset in seconds.
    state: Callable[[float], list[float]]
    group_delays_s: tuple[float, float] = (0.0, 0.0)  # TGD; BGD E5a and E5b; or TGD1 and TGD2
    channel: int = 0  # GLONASS
    is_fnav: bool = False  # Galileo: the clock is that of E1 with E5a, not with E5b

    def group_delay_s(self, band: int) -> float:
        """Return how late a band's code leaves the satellite, against the broadcast clock."""
        first_s, second_s = self.group_delays_s
        match self.sat[0], band:
            case "E", _:
                e1_s = first_s if self.is_fnav else second_s
                e5a_s = ((L1_HZ / L5_HZ) ** 2 - 1) * first_s
                e5b_s = ((L1_HZ / E5B_HZ) ** 2 - 1) * e1_s
                return e1_s + {1: 0.0, 2: e5b_s, 5: e5a_s}[band]
            case "C", 2:
                return second_s
            case "C", 5:
                return 0.0  # not in this message; B2a lies close to B3, the clock's own signal
            case "G" | "J", 2:
                return (L1_HZ / L2_HZ) ** 2 * first_s
            case _:
                return first_s


class Ephemerides:
    """What is known of the satellites and the ionosphere."""

    def __init__(self) -> None:
        self.by_sat: defaultdict[str, dict[tuple[float, bool], Ephemeris]] = defaultdict(dict)
        self.klobuchar: tuple[float, ...] | None = None
        self.revision = 0  # counts additions, so that users know when to look again

    def add(self, ephemeris: Ephemeris) -> None:
        """Keep an ephemeris, unless it only repeats a known one."""
        known = self.by_sat[ephemeris.sat]
        key = ephemeris.reference_gpst_s, ephemeris.is_fnav
        if key not in known or known[key].healthy != ephemeris.healthy:
            known[key] = ephemeris
            self.revision += 1

    def copy(self) -> "Ephemerides":
        """Return a collection that can grow without changing this one."""
        other = Ephemerides()
        other.by_sat.update((sat, dict(known)) for sat, known in self.by_sat.items())
        other.klobuchar = self.klobuchar
        return other

    def reference_times_gpst_s(self) -> list[float]:
        """Return the reference time of every ephemeris, in order."""
        return sorted(time_s for known in self.by_sat.values() for time_s, _ in known)

    def select(self, sat: str, gpst_s: float) -> Ephemeris | None:
        """Return the satellite's best valid ephemeris, healthy or not."""
        before_s, after_s = _VALID_S[sat[0]]
        valid = (
            ephemeris
            for ephemeris in self.by_sat[sat].values()
            if -before_s <= gpst_s - ephemeris.reference_gpst_s <= after_s
        )

        def cost(ephemeris: Ephemeris) -> tuple[bool, bool, float]:
            age_s = gpst_s - ephemeris.reference_gpst_s
            return sat[0] == "E" and age_s < 0, ephemeris.is_fnav, abs(age_s)

        return min(valid, key=cost, default=None)
