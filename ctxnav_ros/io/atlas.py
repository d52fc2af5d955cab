"""Opens the maps that the parameters name. A reader is imported only if its map is given."""

from pathlib import Path

from ctxnav_ros.config import Config
from ctxnav_ros.config.maps import MapsConfig
from ctxnav_ros.maps.atlas import Atlas


def with_maps(config: Config, **files: Path | None) -> Config:
    """Return the parameters with these maps in place of any that they name."""
    given = {name: str(path.absolute()) for name, path in files.items() if path}
    return config.model_copy(update={"maps": config.maps.model_copy(update=given)})


def map_files(config: MapsConfig) -> dict[str, Path]:
    """Return the path of each map that is given, by its name in `Atlas`."""
    given = {name: getattr(config, name) for name in Atlas.__dataclass_fields__}
    return {name: Path(path).expanduser() for name, path in given.items() if path}


def open_atlas(config: MapsConfig, *only: str) -> Atlas:
    """Read all the maps that are given, or only the named ones."""
    files = {name: path for name, path in map_files(config).items() if not only or name in only}
    buildings = orthophoto = places = context_map = None
    if "buildings" in files:
        from ctxnav_ros.io.maps.buildings.reader import read_buildings

        buildings = read_buildings(files["buildings"], config)
    if "orthophoto" in files:
        from ctxnav_ros.io.maps.orthophoto import open_orthophoto

        orthophoto = open_orthophoto(files["orthophoto"])
    if "places" in files:
        from ctxnav_ros.io.maps.place_file import read_places

        places = read_places(files["places"])
    if "context_map" in files:
        from ctxnav_ros.io.maps.context_map import read_context_map

        context_map = read_context_map(files["context_map"])
    return Atlas(buildings, orthophoto, places, context_map)
