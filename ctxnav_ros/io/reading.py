"""What all adapters of one recording share, and how they get at a file's bytes and lines."""

import codecs
import gzip
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import SupportsInt

from ctxnav_ros.config import Config
from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.ephemeris import Ephemerides

CHUNK_BYTES = 1 << 16
MAX_EXPANSION = 100  # real logs shrink up to about 20 times
_ALWAYS_ALLOWED_BYTES = 1 << 24
_MAX_NAMES = 3


@dataclass
class Reading:
    """One pass over a recording."""

    config: Config = field(default_factory=Config)
    skipped: Counter[str] = field(default_factory=Counter)  # plural noun phrase -> how many
    done: dict[Path, float] = field(default_factory=dict)  # how much of each source, 0 to 1
    navigation_paths: list[Path] = field(default_factory=list)
    ephemerides: Ephemerides = field(default_factory=Ephemerides)  # from those files

    def skip(self, what: str, count: SupportsInt) -> None:
        """Count skipped records, if there are any."""
        if int(count):
            self.skipped[what] += int(count)


def read_chunks(path: Path, reading: Reading) -> Iterator[bytes]:
    """Yield a file's content, decompressed if it is gzipped, as far as it is intact."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            content = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            while chunk := content.read1(CHUNK_BYTES):
                if content.tell() > _ALWAYS_ALLOWED_BYTES + MAX_EXPANSION * file.tell():
                    raise InputError(
                        f"{path}: expands more than {MAX_EXPANSION} times, which no log does;"
                        " if it is one, decompress it first"
                    )
                reading.done[path] = file.tell() / max(size, file.tell())
                yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile):
        reading.skipped["damaged ends of compressed files"] += 1
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error


def read_head(path: Path) -> bytes:
    """Return the start of a file's content, by which its kind is recognised."""
    head = b""
    for chunk in read_chunks(path, Reading()):
        head += chunk
        if len(head) >= CHUNK_BYTES:
            break
    return head


def split_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield lines with their endings, which only a file's last line can lack."""
    tail = b""
    for chunk in chunks:
        *lines, tail = (tail + chunk).removeprefix(codecs.BOM_UTF8).splitlines(True) or [b""]
        yield from (line.decode(errors="replace") for line in lines)
        tail = tail[:CHUNK_BYTES]  # a longer line is damage, and must not fill the memory
    if tail:
        yield tail.decode(errors="replace")


def name_paths(paths: Sequence[Path]) -> str:
    """Return the subject of a message about these files."""
    more = f" and {len(paths) - _MAX_NAMES} more" if len(paths) > _MAX_NAMES else ""
    return ", ".join(map(str, paths[:_MAX_NAMES])) + more


def name_time(utc_s: float) -> str:
    """Return a stamp as people read it."""
    return f"{datetime.fromtimestamp(round(utc_s), UTC):%Y-%m-%d %H:%M:%S}"
