"""Context maps: made from runs and photos, stored, and used as a prior and as a cost layer."""

import logging
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
from command_line import ctxnav

from ctxnav_ros.config import Config
from ctxnav_ros.context.belief import INDOOR, LABELS, distribution
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.io.maps.context_map import read_context_map, write_context_map
from ctxnav_ros.io.outputs.rays import BLOCK_EPOCHS, EPOCH, RAY, RAYS, Block, block_writer
from ctxnav_ros.maps.build.context_runs import map_runs
from ctxnav_ros.maps.context_map import BANDS, CONTEXTS, ERROR, Patch
from ctxnav_ros.results import ContextLabel, MapView, Whereabouts
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario
from training.gnss.data import indicate

C = ContextLabel
HOME = (60.0, 11.0)
OPEN, CANYON = distribution({C.OPEN_SKY: 1}), distribution({C.URBAN_CANYON: 1})
FIX = GnssIndicators(0.0, has_fix=True, fix_sigma_m=2.5, fix_jump_m=0.3)
STREET = [(OPEN, 0.7)] * 150 + [(CANYON, 7.0)] * 150


@pytest.fixture(scope="module")
def lap():
    return indicate(Drive(Scenario(seed=3, imu_hz=0, wheel_hz=0)).measurements())


def save_run(folder, seen=STREET, *, home=HOME, hz=1, speed_mps=4.0, has_gnss=True):
    """Write a run eastwards from home, with a context and a sigma for each epoch."""
    epochs, plane = np.zeros(len(seen), EPOCH), Plane(*home)
    epochs["utc_s"] = 1.7e9 + np.arange(len(seen)) / hz
    places = [plane.to_geodetic(np.array([n / hz * speed_mps, 0])) for n in range(len(seen))]
    epochs["lat_deg"], epochs["lon_deg"] = np.transpose(places)
    epochs["context"] = [context for context, _ in seen]
    epochs["sigma_enu_m"] = [[sigma_m] for _, sigma_m in seen]
    epochs["speed_mps"], epochs["has_gnss"] = speed_mps, has_gnss
    folder.mkdir()
    with block_writer(folder / RAYS) as write:
        for start in range(0, len(seen), BLOCK_EPOCHS):
            write(Block(epochs[start : start + BLOCK_EPOCHS], np.empty(0, RAY)))
    return folder


def mapped(*runs):
    path = runs[0] / "context.tif"
    write_context_map(path, *map_runs([run / RAYS for run in runs]))
    return read_context_map(path)


def at(context_map, east_m, north_m=0.0, home=HOME):
    place = Plane(*home).to_geodetic(np.array([east_m, north_m]))
    row, column = np.floor(context_map.grid.cell(*place)).astype(int).tolist()
    return dict(zip(BANDS, context_map.read(Patch(row, column, 1, 1)).ravel(), strict=True))


def everywhere(folder, context):
    return mapped(save_run(folder, [(context, 1.0)] * 50))


def classify(context_map, epochs, *, east_m=100.0, hpl_m=3.0, climb_mps=0.0, **config):
    classifier, contexts = ContextClassifier(Config(**config), context_map), []
    place = Plane(*HOME).to_geodetic(np.array([east_m, 0]))
    for utc_s, indicators in enumerate(epochs):
        where = Whereabouts(utc_s - 1.0, *place, climb_mps * utc_s, hpl_m, np.zeros(3), 0.1)
        classifier.add_whereabouts(where)
        contexts.append(classifier.add_indicators(replace(indicators, utc_s=float(utc_s))))
    return contexts


def probabilities(contexts):
    return np.array([context.probabilities for context in contexts])


def test_the_command_writes_a_geotiff_that_any_gis_reads(tmp_path):
    run, out = save_run(tmp_path / "run"), tmp_path / "maps/context.tif"
    assert "urban_canyon" in ctxnav("map", "context", run, "--out", out).stdout
    with rasterio.open(out) as dataset:
        assert dataset.descriptions == (*LABELS, "gnss_error_m", "confidence")
        assert (dataset.profile["tiled"], dataset.profile["compress"]) == (True, "deflate")
        places = [
            Plane(*HOME).to_geodetic(np.array(p))[::-1] for p in ((99, 0), (999, 0), (99, 40))
        ]
        in_open, in_canyon, aside = dataset.sample(places)
        known = dataset.read(masked=True)[CONTEXTS].sum(axis=0).compressed()
    assert in_open[CONTEXTS] == pytest.approx(OPEN)
    assert in_canyon[CONTEXTS] == pytest.approx(CANYON)
    assert (in_open[ERROR], in_canyon[ERROR]) == pytest.approx((1.0, 9.9), abs=0.05)
    assert np.isnan(aside).all()
    assert set(known) == {1}
    (run / "trajectory.csv").write_text("utc_s")
    (config := tmp_path / "robot.yaml").write_text("platform: ground")
    for kept in (run / RAYS, run / "trajectory.csv", config):
        refused = ctxnav("map", "context", run, "--config", config, "--out", kept)
        assert (refused.returncode, "would be overwritten" in refused.stderr) == (1, True)


