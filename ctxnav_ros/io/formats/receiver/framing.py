"""Finding the UBX, NMEA and RTCM 3 messages in a byte stream, whatever lies between them."""

import functools
import itertools
import operator
import re
import struct
from collections import Counter
from collections.abc import Iterator
from typing import Literal

Protocol = Literal["ubx", "nmea", "rtcm"]

# Each start is as narrow as its protocol allows: a false one holds a live stream up.
_START = re.compile(
    rb"(?P<ubx>\xb5\x62[\x01-\x2b]..[\x00-\x3f])"
    rb"|(?P<nmea>\$[A-Z]{4}[A-Z,][A-Z\d,])"
    rb"|(?P<rtcm>\xd3[\x00-\x03].[\x3e-\x51\xfa-\xff])",
    re.DOTALL,
)
_LONGEST_START = 7
_SENTENCE = re.compile(rb"\$([ -#%-)+-~]{0,1000})(\*[\dA-Fa-f]{0,2})?")


def _crc24_of_byte(byte: int) -> int:
    crc = byte << 16
    for _ in range(8):
        crc = crc << 1 ^ (0x1864CFB if crc & 0x800000 else 0)
    return crc


_CRC24 = [_crc24_of_byte(byte) for byte in range(256)]


def crc24(data: bytes) -> int:
    """Return RTCM's checksum, which is zero over a whole intact frame."""
    crc = 0
    for byte in data:
        crc = (crc & 0xFFFF) << 8 ^ _CRC24[crc >> 16 ^ byte]
    return crc


def ubx_frame(class_id: int, message_id: int, payload: bytes) -> bytes:
    """Return a UBX message as a receiver would send it."""
    body = struct.pack("<BBH", class_id, message_id, len(payload)) + payload
    return b"\xb5\x62" + body + bytes([sum(body) % 256, sum(itertools.accumulate(body)) % 256])


class Framer:
    """Cuts a stream, arriving in any pieces, into frames whose checksums hold."""

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._rest = b""

    def split(self, data: bytes, final: bool = False) -> Iterator[tuple[Protocol, bytes]]:
        """Yield each complete frame. `final` gives up on one that is still unfinished."""
        data, position = self._rest + data, 0
        while start := _START.search(data, position):
            protocol: Protocol = "nmea" if start["nmea"] else "ubx" if start["ubx"] else "rtcm"
            position = start.start()
            end = position + _length(protocol, data, position)
            if end > len(data) and not final:
                self._rest = data[position:]
                return
            frame = data[position:end]
            if end <= len(data) and _is_intact(protocol, frame):
                yield protocol, frame
                position = end
            else:
                self._skipped["damaged receiver messages"] += 1
                position += 1
        self._rest = b"" if final else data[max(position, len(data) - _LONGEST_START) :]


def _length(protocol: Protocol, data: bytes, start: int) -> int:
    if protocol == "ubx":
        return 8 + int.from_bytes(data[start + 4 : start + 6], "little")
    if protocol == "rtcm":
        return 6 + int.from_bytes(data[start + 1 : start + 3], "big")
    sentence = _SENTENCE.match(data, start)
    assert sentence is not None
    finished = len(sentence[2] or b"") == len("*00")
    return len(sentence[0]) + (0 if finished else 1)


def _is_intact(protocol: Protocol, frame: bytes) -> bool:
    if protocol == "ubx":  # the first sum alone is quick, and rules out most false starts
        is_likely = sum(frame[2:-2]) % 256 == frame[-2]
        return is_likely and frame == ubx_frame(frame[2], frame[3], frame[6:-2])
    if protocol == "rtcm":
        return crc24(frame) == 0
    return frame[-3:].upper() == b"*%02X" % functools.reduce(operator.xor, frame[1:-3], 0)
