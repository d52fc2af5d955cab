"""`ctxnav map buildings`."""

import logging
import math
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ctxnav_ros.cli.options import Force
from ctxnav_ros.errors import InputError

_LOG = logging.getLogger(__name__)

_MAX_DEFAULT_WORKERS = 4

Runs = Annotated[
    list[Path],
    typer.Argument(metavar="RUN_DIR...", readable=False, help="Folders that `ctxnav run` wrote."),
]
OutMap = Annotated[
    Path, typer.Option("--out", metavar="FILE.geojson", readable=False, help="The new map.")
]
WarmStart = Annotated[
    Path | None,
    typer.Option(
        "--buildings", metavar="FILE", readable=False, help="Known footprints to start from."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Join this Dask scheduler's cluster.")
]
Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        help=f"Processes of the local cluster. Default: one a core, up to {_MAX_DEFAULT_WORKERS}.",
    ),
]


def map_buildings(
    runs: Runs,
    out: OutMap,
    buildings: WarmStart = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    *,
    force: Force = False,
) -> None:
    """Learn the buildings of an area from which satellites they hide.

    Writes a map for `ctxnav run --buildings`, and its picture as FILE.geojson.png. After an
    interruption, the same command resumes.
    """
    if scheduler is not None and workers:
        raise typer.BadParameter("a joined cluster has its own workers", param_hint="--workers")
    from dask.system import CPU_COUNT

    from ctxnav_ros.cli.console import print_table, progress_bar
    from ctxnav_ros.config.maps import MapsConfig
    from ctxnav_ros.io.maps.buildings.reader import read_buildings
    from ctxnav_ros.io.outputs.rays import find_runs
    from ctxnav_ros.io.outputs.replacing import Outputs
    from ctxnav_ros.io.outputs.run_folder import with_run_files
    from ctxnav_ros.io.outputs.staging import staged
    from ctxnav_ros.maps.build.buildings import (
        BUILDINGS_FILE,
        Finished,
        Jobs,
        map_tile,
        tiles_folder,
        write_geojson,
    )
    from ctxnav_ros.maps.build.cluster import connected, run_all
    from ctxnav_ros.maps.build.picture import PICTURE_FILE, draw
    from ctxnav_ros.maps.build.spool import Spool

    picture = f"{out.name}.png"
    kinds = {out.name: BUILDINGS_FILE, picture: PICTURE_FILE}
    inputs = [*with_run_files(runs), *filter(None, [buildings])]
    with (
        staged(Outputs(out.parent, kinds, inputs, force=force)) as scratch,
        tempfile.TemporaryDirectory() as sorting,
    ):
        kept_in, found = tiles_folder(out), find_runs(runs)
        unknown_heights = MapsConfig.model_construct(default_height_m=math.nan)
        warm_start = read_buildings(buildings, unknown_heights) if buildings else None
        with progress_bar("Reading") as show:
            spool = Spool(found, Path(sorting), show)
        jobs = Jobs(spool, warm_start)
        finished = Finished(kept_in, jobs)
        resumed = len(jobs.tiles) - len(finished.missing)
        if finished.missing:
            workers = min(workers or min(CPU_COUNT, _MAX_DEFAULT_WORKERS), len(finished.missing))
            with progress_bar("Mapping") as show, connected(scheduler, workers) as client:
                show(resumed / len(jobs.tiles))
                results = run_all(client, map_tile, map(jobs.of, finished.missing))
                for done, result in enumerate(results, resumed + 1):
                    finished.keep(*result)
                    show(done / len(jobs.tiles))
        heights_m = write_geojson(scratch / out.name, jobs.tiles, finished.read)
        if not heights_m and out.exists():
            finished.clear()
            raise InputError(
                f"{out}: stays as it was, since the runs show no building; add runs that pass some"
            )
        if not heights_m:
            _LOG.warning("the runs show no building, so the map is empty")
        draw(scratch / picture, jobs.tiles, finished.read)
    finished.clear()
    rows = [
        ("Runs", f"{len(found):,}"),
        ("Rays", f"{spool.ray_count:,}"),
        ("Tiles", f"{len(jobs.tiles):,}"),
        ("Tiles resumed", f"{resumed:,}"),
        ("Building parts", f"{len(heights_m):,}"),
        ("Tallest (m)", f"{max(heights_m, default=0):.0f}"),
        ("Picture", str(out.with_name(picture))),
    ]
    print_table([str(out), ""], rows)
