"""Hatanaka's compact RINEX, expanded as a stream.

The package's own function holds input and output in memory, and gives nothing of a damaged
file. So its converter is run directly.
"""

import itertools
import logging
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.reading import CHUNK_BYTES, ReadPass, check_expansion, read_lines

_LOG = logging.getLogger(__name__)

FIRST_LINE = re.compile(r".{60}CRINEX VERS")


def expand(path: Path, reading: ReadPass) -> Iterator[bytes]:
    """Yield the RINEX text. Each epoch builds on the last, so damage can cost all that follow."""
    converter = resources.files("hatanaka.bin") / "crx2rnx"
    with tempfile.TemporaryFile() as compact:
        lines, is_cut = read_lines(path, reading), False
        for line in itertools.dropwhile(lambda line: not FIRST_LINE.match(line), lines):
            # A cut line would give numbers that are wrong but look whole.
            if not (is_cut := line[-1] not in "\r\n"):
                compact.write(line.rstrip("\r\n").encode("ascii", "replace") + b"\n")
        compact_bytes, expanded_bytes = compact.tell(), 0
        compact.seek(0)
        with subprocess.Popen(
            [str(converter), "-", "-s"],  # skip to the next epoch that starts afresh
            stdin=compact,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            assert process.stdout
            while chunk := process.stdout.read(CHUNK_BYTES):
                expanded_bytes += len(chunk)
                check_expansion(path, path.stat().st_size, expanded_bytes)
                # The converter shares this file's position.
                reading.done[path] = os.lseek(compact.fileno(), 0, os.SEEK_CUR) / compact_bytes
                yield chunk
    if not expanded_bytes:
        raise InputError(f"{path}: the Hatanaka file is damaged; copy it again")
    if process.returncode or is_cut:
        _LOG.warning("%s: is cut or damaged, which costs a Hatanaka file the epochs after", path)
        reading.skipped["damaged RINEX epochs"] += 1
