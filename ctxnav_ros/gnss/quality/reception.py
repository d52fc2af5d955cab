"""From the satellites of one epoch to the indicators that describe them."""

import math
from typing import Any

import numpy as np

from ctxnav_ros.gnss.quality.coverage import SkyCoverage, dilution_of_precision
from ctxnav_ros.gnss.quality.history import Average, mean
from ctxnav_ros.gnss.quality.line_of_sight import los_probability
from ctxnav_ros.gnss.quality.ranges import OPEN_SKY_RANGE_SIGMA_M, RangeChecks, ResidualCurvature
from ctxnav_ros.gnss.quality.strength import StrengthTracker, rician_k_db
from ctxnav_ros.measurements import Array, SatelliteView, Signals

Fields = dict[str, Any]  # some of the fields of GnssIndicators

_STRONG_DBHZ = 25.0
_TYPICAL_ELEVATION_DEG = 35.0  # stands in for an unknown one
_BEST_FEW = 3
_TREND_S = 3.0


def signal_keys(signals: Signals) -> list[tuple[str, int]]:
    """Return what identifies each signal from epoch to epoch."""
    return list(zip(signals.sats, signals.bands.tolist(), strict=True))


class Reception:
    """Describes the satellites alike, whether they come as a view or as raw signals."""

    def __init__(self) -> None:
        self.coverage = SkyCoverage()
        self._strength = StrengthTracker()
        self._curvature = ResidualCurvature()
        self._count = Average(_TREND_S)
        self._drop = Average(_TREND_S)

    def from_view(self, utc_s: float, view: SatelliteView) -> Fields:
        """Describe the satellites that the receiver lists as received."""
        rows = np.flatnonzero(view.cn0_dbhz > 0)
        sats = tuple(view.sats[row] for row in rows.tolist())
        cn0_dbhz, elevation_deg = view.cn0_dbhz[rows], view.elevation_deg[rows]
        assumed_deg = _assumed(elevation_deg)
        strength = self._strength.add(utc_s, [(sat, 1) for sat in sats], cn0_dbhz, assumed_deg)
        los = los_probability(strength, assumed_deg)
        return self._describe(
            utc_s, sats, cn0_dbhz, elevation_deg, view.azimuth_deg[rows], strength.drop_db,
            strength.fading_db, view.residual_m[rows], los,
        )  # fmt: skip

    def from_signals(self, utc_s: float, signals: Signals, checks: RangeChecks) -> Fields:
        """Describe each satellite by its primary band."""
        keys = signal_keys(signals)
        assumed_deg = _assumed(checks.elevation_deg)
        strength = self._strength.add(utc_s, keys, signals.cn0_dbhz, assumed_deg)
        los = los_probability(strength, assumed_deg)
        primary: dict[str, int] = {}
        for row, (sat, band) in enumerate(keys):
            if sat not in primary or band < keys[primary[sat]][1]:
                primary[sat] = row
        rows = np.array(list(primary.values()))
        fields = self._describe(
            utc_s, tuple(primary), signals.cn0_dbhz[rows], checks.elevation_deg[rows],
            checks.azimuth_deg[rows], strength.drop_db[rows], strength.fading_db[rows],
            checks.residual_m[rows], los[rows],
        )  # fmt: skip
        return fields | {"range_doppler_mps": math.sqrt(mean(checks.range_doppler_mps**2))}

    def _describe(
        self,
        utc_s: float,
        sats: tuple[str, ...],
        cn0_dbhz: Array,
        elevation_deg: Array,
        azimuth_deg: Array,
        drop_db: Array,
        fading_db: Array,
        residual_m: Array,
        los: Array,
    ) -> Fields:
        strong_dbhz = cn0_dbhz[cn0_dbhz > _STRONG_DBHZ].tolist()
        drops_db = drop_db[(drop_db == drop_db) & ~(elevation_deg < 15)]
        mean_drop_db = mean(drops_db)
        self._count.add(utc_s, len(strong_dbhz))
        self._drop.add(utc_s, mean_drop_db)
        coverage = self.coverage.add(utc_s, sats, elevation_deg, azimuth_deg, drop_db)
        hdop, vdop = dilution_of_precision(elevation_deg, azimuth_deg)
        missing = np.array([(*place, np.nan, 0.0) for place in coverage.missing.values()])
        rows = np.hstack([(elevation_deg, azimuth_deg, drop_db, los), missing.reshape(-1, 4).T])
        return {
            "has_satellites": True,
            "received_count": len(sats),
            "strong_count": len(strong_dbhz),
            "strong_cn0_sum_dbhz": float(sum(strong_dbhz)),
            "reference_cn0_dbhz": self._strength.level_dbhz,
            "top_drop_db": mean(np.sort(drops_db)[:_BEST_FEW]),
            "mean_drop_db": mean_drop_db,
            "drop_spread_db": math.sqrt(mean((drops_db - mean_drop_db) ** 2)),
            "rician_k_db": rician_k_db(mean(fading_db)),
            "residual_chi2": mean(residual_m**2) / OPEN_SKY_RANGE_SIGMA_M**2,
            "residual_second_difference_m": self._curvature.add(utc_s, sats, residual_m),
            "low_received_share": coverage.low_received_share,
            "high_received_share": coverage.high_received_share,
            "blocked_azimuth_share": coverage.blocked_azimuth_share,
            "hdop": hdop,
            "vdop": vdop,
            "count_trend_per_s": self._count.slope_per_s,
            "drop_trend_db_per_s": self._drop.slope_per_s,
            "sats": sats + tuple(coverage.missing),
            "elevation_deg": rows[0],
            "azimuth_deg": rows[1],
            "cn0_drop_db": rows[2],
            "los_probability": rows[3],
        }


def _assumed(elevation_deg: Array) -> Array:
    return np.where(elevation_deg == elevation_deg, elevation_deg, _TYPICAL_ELEVATION_DEG)
