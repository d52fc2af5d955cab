"""CPU time, wall time and peak memory of every command and node, on small and tenfold input."""

import importlib.util
import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks.speed.cost import cost_of
from benchmarks.speed.inputs import LARGE, Inputs
from ctxnav_ros.cli.console import print_table, progress_bar
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.outputs.run_folder import TRAJECTORY
from training.data import DEFAULT_DATA, DataFolder

Costs = dict[str, dict[str, float]]  # by size of input

_NODES = "nodes"
_SIZES = {"small": 1, "ten_times": LARGE}
_TITLES = {
    "cpu_s": "CPU (s)",
    "wall_s": "Wall (s)",
    "peak_mb": "Peak (MB)",
    "cpu_ms_per_epoch": "CPU (ms/epoch)",
    "first_use_cpu_s": "First use, CPU (s)",
}
_NODE_TITLES = {
    "cpu_ms_per_message": "CPU (ms/message)",
    "cpu_percent": "CPU (%)",
    "peak_mb": "Peak (MB)",
}


@dataclass(frozen=True)
class _Case:
    """A command line. Its name's first words are the command, and a colon ends them."""

    name: str
    small: str  # what the small input is, or empty if the command takes none
    arguments: Callable[[Inputs], Sequence[object]] = lambda _: ()
    out: str | None = "out"


def _mapped(i: Inputs, recording: object, name: str) -> list[object]:
    return [recording, "--" + name.replace("_", "-"), i.scene[name]]


_DRIVE, _FLEET = "6 min, simulated", "30 min of runs, simulated"
_FILM, _PHOTOS, _TRACK = "1 min of 3 cameras, rendered", "200 photos, real", "1 h, simulated"
_CASES = (
    _Case("--help", "", out=None),
    _Case("demo", ""),
    _Case(
        "run: berlin",
        "28 s at 5 Hz, real",
        lambda i: [*i.recording("berlin", "rover.obs", "wheel.csv"), i.whole("berlin/brdc.rnx")],
    ),
    _Case("run: ubx", "13 s at 4 Hz, real", lambda i: i.recording("walk_ubx", "rover.ubx")),
    _Case("run: nmea", "80 s, real", lambda i: i.recording("tst_f9p", "receiver.nmea")),
    _Case("run: rtcm", "70 s, real, re-encoded", lambda i: [i.rtcm]),
    _Case("run: gnsslogger", "70 s, real, re-encoded", lambda i: i.phone_log),
    _Case(
        "run: fixes and imu",
        "54 s at 4 and 100 Hz, real",
        lambda i: i.recording("suburb_drive", "fix.csv", "imu.csv.gz"),
    ),
    _Case(
        "run: fixes and satellites",
        "40 s at 5 Hz, real",
        lambda i: i.recording("toulouse_b", "fix.csv", "satellites.csv.gz", share=0.3),
    ),
    _Case("run: signals and wheels", _DRIVE, lambda i: [i.tables]),
    _Case("run: bag with imu", _DRIVE, lambda i: [i.bag]),
    _Case("run: smooth", _DRIVE, lambda i: [i.bag, "--smooth"]),
    _Case("run: buildings", _DRIVE, lambda i: _mapped(i, i.tables, "buildings")),
    _Case("run: context map", _DRIVE, lambda i: _mapped(i, i.tables, "context_map")),
    _Case("run: cameras", _FILM, lambda i: [i.scene["input"]]),
    _Case("run: orthophoto", _FILM, lambda i: _mapped(i, i.scene["input"], "orthophoto")),
    _Case("run: places", _FILM, lambda i: _mapped(i, i.scene["input"], "places")),
    _Case("doctor", _DRIVE, lambda i: [i.bag], out=None),
    _Case("convert", _DRIVE, lambda i: [i.tables]),
    _Case("eval", _TRACK, lambda i: [i.trajectory, i.trajectory], out=None),
    *(
        _Case(f"export: {suffix}", _TRACK, lambda i: [i.trajectory], f"out.{suffix}")
        for suffix in ("gpx", "kml", "geojson", "tum")
    ),
    _Case("sky", _PHOTOS, lambda i: [i.photos("sky/beijing_fisheye/images")]),
    _Case("map buildings", _FLEET, lambda i: i.fleet, "out.geojson"),
    _Case("map context: runs", _FLEET, lambda i: i.fleet, "out.tif"),
    _Case("map context: photo", "1.4 km², real", lambda i: [i.scene["orthophoto"]], "out.tif"),
    _Case("places build", _PHOTOS, lambda i: [i.geotags]),
    _Case(
        "places query",
        _PHOTOS,
        lambda i: [i.scene["places"], i.photos("places/gardens_point/day_left")],
    ),
)

