"""Runs one benchmark. Each prints a table and, as its last line, the figures as JSON."""

import argparse
import importlib
import sys

from training import command

# Each is a module with a `main` for Typer. Only the chosen one is imported, as some need ROS.
NAMES = (
    "accuracy",
    "aerial",
    "context",
    "endurance",
    "fleet",
    "live",
    "live_hour",
    "live_speed",
    "mapping",
    "outages",
    "places",
    "rendered_sky",
    "robust",
    "scene",
    "shadow",
    "sky",
    "speed",
    "walking",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("name", choices=NAMES)
name = parser.parse_args(sys.argv[1:2]).name
command.run(
    importlib.import_module(f"benchmarks.{name}").main, sys.argv[2:], f"{parser.prog} {name}"
)
