"""ctxnav's plain CSV inputs: fix, satellites, signals, imu, wheel, pressure and magnetometer."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss import observations
from ctxnav_ros.gnss.gps_time import DAY_S
from ctxnav_ros.io import limits
from ctxnav_ros.io.csv_table import find_header, read_table, sat_name
from ctxnav_ros.io.reading import Reading, split_lines
from ctxnav_ros.measurements import (
    Array,
    GnssEpoch,
    ImuSample,
    MagneticField,
    Mask,
    Measurement,
    Odometry,
    Pressure,
    SatelliteView,
    Signals,
)

_GRAVITY_MPS2 = 9.81
_MAX_SEAM_ROWS = 1  # by which consecutive files may differ where they overlap
_MAX_USUAL_TURN_RADPS = 8.0
_BRIEF_SHARE = 0.01
# What the air's pressure and the Earth's field usually read in the wrong units.
_PRESSURE_UNITS = {"hPa or mbar": (500, 1100), "kPa": (50, 110), "bar": (0.5, 1.1)}
_FIELD_UNITS = {
    "millitesla": (0.015, 0.09),
    "gauss": (0.15, 0.9),
    "microtesla": (15, 90),
    "milligauss": (150, 900),
    "nanotesla": (15e3, 90e3),
}


@dataclass(frozen=True)
class CsvKind:
    """One kind of table. Its functions see the required columns, then the optional ones."""

    name: str
    marks: tuple[str, ...]  # a header with any of these columns is of this kind
    required: tuple[str, ...]
    optional: tuple[str, ...]
    possible: Callable[[Path, Array], Mask]  # raises if the whole table is in the wrong unit
    convert: Callable[[Array], Iterator[Measurement]]

    def recognises(self, _path: Path, head: bytes) -> bool:
        """Return whether a file starts with this kind's header. ctxnav's own results do not."""
        header = find_header(split_lines([head]))
        if header is None or "hpl_m" in header.names:
            return False
        return self is next((k for k in CSV_KINDS if set(k.marks) & set(header.names)), None)

    def read(self, paths: Sequence[Path], reading: Reading) -> Iterator[Measurement]:
        """Yield the measurements of consecutive files of one sensor."""
        tables = sorted(((self._table(p, reading), p) for p in paths), key=lambda t: t[0][0, 0])
        reading.done.update(dict.fromkeys(paths, 0.0))
        before, before_path = tables[0][0][:0], paths[0]
        for table, path in tables:
            again = table[:, 0] <= (before[-1, 0] if len(before) else -math.inf)
            copied = {row.tobytes() for row in before[before[:, 0] >= table[0, 0]]}
            if sum(row.tobytes() not in copied for row in table[again]) > _MAX_SEAM_ROWS:
                raise InputError(
                    f"{before_path} and {path}: two different {self.name} tables cover the same"
                    " time; name only one of them"
                )
            reading.skip("repeated CSV rows", again.sum())
            if again.all():
                continue
            before, before_path = table, path
            start_s, span_s = table[0, 0].item(), max(np.ptp(table[:, 0]).item(), 1e-9)
            for measurement in self.convert(table[~again]):
                reading.done[path] = (measurement.utc_s - start_s) / span_s
                yield measurement

    def _table(self, path: Path, reading: Reading) -> Array:
        table = read_table(path, self.required, self.optional, reading)
        possible = self.possible(path, table)
        possible &= np.abs(table[:, 0] - table[len(table) // 2, 0]) < 7 * DAY_S
        if not possible.any():
            names = zip(self.required, (np.isnan(c).all() for c in table.T), strict=False)
            empty = ", ".join(name for name, is_empty in names if is_empty)
            remedy = f"fill in {empty}" if empty else f"check the units of {self.name} tables"
            raise InputError(f"{path}: no row holds possible values; {remedy}")
        reading.skip("CSV rows with impossible values", (~possible).sum())
        kept: Array = table[possible]
        return kept


def check_coordinates(path: Path, lat_deg: Array, lon_deg: Array) -> None:
    """Refuse coordinates that are mostly not latitude and longitude in degrees."""
    beyond = np.abs(lat_deg) > 90
    if beyond.sum() > np.isfinite(lat_deg).sum() / 2:
        lat, lon = lat_deg[beyond][0], lon_deg[beyond][0]
        swapped = abs(lat) <= 180 and abs(lon) <= 90
        remedy = "latitude and longitude seem swapped" if swapped else "write decimal degrees"
        raise InputError(f"{path}: lat_deg holds {lat}, which is beyond the pole; {remedy}")


def _possible_fixes(path: Path, table: Array) -> Mask:
    check_coordinates(path, table[:, 1], table[:, 2])
    no_fix = np.isnan(table[:, 1:3]).all(axis=1) | (table[:, 1:3] == 0).all(axis=1)
    possible: Mask = no_fix | np.array(
        [limits.checked_fix(*row) is not None for row in table[:, 1:4].tolist()]
    )
    return possible


def _fixes(table: Array) -> Iterator[GnssEpoch]:
    for row in table:
        utc_s, lat_deg, lon_deg, height_m, *rest = row.tolist()
        yield GnssEpoch(utc_s, limits.checked_fix(lat_deg, lon_deg, height_m, rest[:3], rest[3:]))


def _by_epoch(table: Array) -> Iterator[tuple[float, tuple[str, ...], Array]]:
    """Yield each stamp with its satellites and the remaining columns."""
    names = {code: sat_name(code) for code in np.unique(table[:, 1]).tolist()}
    starts = np.flatnonzero(np.diff(table[:, 0], prepend=-math.inf, append=math.inf))
    for start, end in itertools.pairwise(starts.tolist()):
        rows = table[start:end][: limits.MAX_SIGNALS_PER_EPOCH]
        sats = tuple(names[code] for code in rows[:, 1].tolist())
        yield rows[0, 0].item(), sats, rows[:, 2:].T.copy()


def _possible_satellites(_path: Path, table: Array) -> Mask:
    cn0_dbhz = table[:, 2]
    impossible: Mask = (cn0_dbhz < 0) | (cn0_dbhz > observations.MAX_CN0_DBHZ)
    return ~impossible


def _views(table: Array) -> Iterator[GnssEpoch]:
    table[:, 2] = np.nan_to_num(table[:, 2])
    table[(np.abs(table[:, 3]) > 90) | (np.abs(table[:, 4]) > 360), 3:5] = np.nan
    table[:, 4] %= 360
    table[np.abs(table[:, 5]) > limits.MAX_SIGMA_M, 5] = np.nan
    for utc_s, sats, columns in _by_epoch(table):
        yield GnssEpoch(utc_s, view=SatelliteView(sats, *columns))


def _possible_signals(_path: Path, table: Array) -> Mask:
    def between(values: Array, bounds: tuple[float, float]) -> Mask:
        return (bounds[0] < values) & (values < bounds[1])

    possible: Mask = (
        np.isin(table[:, 1] // 1000, [ord(letter) for letter in observations.SYSTEMS])
        & between(table[:, 2], observations.PSEUDORANGE_LIMITS_M)
        & between(np.hypot.reduce(table[:, 5:8], axis=1), observations.ORBIT_RADII_M)
        & (np.abs(table[:, 8:11]) < observations.MAX_RANGE_RATE_MPS).all(axis=1)
    )
    return possible


def _signals(table: Array) -> Iterator[GnssEpoch]:
    table[np.abs(table[:, 3]) > observations.MAX_RANGE_RATE_MPS, 3] = np.nan
    table[(table[:, 4] <= 0) | (table[:, 4] > observations.MAX_CN0_DBHZ), 4] = np.nan
    for utc_s, sats, columns in _by_epoch(table):
        signals = Signals(
            sats=sats,
            bands=np.ones(len(sats), dtype=np.intp),
            pseudorange_m=columns[0],
            range_rate_mps=columns[1],
            carrier_m=np.full(len(sats), np.nan),
            slipped=np.ones(len(sats), dtype=bool),
            cn0_dbhz=columns[2],
            sat_position_ecef_m=columns[3:6].T,
            sat_velocity_ecef_mps=columns[6:9].T,
        )
        yield GnssEpoch(utc_s, signals=signals)


def _possible_imu(path: Path, table: Array) -> Mask:
    accel_mps2 = np.hypot.reduce(table[:, 1:4], axis=1)
    turn_radps = np.hypot.reduce(table[:, 4:7], axis=1)
    finite: Mask = np.isfinite(accel_mps2) & np.isfinite(turn_radps)
    if not finite.any():
        return finite
    usual_mps2 = np.median(accel_mps2[finite])
    if not _GRAVITY_MPS2 / 2 < usual_mps2 < _GRAVITY_MPS2 * 2:
        cause = "is in another unit, or has had gravity removed"
        if 0.9 < usual_mps2 < 1.2:
            cause = "seems to be in g"
        raise InputError(
            f"{path}: the acceleration is usually {usual_mps2:.3g}, so it {cause}; write m/s^2"
            " with gravity included, 9.8 at rest"
        )
    # Knocks and flips are brief. Nothing that navigates turns this fast for longer.
    brisk_radps = np.quantile(turn_radps[finite], 1 - _BRIEF_SHARE)
    if brisk_radps > _MAX_USUAL_TURN_RADPS:
        raise InputError(
            f"{path}: the angular rate often reaches {brisk_radps:.3g}, so it seems to be in"
            " degrees per second; write rad/s"
        )
    possible: Mask = (accel_mps2 < limits.MAX_ACCEL_MPS2) & (turn_radps < limits.MAX_TURN_RADPS)
    possible &= accel_mps2 > 0
    return possible


def _imu_samples(table: Array) -> Iterator[ImuSample]:
    return map(ImuSample, map(float, table[:, 0]), table[:, 1:4], table[:, 4:7])


def _possible_wheel(path: Path, table: Array) -> Mask:
    turn_radps = np.abs(table[:, 2])
    if (turn_radps > _MAX_USUAL_TURN_RADPS).mean() > _BRIEF_SHARE:
        raise InputError(f"{path}: yaw_rate_radps seems to be in degrees per second; write rad/s")
    possible: Mask = np.abs(table[:, 1]) < limits.MAX_SPEED_MPS
    return possible & ~(turn_radps > limits.MAX_TURN_RADPS)


def _odometry(table: Array) -> Iterator[Odometry]:
    return (Odometry(*row.tolist()) for row in table)


def _possible_pressure(path: Path, table: Array) -> Mask:
    return _in_unit(f"{path}: the pressure", table[:, 1], limits.PRESSURE_PA, "Pa", _PRESSURE_UNITS)


def _pressures(table: Array) -> Iterator[Pressure]:
    return (Pressure(*row.tolist()) for row in table)


def _possible_field(path: Path, table: Array) -> Mask:
    size_t = np.hypot.reduce(table[:, 1:4], axis=1)
    return _in_unit(f"{path}: the field", size_t, limits.FIELD_T, "tesla", _FIELD_UNITS)


def _fields(table: Array) -> Iterator[MagneticField]:
    return map(MagneticField, map(float, table[:, 0]), table[:, 1:4])


def _in_unit(
    subject: str,
    sizes: Array,
    bounds: tuple[float, float],
    unit: str,
    others: Mapping[str, tuple[float, float]],
) -> Mask:
    """Return which sizes are within bounds. If the usual one is not, name its unit."""
    stated = sizes[sizes > 0]
    if len(stated) and not bounds[0] < (usual := np.median(stated)) < bounds[1]:
        seeming = (name for name, (low, high) in others.items() if low < usual < high)
        raise InputError(
            f"{subject} is usually {usual:.4g}, so it seems to be in"
            f" {next(seeming, 'another unit')}; write {unit}"
        )
    return (bounds[0] < sizes) & (sizes < bounds[1])


_POSITION = ("sat_x_m", "sat_y_m", "sat_z_m")
_VELOCITY = ("sat_vx_mps", "sat_vy_mps", "sat_vz_mps")

# In the order in which a header is tried: a fix may well have a column for its speed.
CSV_KINDS = (
    CsvKind(
        name="signals",
        marks=("pseudorange_m",),
        required=(
            "utc_s",
            "sat",
            "pseudorange_m",
            "range_rate_mps",
            "cn0_dbhz",
            *_POSITION,
            *_VELOCITY,
        ),
        optional=(),
        possible=_possible_signals,
        convert=_signals,
    ),
    CsvKind(
        name="satellites",
        marks=("cn0_dbhz",),
        required=("utc_s", "sat", "cn0_dbhz", "elevation_deg", "azimuth_deg"),
        optional=("residual_m",),
        possible=_possible_satellites,
        convert=_views,
    ),
    CsvKind(
        name="fix",
        marks=("lat_deg", "lon_deg"),
        required=("utc_s", "lat_deg", "lon_deg", "height_m"),
        optional=(
            "sigma_east_m",
            "sigma_north_m",
            "sigma_up_m",
            "v_east_mps",
            "v_north_mps",
            "v_up_mps",
        ),
        possible=_possible_fixes,
        convert=_fixes,
    ),
    CsvKind(
        name="imu",
        marks=("ax_mps2", "gx_radps"),
        required=("utc_s", "ax_mps2", "ay_mps2", "az_mps2", "gx_radps", "gy_radps", "gz_radps"),
        optional=(),
        possible=_possible_imu,
        convert=_imu_samples,
    ),
    CsvKind(
        name="wheel",
        marks=("speed_mps",),
        required=("utc_s", "speed_mps"),
        optional=("yaw_rate_radps",),
        possible=_possible_wheel,
        convert=_odometry,
    ),
    CsvKind(
        name="pressure",
        marks=("pressure_pa",),
        required=("utc_s", "pressure_pa"),
        optional=(),
        possible=_possible_pressure,
        convert=_pressures,
    ),
    CsvKind(
        name="magnetometer",
        marks=("mx_t",),
        required=("utc_s", "mx_t", "my_t", "mz_t"),
        optional=(),
        possible=_possible_field,
        convert=_fields,
    ),
)
