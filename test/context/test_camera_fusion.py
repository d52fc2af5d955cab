"""The classifier with any subset of GNSS, sky and scene."""

from dataclasses import replace
from itertools import cycle, islice, repeat

import numpy as np
import pytest
from sky_frames import with_sky

from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.io.formats.time_order import merge_streams
from ctxnav_ros.measurements import Camera, Frame
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.results import SCENES, SceneView, SkyView
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario
from training.gnss.data import Receiver, indicate, read_epochs

LAP = indicate(Drive(Scenario(seed=3, duration_s=121, imu_hz=0, wheel_hz=0)).measurements())
OPEN, CANYON = LAP[30], LAP[120]
FIX = GnssIndicators(0.0, has_fix=True, fix_sigma_m=2.5, fix_jump_m=0.3)
NOTHING_HEARD = GnssIndicators(0.0, has_satellites=True)


def sky(factor, highest_deg, vegetation, sats=(), los=0.5, foliage=0.0):
    rows = np.full(len(sats), los), np.full(len(sats), foliage)
    return SkyView(0.0, "", 0.95, factor, np.full(12, highest_deg), vegetation, 0.0, sats, *rows)


def scene(name):
    return SceneView(0.0, "", np.where(np.array(SCENES) == name, 0.88, 0.03))


def context_after(indicators, *views, age_s=0.0):
    classifier = ContextClassifier(Config())
    for utc_s in range(1, 7):
        for view in views:
            add = classifier.add_sky if isinstance(view, SkyView) else classifier.add_scene
            add(replace(view, utc_s=utc_s - age_s))
        if indicators:
            context = classifier.add_indicators(replace(indicators, utc_s=utc_s))
    return context if indicators else classifier.tick(utc_s)


VIEWS = {
    "open_sky": (sky(0.92, 8, 0.6), scene("open")),
    "suburban": (sky(0.66, 33, 0.3), scene("urban")),
    "dense_urban": (sky(0.4, 55, 0.1), scene("urban")),
    "urban_canyon": (sky(0.2, 78, 0.0), scene("urban")),
    "light_indoor": (sky(0.08, 90, 0.0), scene("indoor")),
    "deep_indoor": (sky(0.0, 90, 0.0), scene("indoor")),
    "light_forest": (sky(0.5, 50, 0.9), scene("forest")),
    "dense_forest": (sky(0.1, 82, 0.95), scene("forest")),
    "water": (sky(0.92, 8, 0.6), scene("water")),
}


@pytest.mark.parametrize("label", VIEWS)
def test_the_cameras_alone_name_each_context(label):
    assert context_after(None, *VIEWS[label]).label == label
    if label != "water":
        assert context_after(None, VIEWS[label][0]).label == label


@pytest.mark.parametrize("gnss", [OPEN, FIX, None], ids=["signals", "fix", "silent"])
def test_only_the_forward_camera_tells_water_from_open_land(gnss):
    wide_open = VIEWS["water"][0]
    assert context_after(gnss, wide_open).label == "open_sky"
    assert context_after(gnss, scene("water")).label == "water"
    assert context_after(gnss, wide_open, scene("water")).label == "water"


def test_a_shore_seen_from_a_canyon_is_no_water():
    assert context_after(CANYON, scene("water")).label != "water"


def test_a_sky_camera_gives_a_bare_fix_its_context():
    assert context_after(FIX).label == "unknown"
    assert context_after(FIX, VIEWS["urban_canyon"][0]).label == "urban_canyon"


@pytest.mark.parametrize("gnss", [FIX, replace(FIX, fix_jump_m=10.0), None])
def test_cameras_that_nothing_checks_may_widen_the_fix_and_never_tighten_it(gnss):
    plain = context_after(gnss).policy
    for views in VIEWS.values():
        advised = context_after(gnss, *views).policy
        assert advised.fix_scale >= plain.fix_scale
        assert advised.weight <= plain.weight
    assert context_after(gnss, *VIEWS["urban_canyon"]).policy.fix_scale > 1.2 * plain.fix_scale


def test_without_cn0_a_mask_can_hide_a_satellite_and_cannot_vouch_for_one():
    deaf = replace(CANYON, reference_cn0_dbhz=np.nan)
    plain = context_after(deaf).los_probability
    shown = context_after(deaf, sky(0.92, 8, 0.6, CANYON.sats, los=1.0)).los_probability
    assert shown == pytest.approx(plain)
    hidden = context_after(deaf, sky(0.2, 78, 0.0, CANYON.sats, los=0.0)).los_probability
    assert (hidden < plain)[plain > 0].all()


@pytest.mark.parametrize("gnss", [OPEN, FIX], ids=["signals", "fix"])
def test_cameras_that_see_a_roof_cannot_lock_good_gnss_out(gnss):
    assert context_after(gnss, *VIEWS["deep_indoor"]).policy.weight > 0.99


