"""The building mapper, on simulated fleets."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import shapely
from fleets import CITY, MIDDLE, TILE, jobs_of, rewrite, write_fleet

from ctxnav_ros.config.maps import MapsConfig
from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import Plane, direction_enu
from ctxnav_ros.io.maps.buildings.reader import read_buildings
from ctxnav_ros.maps.build import propagation, spool
from ctxnav_ros.maps.build.buildings import Finished, Mapped, write_geojson
from ctxnav_ros.maps.build.occupancy import solve
from ctxnav_ros.maps.build.outlines import buildings_of
from ctxnav_ros.maps.build.tiles import CORE, LEVELS, MARGIN, SIDE, VOXEL_M, tiles_around
from ctxnav_ros.maps.neighbourhood import City
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.sim.world import Site

TRUE_MAP = CITY.blocks.building_map(Site(MIDDLE))


def wrong_sight_lines(buildings):
    """Return the share of lines from the street that a map judges otherwise than the city does."""
    rng = np.random.default_rng(0)
    points_m = CITY.tour(rng).motion_at(rng.uniform(0, 90, 3000)).point_enu_m(np.zeros(3))
    directions = direction_enu(rng.uniform(15, 75, 3000), rng.uniform(0, 360, 3000))
    casters = CITY.blocks, City(buildings).around(*MIDDLE[:2], -1.5).caster
    return np.not_equal(*(np.isinf(c.first_hit_m(points_m, directions)) for c in casters)).mean()


def as_loaded(occupancy, path):
    write_geojson(path, [TILE], lambda tile: Mapped(buildings_of(tile, occupancy.probability), []))
    return read_buildings(path, MapsConfig())


def test_messages_give_the_exact_marginals_where_there_is_no_loop():
    prior = np.random.default_rng(0).dirichlet(np.ones(4), 3).astype(np.float32)
    levels, gain, opacity = np.array([0, 1, 2]), -0.9, 0.6
    paths = propagation.Paths(np.array([0, 3]), np.int32(np.arange(3) * 3 + levels), np.zeros(1))
    odds, evidence = np.zeros((2, 3, 3), np.float32)
    weights, sent, columns = prior.copy(), np.ones(3, np.float32), np.arange(3)
    for _ in range(30):
        propagation.weigh_heights(prior, evidence, columns, weights)
        propagation.set_odds(weights, np.ones_like(prior), columns, odds)
        propagation.send_from_rays(
            paths, np.array([gain]), opacity, odds.ravel(), sent, evidence.ravel()
        )
    heights = np.array(list(itertools.product(range(4), repeat=3)))
    through = (1 - opacity) ** (heights > levels).sum(axis=1)
    joint = prior[columns, heights].prod(axis=1) * (1 + gain * through)
    exact = np.tensordot(joint / joint.sum(), heights[..., None] > np.arange(3), 1)
    assert odds / (1 + odds) == pytest.approx(exact, abs=1e-3)


def test_a_learned_map_loads_and_predicts_sight_lines_and_a_misplaced_run_is_moved_back(tmp_path):
    runs = write_fleet(tmp_path, 16)

    def misplace(epochs, _):
        epochs["lat_deg"] += 7 / 111_200
        epochs["sigma_enu_m"] = 5.0

    rewrite(runs[0], misplace)
    job = jobs_of(runs, tmp_path / "spool").of(TILE)
    occupancy = solve(*job)
    learned = as_loaded(occupancy, tmp_path / "map.geojson")
    assert not any(learned.remarks.values())
    assert wrong_sight_lines(learned) < 0.12

    poses = job.seen.poses
    moved_m = (occupancy.places - TILE.points(poses["lat_deg"], poses["lon_deg"])) * VOXEL_M
    misplaced = poses["sigma_en_m"][:, 0] == 5.0
    assert moved_m[misplaced].mean(axis=0) == pytest.approx([0, -7], abs=2.5)
    assert moved_m[~misplaced].mean(axis=0) == pytest.approx([0, 0], abs=1.0)


def test_footprints_help_one_short_run_with_or_without_their_heights(tmp_path):
    runs, count = write_fleet(tmp_path, 1), len(TRUE_MAP.roof_m)
    starts = {
        "cold": None,
        "flat": replace(TRUE_MAP, roof_m=np.full(count, np.nan)),
        "absolute": replace(TRUE_MAP, roof_m=TRUE_MAP.roof_m + 550, absolute=np.ones(count, bool)),
    }
    wrong = {
        name: wrong_sight_lines(
            as_loaded(solve(*jobs_of(runs, tmp_path / name, start).of(TILE)), tmp_path / "map.json")
        )
        for name, start in starts.items()
    }
    assert wrong["absolute"] < 0.08
    assert wrong["absolute"] < wrong["flat"] < 0.7 * wrong["cold"]


@pytest.mark.parametrize(
    ("move", "cause"), [(np.fliplr, "swapped"), (lambda at: at + 0.1, "no building near")]
)
def test_footprints_of_another_place_are_refused(tmp_path, move, cause):
    elsewhere = replace(TRUE_MAP, footprints=shapely.transform(TRUE_MAP.footprints, move))
    with pytest.raises(InputError, match=cause):
        jobs_of(write_fleet(tmp_path, 1), tmp_path / "spool", elsewhere)


def test_a_block_of_voxels_becomes_one_building_and_unseen_ground_none():
    probability = np.full((SIDE, SIDE, LEVELS), 0.01, np.float32)
    probability[..., :3] = 0.4
    assert buildings_of(TILE, probability) == []
    probability[100:120, 60:70, :10] = 0.9
    (building,) = buildings_of(TILE, probability)
    assert building["properties"] == {"height": 30.0, "confidence": 0.9}
    outline = TILE.shapes(shapely.geometry.shape(building["geometry"]))
    assert outline.exterior.is_ccw
    assert outline.hausdorff_distance(shapely.box(100, 60, 120, 70)) < 0.6


@pytest.mark.parametrize("place", [(48.0, 11.0), (0.0, 0.0), (-16.8, 180.0), (78.2, -179.999)])
def test_each_place_is_in_one_core_and_voxels_are_true_to_scale(place):
    lat_deg, lon_deg = (place + np.random.default_rng(0).uniform(-0.008, 0.008, (300, 2))).T
    lon_deg, cores = (lon_deg + 180) % 360 - 180, np.zeros(300)
    for tile, held in tiles_around(lat_deg, lon_deg):
        points = tile.points(lat_deg, lon_deg)
        assert held.tolist() == np.flatnonzero(((points >= 0) & (points < SIDE)).all(1)).tolist()
        cores += ((points >= MARGIN) & (points < MARGIN + CORE)).all(axis=1)
        lons_deg, lats_deg = tile.degrees(np.array([[100, 100], [150, 150]])).T
        diagonal_m = Plane(lats_deg[0], lons_deg[0]).from_geodetic(lats_deg[1], lons_deg[1])
        assert diagonal_m == pytest.approx(50 * tile.voxel_m(), abs=0.1)
    assert (cores == 1).all()


def test_a_stop_and_a_satellite_that_is_never_heard_say_little(tmp_path):
    runs = write_fleet(tmp_path, 1, duration_s=600)

    def stand(epochs, rays):
        epochs["speed_mps"] = 0
        deaf = np.char.startswith(rays["sat"], b"E")
        rays["cn0_dbhz"], rays["cn0_drop_db"] = np.where(deaf, 0, 45), np.where(deaf, np.nan, 0)

    rewrite(runs[0], stand)
    seen = jobs_of(runs, tmp_path / "spool").of(TILE).seen
    assert 4 <= len(seen.poses) <= 6
    assert (seen.rays["blocked"] < 0).all()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("context", [label is ContextLabel.DENSE_FOREST for label in ContextLabel]),
        ("context", [label is ContextLabel.LIGHT_INDOOR for label in ContextLabel]),
        ("sigma_enu_m", 40.0),
        ("sigma_enu_m", np.nan),
        ("has_gnss", False),
        ("azimuth_deg", np.nan),
    ],
)
def test_a_run_that_tells_of_no_building_is_named(tmp_path, caplog, field, value):
    runs = write_fleet(tmp_path, 2, duration_s=20)

    def spoil(epochs, rays):
        (epochs if field in epochs.dtype.names else rays)[field] = value

    rewrite(runs[0], spoil)
    jobs_of(runs, tmp_path / "both")
    assert "run 0: left out" in caplog.text
    with pytest.raises(InputError, match="run 0: no satellite's direction"):
        jobs_of(runs[:1], tmp_path / "one")


def test_a_crowded_tile_is_thinned_where_it_is_busiest(tmp_path, monkeypatch):
    jobs = jobs_of(write_fleet(tmp_path, 6), tmp_path / "spool")
    whole = jobs.of(TILE).seen
    monkeypatch.setattr(spool, "MAX_RAYS", len(whole.rays) // 2)
    thinned = jobs.of(TILE).seen

    def spots(poses):
        return set(TILE.points(poses["lat_deg"], poses["lon_deg"]) // 4 @ [1, 1j])

    assert thinned.poses["ray_count"].sum() == len(thinned.rays) <= spool.MAX_RAYS
    assert spots(thinned.poses) == spots(whole.poses)


def test_a_kept_tile_serves_only_the_same_inputs_and_only_if_whole(tmp_path):
    runs, folder = write_fleet(tmp_path, 2, duration_s=20), tmp_path / "tiles"
    jobs = jobs_of(runs, tmp_path / "spool")
    digest = jobs.of(TILE).digest()
    Finished(folder, jobs).keep(digest, "[[], []]")
    assert Finished(folder, jobs_of(runs[::-1], tmp_path / "reversed")).missing == []
    assert Finished(folder, jobs_of(runs[:1], tmp_path / "fewer")).missing == [TILE]
    assert Finished(folder, jobs_of(runs, tmp_path / "warm", TRUE_MAP)).missing == [TILE]
    (folder / f"{digest}.json").write_text("[[], [")
    (folder / "notes.json").write_text("mine")
    finished = Finished(folder, jobs)
    assert finished.missing == [TILE]
    finished.clear()
    assert [path.name for path in folder.iterdir()] == ["notes.json"]