Only = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="The rows whose name starts so, or nodes. May be repeated."),
]


def main(data: DataFolder = DEFAULT_DATA, only: Only = None) -> None:
    """Time each command as a process of its own, and the nodes too if ROS can be imported."""
    names, starts = [*(case.name for case in _CASES), _NODES], tuple(only or [""])
    if unknown := [start for start in starts if not any(n.startswith(start) for n in names)]:
        raise InputError(f"--only {unknown[0]}: the names are {', '.join(names)}")
    print("Each cell gives the small input's figure, then that of ten times as much.")
    figures: dict[str, Any] = {}
    if cases := [case for case in _CASES if case.name.startswith(starts)]:
        figures["commands"] = _commands(data, cases)
    if _NODES.startswith(starts):
        figures[_NODES] = _nodes(data)
    print(json.dumps(figures))


def _commands(data: Path, cases: list[_Case]) -> dict[str, Costs]:
    costs: dict[str, Costs] = {case.name: {} for case in cases}
    with tempfile.TemporaryDirectory() as kernels:
        for label, size in _SIZES.items():
            with tempfile.TemporaryDirectory() as folder, progress_bar(label) as show:
                inputs = Inputs(data, Path(folder), size)
                for done, case in enumerate(cases):
                    show(done / len(cases))
                    if case.small or size == 1:
                        costs[case.name][label] = _warm(case, inputs, Path(kernels, str(done)))
    rows = [
        [case.name, case.small, *(_both(costs[case.name], key) for key in _TITLES)]
        for case in cases
    ]
    print_table(["Command", "Small input", *_TITLES.values()], rows)
    return costs


def _warm(case: _Case, inputs: Inputs, kernels: Path) -> dict[str, float]:
    """Return the cost once the kernels are compiled, and that of the run that compiled any."""
    was_warm, cost = any(kernels.rglob("*.nbc")), _measure(case, inputs, kernels)
    if was_warm or not any(kernels.rglob("*.nbc")):
        return cost
    return _measure(case, inputs, kernels) | {"first_use_cpu_s": cost["cpu_s"]}


def _measure(case: _Case, inputs: Inputs, kernels: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [*case.name.partition(":")[0].split(), *case.arguments(inputs)]
        arguments += ["--out", Path(folder, case.out)] if case.out else []
        cost = cost_of(arguments, {"NUMBA_CACHE_DIR": str(kernels)})
        if arguments[0] == "run":
            epochs = Path(folder, "out", TRAJECTORY).read_bytes().count(b"\n") - 1
            cost["cpu_ms_per_epoch"] = round(1000 * cost["cpu_s"] / epochs, 1)
    return cost


def _both(costs: Costs, key: str) -> str:
    return " / ".join(f"{cost[key]:g}" for cost in costs.values() if key in cost)


def _nodes(data: Path) -> dict[str, Costs] | None:
    if not importlib.util.find_spec("rclpy"):
        print("Nodes: not timed, as there is no ROS here. Run this inside test/ros/env.sh.")
        return None
    from benchmarks.live.speed import node_costs

    costs = node_costs(data)
    rows = [[name, *(_both(each, key) for key in _NODE_TITLES)] for name, each in costs.items()]
    print_table(["Node, simulated input", *_NODE_TITLES.values()], rows)
    return costs
