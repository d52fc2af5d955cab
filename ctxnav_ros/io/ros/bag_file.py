"""One bag of any format, closed properly or not, as topics and messages."""

import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.reading import Reading
from ctxnav_ros.io.ros.bag_formats import MCAP_MARK, ROS1_MARK
from ctxnav_ros.io.ros.bag_types import known_types
from ctxnav_ros.io.ros.messages import Message

_RECORD_HEADER_BYTES = 9  # in MCAP, an opcode and a length
_LAST_DATA_OPCODE = 0x0F


class BagFile:
    """An open bag. `stack` closes it."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        try:
            self._reader = _open(path, stack)
        except Exception as error:  # rosbags passes on whatever its parsers raise for damage
            cause = " ".join(str(error).split()).rstrip(".") or "it is damaged"
            raise InputError(
                f"{path}: cannot be read as a bag ({cause}); unpack it if it is compressed, or"
                " repair it with `ros2 bag reindex` or `rosbag reindex`"
            ) from error
        self._connections: list[Connection] = [c for c in self._reader.connections if c.msgcount]

    def topics(self) -> dict[str, str]:
        """Return the type of each topic that has messages."""
        return {_topic(c): c.msgtype.replace("/msg/", "/") for c in self._connections}

    def messages(
        self, topics: Collection[str], reading: Reading
    ) -> Iterator[tuple[float, str, Message]]:
        """Yield the time of arrival, the topic and the message, as far as the bag is intact."""
        wanted = [connection for connection in self._connections if _topic(connection) in topics]
        is_ros1 = isinstance(self._reader, rosbag1.Reader)
        stores = {connection.id: self._types(connection) for connection in wanted}
        total = sum(connection.msgcount for connection in wanted)
        for count, (connection, arrival_ns, data) in enumerate(self._records(wanted, reading), 1):
            reading.done[self._path] = min(count / total, 1.0)
            store = stores[connection.id]
            deserialize = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr
            try:
                message = deserialize(data, connection.msgtype)
            except (SerdeError, AssertionError, ValueError, IndexError, KeyError):
                reading.skipped[f"undecodable messages on {_topic(connection)}"] += 1
                continue
            yield arrival_ns / 1e9, _topic(connection), message

    def _records(self, wanted: list[Connection], reading: Reading) -> Iterator[Any]:
        try:
            yield from self._reader.messages(wanted) if wanted else ()
        except Exception:  # noqa: BLE001 - as on opening
            reading.skipped["damaged ends of bags"] += 1

    def _types(self, connection: Connection) -> Typestore:
        """Return the bag's own definition of a type. Before Iron, SQLite bags carry none."""
        if connection.msgdef.format != MessageDefinitionFormat.MSG or not connection.msgdef.data:
            return known_types()
        store = get_typestore(Stores.EMPTY)
        try:
            definitions = get_types_from_msg(connection.msgdef.data, connection.msgtype)
            store.register(definitions)
        except TypesysError as error:
            raise InputError(
                f"{self._path}: the definition of {connection.msgtype} is damaged; record it again"
            ) from error
        return store


class _UnclosedMcap(McapReader):
    """An MCAP file without its index, read as far as its records are whole."""

    def open(self) -> None:
        self.bio = file = self.path.open("rb")
        size = self.path.stat().st_size
        self.data_start = self.data_end = file.seek(len(MCAP_MARK))
        while len(header := file.read(_RECORD_HEADER_BYTES)) == _RECORD_HEADER_BYTES:
            end = file.tell() + int.from_bytes(header[1:], "little")
            if end > size or not 0 < header[0] <= _LAST_DATA_OPCODE:
                break
            self.data_end = file.seek(end)
        self.meta_scan()
        assert self.statistics
        counts = self.statistics.channel_message_counts
        self.connections = [c._replace(msgcount=counts.get(c.id, 0)) for c in self.connections]

    messages = McapReader.messages_scan


def _open(path: Path, stack: ExitStack) -> Any:
    reader: Any
    if path.is_dir():
        reader = rosbag2.Reader(_plain_name(path, stack))
    else:
        with path.open("rb") as file:
            head = file.read(len(ROS1_MARK))
            file.seek(-len(MCAP_MARK), 2)
            is_closed = file.read() == MCAP_MARK
        if head.startswith(MCAP_MARK):
            reader = (McapReader if is_closed else _UnclosedMcap)(path)
        elif head == ROS1_MARK:
            reader = rosbag1.Reader(path)
        else:
            reader = Sqlite3Reader(_whole_database(path, stack))
    reader.open()
    stack.callback(reader.close)
    return reader


def _plain_name(path: Path, stack: ExitStack) -> Path:
    """Return a link to a path, as rosbags puts it into a URI where `#`, `?` and `%` would count."""
    link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bag")
    link.symlink_to(path.resolve())
    return link


def _whole_database(path: Path, stack: ExitStack) -> Path:
    """Return the database with its write-ahead log applied, which takes a copy."""
    plain, log = _plain_name(path, stack), path.with_name(f"{path.name}-wal")
    if not (log.is_file() and log.stat().st_size):
        return plain
    copy = plain.with_name("copy")
    shutil.copyfile(path, copy)
    shutil.copyfile(log, plain.with_name("copy-wal"))
    with closing(sqlite3.connect(copy)) as database:
        database.execute("PRAGMA journal_mode=DELETE")
    return copy


def _topic(connection: Connection) -> str:
    return "/" + connection.topic.lstrip("/")
