"""Tables in the plain CSV input formats."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ctxnav_ros.measurements import GnssEpoch, Odometry
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

_HEADERS = {
    "fix": "utc_s,lat_deg,lon_deg,height_m",
    "truth": "utc_s,lat_deg,lon_deg,height_m",
    "wheel": "utc_s,speed_mps,yaw_rate_radps",
    "signals": "utc_s,sat,pseudorange_m,range_rate_mps,cn0_dbhz,"
    "sat_x_m,sat_y_m,sat_z_m,sat_vx_mps,sat_vy_mps,sat_vz_mps",
}


def save_table(path: Path, header: str, rows: Iterable[Iterable[object]]) -> Path:
    """Write rows under a header, and return the path."""
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def save_drive(scenario: Scenario, folder: Path) -> Path:
    """Write a simulated drive's fixes, signals, wheel speeds and truth into a new folder."""
    drive, tables = Drive(scenario), defaultdict[str, list[tuple[object, ...]]](list)
    tables["truth"] = [(t.utc_s, t.lat_deg, t.lon_deg, t.height_m) for t in drive.truth()]
    for m in drive.measurements():
        if isinstance(m, Odometry):
            tables["wheel"].append((m.utc_s, m.forward_mps, m.yaw_rate_radps))
        if isinstance(m, GnssEpoch) and m.fix:
            tables["fix"].append((m.utc_s, m.fix.lat_deg, m.fix.lon_deg, m.fix.height_m))
        if isinstance(m, GnssEpoch) and (s := m.signals):
            columns = [s.pseudorange_m, s.range_rate_mps, s.cn0_dbhz]
            columns += [*s.sat_position_ecef_m.T, *s.sat_velocity_ecef_mps.T]
            tables["signals"] += [(m.utc_s, *row) for row in zip(s.sats, *columns, strict=True)]
    folder.mkdir(parents=True)
    for kind, rows in tables.items():
        save_table(folder / f"{kind}.csv", _HEADERS[kind], rows)
    return folder
