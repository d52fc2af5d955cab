"""The search for the weighting constants, and what it means to leave a place out."""

import json

import numpy as np
import onnx
import pytest

from benchmarks.writers.tables import save_drive
from ctxnav_ros.config.files import load_config
from ctxnav_ros.config.weighting import WeightingConfig
from ctxnav_ros.errors import InputError
from ctxnav_ros.sim.scenario import Scenario
from training import weighting
from training.gnss.regions import PLACES
from training.held_out import SEARCHED, HeldOutModels, weighting_without

SIZE = len(weighting.RANGES)


def runs(recording, group, optimum, count, offset=0.0):
    rng = np.random.default_rng(group)
    for point in rng.uniform(-1, 1, (count, SIZE)):
        cost = offset + 0.2 * np.sum((point - optimum) ** 2) + rng.normal(0, 0.02)
        yield weighting.Run(recording, group, point, cost)


def test_the_optimum_is_found_through_noise_and_however_hard_each_stretch_is():
    optimum = np.linspace(-0.7, 0.7, SIZE)
    found = weighting.best([*runs("a", 0, optimum, 200), *runs("a", 1, optimum, 200, offset=5)])
    assert found == pytest.approx(weighting.values_at(optimum), rel=0.05)


def test_a_long_recording_has_no_more_say_than_a_short_one():
    found = weighting.best([*runs("long", 0, 0.2, 9000), *runs("short", 1, -0.2, 1500)])
    assert found == pytest.approx(weighting.values_at(np.zeros(SIZE)), rel=0.07)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    data = tmp_path_factory.mktemp("places")
    for seed, name in enumerate(["tokyo_rover", "whampoa_rover", "home_rover"]):
        scenario = Scenario(seed=seed, duration_s=65, imu_hz=0, wheel_hz=0)
        folder = save_drive(scenario, data / "gnss" / name)
    (folder / "truth_context.csv").write_text(f"utc_s,context\n{scenario.start_utc_s + 9},open_sky")
    return data


def test_the_command_gives_values_over_all_places_and_without_each(data, capsys):
    weighting.main(data, pairs=2)
    found = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert found["runs"] == 12
    assert list(found["without"]) == ["Hong Kong", "Tokyo", "Elsewhere"]
    assert WeightingConfig(**found["all"]) != WeightingConfig(**found["without"]["Tokyo"])


def test_a_folder_without_raw_signals_is_refused(tmp_path):
    with pytest.raises(InputError, match="no minute of raw signals"):
        weighting.main(tmp_path)


def test_a_held_out_model_has_seen_nothing_of_its_place(data, tmp_path):
    config = load_config(None, HeldOutModels(data, tmp_path).without("Hong Kong"))
    model = onnx.load(config.context.line_of_sight_model)
    assert model.doc_string == "Trained on home_rover, tokyo_rover"


def test_the_defaults_are_those_of_the_search_and_each_place_has_its_own():
    assert WeightingConfig().model_dump() == json.loads(SEARCHED.read_text())["all"]
    held_out = {load_config(None, weighting_without(place)).weighting for place in PLACES}
    assert len(held_out - {WeightingConfig()}) == len(PLACES)
