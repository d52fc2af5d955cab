"""One bag of any format, closed properly or not, as topics and messages."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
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
from ctxnav_ros.io.formats.bag.definitions import known_types
from ctxnav_ros.io.formats.bag.marks import MCAP_MARK, ROS1_MARK
from ctxnav_ros.io.formats.bag.unclosed_database import is_cut, salvaged, with_log
from ctxnav_ros.io.formats.bag.unclosed_mcap import UnclosedMcap, is_unclosed, largest_chunk_bytes
from ctxnav_ros.io.reading import ReadPass, read_head
from ctxnav_ros.ros.messages import Message

MAX_CHUNK_BYTES = 10**9  # a real one holds about a megabyte, or one image


class BagFile:
    """An open bag. `stack` closes it."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        _check_chunks(path)
        try:
            self._reader, self._is_cut = _open(path, stack)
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
        self, topics: Collection[str], reading: ReadPass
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

    def _records(self, wanted: list[Connection], reading: ReadPass) -> Iterator[Any]:
        try:
            yield from self._reader.messages(wanted) if wanted else ()
        except Exception:  # noqa: BLE001 - as on opening
            self._is_cut = True
        reading.skip("damaged ends of bags", self._is_cut)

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


def readable_parts(path: Path) -> list[Path]:
    """Return a bag, or its files if one of them is not what its metadata.yaml describes."""
    mcaps, databases = sorted(path.glob("*.mcap")), sorted(path.glob("*.db3"))
    is_sound = not (any(map(is_unclosed, mcaps)) or any(map(is_cut, databases)))
    return [path] if is_sound else [file for file in mcaps + databases if file.stat().st_size]


def _check_chunks(path: Path) -> None:
    for file in path.glob("*.mcap") if path.is_dir() else [path]:
        if read_head(file).startswith(MCAP_MARK) and largest_chunk_bytes(file) > MAX_CHUNK_BYTES:
            raise InputError(
                f"{file}: has a chunk of over {MAX_CHUNK_BYTES // 10**9} GB; rewrite it in smaller"
                " chunks, as with `mcap compress`"
            )


def _open(path: Path, stack: ExitStack) -> tuple[Any, bool]:
    """Return a reader, and whether the bag has lost its end."""
    if path.is_dir():
        return _opened(rosbag2.Reader(_plain_name(path, stack)), stack), False
    with path.open("rb") as file:
        head = file.read(len(ROS1_MARK))
    if head == ROS1_MARK:
        return _opened(rosbag1.Reader(path), stack), False
    if head.startswith(MCAP_MARK):
        unclosed = is_unclosed(path)
        return _opened((UnclosedMcap if unclosed else McapReader)(path), stack), unclosed
    plain = _plain_name(path, stack)
    database = with_log(path, plain.with_name("logged")) or plain
    if not is_cut(database):
        with suppress(rosbag2.ReaderError):  # as when the last pages have stayed zeros
            return _opened(Sqlite3Reader(database), stack), False
    return _opened(Sqlite3Reader(salvaged(database, plain.with_name("salvaged"))), stack), True


def _opened(reader: Any, stack: ExitStack) -> Any:
    reader.open()
    stack.callback(reader.close)
    return reader


def _plain_name(path: Path, stack: ExitStack) -> Path:
    """Return a link to a path, as rosbags puts it into a URI where `#`, `?` and `%` would count."""
    link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bag")
    link.symlink_to(path.resolve())
    return link


def _topic(connection: Connection) -> str:
    return "/" + connection.topic.lstrip("/")
