"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ctxnav_ros.config.files import WRITTEN_BY_CTXNAV
from ctxnav_ros.errors import CtxnavError
from ctxnav_ros.io.reading import require_file

TRAJECTORY, CONFIG, REPORT = "trajectory.csv", "config.yaml", "report.html"
SMOOTHED = "smoothed.csv"

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def trajectory_at(path: Path) -> Path:
    """Return the table of positions that a path stands for: itself, or a run folder's."""
    file = path / TRAJECTORY if path.is_dir() else path
    require_file(file, "give the folder or the trajectory of a run")
    return file


def with_run_files(rays: Iterable[Path]) -> list[Path]:
    """Return these files of rays, each with the other results of its run."""
    names = (TRAJECTORY, SMOOTHED, CONFIG, REPORT)
    return [file.with_name(name) for file in rays for name in (file.name, *names)]


@contextmanager
def staged(folder: Path, names: Sequence[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch folder in which to write `names`, and on success move them into `folder`.

    An earlier run's file that this one did not write is removed, so that runs never mix.
    On any failure, Ctrl-C included, `folder` is left as it was found.
    """
    _refuse_to_overwrite([folder / name for name in names], list(inputs))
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
            for name in names:
                if (scratch / name).exists():
                    (scratch / name).replace(folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)
            made.clear()
    finally:
        with uninterrupted():
            cleanup.close()
            for path in made:
                with suppress(OSError):
                    path.rmdir()


@contextmanager
def staged_file(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path of the same name to write to, and on success move it to `path`."""
    with staged(path.parent, [path.name], inputs) as scratch:
        yield scratch / path.name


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


def _refuse_to_overwrite(targets: list[Path], inputs: list[Path]) -> None:
    for target in filter(Path.exists, targets):
        if any(path.exists() and path.samefile(target) for path in inputs):
            raise CtxnavError(f"{target}: an input would be overwritten; choose another --out")
        if target.is_dir():
            raise CtxnavError(f"{target}: a folder is in the way; move it or choose another --out")
        if not target.is_file():
            raise CtxnavError(f"{target}: is a device or a pipe; give --out the name of a file")
        if target.name == CONFIG and not target.read_bytes().startswith(WRITTEN_BY_CTXNAV.encode()):
            raise CtxnavError(f"{target}: ctxnav did not write it; move it or choose another --out")


def _scratch_in(folder: Path) -> "tempfile.TemporaryDirectory[str]":
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder)
    except OSError as error:
        raise CtxnavError(
            f"{folder}: cannot write there ({error.strerror}); give --out a writable folder"
        ) from None
