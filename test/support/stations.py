"""Real rovers and bases, cut short and edited, for the tests of RTK."""

import gzip
import re
from collections import Counter
from itertools import islice

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import LIGHT_SPEED_MPS, enu_from_ecef, to_ecef
from ctxnav_ros.gnss.geometry import ranges_and_directions
from ctxnav_ros.gnss.observations import SIGNAL_TYPES
from ctxnav_ros.io.base.files import open_base
from ctxnav_ros.io.formats.receiver import ubx
from ctxnav_ros.io.formats.receiver.framing import Framer
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.pipeline import Pipeline

GALWAY_OVERLAP = slice(4640, 5200)  # the frames of that station as its rover starts


def rinex_parts(path):
    """Return a RINEX 3 file's header, and the text of each epoch."""
    data = path.read_bytes()
    text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
    header, *epochs = re.split(r"^(?=> )", text, flags=re.MULTILINE)
    return header, epochs


def marker_line(position_ecef_m):
    return "".join(f"{each:14.4f}" for each in position_ecef_m).ljust(60) + "APPROX POSITION XYZ"


def with_marker(header, position_ecef_m):
    return re.sub(r".{60}APPROX POSITION XYZ", marker_line(position_ecef_m), header)


def marker(header):
    return np.array(re.search(r"(.{60})APPROX POSITION XYZ", header)[1].split(), float)


def written(path, *texts):
    path.write_text("".join(texts))
    return path


def frames_of(path):
    return [frame for _, frame in Framer(Counter()).split(path.read_bytes())]


def ubx_cycles(path):
    """Return a log's frames, cut before each raw epoch."""
    cycles = [[]]
    for frame in frames_of(path):
        cycles += [[]] if frame[2:4] == ubx.RXM_RAWX else []
        cycles[-1].append(frame)
    return cycles


def epochs_of(inputs, bases, position=None, count=None):
    recording = open_recording(inputs, Config(), base=open_base(bases, position))
    return list(islice(recording.measurements(), count))


def estimates_of(epochs, config=None):
    return [step.estimate for step in Pipeline(config or Config()).run(epochs)]


def errors_m(estimates, folder):
    """Return each estimate's horizontal error, or NaN where there is no truth."""
    table = np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1)
    truth = {round(row[0]): row[1:4] for row in table}
    errors = np.full(len(estimates), np.nan)
    for index, each in enumerate(estimates):
        if each.pose and (place := truth.get(round(each.utc_s))) is not None:
            way_m = to_ecef(each.pose.lat_deg, each.pose.lon_deg, place[2]) - to_ecef(*place)
            errors[index] = np.hypot(*enu_from_ecef(*place[:2])[:2] @ way_m)
    return errors


def displaced(header, epochs, rovers, way_ecef_m):
    """Return RINEX epochs as an antenna at another place has them. `rovers` give the sky."""
    lines = "".join(re.findall(r"(.{60})SYS / # / OBS TYPES", header))
    types = {
        system: names.split()
        for system, names in re.findall(r"\b([A-Z]) +\d+([ \w]+?)(?= [A-Z] |$)", lines)
    }
    edited = []
    for epoch, rover in zip(epochs, rovers, strict=False):
        here_m, there_m = (
            ranges_and_directions(rover.signals, marker(header) + way_m)[0]
            for way_m in (0, way_ecef_m)
        )
        longer_m = dict(zip(rover.signals.sats, there_m - here_m, strict=True))
        first, *records = epoch.splitlines()
        kept = [_longer(r, types[r[0]], longer_m[r[:3]]) for r in records if r[:3] in longer_m]
        edited.append("\n".join([f"{first[:32]}{len(kept):3d}", *kept, ""]))
    return edited


def _longer(record, names, longer_m):
    for index, name in enumerate(names):
        start, kind = 3 + 16 * index, SIGNAL_TYPES.get(record[0] + name[1:])
        if kind and name[0] in "CL" and (text := record[start : start + 14]).strip():
            per_m = kind.frequency_hz / LIGHT_SPEED_MPS if name[0] == "L" else 1
            record = f"{record[:start]}{float(text) + longer_m * per_m:14.3f}{record[start + 14 :]}"
    return record