def test_a_pass_counts_by_its_length_and_not_by_its_epochs(tmp_path):
    fast = save_run(tmp_path / "fast", [(OPEN, 1.0)] * 20, speed_mps=25.0)
    slow = save_run(tmp_path / "slow", [(CANYON, 1.0)] * 2000, hz=10, speed_mps=2.0)
    alone = mapped(fast)
    assert all(at(alone, east_m)["confidence"] > 0.5 for east_m in range(50, 400, 3))
    assert at(mapped(slow, fast), 212)["open_sky"] == pytest.approx(0.5, abs=0.12)


def test_a_place_without_gnss_is_the_worst(tmp_path):
    indoors = everywhere(tmp_path / "a", distribution({C.DEEP_INDOOR: 1}))
    silent = mapped(save_run(tmp_path / "b", has_gnss=np.arange(300) < 50))
    assert at(indoors, 100)["gnss_error_m"] == at(silent, 400)["gnss_error_m"] == 50


def test_a_run_does_not_blame_its_vague_start_on_the_place(tmp_path):
    settling = [(OPEN, max(15.0 - n, 0.7)) for n in range(100)]
    context_map = mapped(save_run(tmp_path / "run", settling))
    assert at(context_map, 20)["gnss_error_m"] == pytest.approx(1, abs=0.05)


def test_a_map_may_straddle_the_date_line(tmp_path):
    home = (-16.8, 179.995)
    context_map = mapped(save_run(tmp_path / "run", home=home))
    assert context_map.grid.columns < 400
    assert at(context_map, 100, home=home)["open_sky"] == 1
    assert at(context_map, 1000, home=home)["urban_canyon"] == 1


def test_runs_that_cannot_make_a_map_say_why(tmp_path):
    with pytest.raises(InputError, match=r"context\.enabled=true"):
        mapped(save_run(tmp_path / "baseline", [(OPEN * np.nan, 1.0)] * 9))
    with pytest.raises(InputError, match="span 223 km"):
        mapped(save_run(tmp_path / "here"), save_run(tmp_path / "there", home=(62.0, 11.0)))


def test_the_cost_grid_lies_in_the_frame_of_any_datum(tmp_path):
    context_map = mapped(save_run(tmp_path / "run"))
    datum = Plane(*HOME).to_geodetic(np.array([-3000.0, 5000.0]))
    cost, cell_m, west_m, south_m = context_map.cost_grid(*datum)

    def cost_at(*point_m):
        east_m, north_m = Plane(*datum).from_geodetic(*Plane(*HOME).to_geodetic(np.array(point_m)))
        return cost[int((north_m - south_m) / cell_m), int((east_m - west_m) / cell_m)]

    assert [cost_at(100, 0), cost_at(1100, 0), cost_at(100, 16), cost_at(100, -16)] == [
        0,
        53,
        -1,
        -1,
    ]
    assert cost.dtype == np.int8
    assert context_map.cost_grid(10.0, 10.0).cost.tolist() == [[-1]]
    assert context_map.cost_grid(-60.0, -169.0).cost.max() == -1
    # Nav2 would not plan through 99 or 100.
    lost = mapped(save_run(tmp_path / "lost", has_gnss=False))
    assert lost.cost_grid(*HOME).cost.max() == 90


