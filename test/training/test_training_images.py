"""What the image networks learn from: nothing that they are tested on, and labels that fit."""

import cv2
import numpy as np
import pytest

from ctxnav_ros.errors import InputError
from ctxnav_ros.vision.images import image_files, read_image
from ctxnav_ros.vision.sky.segmentation import SkyClass
from training.scene import data
from training.sky import data as sky_data
from training.sky.views import Views


def fingerprints(images):
    """Rows whose product is near 1 for copies of a photo, also in grey or at another size."""
    small = np.array([cv2.resize(i[..., 1], (16, 16), None, 0, 0, cv2.INTER_AREA) for i in images])
    rows = (small - small.mean(axis=2, keepdims=True)).reshape(len(small), -1)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture
def own_folder(tmp_path):
    """One off-centre frame whose upper half is sky."""
    disc = cv2.circle(np.zeros((300, 400), np.uint8), (230, 150), 140, 1, cv2.FILLED)
    labels = disc * (np.arange(300) < 150)[:, None].astype(np.uint8)
    image = (np.where(labels[..., None], (240, 200, 170), 70) * disc[..., None]).astype(np.uint8)
    for name, pixels in (("images", image), ("masks", labels)):
        (tmp_path / name).mkdir()
        cv2.imwrite(str(tmp_path / name / "a.png"), pixels)
    return tmp_path


def test_no_photo_of_scene15_is_trained_on_under_another_name(data_dir):
    folders = (data_dir / "scenes/scene15").iterdir()
    tested = fingerprints(read_image(path) for folder in folders for path in image_files(folder))
    trained = fingerprints(photo.image for photo in data.public_photos(data_dir))
    assert (trained @ tested.T).max() < 0.95


def test_the_fisheye_validation_split_is_not_trained_on(data_dir):
    folder = data_dir / "sky/beijing_fisheye"
    trained, tested = (
        {image.tobytes() for image, _ in sky_data.labelled(folder, held_out=held_out)}
        for held_out in (False, True)
    )
    assert (len(trained), len(tested), len(trained & tested)) == (116, 11, 0)


def test_views_of_own_frames_repeat_with_the_seed_and_keep_their_labels(own_folder):
    sources = sky_data.Sources(fisheyes=sky_data.fisheye_frames(own_folder))
    first, second = (Views(sources, np.random.default_rng(1)) for _ in range(2))
    agreements = []
    for _ in range(20):
        (image, labels), (again, _) = first.draw(), second.draw()
        assert np.array_equal(image, again)
        # The mask has two classes, so it does not say that the obstacles are "other".
        assert set(np.unique(labels)) <= {SkyClass.SKY, sky_data.NOT_SKY, sky_data.IGNORE}
        known = labels != sky_data.IGNORE
        agreements.append(np.corrcoef(image[known, 0], labels[known] == SkyClass.SKY)[0, 1])
    assert np.median(agreements) > 0.9


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros((100, 100)), "its size differs"),
        (np.full((300, 400), 128), "not a mask"),
        (np.tile(np.repeat([0, 255], 200), (300, 1)), "only 0 and 255"),
    ],
)
def test_a_wrong_mask_is_named(own_folder, mask, message):
    cv2.imwrite(str(own_folder / "masks/a.png"), mask.astype(np.uint8))
    with pytest.raises(InputError, match=message):
        sky_data.fisheye_frames(own_folder)


def test_an_unknown_scene_folder_is_named(own_folder):
    with pytest.raises(InputError, match="has images, masks; sort the images into indoor"):
        data.own_photos(own_folder)
