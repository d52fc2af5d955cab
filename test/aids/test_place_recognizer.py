import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from place_routes import FRAMES, PLANE, START_S, STEP_M, database, describer, images, looks, spot

from benchmarks.places.recognition import in_a_row
from benchmarks.places.walk import PhotographedWalk
from ctxnav_ros.aids.places.matcher import PlaceMatcher
from ctxnav_ros.aids.places.recognizer import PlaceRecognizer
from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.errors import ConfigError, InputError
from ctxnav_ros.maps.atlas import Atlas
from ctxnav_ros.measurements import Camera, Frame
from ctxnav_ros.models import onnx_file
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.results import ContextLabel, MotionState, Whereabouts
from ctxnav_ros.vision.images import image_files, read_image


def frame(image, elapsed_s):
    return Frame(START_S + elapsed_s, Camera.FRONT, lambda: image)


def aids_of(recognizer, pictures, believed=lambda _: None):
    """Return each frame's aid. `believed(index)` is the localizer's position."""
    aids = []
    for index, image in enumerate(pictures):
        if place := believed(index):
            utc_s = START_S + index / 2
            recognizer.add_whereabouts(Whereabouts(utc_s, *place, 400.0, 3.0, np.zeros(3), 0.1))
        aids.append(recognizer.add_frame(frame(image, index / 2)))
    return aids


def matched(places, seen):
    matcher = PlaceMatcher(places)
    matches = [matcher.add(look) for look in seen]
    return np.array([m.place for m in matches]), np.array([m.accepted for m in matches])


def test_a_second_pass_is_placed_within_its_stated_error():
    recognizer = PlaceRecognizer(Config(), database())
    aids = aids_of(recognizer, images(1))
    assert aids[:2] == [None, None]
    assert sum(aid is not None for aid in aids) > 0.7 * FRAMES
    for index, aid in enumerate(aids):
        if aid:
            error_m = PLANE.from_geodetic(aid.lat_deg, aid.lon_deg) - [STEP_M * index, 0]
            assert math.hypot(*error_m) < math.sqrt(aid.cov_en_m2[0, 0]) < 1.5
            assert aid.height_m == 400


def test_another_corridor_of_the_same_building_is_not_accepted():
    assert not matched(database(), looks(1, corridor=4))[1].any()


def test_a_view_that_the_database_has_in_two_places_is_not_accepted():
    places, accepted = matched(database(0.0, 100.0), looks(1))
    assert np.mean(np.abs(places % FRAMES - np.arange(FRAMES)) <= 2) > 0.9
    assert not accepted.any()


def test_two_passes_of_one_route_in_a_database_vote_together():
    assert matched(database(0.0, 0.3), looks(1))[1].mean() > 0.7


@pytest.mark.parametrize(
    "order",
    [
        np.arange(FRAMES)[::-1],
        np.arange(0, FRAMES, 3),
        np.arange(FRAMES).repeat(3),
        np.r_[25:40, :15],
    ],
    ids=["reversing", "fast", "stop and go", "carried elsewhere"],
)
def test_the_pace_of_the_mapping_pass_does_not_matter(order):
    places, accepted = matched(database(), [looks(1)[index] for index in order])
    assert accepted.mean() > 0.4
    assert np.abs(places - order)[accepted].max() <= 2


def test_sightings_of_one_place_count_once():
    recognizer = PlaceRecognizer(Config(), database())
    aids = aids_of(recognizer, images(1)[:20] + [images(1)[19], images(2)[19]] * 6)
    assert all(aids[19:])
    assert sum(aid.novelty for aid in aids[:20] if aid) > 2
    assert sum(aid.novelty for aid in aids[20:]) < 0.3


def test_the_camera_alone_holds_a_position_through_a_stop():
    pictures = images(1)[:20:2] + [images(1)[20]] * 25
    frames = [frame(image, second) for second, image in enumerate(pictures)]
    steps = list(Pipeline(Config(), Atlas(places=database())).run(frames))
    pose = steps[-1].estimate.pose
    assert math.dist(PLANE.from_geodetic(pose.lat_deg, pose.lon_deg), (20 * STEP_M, 0)) < 1
    sighting_m = 3 * math.sqrt(steps[-1].aids[0].cov_en_m2[0, 0])
    assert 0.8 * sighting_m < pose.hpl_m < 2 * sighting_m


