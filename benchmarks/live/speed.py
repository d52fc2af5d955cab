"""Each node's CPU time per message and peak memory, on usual and on tenfold input. Needs ROS."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.live.graph import Graph
from benchmarks.live.launch_files import Executable
from benchmarks.live.scene import Scene
from ctxnav_ros.cli.console import print_table
from ctxnav_ros.measurements import Array
from ctxnav_ros.sim.scenario import Scenario
from training.data import DEFAULT_DATA, DataFolder

_SIZES = {"small": 1, "ten_times": 10}
_START_S = 40.0  # into the lap, so that the canyon is measured
_WARM_UP_S, _MEASURED_S, _SPARE_S = 10.0, 15.0, 20.0
_HEADINGS = ["Node (simulated input)", "Input", "CPU (ms/message)", "CPU (%)", "Peak memory (MB)"]


def main(data: DataFolder = DEFAULT_DATA) -> None:
    """Play a drive to all nodes in real time, and then one of ten times the size."""
    costs = node_costs(data)
    rows = [
        [name, size, *map(str, cost.values())]
        for name, by_size in costs.items()
        for size, cost in by_size.items()
    ]
    print_table(_HEADINGS, rows)
    print(json.dumps(costs))


def node_costs(data: Path) -> dict[str, dict[str, dict[str, float]]]:
    """Return `cpu_ms_per_message`, `cpu_percent` and `peak_mb`, by node and by size of input.

    Small is a 50 Hz IMU, 10 Hz wheels, 1 Hz raw GNSS and three cameras at 2 Hz. Ten times
    multiplies the first three rates, the pixels of a frame and the size of each map.
    """
    costs: dict[str, dict[str, dict[str, float]]] = {}
    for label, size in _SIZES.items():
        for name, cost in _measure(data, size).items():
            costs.setdefault(name, {})[label] = cost
    return costs


def _measure(data: Path, size: int) -> dict[str, dict[str, float]]:
    scenario = Scenario(
        start_s=_START_S,
        duration_s=_WARM_UP_S + _MEASURED_S + _SPARE_S,
        imu_hz=50 * size,
        wheel_hz=10 * size,
        gnss_hz=size,
        sky_hz=2,
    )
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        arguments = Scene(data, scenario, size).save(Path(folder))
        graph.launch("play.launch.xml", (), loop="true", **arguments)
        if size == 1:  # a real log has the one pace, and is of another day than the drive
            port = {"ros.receiver.port": json.dumps(str(data / "gnss/walk_ubx/rover.ubx"))}
            graph.start(Executable("gnss_receiver", port, ("-r", "gnss/epoch:=unused")))
        graph.diagnostic("localizer: /imu/data", lambda status: status.message == "receiving")
        before, after = _usage_after(graph, _WARM_UP_S), _usage_after(graph, _MEASURED_S)
        costs = {}
        for name, process in graph.processes.items():
            span_s, cpu_s, messages = (after[name] - before[name]).tolist()
            costs[name] = {
                "cpu_ms_per_message": round(1000 * cpu_s / messages, 2),
                "cpu_percent": round(100 * cpu_s / span_s, 1),
                "peak_mb": round(process.memory_mb("VmHWM")),
            }
    return costs


def _usage_after(graph: Graph, wait_s: float) -> dict[str, Array]:
    """Return the time, CPU time and count of messages at each node's next sign of progress.

    So a node that is still compiling its kernels finishes that first.
    """
    until_s = time.monotonic() + wait_s
    graph.wait(lambda: time.monotonic() > until_s, "time to pass")
    earlier = {name: graph.messages_handled(name) for name in graph.processes}
    usage: dict[str, Array] = {}

    def all_progressed() -> bool:
        graph.check_running()
        for name, process in graph.processes.items():
            if name not in usage and (messages := graph.messages_handled(name)) > earlier[name]:
                usage[name] = np.array([time.monotonic(), process.cpu_s, messages])
        return len(usage) == len(earlier)

    graph.wait(all_progressed, "each node's progress")
    return usage
