"""A base's RTCM as it arrives, and corrections in messages and bags."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from command_line import ctxnav
from pynmeagps import NMEAReader
from ros_messages import ENCODER, driver_message, make, read, record, ubx_messages
from stations import GALWAY_OVERLAP, epochs_of, frames_of, ubx_cycles

from ctxnav_ros.config import Config
from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.config.inputs import ReceiverConfig
from ctxnav_ros.geodesy import to_geodetic
from ctxnav_ros.gnss.gps_time import from_week
from ctxnav_ros.io.base.live import LiveBase
from ctxnav_ros.io.base.rover_position import gga_sentence, rover_fix
from ctxnav_ros.io.formats.receiver import rtcm
from ctxnav_ros.io.formats.receiver.stream import ReceiverDecoder
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.measurements import Fix, FixQuality, GnssEpoch
from ctxnav_ros.ros.decoder import Decoder
from ctxnav_ros.ros.drivers import DRIVER_TYPES

COUNT = 70


@pytest.fixture(scope="module")
def folder(data_dir):
    return data_dir / "rtk/galway_river"


@pytest.fixture(scope="module")
def cycles(folder):
    return [b"".join(cycle) for cycle in ubx_cycles(folder / "rover.ubx")[:COUNT]]


@pytest.fixture(scope="module")
def frames(folder):
    return frames_of(folder / "station.rtcm3")[GALWAY_OVERLAP]


@pytest.fixture(scope="module")
def from_files(folder):
    epochs = epochs_of([folder / "rover.ubx"], [folder / "station.rtcm3"], count=COUNT - 5)
    return corrected(epochs)


def corrected(epochs):
    return [each for each in epochs if getattr(each, "corrections", None)]


def live(cycles, pieces, **settings):
    base = LiveBase("rtcm", ReceiverConfig(**settings), skipped := Counter())
    decoder = ReceiverDecoder(skipped=skipped, base=base)
    for piece in pieces:
        base.add(piece)
    return [epoch for cycle in cycles for epoch in decoder.feed(cycle)], base, skipped


def assert_same_corrections(epochs, expected):
    assert len(epochs) >= len(expected) > 15
    for one, other in zip(epochs, expected, strict=False):
        assert one.utc_s == pytest.approx(other.utc_s, abs=1e-5)
        for name in ("base_ecef_m", "age_s", "pseudorange_m", "carrier_m", "arcs"):
            ours, theirs = getattr(one.corrections, name), getattr(other.corrections, name)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


def test_a_stream_in_any_pieces_and_ahead_of_the_rover_corrects_as_its_file(
    cycles, frames, from_files
):
    data = b"".join(frames)
    epochs, base, _ = live(cycles, (data[at : at + 333] for at in range(0, len(data), 333)))
    assert_same_corrections(corrected(epochs), from_files)
    assert base.problem is None


def test_an_epoch_is_used_without_waiting_for_the_next(cycles, frames):
    last = next(i for i, frame in enumerate(frames) if i > 210 and rtcm.ends_epoch(frame))
    begun = next(i for i in range(last + 1, len(frames)) if rtcm.is_observations(frames[i]))
    alone, followed = (corrected(live(cycles, frames[: i + 1])[0])[-1] for i in (last, begun))
    assert np.nanmax(alone.corrections.age_s) == np.nanmax(followed.corrections.age_s)


def test_a_base_without_a_position_is_named_until_one_is_set(cycles, frames, from_files):
    mute = [frame for frame in frames if not rtcm.station_ecef_m(frame)]
    epochs, base, _ = live(cycles, mute)
    assert epochs[-1].signals or epochs[-2].signals
    assert not corrected(epochs)
    assert "states no position" in base.problem
    assert "--base" not in base.problem
    place = to_geodetic(from_files[0].corrections.base_ecef_m)
    assert corrected(live(cycles, mute, base_position=place)[0])


@pytest.mark.parametrize(("north_deg", "cause"), [(0.01, "own ranges put it"), (2, "km from")])
def test_a_misplaced_base_corrects_nothing(cycles, frames, from_files, north_deg, cause):
    lat_deg, *rest = to_geodetic(from_files[0].corrections.base_ecef_m)
    epochs, base, _ = live(cycles, frames, base_position=(lat_deg + north_deg, *rest))
    assert not corrected(epochs)
    assert cause in base.problem


def test_damaged_frames_are_counted(cycles, frames):
    _, base, skipped = live(cycles, [frame[:-1] + bytes([frame[-1] ^ 1]) for frame in frames[:9]])
    assert skipped["damaged receiver messages of the base"] >= 9
    assert "no observations" in base.problem


def test_a_converted_bag_keeps_the_corrections(folder, cycles, from_files, tmp_path):
    (rover := tmp_path / "rover.ubx").write_bytes(b"".join(cycles))
    bag = tmp_path / "bag"
    assert not ctxnav("convert", rover, "--base", folder / "station.rtcm3", "--out", bag).returncode
    assert_same_corrections(corrected(read(bag, GnssEpoch)), from_files)
    without = config_from_dotted({"ros.bag.corrections_topic": "none"})
    assert not corrected(open_recording([bag], without).measurements())


def test_a_recorder_may_take_corrections_after_their_epoch(from_files, tmp_path):
    rows = []
    for each in from_files:
        utc_s = each.utc_s
        rows += [
            (utc_s + 0.05, "/gnss/epoch", ENCODER.epoch(each, utc_s)),
            (utc_s + 0.06, "/gnss/corrections", ENCODER.corrections(utc_s, each.corrections)),
            (utc_s + 0.07, "/gnss_receiver/nmea", make("nmea_msgs/Sentence", sentence="$GPGGA")),
        ]
    assert_same_corrections(corrected(read(record(tmp_path / "bag", rows), GnssEpoch)), from_files)


def test_a_bag_of_a_driver_and_rtcm_is_corrected(cycles, frames, from_files, tmp_path):
    rows, utc_s = [], None
    for _, parsed in ubx_messages(b"".join(cycles), 10**5):
        if parsed.identity == "RXM-RAWX":
            utc_s = from_week(parsed.week, parsed.rcvTow) - 18
        if utc_s and (message := driver_message("ublox_msgs", parsed, ENCODER.header(utc_s))):
            topic, _ = DRIVER_TYPES[message.__msgtype__.replace("/msg/", "/")]
            rows.append((utc_s := utc_s + 1e-3, f"/ublox/{topic}", message))
    rows.append((rows[0][0], "/rtcm", make("rtcm_msgs/Message", message=list(b"".join(frames)))))
    assert_same_corrections(corrected(read(record(tmp_path / "bag", rows), GnssEpoch)), from_files)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("base_ecef_m", lambda values: values * 0),
        ("carrier_m", lambda values: values[1:]),
        ("code_m", lambda values: values * math.inf),
        ("wavelength_m", lambda values: values * 0),
        ("age_s", lambda values: values * math.nan),
    ],
)
def test_malformed_corrections_leave_their_epoch_uncorrected(from_files, name, spoil):
    epoch, decoder = from_files[0], Decoder(Config())
    spoiled = replace(epoch.corrections, **{name: spoil(getattr(epoch.corrections, name))})
    decoder.corrections(ENCODER.corrections(epoch.utc_s, spoiled))
    decoded = decoder.epoch(ENCODER.epoch(epoch), epoch.utc_s)
    assert decoded.signals
    assert decoded.corrections is None
    assert decoder.skipped == {"malformed corrections": 1}


@pytest.mark.parametrize("place", [(-33.8568, 151.2153), (52.9999999999, -9.05)])
def test_another_parser_reads_the_gga(place):
    fix = Fix(*place, 61.5, quality=FixQuality.RTK_FLOAT)
    sentence = gga_sentence(GnssEpoch(86400 * 20000 + 3723.5), fix)
    parsed = NMEAReader.parse(f"{sentence}\r\n".encode())
    assert (parsed.lat, parsed.lon) == pytest.approx(place, abs=1e-6)
    assert (str(parsed.time), parsed.quality, parsed.alt) == ("01:02:03.500000", 5, 61.5)


def test_signals_alone_give_the_caster_a_place(from_files):
    fix = rover_fix(replace(from_files[0], fix=None))
    base = to_geodetic(from_files[0].corrections.base_ecef_m)
    assert (fix.lat_deg, fix.lon_deg) == pytest.approx(base[:2], abs=0.1)
