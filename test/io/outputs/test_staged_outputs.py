"""Outputs appear whole or not at all, and only in place of their own kind."""

import os
import signal
from pathlib import Path

import pytest

from ctxnav_ros.errors import CtxnavError
from ctxnav_ros.io.outputs.replacing import Outputs, one_output, starting_with
from ctxnav_ros.io.outputs.staging import staged, staged_file

OWN = starting_with("a note", "own")


def write(folder, names, text, **options):
    with staged(Outputs(folder, dict.fromkeys(names, OWN), **options)) as scratch:
        for name in names:
            (scratch / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_file_appears_only_once_it_is_whole(tmp_path):
    out = tmp_path / "new/map é 100%.tif"
    with staged_file(one_output(out, OWN)) as scratch:
        scratch.write_text("whole")
        assert (scratch.name, out.exists()) == (out.name, False)
    assert contents(out.parent) == {out.name: "whole"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, SystemExit, OSError])
@pytest.mark.parametrize("name", ["old", "new/folders/map"])
def test_a_failure_leaves_the_folder_as_it_was(failure, name, tmp_path):
    def write_half():
        with staged_file(one_output(tmp_path / name, OWN, force=True)) as scratch:
            scratch.write_text("half")
            raise failure

    (tmp_path / "old").write_text("earlier")
    with pytest.raises(failure):
        write_half()
    assert contents(tmp_path) == {"old": "earlier"}


def test_a_stop_signal_between_two_moves_does_not_mix_two_runs(tmp_path, monkeypatch):
    def move_and_stop(source, target):
        os.replace(source, target)  # noqa: PTH105
        signal.raise_signal(signal.SIGTERM)

    write(tmp_path, "ab", "own 1")
    monkeypatch.setattr(Path, "replace", move_and_stop)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, "ab", "own 2")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert contents(tmp_path) == {"a": "own 2", "b": "own 2"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [("input", "an input"), ("link", "an input"), ("", "a folder"), ("pipe", "a device or a pipe")],
)
def test_only_an_ordinary_file_that_is_no_input_is_replaced_even_by_force(name, cause, tmp_path):
    (tmp_path / "input").write_text("kept")
    (tmp_path / "link").symlink_to("input")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(CtxnavError, match=cause):
        write(tmp_path, [name], "own", inputs=[tmp_path / "input"], force=True)


@pytest.mark.parametrize("text", ["mine", ""])
def test_the_users_files_are_all_named_and_give_way_only_to_force(text, tmp_path):
    write(tmp_path, "a", "own 1")
    write(tmp_path, "bc", text)
    with pytest.raises(CtxnavError, match=r"/b: ctxnav did not write it as a note.* c; .*--force"):
        write(tmp_path, "abc", "own 2")
    assert contents(tmp_path) == {"a": "own 1", "b": text, "c": text}
    write(tmp_path, "abc", "own 2", force=True)
    assert contents(tmp_path) == dict.fromkeys("abc", "own 2")


@pytest.mark.parametrize("target", ["a", "unmounted"])
def test_a_link_is_the_users_and_force_does_not_follow_it(target, tmp_path):
    write(tmp_path, "a", "own 1")
    (tmp_path / "b").symlink_to(target)
    with pytest.raises(CtxnavError, match="b: is a link"):
        write(tmp_path, "b", "own 2")
    write(tmp_path, "b", "own 2", force=True)
    assert contents(tmp_path) == {"a": "own 1", "b": "own 2"}


@pytest.mark.parametrize("force", [False, True])
def test_a_stale_file_goes_only_if_it_is_own_and_no_input(force, tmp_path):
    write(tmp_path, "ab", "own 1")
    write(tmp_path, "c", "mine")
    stale = dict.fromkeys("abc", OWN)
    write(tmp_path, "d", "own 2", inputs=[tmp_path / "b"], stale=stale, force=force)
    assert contents(tmp_path) == {"b": "own 1", "c": "mine", "d": "own 2"}


def test_a_file_that_comes_during_the_work_stays_and_so_do_the_results(tmp_path):
    def work():
        with staged(Outputs(tmp_path, dict.fromkeys("ab", OWN))) as scratch:
            write(scratch, "ab", "own 2")
            (tmp_path / "b").write_text("mine")

    write(tmp_path, "a", "own 1")
    with pytest.raises(CtxnavError, match="b: ctxnav did not write it") as refusal:
        work()
    kept = Path(str(refusal.value).rpartition("results are in ")[2])
    assert contents(kept) == dict.fromkeys("ab", "own 2")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", kept.name]
    assert [(tmp_path / name).read_text() for name in "ab"] == ["own 1", "mine"]
