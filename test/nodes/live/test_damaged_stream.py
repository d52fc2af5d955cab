"""Mutated receiver messages take down no node, in the C decoders or in what follows them."""

import random
import socket
from collections import Counter

from ctxnav import msg
from mutations import mutate_frame
from robot import values

from benchmarks.writers.rtcm import rtcm_frames
from ctxnav_ros.io.formats.receiver.framing import Framer
from ctxnav_ros.ros.messages import stamp_s

STATUS = "gnss_receiver: status"


def test_the_receiver_outlives_mutated_rtcm_nmea_and_ubx_and_counts_them(ros, data_dir):
    street, chance = data_dir / "gnss/tst_f9p", random.Random(0)
    ephemerides, cycles = rtcm_frames(street / "rover.obs", street / "base.nav", epochs=20)
    sentences, walk = (
        [frame for _, frame in Framer(Counter()).split(path.read_bytes()[:100_000])]
        for path in (street / "receiver.nmea", data_dir / "gnss/walk_ubx/rover.ubx")
    )
    frames = [*ephemerides, *(frame for cycle in cycles for frame in cycle), *sentences, *walk]
    damaged = [mutate_frame(frame, chance) if chance.random() < 0.3 else frame for frame in frames]
    epochs = ros.collect(msg.GnssEpoch, "gnss/epoch")
    with socket.create_server(("127.0.0.1", 0)) as server:
        ros.node(
            "gnss_receiver", {"ros.receiver.port": f"tcp://127.0.0.1:{server.getsockname()[1]}"}
        )
        server.settimeout(60)
        with server.accept()[0] as connection:
            ros.diagnostic(STATUS)
            connection.sendall(
                b"".join(damaged)
                + (data_dir / "gnss/walk_ubx/rover.ubx").read_bytes()[100_000:400_000]
            )
            ros.wait(
                lambda: any(
                    e.has_fix and 20 < stamp_s(e.gnss_time) - 1_756_402_222 < 30
                    for e in epochs[-9:]
                ),
                "the intact epochs after the damage",
            )
            status = ros.diagnostic(STATUS)
    assert int(values(status)["skipped: damaged receiver messages"]) > 100