def test_a_match_outside_the_bound_needs_more_frames_but_is_not_locked_out():
    def first_aid(north_m):
        recognizer = PlaceRecognizer(Config(), database())
        aids = aids_of(recognizer, images(1)[:16], lambda index: spot(index, north_m))
        return next(index for index, aid in enumerate(aids) if aid)

    assert first_aid(0.0) < first_aid(50.0)


def test_a_dark_or_frozen_camera_gives_no_position():
    recognizer = PlaceRecognizer(Config(), database())
    assert aids_of(recognizer, images(1)[:20])[-1]
    assert recognizer.add_frame(frame(images(1)[20] // 12, 10)) is None
    assert recognizer.status == "dark"
    for second in range(11, 17):
        recognizer.add_motion(MotionState(START_S + second, False, False, 5.0))
        aid = recognizer.add_frame(frame(images(1)[20], second))
    assert (aid, recognizer.status) == (None, "frozen")


@pytest.mark.parametrize(("label", "expected"), [("open_sky", 5), ("deep_indoor", 20)])
def test_the_context_decides_how_many_frames_are_fetched(label, expected):
    recognizer, fetched = PlaceRecognizer(Config(), database()), []
    context = ContextClassifier(Config()).tick(START_S)
    probabilities = np.array([each == label for each in ContextLabel], float)
    for utc_s in START_S + np.arange(95) / 10:
        recognizer.add_context(replace(context, utc_s=utc_s, probabilities=probabilities))
        recognizer.add_frame(Frame(utc_s, Camera.FRONT, lambda: fetched.append(1) or images()[0]))
    assert len(fetched) == pytest.approx(expected, abs=1)


def test_a_database_from_another_model_is_named():
    with pytest.raises(InputError, match=r"corridor\.places: was built with another model \(abc\)"):
        PlaceRecognizer(Config(), replace(database(), model="abc"))


def test_a_network_for_another_job_is_named():
    scene = Path(onnx_file.__file__).with_name("scene.onnx")
    with pytest.raises(
        ConfigError, match=r"scene\.onnx: does not give a descriptor.*places\.model"
    ):
        PlaceRecognizer(Config(places={"model": str(scene)}), database())


@pytest.fixture(scope="module")
def gardens(data_dir):
    """The files and looks of the first 120 frames of each pass."""
    folders = sorted((data_dir / "places" / "gardens_point").glob("*_*"))
    files = {folder.name: image_files(folder)[:120] for folder in folders}
    seen = {name: [describer().describe(read_image(p))[0] for p in files[name]] for name in files}
    return files, seen


@pytest.mark.parametrize(("visit", "recall"), [("day_right", 0.95), ("night_right", 0.9)])
def test_a_real_route_is_recognised_and_its_unmapped_part_is_not(gardens, visit, recall):
    _, seen = gardens
    places, accepted = matched(in_a_row(seen["day_left"][:80]), seen[visit])
    assert np.mean(np.abs(places - np.arange(120))[:80] <= 2) >= recall
    assert accepted[:80].mean() > 0.5
    assert not accepted[85:].any()


def test_real_images_correct_a_simulated_walk_and_wrong_ones_do_not_lead_it_astray(gardens):
    files, seen = gardens
    walk, config = PhotographedWalk(1, 120, compass=False), Config(places={"rate_hz": 1})
    places, shown = walk.database(describer().model, seen["day_left"]), files["day_right"].copy()
    shown[60:68] = shown[10:18]  # for 12 s the camera is sure of a place 100 m back
    reckoned_m = walk.errors_and_bounds_m(config)[:, 0]
    errors_m, bounds_m = walk.errors_and_bounds_m(config, places, walk.frames(shown)).T
    assert np.linalg.norm(errors_m) < 0.5 * np.linalg.norm(reckoned_m)
    assert errors_m.max() < 8
    assert np.mean(errors_m > bounds_m) < 0.05
