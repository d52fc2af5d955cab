"""An MCAP file whose recorder never closed it: it has no index, and may end inside a record."""

import io
import struct
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from pathlib import Path
from typing import BinaryIO

from rosbags.interfaces import Connection
from rosbags.rosbag2.storage_mcap import McapReader

from ctxnav_ros.io.formats.bag.marks import MCAP_MARK

_RECORD = struct.Struct("<BQ")  # an opcode and a length
_CHUNK = struct.Struct("<28xI8x")  # up to its records, if the name of its compression is empty
_CHUNK_OPCODE, _LAST_DATA_OPCODE = 0x06, 0x0F
_SECTOR_BYTES, _BLOCK_BYTES = 512, 1 << 20


def is_unclosed(path: Path) -> bool:
    """Return whether an MCAP file lacks its closing mark."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(MCAP_MARK), 0))
        return file.read() != MCAP_MARK


def largest_chunk_bytes(path: Path) -> int:
    """Return the most that an MCAP file says a chunk unpacks to. Each is unpacked in memory."""
    with path.open("rb") as file:
        records = _records(file, len(MCAP_MARK), path.stat().st_size)
        sizes = (file.read(24)[16:] for opcode, _ in records if opcode == _CHUNK_OPCODE)
        return max((int.from_bytes(size, "little") for size in sizes), default=0)


class UnclosedMcap(McapReader):
    """Reads the whole records, also those within an uncompressed chunk that is cut."""

    def open(self) -> None:
        """Find the topics by a pass over the file."""
        self.bio = file = self.path.open("rb")
        size = _written_bytes(file)
        end = _end_of_records(file, len(MCAP_MARK), size)
        self._spans = [(len(MCAP_MARK), end)]
        file.seek(end)
        head = file.read(_RECORD.size + _CHUNK.size)
        if len(head) == _RECORD.size + _CHUNK.size and head[0] == _CHUNK_OPCODE:
            (is_compressed,), start = _CHUNK.unpack_from(head, _RECORD.size), file.tell()
            if not is_compressed:
                self._spans.append((start, _end_of_records(file, start, size)))
        counts: Counter[int] = Counter()
        for _ in self._each_span():
            self.meta_scan()
            assert self.statistics
            counts.update(self.statistics.channel_message_counts)
        self.connections = [c._replace(msgcount=counts[c.id]) for c in self.connections]

    def messages(
        self, connections: Collection[Connection], start: int | None = None, stop: int | None = None
    ) -> Generator[tuple[Connection, int, bytes], None, None]:
        """Yield in the order of writing."""
        for _ in self._each_span():
            yield from self.messages_scan(connections, start, stop)

    def _each_span(self) -> Iterator[None]:
        for span in self._spans:
            self.data_start, self.data_end = span
            yield


def _written_bytes(file: BinaryIO) -> int:
    """Return the size, less the sectors that a power cut has left as zeros."""
    size = end = file.seek(0, io.SEEK_END)
    kept = b""
    while end and not kept:
        start = file.seek(max(end - _BLOCK_BYTES, 0))
        kept = file.read(end - start).rstrip(b"\0")
        end = start + len(kept)
    return end if size - end >= _SECTOR_BYTES else size


def _end_of_records(file: BinaryIO, start: int, size: int) -> int:
    return max((end for _, end in _records(file, start, size)), default=start)


def _records(file: BinaryIO, end: int, size: int) -> Iterator[tuple[int, int]]:
    """Yield the opcode and the end of each whole record from `end` on, standing at its body."""
    while file.seek(end) + _RECORD.size <= size:
        opcode, length = _RECORD.unpack(file.read(_RECORD.size))
        end = file.tell() + length
        if end > size or not 0 < opcode <= _LAST_DATA_OPCODE:
            return
        yield opcode, end
