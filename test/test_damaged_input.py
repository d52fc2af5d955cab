"""Mutated input gives sound measurements or a message, and never a crash of a C decoder.

Checksums are repaired after mutating, or the damage would not get past the framing.
"""

import os
import random
from collections import Counter

import numpy as np
import pytest
from input_files import read, rtcm_frames, sentence, write

from ctxnav_ros.io.framing import Framer, crc24, ubx_frame
from ctxnav_ros.io.receiver_stream import ReceiverDecoder

SEEDS = range(int(os.environ.get("CTXNAV_MUTATIONS", "8")))
TEXT = b"0123456789 -.,DE\n>G"


def mutate(content, count, chance, alphabet=range(256)):
    content = bytearray(content)
    for _ in range(count):
        at = chance.randrange(len(content) + 1)
        removed, added = chance.choice([(1, 1)] * 6 + [(1, 0), (0, 1)])
        content[at : at + removed] = chance.choices(alphabet, k=added)
    return bytes(content)


def mutate_frame(frame, chance):
    count = chance.choice([1, 1, 3, 30])
    if frame[0] == ord("$"):
        return sentence(mutate(frame[1:-3], count, chance, TEXT).decode())
    if frame[0] == 0xB5:
        return ubx_frame(frame[2], frame[3], mutate(frame[6:-2], count, chance))
    payload = mutate(frame[3:-3], count, chance)
    body = b"\xd3" + len(payload).to_bytes(2) + payload
    return body + crc24(body).to_bytes(3)


def assert_sound(epochs):
    for epoch in epochs:
        assert 0 < epoch.utc_s < 2**32
        if epoch.fix:
            assert abs(epoch.fix.lat_deg) <= 90
            assert abs(epoch.fix.lon_deg) <= 180
        if epoch.view:
            assert ((epoch.view.cn0_dbhz >= 0) & (epoch.view.cn0_dbhz < 100)).all()
        if signals := epoch.signals:
            assert np.abs(signals.pseudorange_m).max() < 1e8
            assert np.abs(signals.sat_position_ecef_m).max() < 1e8
            assert np.abs(signals.sat_velocity_ecef_mps).max() < 3e4
            assert not (np.abs(signals.range_rate_mps) > 1e5).any()
            assert np.isfinite(signals.carrier_m[~signals.slipped]).all()


@pytest.fixture(scope="module", params=["ubx", "nmea", "rtcm"])
def frames(request, data_dir):
    street = data_dir / "gnss/tst_f9p"
    if request.param == "rtcm":
        ephemerides, epochs = rtcm_frames(street / "rover.obs", street / "base.nav", epochs=60)
        return ephemerides + [frame for epoch in epochs for frame in epoch]
    path = (
        data_dir / "gnss/walk_ubx/rover.ubx" if request.param == "ubx" else street / "receiver.nmea"
    )
    return [frame for _, frame in Framer(Counter()).split(path.read_bytes()[:500_000])]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mutated_stream_keeps_the_decoder_going(frames, seed):
    chance, decoder = random.Random(seed), ReceiverDecoder(wait_for_fix=seed % 2)
    mutated = [mutate_frame(f, chance) if chance.random() < 0.1 else f for f in frames]
    epochs = decoder.feed(mutate(b"".join(mutated), 10, chance)) + decoder.flush()
    assert_sound(epochs)
    assert sum(bool(epoch.fix or epoch.signals) for epoch in epochs) > 20


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("version", [2, 3])
def test_mutated_rinex_gives_what_is_intact(version, seed, data_dir, tmp_path):
    chance, folder = (
        random.Random(seed),
        data_dir / "gnss" / ("tst_f9p" if version == 3 else "berlin"),
    )
    for name in ("rover.obs", "base.nav" if version == 3 else "brdc.rnx"):
        content = (folder / name).read_bytes()[: 60_000 if name == "rover.obs" else None]
        body = content.index(b"END OF HEADER") + 20
        alphabet = TEXT if seed % 2 else range(256)
        write(tmp_path / name, content[:body] + mutate(content[body:], 100, chance, alphabet))
    epochs, skipped = read(tmp_path)
    assert_sound(epochs)
    assert any(epoch.signals for epoch in epochs)
    assert skipped["damaged ephemerides"] > 0
