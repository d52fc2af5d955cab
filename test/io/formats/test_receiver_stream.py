"""UBX and RTCM 3. What pyubx2 and RTKLIB write or read is the independent reference."""

from collections import Counter

import numpy as np
import pyrtklib5 as rtk
import pytest
from input_files import assert_same, by_signal, read, write
from pyubx2 import GET, UBXMessage, UBXReader

from benchmarks.writers.rtcm import rtcm_frames
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.formats.receiver import ubx
from ctxnav_ros.io.formats.receiver.framing import Framer, crc24, ubx_frame
from ctxnav_ros.io.formats.receiver.stream import ReceiverDecoder
from ctxnav_ros.measurements import FixQuality

WEEK_MS = 408_639_750  # of the walk's first fix
FIRST_UTC_S = 1_756_402_221.75


@pytest.fixture(scope="module")
def frames(data_dir):
    content = (data_dir / "gnss/walk_ubx/rover.ubx").read_bytes()
    return [frame for _, frame in Framer(Counter()).split(content[:900_000])]


@pytest.fixture(scope="module")
def walk(frames):
    return decode(frames)


@pytest.fixture
def street(data_dir):
    return data_dir / "gnss/tst_f9p/rover.obs", data_dir / "gnss/tst_f9p/base.nav"


def decode(pieces, near_utc_s=None):
    decoder = ReceiverDecoder(wait_for_fix=True)
    return [
        epoch for piece in pieces for epoch in decoder.feed(piece, near_utc_s)
    ] + decoder.flush()


def carrier_steps_m(epochs):
    carriers_m = [by_signal(epoch.signals, epoch.signals.carrier_m) for epoch in epochs]
    return {
        (index, key): carriers_m[index][key] - carriers_m[index - 1][key]
        for index, epoch in enumerate(epochs)
        for key, slipped in by_signal(epoch.signals, epoch.signals.slipped).items()
        if not slipped
    }


def without(frames, *kinds):
    return [frame for frame in frames if frame[2:4] not in kinds]


def test_a_fix_agrees_with_pyubx2(frames, walk):
    theirs = [UBXReader.parse(frame) for frame in frames if frame[2:4] == ubx.NAV_PVT][200]
    fix = walk[200].fix
    assert walk[200].utc_s == pytest.approx(FIRST_UTC_S + 50, abs=1e-3, rel=0)
    assert (fix.lat_deg, fix.lon_deg) == pytest.approx((theirs.lat, theirs.lon), rel=1e-12)
    assert fix.height_m * 1e3 == pytest.approx(theirs.height)
    assert fix.velocity_enu_mps * 1e3 == pytest.approx([theirs.velE, theirs.velN, -theirs.velD])
    assert np.hypot(*fix.sigma_enu_m[:2]) * 1e3 == pytest.approx(theirs.hAcc)
    assert fix.quality is FixQuality.RTK_FIXED


def test_the_fine_position_and_the_satellites_join_their_fix(frames):
    fine = UBXMessage(
        "NAV",
        "NAV-HPPOSLLH",
        GET,
        iTOW=WEEK_MS,
        lat=40.1,
        lon=-105.1,
        height=1500,
        hAcc=14.0,
        vAcc=20.0,
    )
    rows = {"gnssId_01": 3, "svId_01": 21, "cno_01": 44, "elev_01": 50, "azim_01": 200}
    rows |= {"prRes_01": -1.5, "gnssId_02": 6, "svId_02": 255, "cno_02": 30}
    satellites = UBXMessage("NAV", "NAV-SAT", GET, iTOW=WEEK_MS, numSvs=2, **rows)
    (epoch,) = decode([frames[1], fine.serialize(), satellites.serialize()])
    assert (epoch.fix.lat_deg, epoch.fix.height_m) == pytest.approx((40.1, 1.5))
    assert epoch.fix.sigma_enu_m[2] == pytest.approx(0.02)
    view = epoch.view
    assert (view.sats, *view.cn0_dbhz, *view.azimuth_deg, *view.residual_m) == (
        ("C21",),
        44,
        200,
        -1.5,
    )


def test_the_size_of_the_pieces_does_not_matter(frames, walk):
    content = b"".join(frames)
    cuts = [*range(3000), *range(3000, len(content) + 997, 997)]
    assert_same(decode(map(content.__getitem__, map(slice, cuts, cuts[1:]))), walk)


def test_cutting_the_end_off_changes_no_earlier_epoch(frames, walk):
    epochs = decode([b"".join(frames)[:500_000]])
    assert epochs[-2].signals is not None
    assert_same(epochs[:-1], walk[: len(epochs) - 1])


def test_live_signals_and_fixes_come_out_with_their_own_message(frames):
    decoder = ReceiverDecoder()
    outputs = [(frame[2:4], decoder.feed(frame)) for frame in frames]
    for kind, epochs in outputs[-200:]:
        expected = {ubx.RXM_RAWX: [(False, True)], ubx.NAV_PVT: [(True, False)]}.get(kind, [])
        assert [(bool(epoch.fix), bool(epoch.signals)) for epoch in epochs] == expected
    assert decoder.missing() is None