def test_other_files_are_refused(tmp_path):
    good = tmp_path / "run/context.tif"
    mapped(save_run(good.parent))
    cv2.imwrite(str(tmp_path / "photo.tif"), np.zeros((8, 8), np.uint8))
    (tmp_path / "virtual").write_text('<VRTDataset rasterXSize="1" rasterYSize="1"/>')
    (tmp_path / "cut").write_bytes(good.read_bytes()[:-100])
    for name in ("newer", "projected"):
        (tmp_path / name).write_bytes(good.read_bytes())
    with rasterio.open(tmp_path / "newer", "r+") as dataset:
        dataset.update_tags(CTXNAV_CONTEXT_MAP="2")
    with rasterio.open(tmp_path / "projected", "r+") as dataset:
        dataset.crs = "EPSG:32632"
    causes = {"none": "no such file", "photo.tif": "no context map", "virtual": "no GeoTIFF"}
    causes |= {"cut": "cut short", "newer": "version '2'", "projected": "EPSG:4326"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_context_map(tmp_path / name)


def test_the_prior_settles_what_gnss_cannot(tmp_path, lap):
    lake = everywhere(tmp_path / "lake", distribution({C.WATER: 1}))
    assert classify(None, [lap[30]] * 9)[-1].label is C.OPEN_SKY
    assert classify(lake, [lap[30]] * 9)[-1].label is C.WATER
    assert classify(None, [FIX] * 9)[-1].label is C.UNKNOWN
    assert classify(lake, [FIX] * 9)[-1].label is C.WATER


def test_the_prior_fades_with_a_vague_position_and_with_height(tmp_path):
    canyon = everywhere(tmp_path / "run", CANYON)
    sure, vague, lost = (
        classify(canyon, [FIX], hpl_m=hpl_m)[0].probabilities @ CANYON for hpl_m in (3, 60, 200)
    )
    assert sure > 0.5 > 0.25 > vague > lost == 0
    climb = classify(canyon, [FIX] * 9, climb_mps=5.0, platform="aerial")
    assert (climb[0].label, climb[-1].label) == (C.URBAN_CANYON, C.UNKNOWN)


@pytest.mark.parametrize("claim", [C.DEEP_INDOOR, C.URBAN_CANYON, C.DENSE_FOREST, C.OPEN_SKY])
def test_a_wrong_map_locks_nothing_out_and_yields_to_evidence(tmp_path, lap, claim):
    plain = classify(None, lap)
    misled = classify(everywhere(tmp_path / "run", distribution({claim: 1})), lap)
    assert probabilities(misled)[:, INDOOR] == pytest.approx(probabilities(plain)[:, INDOOR])
    assert probabilities(misled).sum(axis=1) == pytest.approx(1)
    assert [c.policy.weight for c in misled] == pytest.approx([c.policy.weight for c in plain])
    assert (misled[30].label, misled[120].label) == (C.OPEN_SKY, C.URBAN_CANYON)


def test_maps_of_runs_that_used_a_wrong_map_forget_it(tmp_path, lap):
    belief = CANYON
    for generation in range(3):
        context_map = everywhere(tmp_path / str(generation), belief)
        belief = classify(context_map, [lap[30]] * 10)[-1].probabilities
    assert belief @ CANYON < 0.02


def test_a_map_that_keeps_disagreeing_is_ignored_and_named(tmp_path, lap, caplog):
    epochs = [lap[30]] * 60 + [FIX] * 20
    misled = probabilities(classify(everywhere(tmp_path / "run", CANYON), epochs))
    assert misled[50:] == pytest.approx(probabilities(classify(None, epochs))[50:])
    assert ["context.tif disagrees" in line for line in caplog.messages] == [True]


def test_a_fix_that_flatters_itself_does_not_discredit_the_map(tmp_path, caplog):
    flattering = [replace(FIX, fix_sigma_m=0.4)] * 600
    assert classify(everywhere(tmp_path / "run", CANYON), flattering)[-1].label is C.URBAN_CANYON
    assert not caplog.messages


def test_a_map_that_nothing_can_check_does_not_weigh_the_fix(tmp_path):
    plain, aided = (classify(m, [FIX] * 9)[-1] for m in (None, everywhere(tmp_path / "run", OPEN)))
    assert (aided.label, aided.policy) == (C.OPEN_SKY, plain.policy)


def test_no_map_vouches_for_a_jumping_fix(tmp_path):
    jumping = [replace(FIX, fix_jump_m=10.0)] * 9
    plain = probabilities(classify(None, jumping))
    assert probabilities(classify(everywhere(tmp_path / "a", OPEN), jumping)) == pytest.approx(
        plain
    )
    assert classify(everywhere(tmp_path / "b", CANYON), jumping)[-1].label is C.URBAN_CANYON


def test_a_jammed_receiver_does_not_look_healthy(tmp_path):
    silence = [GnssIndicators(0.0)] * 5
    mapped_open = classify(everywhere(tmp_path / "run", OPEN), silence)
    assert (probabilities(mapped_open) == probabilities(classify(None, silence))).all()


def test_a_map_of_another_place_says_so_once_and_changes_nothing(tmp_path, lap, caplog):
    context_map = everywhere(tmp_path / "run", CANYON)
    with caplog.at_level(logging.WARNING):
        classify(context_map, [lap[120]] * 40)
        assert not caplog.messages
        away = classify(context_map, lap[:40], east_m=9000.0)
    assert ["does not cover the track at 59.9999" in line for line in caplog.messages] == [True]
    assert (probabilities(away) == probabilities(classify(None, lap[:40]))).all()


def test_a_building_map_speaks_only_of_its_satellites_and_only_while_fresh(lap):
    epoch = replace(lap[120], utc_s=100.0)
    row = int(np.nanargmax(epoch.cn0_dbhz))

    def line_of_sight(utc_s, problem=""):
        classifier = ContextClassifier(Config())
        classifier.add_map_view(
            MapView(utc_s, problem, ("X99", epoch.sats[row]), np.array([1.0, 0.0]))
        )
        return classifier.add_indicators(epoch).los_probability

    fresh, stale = line_of_sight(99.0), line_of_sight(98.0)
    assert fresh[row] < stale[row]
    assert np.delete(fresh, row) == pytest.approx(np.delete(stale, row))
    assert (line_of_sight(100.0, "suspended") == stale).all()
