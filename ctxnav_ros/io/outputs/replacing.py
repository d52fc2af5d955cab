"""Which file an output may take the place of: one of its own kind, and never an input."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ctxnav_ros.errors import CtxnavError

_START_BYTES = 1 << 20


class Kind(NamedTuple):
    """One kind of output, and how to tell by its content a file that any release wrote as such."""

    name: str  # with its article
    recognises: Callable[[Path], object]

    def wrote(self, path: Path) -> bool:
        """Return whether ctxnav wrote this file. It never makes links."""
        try:
            return not path.is_symlink() and path.is_file() and bool(self.recognises(path))
        except Exception:  # noqa: BLE001  # parsers answer a stranger's file with any kind
            return False


def starting_with(name: str, pattern: str) -> Kind:
    """Return the kind whose files start with what a regular expression matches."""

    def recognises(path: Path) -> object:
        with path.open("rb") as file:
            return re.match(pattern.encode(), file.read(_START_BYTES))

    return Kind(name, recognises)


class Outputs:
    """The files that a command is about to write into a folder, by name.

    Those in `stale` are not written this time, so that an earlier run's would mislead.
    """

    def __init__(
        self,
        folder: Path,
        kinds: Mapping[str, Kind],
        inputs: Iterable[Path] = (),
        *,
        force: bool = False,
        stale: Mapping[str, Kind] | None = None,
    ) -> None:
        self.folder, self.names = folder, list(kinds)
        self._kinds, self._stale, self._force = kinds, stale or {}, force
        taken = set(_identities(folder / name for name in [*kinds, *self._stale]))
        # The inputs can be millions of frames, so they are neither held nor searched in vain.
        self._inputs = taken and taken.intersection(_identities(inputs))

    def leftovers(self) -> list[Path]:
        """Return the stale files that are ctxnav's to remove."""
        stale = {self.folder / name: kind for name, kind in self._stale.items()}
        return [path for path, kind in stale.items() if kind.wrote(path) and not self._reads(path)]

    def check(self) -> None:
        """Refuse if writing would lose something. What --force cannot mend is named first."""
        taken = [path for name in self.names if os.path.lexists(path := self.folder / name)]
        for path in taken:
            if self._reads(path):
                raise CtxnavError(f"{path}: an input would be overwritten; choose another --out")
            if path.is_dir():
                raise CtxnavError(
                    f"{path}: a folder is in the way; move it or choose another --out"
                )
            if path.exists() and not path.is_file():
                raise CtxnavError(f"{path}: is a device or a pipe; give --out the name of a file")
        if self._force:
            return
        if foreign := [path for path in taken if not self._kinds[path.name].wrote(path)]:
            raise CtxnavError(self._refusal(*foreign))

    def _reads(self, path: Path) -> bool:
        return not self._inputs.isdisjoint(_identities([path]))

    def _refusal(self, path: Path, *others: Path) -> str:
        cause = f"ctxnav did not write it as {self._kinds[path.name].name}"
        cause = "is a link, which ctxnav did not make" if path.is_symlink() else cause
        # Whoever reaches for --force must know that it takes more than the one file.
        if others:
            more = others[0].name if len(others) == 1 else f"{len(others):,} more"
            cause += f", and the same goes for {more}"
        them = "them" if others else "it"
        return f"{path}: {cause}; move {them}, choose another --out, or replace {them} with --force"


def one_output(
    path: Path, kind: Kind, inputs: Iterable[Path] = (), *, force: bool = False
) -> Outputs:
    """Return the outputs of a command that writes one file."""
    return Outputs(path.parent, {path.name: kind}, inputs, force=force)


def _identities(paths: Iterable[Path]) -> Iterator[tuple[int, int]]:
    """Yield what is the same for all names of a file, for each path that leads to one."""
    for path in paths:
        try:
            status = path.stat()
        except (OSError, ValueError):
            continue
        yield status.st_dev, status.st_ino
