"""Runs the command as a user does, and reads the tables that it writes."""

import csv
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CTXNAV = [sys.executable, "-m", "ctxnav_ros.cli"]


def ctxnav(*arguments, command=CTXNAV):
    process = subprocess.run(
        [*command, *map(str, arguments)], cwd=CHECKOUT, capture_output=True, text=True, check=False
    )
    assert "Traceback" not in process.stderr
    assert "a fault in ctxnav" not in process.stderr
    return process


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
