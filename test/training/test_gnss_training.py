"""Both GNSS models, trained by their commands on a folder such as a user would label."""

import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from command_line import CHECKOUT

from benchmarks.context.classifier import context_figures
from benchmarks.writers.tables import save_drive
from ctxnav_ros.config import Config, ContextConfig
from ctxnav_ros.context.line_of_sight import SignalModel
from ctxnav_ros.errors import CtxnavError, InputError
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario
from training import context, line_of_sight
from training.gnss import data as gnss_data
from training.model_file import model_output


def scenario(seed):
    return Scenario(seed=seed, duration_s=184, imu_hz=0, wheel_hz=0)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    data = tmp_path_factory.mktemp("labelled")
    for seed, name in enumerate(["monday_rover", "tuesday_rover"]):
        folder = data / "gnss" / name
        save_drive(scenario(seed), folder)
        drive = Drive(scenario(seed))
        rows = [f"{e.utc_s},{drive.truth_at(e.utc_s).context}" for e in drive.measurements()]
        (folder / "truth_context.csv").write_text("\n".join(["utc_s,context", *rows]))
    return data


def train(name, *arguments):
    command = [sys.executable, "-m", f"training.{name}", *map(str, arguments)]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)


def test_a_context_model_recognises_the_run_that_it_did_not_see(data, tmp_path):
    out = tmp_path / "own.onnx"
    done = train("context", data, "--out", out, "--leave-out", "tuesday")
    assert done.stdout == f"{out}: trained on monday_rover, simulator\n"
    config = Config(context=ContextConfig(model=str(out)))
    figures = context_figures(data / "gnss" / "tuesday_rover", config)
    assert figures["scores"]["balanced_accuracy"] > 0.85


def test_line_of_sight_is_learned_from_a_true_track_alone_and_repeatably(data, tmp_path):
    first, second = tmp_path / "first.onnx", tmp_path / "second.onnx"
    assert train("line_of_sight", data, "--out", first).returncode == 0
    assert train("line_of_sight", data, "--out", second).returncode == 0
    assert first.read_bytes() == second.read_bytes()
    model, drive = SignalModel(ContextConfig(line_of_sight_model=str(first))), Drive(scenario(9))
    right = [
        (probability > 0.5) == (sat in drive.direct_sats(epoch.utc_s))
        for epoch in gnss_data.indicate(drive.measurements())[100:130:3]
        for sat, probability in zip(epoch.sats, model.direct(epoch), strict=True)
        if probability > 0
    ]
    assert np.mean(right) > 0.85


def test_a_misspelt_drive_is_refused_rather_than_trained_on(data, tmp_path):
    with pytest.raises(InputError, match="teusday"):
        line_of_sight.RECIPE.main(data, tmp_path / "own.onnx", ["teusday"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["aerial", "context", "line_of_sight", "places", "scene", "sky"])
def test_only_a_model_that_was_trained_here_is_replaced_without_force(name, tmp_path):
    out = shutil.copy(CHECKOUT / f"ctxnav_ros/models/{name}.onnx", tmp_path / "own.onnx")
    model_output(out)
    model = onnx.load(out)
    model.graph.input[0].name = "input"
    onnx.save(model, out)
    with pytest.raises(CtxnavError, match="did not write it as a model"):
        context.RECIPE.main(tmp_path, out)
    with pytest.raises(InputError, match="has no"):  # so it went on to read the data
        context.RECIPE.main(tmp_path, out, force=True)


@pytest.mark.parametrize("recipe", [context.RECIPE, line_of_sight.RECIPE])
def test_a_folder_without_labels_is_refused(tmp_path, recipe):
    with pytest.raises(InputError, match="has no"):
        recipe.main(tmp_path, tmp_path / "own.onnx")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("utc_s,context\n1,woods", "woods"),
        ("t,context\n1,trees", "utc_s"),
        ("utc_s,context\nnoon,trees", "noon"),
    ],
)
def test_a_bad_label_file_is_named(tmp_path, text, cause):
    (path := tmp_path / "truth_context.csv").write_text(text)
    with pytest.raises(InputError, match=f"truth_context.csv: .*{cause}"):
        gnss_data.context_labels(path)


def test_a_label_table_sorted_by_satellite_gives_whole_epochs_in_time_order(tmp_path):
    rows = [f"{utc_s},{sat},40,50,60,1" for sat in ("G01", "G02") for utc_s in (11, 10)]
    path = tmp_path / "labels.csv"
    path.write_text("\n".join(["utc_s,sat,cn0_dbhz,elevation_deg,azimuth_deg,los", *rows]))
    epochs, _ = gnss_data.labelled_signals(path)
    assert [(each.utc_s, each.view.sats) for each in epochs] == [
        (10, ("G01", "G02")),
        (11, ("G01", "G02")),
    ]
