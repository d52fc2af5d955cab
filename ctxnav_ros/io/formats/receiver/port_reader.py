"""Keeps a receiver's port open, and turns what comes out of it into epochs."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ctxnav_ros.config.inputs import ReceiverConfig
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.formats.receiver import ublox_setup, ubx
from ctxnav_ros.io.formats.receiver.link import Link, tcp_address
from ctxnav_ros.io.formats.receiver.stream import ReceiverDecoder
from ctxnav_ros.io.reading import ReadPass, read_chunks
from ctxnav_ros.measurements import GnssEpoch

_LOG = logging.getLogger(__name__)

_RETRY_S = 0.5
_POLL_S = 0.5
_SILENT_S = 10.0  # a pulled network cable closes nothing, so a silent port is opened again
_SETUP_S = 3.0  # without raw messages for this long, the receiver may have been restarted
_RAW_START = b"\xb5\x62" + ubx.RXM_RAWX
_FILE_PIECE_BYTES = 512
_MAX_PAUSE_S = 600.0  # a longer gap in a file is skipped


class PortReader:
    """Reads a serial port or a TCP address for good, or a file once at its own pace."""

    def __init__(
        self,
        config: ReceiverConfig,
        decoder: ReceiverDecoder,
        on_epoch: Callable[[GnssEpoch], None],
    ) -> None:
        self.problem: str | None = None  # why nothing comes, and what to do
        self.connections = self.received_bytes = 0
        self._config = config
        self._decoder = decoder
        self._on_epoch = on_epoch
        self._path = None if tcp_address(config.port) else Path(config.port).expanduser()
        self._link: Link | None = None
        self._stopped = threading.Event()

    def run(self) -> None:
        """Read until `stop` is called or the file ends."""
        while not self._stopped.is_set():
            try:
                if self._path and self._path.is_file():
                    self._play(self._path)
                    return
                port = str(self._path or self._config.port)
                with closing(Link(port, self._config.baud)) as self._link:
                    self._serve(self._link)
            except InputError as error:
                self.problem = str(error)
                return
            except OSError as error:
                self.problem = f"no port: {self._config.port} ({_cause(error)}); trying again"
            self._stopped.wait(_RETRY_S)

    def stop(self) -> None:
        """Make `run` return soon."""
        self._stopped.set()

    def send(self, data: bytes) -> bool:
        """Pass bytes on to the receiver. Return False if the port cannot take them now."""
        return self._link is not None and self._link.write(data)

    def _serve(self, link: Link) -> None:
        _LOG.info("opened %s", self._config.port)
        self.connections += 1
        self.problem = None
        heard_s, setup_s, setups = time.monotonic(), -math.inf, 0
        while not self._stopped.is_set() and time.monotonic() - heard_s < _SILENT_S:
            if self._config.enable_ublox_raw and time.monotonic() - setup_s > _SETUP_S:
                link.write(self._setup_commands(setups))
                setup_s, setups = time.monotonic(), setups + 1
            if data := link.read(_POLL_S):
                heard_s = time.monotonic()
                self.received_bytes += len(data)
                if _RAW_START in data:
                    setup_s, setups = heard_s, 0
                for epoch in self._decoder.feed(data, time.time()):
                    self._on_epoch(epoch)

    def _setup_commands(self, earlier_tries: int) -> bytes:
        # Keys name a port, which can only be guessed, so they are the second choice.
        if not earlier_tries:
            return ublox_setup.rate_commands()
        over_usb = self._path is not None and self._path.resolve().name.startswith("ttyACM")
        return ublox_setup.rate_commands() + ublox_setup.key_commands(over_usb)

    def _play(self, path: Path) -> None:
        self.problem, due_s, last_utc_s = None, time.monotonic(), math.nan
        for chunk in read_chunks(path, ReadPass()):
            for start in range(0, len(chunk), _FILE_PIECE_BYTES):
                piece = chunk[start : start + _FILE_PIECE_BYTES]
                self.received_bytes += len(piece)
                for epoch in self._decoder.feed(piece):
                    step_s = epoch.utc_s - last_utc_s
                    if not -1.0 < step_s <= 0:  # not a late part of an epoch already played
                        due_s += step_s if 0 < step_s < _MAX_PAUSE_S else 0.0
                        last_utc_s = epoch.utc_s
                    self._stopped.wait(due_s - time.monotonic())
                    self._on_epoch(epoch)
                if self._stopped.is_set():
                    return
        for epoch in self._decoder.flush():
            self._on_epoch(epoch)
        self.problem = f"{path} has been played to its end"


def _cause(error: OSError) -> str:
    if isinstance(error.__context__, BlockingIOError):
        return "another program holds it"
    if isinstance(error.__context__, PermissionError):
        return "permission denied; join the group dialout"
    return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
