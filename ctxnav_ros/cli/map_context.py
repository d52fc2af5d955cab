"""`ctxnav map context`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ctxnav_ros.cli.options import ConfigFile, Force, Overrides

Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="RUN_DIR... | ORTHOPHOTO",
        readable=False,
        help="Folders that `ctxnav run` wrote, or one georeferenced aerial photo.",
    ),
]
OutMap = Annotated[
    Path, typer.Option("--out", metavar="FILE.tif", readable=False, help="The new GeoTIFF.")
]


def map_context(
    sources: Sources,
    out: OutMap,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
    *,
    force: Force = False,
) -> None:
    """Map the contexts and the expected GNSS error of an area.

    The map is a prior for `ctxnav run --context-map`, and a cost layer for Nav2.
    """
    import numpy as np

    from ctxnav_ros.cli.console import print_table, progress_bar
    from ctxnav_ros.config.files import load_config
    from ctxnav_ros.errors import InputError
    from ctxnav_ros.io.maps.context_map import CONTEXT_MAP_FILE, write_context_map
    from ctxnav_ros.io.outputs.protected import config_files, with_sidecars
    from ctxnav_ros.io.outputs.rays import RAYS, find_runs
    from ctxnav_ros.io.outputs.replacing import one_output
    from ctxnav_ros.io.outputs.run_folder import with_run_files
    from ctxnav_ros.io.outputs.staging import staged_file
    from ctxnav_ros.maps.context_map import BANDS, CONTEXTS, ERROR, Bands, Patch

    config = load_config(config_file, overrides or ())
    photos = [path for path in sources if path.is_file() and path.name != RAYS]
    if photos and len(sources) > 1:
        raise InputError(
            f"{photos[0]}: is no run folder; give run folders, or one orthophoto alone"
        )
    inputs = with_sidecars(photos[0]) if photos else with_run_files(sources)
    inputs += config_files(config_file, config)
    output = one_output(out, CONTEXT_MAP_FILE, inputs, force=force)
    cells, errors_m = np.zeros((2, len(BANDS[CONTEXTS])))

    with staged_file(output) as scratch, progress_bar("Mapping") as show:
        if photos:
            from ctxnav_ros.io.maps.orthophoto import open_orthophoto
            from ctxnav_ros.maps.build.context_photo import map_photo
            from ctxnav_ros.maps.land_cover import LandCover

            grid, tiles = map_photo(open_orthophoto(photos[0]), LandCover(config.aerial.model))
        else:
            from ctxnav_ros.maps.build.context_runs import map_runs

            grid, tiles = map_runs(list(find_runs(sources).values()))

        def counted() -> Iterator[tuple[Patch, Bands]]:
            for tile, bands in tiles:
                known = bands[:, np.isfinite(bands[ERROR])]
                likeliest = known[CONTEXTS].argmax(axis=0)
                np.add.at(cells, likeliest, 1)
                np.add.at(errors_m, likeliest, known[ERROR])
                show((tile.row + tile.height * tile.column / grid.columns) / grid.rows)
                yield tile, bands

        write_context_map(scratch, grid, counted())
        if not cells.any():
            raise InputError(f"{sources[0]}: is blank, or too short to map any place")
    rows = [
        (name, f"{count * grid.cell_m**2 / 1e4:,.2f}", f"{error_m / count:.1f}")
        for name, count, error_m in zip(BANDS[CONTEXTS], cells, errors_m, strict=True)
        if count
    ]
    print_table([str(out), "Hectares", "Expected error (m)"], rows)