def test_cameras_that_see_a_roof_cannot_lock_out_the_weak_fixes_of_a_real_street(data_dir):
    epochs = Receiver(systems="G").hears(islice(read_epochs(data_dir / "gnss/whampoa_m8t"), 300))
    alone, misled = ContextClassifier(Config()), ContextClassifier(Config())
    roof, room = VIEWS["deep_indoor"]
    lost = 0
    for indicators in indicate(epochs):
        misled.add_sky(replace(roof, utc_s=indicators.utc_s))
        misled.add_scene(replace(room, utc_s=indicators.utc_s))
        weights = [each.add_indicators(indicators).policy.weight for each in (alone, misled)]
        lost += indicators.has_fix and weights[0] > 0.5 > weights[1]
    assert lost <= 1


def test_a_frozen_stream_does_not_carry_the_open_sky_into_the_tunnel():
    scenario = Scenario(seed=2, gnss="fix", duration_s=210, imu_hz=0, sky_hz=0.5)
    measurements = list(Drive(scenario).measurements())
    picture = next(m for m in measurements if isinstance(m, Frame)).fetch()
    stuck = (replace(m, fetch=lambda: picture) if isinstance(m, Frame) else m for m in measurements)
    steps = list(Pipeline(Config()).run(stuck))
    assert steps[2].sky.view.problem == ""
    assert steps[204].sky.view.problem == "frozen"
    assert steps[204].context.label == "deep_indoor"


def test_a_deaf_receiver_under_a_visible_sky_is_not_indoors():
    assert context_after(NOTHING_HEARD).label == "deep_indoor"
    assert context_after(NOTHING_HEARD, VIEWS["open_sky"][0]).label == "open_sky"


@pytest.mark.parametrize("gnss", [CANYON, FIX, None], ids=["signals", "fix", "silent"])
def test_stale_abstaining_and_suspended_cameras_give_no_evidence(gnss):
    views = sky(0.9, 5, 0.5, CANYON.sats, los=1.0), scene("water")
    alone = context_after(gnss)
    for mute in (
        context_after(gnss, *views, age_s=3.0),
        context_after(gnss, *(replace(view, problem="dark") for view in views)),
        context_after(gnss, replace(views[0], problem="suspended")),
    ):
        assert mute.probabilities.tolist() == alone.probabilities.tolist()
        assert mute.los_probability.tolist() == alone.los_probability.tolist()


def test_sky_and_signal_evidence_combine_per_satellite():
    def los(age_s=0.0, indicators=CANYON, **says):
        view = sky(0.2, 78, 0.0, CANYON.sats[1:], **says)
        return context_after(indicators, view, age_s=age_s).los_probability

    neutral, clear, hidden = los(), los(los=1.0), los(los=0.0)
    heard = np.flatnonzero(CANYON.cn0_dbhz > 0)[1:]
    assert (hidden[heard] < neutral[heard]).all()
    assert (neutral[heard] < clear[heard]).all()
    assert hidden[0] == neutral[0]  # the frame does not list it
    assert not clear[CANYON.cn0_dbhz == 0].any()
    assert np.ptp(hidden[heard]) > 0.2  # the signals still count

    weak = heard[neutral[heard] < 0.3]
    assert len(weak) > 0
    assert (los(los=0.7, foliage=1.0)[weak] > los(los=0.7)[weak]).all()
    assert (los(2.0, los=0.0)[heard] > hidden[heard]).all()
    assert los(2.0, replace(CANYON, speed_mps=0.0), los=0.0) == pytest.approx(hidden, abs=0.02)


def test_rendered_frames_name_the_zones_for_a_bare_fix():
    drive = Drive(Scenario(seed=2, gnss="fix", imu_hz=0, wheel_hz=0, sky_hz=0.5))
    steps = with_sky(drive, Config())
    assert "frozen" not in {step.sky.view.problem for step in steps if step.sky}
    labels = [step.context.label for step in steps]
    assert labels[20] == "open_sky"
    assert labels[70] in ("urban_canyon", "dense_urban")
    assert labels[170] == "dense_forest"
    assert labels[204] == "deep_indoor"


@pytest.mark.parametrize(("photos", "label"), [("water", "water"), ("open", "open_sky")])
def test_real_photos_tell_water_from_land_under_the_same_signals(data_dir, photos, label):
    scenario = Scenario(duration_s=40, imu_hz=0, wheel_hz=0)
    files = sorted((data_dir / "scenes/scene15" / photos).iterdir())
    stamps_s = scenario.start_utc_s + np.arange(0, 40, 0.5)
    frames = map(Frame, stamps_s, repeat(Camera.FRONT), cycle(file.read_bytes for file in files))
    steps = Pipeline(Config()).run(merge_streams([Drive(scenario).measurements(), frames]))
    assert np.mean([step.context.label == label for step in steps]) > 0.8


def test_rendered_frames_sharpen_the_lines_of_sight():
    def brier(sky_hz):
        drive = Drive(Scenario(seed=2, start_s=35, duration_s=95, imu_hz=0, sky_hz=sky_hz))
        errors = []
        for context in (step.context for step in with_sky(drive, Config())):
            direct = np.isin(context.sats, list(drive.direct_sats(context.utc_s)))
            errors += list((context.los_probability - direct)[context.los_probability > 0])
        return np.mean(np.square(errors))

    assert brier(1) < 0.7 * brier(0)
