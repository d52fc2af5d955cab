"""The image circle is found whatever the corners and the framing, and stays put."""

import cv2
import numpy as np
import pytest

from ctxnav_ros.vision.images import image_files, read_image
from ctxnav_ros.vision.sky.circle import Circle, CircleTracker
from ctxnav_ros.vision.sky.segmentation import Grid


def frame(size, circle, corners=0, glow=0, seed=0):
    """A textured disc in which black and white blocks reach the rim, as trees and sky do."""
    rng = np.random.default_rng(seed)
    levels = rng.choice([0, 90, 130, 170, 255], (12, 16), p=[0.1, 0.3, 0.2, 0.3, 0.1])
    image = cv2.resize(levels.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST).astype(float)
    rows, columns = np.mgrid[: size[1], : size[0]]
    beyond = np.hypot(columns - circle[0], rows - circle[1]) / circle[2] - 1
    image[beyond > 0] = corners + glow * np.exp(-beyond[beyond > 0] / 0.15)
    image += rng.normal(0, 2, image.shape)
    return cv2.cvtColor(image.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def assert_is(found, circle):
    assert found.found
    assert (found.x_px, found.y_px, found.radius_px) == pytest.approx(circle, abs=0.01 * circle[2])


@pytest.mark.parametrize("corners", [0, 16, 255])
@pytest.mark.parametrize(
    ("size", "circle"),
    [
        ((512, 512), (255.5, 255.5, 255)),
        ((960, 540), (600, 250, 240)),
        ((960, 540), (480, 270, 430)),
        ((640, 480), (230, 260, 300)),
        ((640, 480), (320, 240, 360)),
    ],
    ids=["fitted", "off_centre", "cropped", "cropped_on_three_sides", "only_corners"],
)
def test_the_circle_is_found(size, circle, corners):
    assert_is(CircleTracker().update(frame(size, circle, corners)), circle)


def test_a_glow_and_a_time_stamp_beyond_the_rim_do_not_widen_it():
    image = frame((640, 480), (320, 240, 200), glow=30)
    cv2.putText(image, "2024-05-01 12:00:00", (10, 25), 0, 0.7, (255, 255, 255), 2)
    assert_is(CircleTracker().update(image), (320, 240, 200))


def test_a_frame_without_a_rim_gets_the_circle_through_its_corners():
    image = frame((640, 480), (320, 240, 900))
    assert CircleTracker().update(image) == Circle(319.5, 239.5, 400, found=False)


def test_the_circle_holds_through_darkness_and_one_odd_frame():
    tracker, circle = CircleTracker(), (330, 230, 200)
    for seed in range(4):
        tracker.update(frame((640, 480), circle, seed=seed))
    assert_is(tracker.update(np.zeros((480, 640, 3), np.uint8)), circle)
    assert_is(tracker.update(frame((640, 480), (300, 240, 150))), circle)


def test_the_circle_is_dropped_when_the_size_changes_or_the_corners_show_something():
    tracker = CircleTracker()
    for _ in range(3):
        tracker.update(frame((640, 480), (330, 230, 200)))
    assert_is(tracker.update(frame((320, 240), (165, 115, 100))), (165, 115, 100))
    assert not tracker.update(frame((320, 240), (165, 115, 900))).found


def test_real_fisheye_frames_have_a_circle_and_ordinary_photos_have_none(data_dir):
    for path in image_files(data_dir / "sky/beijing_fisheye/images")[::5]:
        assert_is(CircleTracker().update(read_image(path)), (255.5, 255.5, 256))
    for path in image_files(data_dir / "sky/skyfinder/images"):
        assert not CircleTracker().update(read_image(path)).found, path


@pytest.mark.parametrize("radius_px", [150, 900])
def test_a_spot_lands_on_the_grid_where_the_geometry_says(radius_px):
    grid = Grid(Circle(1000.3, 520.8, radius_px), (1920, 1080), 384)
    spot = np.array([1070.0, 450.0])
    image = cv2.circle(np.zeros((1080, 1920), np.uint8), (1070, 450), 20, 255, cv2.FILLED)

    def centre(levels):
        moments = cv2.moments(levels)
        return moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]

    cells = grid.sample(image)
    assert centre(cells) == pytest.approx(grid.to_grid(spot), abs=0.1)
    assert centre(grid.spread(cells, cv2.INTER_LINEAR, 0)) == pytest.approx(spot, abs=0.3)
    assert grid.to_image(grid.to_grid(spot)) == pytest.approx(spot)