@pytest.mark.parametrize(("kind", "remedy"), [(ubx.RXM_RAWX, "RAWX"), (ubx.RXM_SFRBX, "SFRBX")])
def test_without_raw_data_the_fixes_serve_and_the_lack_is_named(kind, remedy, frames, caplog):
    """Guards against raw data never starting, in silence."""
    epochs = decode(without(frames, kind))
    assert all(epoch.fix and not epoch.signals for epoch in epochs[:-1])
    assert [remedy in record.message for record in caplog.records] == [True]


def test_nmea_takes_over_when_the_ubx_fixes_stop(frames, walk):
    epochs = decode(
        without(frames[:50], ubx.RXM_RAWX) + without(frames[50:], ubx.RXM_RAWX, ubx.NAV_PVT)
    )
    assert epochs[-2].fix.lat_deg == pytest.approx(walk[-2].fix.lat_deg, abs=1e-5, rel=0)
    assert len(epochs) > len(walk) - 25


def test_raw_observations_alone_ask_for_a_navigation_file(frames, tmp_path):
    log = write(tmp_path / "log", b"".join(f for f in frames if f[2:4] == ubx.RXM_RAWX))
    with pytest.raises(InputError, match="navigation file"):
        read(log)


@pytest.mark.parametrize("year", [1999, 2060])
def test_the_week_of_an_ephemeris_comes_from_the_data_and_not_the_computer(year, frames, walk):
    """Guards against raw data never starting on a robot whose clock is not set."""
    clock = rtk.gtime_t()
    clock.time = (year - 1970) * 31_557_600
    rtk.timeset(clock)
    try:
        assert_same(decode(frames)[-1:], walk[-1:])
    finally:
        rtk.timereset()


@pytest.mark.parametrize(
    ("level", "source"), [(7, "stream"), (4, "stream"), (7, "file"), (4, "file")]
)
def test_rtcm_gives_the_signals_of_the_rinex_that_it_was_made_from(level, source, street, tmp_path):
    ephemerides, epochs = rtcm_frames(*street, epochs=100, level=level)
    content = b"".join(ephemerides if source == "stream" else []) + b"".join(map(b"".join, epochs))
    measurements = read(write(tmp_path / "log", content), *street[1:] * (source == "file"))[0]
    both = measurements, read(*street)[0][:100]
    ours, theirs = (epochs[-1].signals for epochs in both)
    assert [epoch.utc_s for epoch in both[0]] == [epoch.utc_s for epoch in both[1]]
    assert (ours.sats, ours.bands.tolist()) == (theirs.sats, theirs.bands.tolist())
    assert ours.pseudorange_m == pytest.approx(theirs.pseudorange_m, abs=0.05, rel=0)
    has_rate = np.isfinite(ours.range_rate_mps)
    assert has_rate.mean() > 0.9 if level == 7 else not has_rate.any()
    assert ours.range_rate_mps[has_rate] == pytest.approx(theirs.range_rate_mps[has_rate], abs=0.01)
    steps_m = [carrier_steps_m(epochs) for epochs in both]
    common = steps_m[0].keys() & steps_m[1].keys()
    assert {sat[0] for _, (sat, _) in common} == set("GREC")
    assert max(abs(steps_m[0][key] - steps_m[1][key]) for key in common) < 0.005


def test_live_rtcm_comes_out_at_once_and_in_its_own_week_whatever_the_host_believes(street):
    ephemerides, epochs = rtcm_frames(*street, epochs=2)
    decoder = ReceiverDecoder()
    decoder.feed(b"".join(epochs[0] + ephemerides), near_utc_s=1000.0)
    outputs = [decoder.feed(frame, near_utc_s=1001.0) for frame in epochs[1]]
    assert [len(output) for output in outputs] == [0, 0, 0, 1]
    assert outputs[-1][0].utc_s == read(*street)[0][1].utc_s


def test_satellites_of_an_unknown_system_or_slot_are_passed_over(frames, walk):
    def with_strangers(frame):
        payload = bytearray(frame[6:-2])
        for system, number in ((7, 3), (99, 1), (6, 255)):  # NavIC, none, and an unknown slot
            payload += payload[16:36] + bytes([system, number]) + payload[38:48]
            payload[11] += 1
        return ubx_frame(*ubx.RXM_RAWX, bytes(payload))

    mixed = [with_strangers(f) if f[2:4] == ubx.RXM_RAWX else f for f in frames]
    assert_same(decode(mixed)[-20:], walk[-20:])


def test_a_glonass_slot_beyond_rtklibs_table_never_reaches_it(street):
    ephemerides, (epoch,) = rtcm_frames(*street, epochs=1)
    body = bytearray(epoch[1][:-3])
    body[18] |= 1  # in the mask of satellites, slot 55
    decoder = ReceiverDecoder()
    decoder.feed(b"".join(ephemerides))
    decoder._rtcm.decode = pytest.fail
    decoder.feed(body + crc24(body).to_bytes(3))
    assert decoder.skipped == {"damaged receiver messages": 1}


def test_a_base_stations_rtcm_beside_rawx_is_ignored(frames, walk, street):
    corrections = rtcm_frames(*street, epochs=1)[1][0]
    assert_same(decode(frames[:1500] + corrections + frames[1500:])[-150:], walk[-150:])
