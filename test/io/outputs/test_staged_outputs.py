"""Outputs appear whole or not at all."""

import os
import signal
from pathlib import Path

import pytest

from ctxnav_ros.errors import CtxnavError
from ctxnav_ros.io.outputs.run_folder import staged, staged_file


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_file_appears_only_once_it_is_whole(tmp_path):
    out = tmp_path / "new/map é 100%.tif"
    with staged_file(out) as scratch:
        scratch.write_text("whole")
        assert (scratch.name, out.exists()) == (out.name, False)
    assert contents(out.parent) == {out.name: "whole"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, SystemExit, OSError])
@pytest.mark.parametrize("name", ["old", "new/folders/map"])
def test_a_failure_leaves_the_folder_as_it_was(failure, name, tmp_path):
    def write_half():
        with staged_file(tmp_path / name) as scratch:
            scratch.write_text("half")
            raise failure

    (tmp_path / "old").write_text("earlier")
    with pytest.raises(failure):
        write_half()
    assert contents(tmp_path) == {"old": "earlier"}


def test_a_stop_signal_between_two_moves_does_not_mix_two_runs(tmp_path, monkeypatch):
    def run(text):
        with staged(tmp_path, ["a", "b"]) as scratch:
            (scratch / "a").write_text(text)
            (scratch / "b").write_text(text)

    def move_and_stop(source, target):
        os.replace(source, target)  # noqa: PTH105
        signal.raise_signal(signal.SIGTERM)

    run("first")
    monkeypatch.setattr(Path, "replace", move_and_stop)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run("second")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert contents(tmp_path) == {"a": "second", "b": "second"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [("input", "an input"), ("link", "an input"), ("", "a folder"), ("pipe", "a device or a pipe")],
)
def test_only_an_ordinary_file_that_is_no_input_is_replaced(name, cause, tmp_path):
    (tmp_path / "input").write_text("kept")
    (tmp_path / "link").symlink_to("input")
    os.mkfifo(tmp_path / "pipe")
    with (
        pytest.raises(CtxnavError, match=cause),
        staged_file(tmp_path / name, [tmp_path / "input"]),
    ):
        pass
