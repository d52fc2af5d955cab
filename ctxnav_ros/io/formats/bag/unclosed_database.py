"""A SQLite bag whose recorder never closed it: its log is not applied, or its end is lost.

SQLite refuses a table whose tree leads to a lost page, and its own recovery is part of its shell
only. So the messages are read from the tree's leaves, by the layout in sqlite.org/fileformat.html.
"""

import mmap
import shutil
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

_HEADER = struct.Struct(">16xH2xB7xI")  # the page's size, its reserved bytes, the count of pages
_TABLE_LEAF = 0x0D
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type
_ONE, _FIRST_BLOB = 9, 12
_SMALL_TABLES = ("schema", "topics", "message_definitions")


def is_cut(path: Path) -> bool:
    """Return whether a database is shorter than its header says."""
    with path.open("rb") as file:
        page_bytes, _, pages = _layout(file.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))
    return path.stat().st_size < page_bytes * pages


def with_log(path: Path, copy: Path) -> Path | None:
    """Return a copy with the write-ahead log applied, or None if there is no log."""
    log = path.with_name(f"{path.name}-wal")
    if not (log.is_file() and log.stat().st_size):
        return None
    shutil.copyfile(path, copy)
    shutil.copyfile(log, copy.with_name(f"{copy.name}-wal"))
    with closing(sqlite3.connect(copy)) as database:
        database.execute("PRAGMA writable_schema=ON")  # which lets a file be short
        database.execute("PRAGMA journal_mode=DELETE")
    return copy


def salvaged(path: Path, copy: Path) -> Path:
    """Return a sound database of the topics and of every message that is whole."""
    with (
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as damaged,
        closing(sqlite3.connect(copy)) as sound,
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        damaged.execute("PRAGMA writable_schema=ON")
        sound.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
        for table in _SMALL_TABLES:
            _copy_table(damaged, sound, table)
        sound.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        sound.executemany("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?)", _messages(content))
        sound.execute("CREATE INDEX timestamp_idx ON messages (timestamp)")
        sound.commit()
    return copy


def _copy_table(damaged: sqlite3.Connection, sound: sqlite3.Connection, table: str) -> None:
    columns = [row[1] for row in damaged.execute(f"PRAGMA table_info({table})")]
    if columns:
        names = ", ".join('"{}"'.format(column.replace('"', '""')) for column in columns)
        sound.execute(f"CREATE TABLE {table}({names})")
        with suppress(sqlite3.DatabaseError):  # the newest rows may be lost
            for row in damaged.execute(f"SELECT * FROM {table}"):
                sound.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _layout(header: bytes) -> tuple[int, int, int]:
    """Return the size of a page, how much of it holds data, and the number of pages."""
    stated, reserved, pages = _HEADER.unpack(header)
    page_bytes = 65536 if stated == 1 else stated
    return page_bytes, page_bytes - reserved, pages


def _messages(content: mmap.mmap) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield the id, topic, stamp and data of each row that has the columns of a message."""
    page_bytes, usable, _ = _layout(content[: _HEADER.size])
    for start in range(page_bytes, len(content) - page_bytes + 1, page_bytes):
        if content[start] != _TABLE_LEAF:
            continue
        page = content[start : start + usable]
        with suppress(IndexError, KeyError, struct.error):  # a page that was written in part
            for offset in struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, 8):
                size, offset = _varint(page, offset)  # noqa: PLW2901
                row_id, offset = _varint(page, offset)  # noqa: PLW2901
                record = _record(content, page_bytes, page, offset, size)
                if len(record) == size and (fields := _fields(record)):
                    yield row_id, *fields


def _record(content: mmap.mmap, page_bytes: int, page: bytes, offset: int, size: int) -> bytes:
    """Return a cell's payload, as far as its chain of overflow pages is there."""
    usable = len(page)
    if size <= usable - 35:
        return page[offset : offset + size]
    least = (usable - 12) * 32 // 255 - 23
    local = least + (size - least) % (usable - 4)
    local = local if local <= usable - 35 else least
    record, link = bytearray(page[offset : offset + local]), page[offset + local :][:4]
    while len(record) < size <= len(content):
        start = (int.from_bytes(link) - 1) * page_bytes
        if not 0 < start <= len(content) - page_bytes:
            break
        link = content[start : start + 4]
        record += content[start + 4 : start + usable]
    return bytes(record[:size])


def _fields(record: bytes) -> tuple[int, int, bytes] | None:
    """Return the topic, stamp and data, or None for a row of another table."""
    end, offset = _varint(record, 0)
    types = []
    while offset < end:
        serial_type, offset = _varint(record, offset)
        types.append(serial_type)
    if len(types) != 4 or types[3] < _FIRST_BLOB or types[3] % 2:
        return None
    numbers = []
    for serial_type in types[1:3]:
        start, end = end, end + _INTEGER_BYTES[serial_type]
        numbers.append(int.from_bytes(record[start:end], signed=True) + (serial_type == _ONE))
    return numbers[0], numbers[1], record[end:]


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """Return a number of up to 56 bits, which is all that a bag needs, and the offset after it."""
    value = 0
    for offset in range(start, start + 8):
        value = value << 7 | data[offset] & 0x7F
        if data[offset] < 0x80:
            return value, offset + 1
    raise IndexError(start)
