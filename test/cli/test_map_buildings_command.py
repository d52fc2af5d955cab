"""`ctxnav map buildings` on real Dask processes, all on loopback."""

import json
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest
import shapely
from command_line import CHECKOUT, CTXNAV, ctxnav
from distributed import Client
from fleets import MIDDLE, jobs_of, origin_at, write_fleet
from PIL import Image

from ctxnav_ros.maps.build.buildings import Mapped, map_tile, write_geojson


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Return runs around a corner of tiles, and their map as made without a cluster."""
    folder = tmp_path_factory.mktemp("fleet")
    runs = write_fleet(folder, 4, origin_at(1.0, 1.0))
    jobs, path = jobs_of(runs, folder / "spool"), folder / "expected.geojson"
    assert len(jobs.tiles) >= 3
    assert write_geojson(path, jobs.tiles, lambda t: Mapped(*json.loads(map_tile(jobs.of(t))[1])))
    return runs, path.read_text()


@contextmanager
def started(*command):
    with subprocess.Popen(list(map(str, command)), cwd=CHECKOUT) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process):
    deadline_s = time.monotonic() + 300
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline_s
        time.sleep(0.05)


def test_ctrl_c_while_the_workers_start_is_quiet(fleet, tmp_path, capfd):
    arguments = "map", "buildings", *fleet[0], "--out", tmp_path / "city.geojson", "--workers", 1
    with started(*CTXNAV, *arguments) as process:
        root = psutil.Process(process.pid)
        wait_for(lambda: len(root.children()) > 1, process)  # the first tracks resources
        for member in root.children():
            member.send_signal(signal.SIGINT)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert capfd.readouterr().err == ""
    assert not list(tmp_path.iterdir())


def test_the_local_cluster_stays_on_loopback_and_an_interrupted_map_resumes(fleet, tmp_path, capfd):
    (runs, expected), out = fleet, tmp_path / "city.geojson"
    arguments = "map", "buildings", *runs, "--out", out, "--workers", 1
    with started(*CTXNAV, *arguments) as process:
        wait_for(lambda: list(tmp_path.glob("city.geojson.tiles/*.json")), process)
        family = [root := psutil.Process(process.pid), *root.children(recursive=True)]
        hosts = {socket.laddr.ip for member in family for socket in member.net_connections()}
        for member in family[1:]:  # as Ctrl-C does
            member.send_signal(signal.SIGINT)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert capfd.readouterr().err == ""
    assert hosts == {"127.0.0.1"}
    assert [path.name for path in tmp_path.iterdir()] == ["city.geojson.tiles"]

    resumed = ctxnav(*arguments)
    assert (resumed.returncode, resumed.stderr) == (0, "")
    assert re.search(r"Tiles resumed +[1-9]", resumed.stdout)
    assert out.read_text() == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["city.geojson", "city.geojson.png"]
    with Image.open(tmp_path / "city.geojson.png") as picture:
        assert len(picture.crop((0, 0, picture.width, picture.height - 50)).getcolors()) > 10


def test_footprints_without_heights_are_a_warm_start_and_draw_no_warning(tmp_path):
    lat_deg, lon_deg, _ = MIDDLE
    outline = shapely.box(lon_deg, lat_deg, lon_deg + 2e-4, lat_deg + 2e-4)
    (given := tmp_path / "given.geojson").write_text(shapely.to_geojson(outline))
    arguments = *write_fleet(tmp_path, 1, duration_s=20), "--buildings", given, "--workers", 1
    process = ctxnav("map", "buildings", *arguments, "--out", tmp_path / "city.geojson")
    assert (process.returncode, process.stderr) == (0, "")


def test_killing_one_of_two_workers_gives_the_same_map(fleet, tmp_path):
    (runs, expected), out, file = fleet, tmp_path / "city.geojson", tmp_path / "scheduler.json"
    dask = sys.executable, "-m", "dask"
    options = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    options += (f"--scheduler-file={file}",)
    with ExitStack() as stack:
        stack.enter_context(started(*dask, "scheduler", "--port=0", *options))
        options += "--no-nanny", "--nthreads=1", f"--local-directory={tmp_path}"
        workers = [stack.enter_context(started(*dask, "worker", *options)) for _ in range(2)]
        client = stack.enter_context(Client(scheduler_file=str(file), timeout=300))
        client.wait_for_workers(2, timeout=300)
        pids = client.run(lambda: psutil.Process().pid)
        victim = next(address for address, pid in pids.items() if pid == workers[0].pid)
        arguments = *runs, "--out", out, "--scheduler", client.scheduler.address
        process = stack.enter_context(started(*CTXNAV, "map", "buildings", *arguments))
        wait_for(lambda: client.processing()[victim], process)
        workers[0].kill()
        assert process.wait() == 0
        assert len(client.nthreads()) == 1
    assert out.read_text() == expected
