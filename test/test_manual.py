"""The manual points only at pages, headings and tests that exist, and its programs run."""

import re

import pytest
from command_line import CHECKOUT

from benchmarks.writers.tables import save_drive
from ctxnav_ros.sim.scenario import Scenario

PAGES = [
    *CHECKOUT.glob("*.md"),
    *CHECKOUT.glob("docs/*.md"),
    *CHECKOUT.glob("ctxnav_ros/models/*.md"),
]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {CHECKOUT / path for path, _ in links(CHECKOUT / "README.md")}
    assert set(CHECKOUT.glob("docs/*.md")) - listed == set()


def test_each_field_fault_names_tests_that_exist():
    page = (CHECKOUT / "docs" / "field-faults.md").read_text("utf-8")
    rows = re.findall(r"^\| \d+ \|.*", page, re.MULTILINE)
    assert len(rows) == 20
    for row in rows:
        named = re.findall(r"`([\w/.]+)::(\w+)`", row)
        assert named, row
        for file, name in named:
            assert f"def {name}(" in (CHECKOUT / "test" / file).read_text("utf-8"), name


def programs(name):
    blocks = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / name).read_text(), re.DOTALL)
    return [block for block in blocks if "from ctxnav_ros" in block]


def test_the_library_example_prints_a_track(tmp_path, monkeypatch, capsys):
    save_drive(Scenario(duration_s=10, imu_hz=0), tmp_path / "INPUT")
    monkeypatch.chdir(tmp_path)
    exec(*programs("how-it-works.md"), {})
    assert len(capsys.readouterr().out.splitlines()) == 10


def test_the_gtsam_example_finds_the_speed(capsys):
    exec(*programs("extending.md"), {})
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(2, abs=0.01)
