"""RINEX data as a NovAtel or a Unicore would send it, and the checksums of those and of SBF."""

import binascii
import itertools
import math
import struct

import numpy as np
import pyrtklib5 as rtk

from benchmarks.writers.rtcm import rtklib_rinex
from ctxnav_ros.gnss.gps_time import GPS_EPOCH_S, WEEK_S
from ctxnav_ros.io.formats.rinex.observations import read_raw_epochs
from ctxnav_ros.io.reading import ReadPass

HEADER_BYTES = {"novatel": 28, "unicore": 24}
SYSTEMS = {"G": 0, "R": 1, "E": 3, "C": 4}
SIGNALS = {
    "novatel": {"G1C": 0, "R1C": 0, "E1C": 2, "E7Q": 17, "C2I": 0, "C7I": 1},
    "unicore": {"G1C": 0, "R1C": 0, "R2C": 5, "E1C": 2, "E7Q": 17, "C2I": 0, "C7I": 17},
}
KEPLER = "deln M0 e omg cuc cus crc crs cic cis i0 idot OMG0 OMGd"


def sbf_block(block_id, body):
    body += bytes(-len(body) % 4)
    rest = block_id + struct.pack("<H", 8 + len(body)) + body
    return b"$@" + struct.pack("<H", binascii.crc_hqx(rest, 0)) + rest


def with_crc32(content):
    crc = 0
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xEDB88320 if crc & 1 else 0)
    return content + struct.pack("<I", crc)


def week_and_ms(gpst_s):
    return divmod(round((gpst_s - GPS_EPOCH_S) * 1e3), round(WEEK_S * 1e3))


def log(maker, kind, gpst_s, body, source=0):
    time = week_and_ms(gpst_s)
    if maker == "novatel":
        fields = b"\xaa\x44\x12", 28, kind, source, len(body), 180, *time
        return with_crc32(struct.pack("<3sBHBxH3xBHI8x", *fields) + body)
    return with_crc32(
        struct.pack("<3sxHHxBHI8x", b"\xaa\x44\xb5", kind, len(body), 160, *time) + body
    )


def sent(maker, raw):
    """Return the observations that have a signal type here."""
    return [o for o in raw.observations if o.sat[0] + o.code in SIGNALS[maker]]


def ranges(maker, raw, compressed=False, channels=None, source=0):
    records = []
    for sat, code, range_m, cycles, doppler_hz, cn0_dbhz, lost_lock in sent(maker, raw):
        prn, channel = int(sat[1:]) + 37 * (sat[0] == "R"), (channels or {}).get(sat, 0) + 7
        status = SIGNALS[maker][sat[0] + code] << 21 | SYSTEMS[sat[0]] << 16 | 0b11 << 11
        status |= math.isfinite(cycles) << 10
        adr, shift_hz = np.nan_to_num([-cycles, doppler_hz]).tolist()
        lock_s = 0 if lost_lock else raw.gpst_s % 3600
        if compressed:
            fields = [(status, 32), (shift_hz * 256, 28), (range_m * 128, 36)]
            fields += [(math.fmod(adr, 1 << 23) * 256, 32), (0, 8), (prn, 8), (lock_s * 32, 21)]
            word = 0
            for value, bits in reversed([*fields, (max(cn0_dbhz - 20, 0), 5), (channel, 6)]):
                word = word << bits | round(value) % (1 << bits)
            records.append(word.to_bytes(24, "little"))
        elif maker == "novatel":
            row = prn, channel, range_m, adr, shift_hz, cn0_dbhz, lock_s, status
            records.append(struct.pack("<HHd4xd4xfffI", *row))
        else:
            row = channel, prn, range_m, adr, shift_hz, round(cn0_dbhz * 100), lock_s, status
            records.append(struct.pack("<HHdd4xfH2xfI", *row))
    kind = 140 if compressed else 43 if maker == "novatel" else 12
    return log(maker, kind, raw.gpst_s, struct.pack("<I", len(records)) + b"".join(records), source)


def ephemerides(maker, navigation, gpst_s):
    """Yield a frame for each current orbit. NovAtel's for GPS, of subframes, is left out."""
    nav, prn = rtklib_rinex(navigation)[2], rtk.Arr1Dint(1)
    for orbit in (nav.eph[index] for index in range(nav.n)):
        if not -3600 < gpst_s - orbit.toe.time < 7200 or orbit.code & 256:
            continue
        system = rtk.satsys(orbit.sat, prn)
        if message := _kepler(maker, system, prn[0], orbit):
            yield log(maker, message[0], gpst_s, message[1])
    for orbit in (nav.geph[index] for index in range(nav.ng)):
        if abs(gpst_s - orbit.toe.time) < 1800:
            rtk.satsys(orbit.sat, prn)
            state = [part[axis] for part in (orbit.pos, orbit.vel, orbit.acc) for axis in range(3)]
            row = prn[0] + 37, orbit.frq + 7, *week_and_ms(orbit.toe.time), 4 * orbit.svh, *state
            body = struct.pack("<HH2xHI12xI9dd8xd20x", *row, orbit.taun, orbit.gamn)
            yield log(maker, 723 if maker == "novatel" else 107, gpst_s, body)


def _kepler(maker, system, prn, orbit):
    def values(names):
        return [getattr(orbit, name) for name in names.split()]

    root, toe, clock = math.sqrt(orbit.A), int(orbit.toes), values("f0 f1 f2")
    delays, week = [orbit.tgd[0], orbit.tgd[1]], week_and_ms(orbit.toe.time)[0]
    toc = toe + orbit.toc.time - orbit.toe.time
    if system == rtk.SYS_GAL:
        row = prn, 1, bool(orbit.svh), orbit.iode, toe, root, *values(KEPLER), toc, *clock, *delays
        return 1122 if maker == "novatel" else 109, struct.pack("<I4xIB7xII15d28xI5d", *row)
    if system == rtk.SYS_CMP and maker == "novatel":
        row = prn, week - 1356, orbit.svh, *delays, toc, *clock, toe, root
        rest = values("e omg deln M0 OMG0 OMGd i0 idot cuc cus crc crs cic cis")
        return 1696, struct.pack("<II8xI2d4xI3d4xI15d", *row, *rest)
    if system in (rtk.SYS_GPS, rtk.SYS_CMP) and maker == "unicore":
        tail = [*delays[: 1 + (system == rtk.SYS_CMP)], *clock]
        row = prn, orbit.svh, orbit.iode, week, toe, orbit.A, *values(KEPLER), toc, *tail
        body = struct.pack(f"<I8xII4xI4x16d4xd{len(tail)}d20x", *row)
        return 106 if system == rtk.SYS_GPS else 108, body
    return None


def raw_epochs(path, count):
    epochs = itertools.islice(read_raw_epochs(path, ReadPass()), count)
    return [raw._replace(observations=list(map(_with_pilot, raw.observations))) for raw in epochs]


def _with_pilot(observation):
    """Name a signal by its best tracking mode, where a converter has written X for both."""
    code = {"E1X": "1C", "E7X": "7Q", "R2P": "2C"}.get(observation.sat[0] + observation.code)
    return observation._replace(code=code) if code else observation


def maker_frames(maker, folder, count, compressed=False):
    """Return a log of a folder's rover.obs and base.nav."""
    epochs = raw_epochs(folder / "rover.obs", count)
    frames = list(ephemerides(maker, folder / "base.nav", epochs[0].gpst_s))
    return frames + [ranges(maker, raw, compressed) for raw in epochs]
