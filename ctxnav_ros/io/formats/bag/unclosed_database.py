"""A SQLite bag whose recorder never closed it: its log is not applied, or its end is lost."""

import os
import shutil
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

_HEADER = struct.Struct(">16xH10xI")  # the size of a page, and their count
_TABLE_LEAF = b"\x0d"  # such a page's first byte
_SECTOR_BYTES = 512
_SCRATCH = "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF"
_SMALL_TABLES = ("schema", "topics", "message_definitions")
_MESSAGE = (
    "SELECT id, topic_id, timestamp, data FROM messages WHERE id = ? AND typeof(data) = 'blob'"
)


def is_cut(path: Path) -> bool:
    """Return whether a database is shorter than its header says."""
    page_bytes, pages = _layout(path)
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
    scratch = shutil.copyfile(path, copy.with_suffix(".cut"))
    page_bytes = _layout(path)[0]
    leaves, whole_pages = _scan(path, page_bytes)
    os.truncate(scratch, whole_pages * page_bytes)  # SQLite would take lost bytes for zeros
    with (
        closing(sqlite3.connect(scratch, isolation_level=None)) as damaged,
        closing(sqlite3.connect(copy)) as sound,
    ):
        damaged.executescript(f"PRAGMA writable_schema=ON; {_SCRATCH}")
        sound.executescript(_SCRATCH)
        for table in _SMALL_TABLES:
            _copy_table(damaged, sound, table)
        sound.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        for leaf in (leaf for leaf in leaves if leaf <= whole_pages):
            sound.executemany(
                "INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?)", _messages(damaged, leaf)
            )
        sound.execute("CREATE INDEX timestamp_idx ON messages (timestamp)")
        sound.commit()
    scratch.unlink()
    return copy


def _copy_table(damaged: sqlite3.Connection, sound: sqlite3.Connection, table: str) -> None:
    columns = [row[1] for row in damaged.execute(f"PRAGMA table_info({table})")]
    if columns:
        names = ", ".join('"{}"'.format(column.replace('"', '""')) for column in columns)
        sound.execute(f"CREATE TABLE {table}({names})")
        with suppress(sqlite3.DatabaseError):  # the newest rows may be lost
            for row in damaged.execute(f"SELECT * FROM {table}"):
                sound.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _layout(path: Path) -> tuple[int, int]:
    """Return the size of a page, and how many there should be."""
    with path.open("rb") as file:
        stated, pages = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))
    return 65536 if stated == 1 else stated, pages


def _scan(path: Path, page_bytes: int) -> tuple[list[int], int]:
    """Return the numbers of the tables' leaves, and of the last page whose end was written."""
    leaves, last = [], 0
    with path.open("rb") as file:
        for number, page in enumerate(iter(lambda: file.read(page_bytes), b""), 1):
            if page.startswith(_TABLE_LEAF):
                leaves.append(number)
            if len(page) == page_bytes and any(page[-_SECTOR_BYTES:]):
                last = number
    return leaves, last


def _messages(damaged: sqlite3.Connection, leaf: int) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield a leaf's whole messages. It stands in for the root, whose way to it may be lost."""
    damaged.execute("UPDATE sqlite_master SET rootpage = ? WHERE name = 'messages'", [leaf])
    damaged.executescript("PRAGMA writable_schema=RESET; PRAGMA writable_schema=ON")
    with suppress(sqlite3.DatabaseError):  # the rest of the page, or of a long message, is lost
        for row_id in damaged.execute("SELECT id FROM messages NOT INDEXED").fetchall():
            yield from damaged.execute(_MESSAGE, row_id)
