"""Outputs that appear whole or not at all."""

import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ctxnav_ros.errors import CtxnavError
from ctxnav_ros.io.outputs.replacing import Outputs

UNFINISHED = ".unfinished-"

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def staged(outputs: Outputs, *, checked: bool = False) -> Iterator[Path]:
    """Yield a scratch folder in which to write the outputs, and on success move them into place.

    On any failure, Ctrl-C included, their folder is left as it was found. Pass `checked` if the
    work is already done, so that a refusal keeps its result.
    """
    if not checked:
        outputs.check()
    folder = outputs.folder
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    cleanup = ExitStack()
    try:
        with uninterrupted():
            scratch = Path(cleanup.enter_context(_scratch_in(folder)))
        yield scratch
        for path in filter(Path.is_file, scratch.rglob("*")):
            with path.open("rb") as file:
                os.fsync(file)  # or a power cut could leave the new name on an empty file
        with uninterrupted():
            _move_into_place(scratch, outputs)
            made.clear()
    finally:
        with uninterrupted():
            cleanup.close()
            for path in made:
                with suppress(OSError):
                    path.rmdir()


@contextmanager
def staged_file(output: Outputs, *, checked: bool = False) -> Iterator[Path]:
    """Yield a scratch path of the name of the one output, and on success move it into place."""
    (name,) = output.names
    with staged(output, checked=checked) as scratch:
        yield scratch / name


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put Ctrl-C and SIGTERM off until the block has ended."""
    arrived: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # no other is interrupted
    handlers = {
        number: signal.signal(number, lambda number, _: arrived.append(number))
        for number in (_STOP_SIGNALS if is_main else ())
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


def _move_into_place(scratch: Path, outputs: Outputs) -> None:
    written = [scratch / name for name in outputs.names if (scratch / name).exists()]
    try:
        outputs.check()  # again, since a file may have come while the work was going on
    except CtxnavError as error:
        kept = Path(tempfile.mkdtemp(prefix="ctxnav-kept-", dir=outputs.folder))
        for path in written:
            path.replace(kept / path.name)
        raise CtxnavError(f"{error}. The finished results are in {kept}") from None
    for path in written:
        path.replace(outputs.folder / path.name)
    for path in outputs.leftovers():
        path.unlink()


def _scratch_in(folder: Path) -> "tempfile.TemporaryDirectory[str]":
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=folder)
    except OSError as error:
        raise CtxnavError(
            f"{folder}: cannot write there ({error.strerror}); give --out a writable folder"
        ) from None
