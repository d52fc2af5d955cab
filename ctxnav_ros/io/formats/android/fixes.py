"""A phone's Fix and Status rows as epochs."""

import math
from collections import Counter

from ctxnav_ros.io.checks.limits import MAX_SIGNALS_PER_EPOCH, MAX_UTC_S, checked_fix
from ctxnav_ros.io.formats.android.rows import Row
from ctxnav_ros.io.formats.receiver.cycle import TrackedSatellite, merged_view, velocity_by_course
from ctxnav_ros.measurements import Fix, FixQuality, GnssEpoch, SatelliteView

GPS, FUSED = "gps", "fused"

_PROVIDERS = {"gps": GPS, "flp": FUSED, "fused": FUSED}
_RADIUS_68_SIGMAS = 1.51  # of the circle that holds 68 % of a round Gaussian
_PRIMARY_BAND_HZ = 1.5e9
_OVERDUE_S = 1.5


def provider(row: Row) -> str | None:
    """Return where a Fix row comes from. None: from the network, or from an app that fakes it."""
    is_mock = row.text("mocklocation").lower() in ("1", "true")
    return None if is_mock else _PROVIDERS.get(row.text("provider").lower())


def fix_utc_s(row: Row) -> float:
    """Return a Fix row's time. Raise ValueError if it has none."""
    if not 0 < (utc_s := row.whole("unixtimemillis") / 1e3) < MAX_UTC_S:
        raise ValueError(utc_s)
    return utc_s


class Solutions:
    """Pairs each fix with the satellites listed before it.

    Status rows have no time of their own: only the last fix's, and none once that is lost. So in
    an outage they are stamped by how far the phone's boot clock has run since that fix.
    """

    def __init__(self, wanted_provider: str | None, skipped: Counter[str]) -> None:
        self._provider, self._skipped = wanted_provider, skipped
        self._listed: list[tuple[bool, TrackedSatellite]] | None = None
        self._index = math.inf
        self._fix_utc_s = self._fix_boot_s = math.nan

    def add_fix(self, row: Row, boot_s: float) -> GnssEpoch | None:
        """Return a fix's epoch, unless it is another provider's."""
        if not self._provider or provider(row) != self._provider:
            self._skipped["network, fused or mock locations"] += 1
            return None
        utc_s, fix = fix_utc_s(row), _fix(row, self._provider)
        if utc_s == self._fix_utc_s:
            self._skipped["repeated fixes"] += 1
            return None
        self._fix_utc_s, self._fix_boot_s = utc_s, boot_s
        return GnssEpoch(utc_s, fix, self._take_view())

    def add_status(self, row: Row, boot_s: float) -> GnssEpoch | None:
        """Take one signal of a list. Return the list before it, if no fix came for that."""
        index, epoch = row.number("signalindex", 0), None
        if index <= self._index:
            view, since_s = self._take_view(), boot_s - self._fix_boot_s
            if view and _OVERDUE_S < since_s < MAX_UTC_S - self._fix_utc_s:
                epoch = GnssEpoch(self._fix_utc_s + since_s, view=view)
            self._listed = []
        self._index = index
        listed = self._listed
        if listed is not None and len(listed) < MAX_SIGNALS_PER_EPOCH and row.text("svid"):
            is_secondary = row.number("carrierfrequencyhz") < _PRIMARY_BAND_HZ
            values = map(row.number, ("cn0dbhz", "elevationdegrees", "azimuthdegrees"))
            if sat := row.sat():
                listed.append((is_secondary, TrackedSatellite(sat, *values)))
        return epoch

    def _take_view(self) -> SatelliteView | None:
        listed, self._listed = self._listed, None
        if listed is None:
            return None
        return merged_view(sighting for _, sighting in sorted(listed, key=lambda pair: pair[0]))


def _fix(row: Row, source: str) -> Fix | None:
    sigma_m = row.number("accuracymeters") / _RADIUS_68_SIGMAS
    return checked_fix(
        row.number("latitudedegrees"),
        row.number("longitudedegrees"),
        row.number("altitudemeters") or math.nan,  # older versions write a zero for none
        (sigma_m, sigma_m, row.number("verticalaccuracymeters")),
        velocity_by_course(row.number("speedmps"), row.number("bearingdegrees")),
        FixQuality.STANDALONE if source == GPS else FixQuality.UNKNOWN,
    )
