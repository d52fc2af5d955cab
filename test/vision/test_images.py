"""Frames as cameras and users really give them."""

import struct
import zlib

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest

from ctxnav_ros.measurements import Camera, Frame
from ctxnav_ros.vision import frames
from ctxnav_ros.vision.images import FrameError, decode_image, read_image, to_bgr


@pytest.fixture
def picture():
    """A smooth BGR image whose channels all differ."""
    rows, columns = np.mgrid[:64, :96]
    return np.dstack([255 - columns, 60 + 2 * rows, 20 + columns // 2]).astype(np.uint8)


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def assert_close(image, expected, levels=0):
    assert (image.dtype, image.shape) == (np.uint8, expected.shape)
    assert np.abs(image.astype(int) - expected)[2:-2, 2:-2].max() <= levels


@pytest.mark.parametrize(
    ("encoding", "channels"),
    [("bgr8", [0, 1, 2]), ("8UC3", [0, 1, 2]), ("rgb8", [2, 1, 0]), ("rgba8", [2, 1, 0, 1])],
)
def test_channels_come_out_as_blue_green_red(picture, encoding, channels):
    assert_close(to_bgr(picture[..., channels], encoding), picture)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("byte_order", "<>")
def test_a_16_bit_word_may_hold_fewer_bits(picture, bits, byte_order):
    words = (picture[..., 0].astype(np.uint16) << (bits - 8)).astype(f"{byte_order}u2")
    assert_close(to_bgr(words, "mono16"), picture[..., [0, 0, 0]])


def test_full_scale_alpha_does_not_darken_12_bit_colour(picture):
    words = np.dstack([picture.astype(np.uint16) << 4, np.full((64, 96), 65535, np.uint16)])
    assert_close(to_bgr(words, "bgra16"), picture)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("depth", [8, 16])
def test_a_bayer_mosaic_gives_the_colours_back(picture, pattern, depth):
    mosaic = np.zeros((64, 96), f"u{depth // 8}")
    for place, colour in enumerate(pattern):
        cells = np.s_[place // 2 :: 2, place % 2 :: 2]
        mosaic[cells] = picture[..., "bgr".index(colour)][cells]
    mosaic <<= depth - 8
    assert_close(to_bgr(mosaic, f"bayer_{pattern}{depth}"), picture, levels=2)
    assert_close(decode_image(encoded(".png", mosaic), f"bayer_{pattern}{depth}"), picture, 2)


@pytest.mark.parametrize(("encoding", "luma"), [("yuv422", 1), ("yuv422_yuy2", 0)])
def test_packed_yuv_gives_the_colour_back(encoding, luma):
    pixels = np.zeros((64, 96, 2), np.uint8)
    pixels[..., luma], pixels[:, 0::2, 1 - luma], pixels[:, 1::2, 1 - luma] = 81, 90, 240  # red
    assert_close(to_bgr(pixels, encoding), np.full((64, 96, 3), (0, 0, 255)), levels=2)


@pytest.mark.parametrize(
    ("pixels", "encoding"),
    [(np.zeros((64, 64), np.float32), "32FC1"), (np.zeros((64, 64), np.uint8), "rgb8")],
)
def test_an_unusable_encoding_is_named(pixels, encoding):
    with pytest.raises(FrameError, match=f"{encoding} with 1 channels is not supported"):
        to_bgr(pixels, encoding)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp", ".ppm", ".webp", ".jpg"])
def test_each_format_is_recognised_by_content(picture, suffix, tmp_path):
    path = tmp_path / "frame é.png"
    path.write_bytes(encoded(suffix, picture))
    assert_close(read_image(path), picture, levels=8 if suffix in (".jpg", ".webp") else 0)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_files_with_16_bits_and_alpha_give_the_plain_image(picture, suffix):
    words = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).astype(np.uint16) * 257
    assert_close(decode_image(encoded(suffix, words)), picture)


@pytest.mark.parametrize("mode", ["P", "LA", "L"])
def test_palette_and_grey_files_give_what_a_viewer_shows(picture, mode, tmp_path):
    image = PIL.Image.fromarray(picture).convert(mode)
    image.save(tmp_path / "a.png")
    assert_close(read_image(tmp_path / "a.png"), np.asarray(image.convert("RGB"))[..., ::-1])


@pytest.mark.parametrize("white", [1.0, 255.0, 4080.0])
@pytest.mark.parametrize("channels", [[1], [0, 1, 2], [0, 1, 2, 0]])
def test_a_tiff_of_floats_gives_the_plain_image(picture, channels, white):
    levels = picture[..., channels].astype(np.float32) * np.float32(white / 255)
    levels[0, :3, 0] = np.nan, np.inf, -5
    data = cv2.imencode(".tif", levels, [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1].tobytes()
    assert_close(decode_image(data), picture[..., (channels * 3)[:3]])


def test_a_tiff_with_its_makers_tags_is_read_quietly(picture, tmp_path, capfd):
    PIL.Image.fromarray(picture[..., ::-1]).save(tmp_path / "a.tif", tiffinfo={50_000: "gain 3"})
    assert_close(read_image(tmp_path / "a.tif"), picture)
    assert capfd.readouterr().err == ""


def test_a_tiff_cut_short_behind_its_tags_is_refused_quietly(picture, tmp_path, capfd):
    PIL.Image.fromarray(picture).save(tmp_path / "a.tif")
    with pytest.raises(FrameError, match="damaged"):
        decode_image((tmp_path / "a.tif").read_bytes()[:-500])
    assert capfd.readouterr().err == ""


def test_exif_orientation_does_not_turn_the_sensor(picture, tmp_path):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 6
    PIL.Image.fromarray(picture).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").shape == picture.shape


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_file_cut_short_is_refused_quietly_not_half_read(suffix, share, capfd):
    data = encoded(suffix, np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8))
    with pytest.raises(FrameError, match="damaged"):
        decode_image(data[: int(len(data) * share)])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("side", [8000, 60000])
def test_a_huge_image_is_refused_from_its_header(picture, side):
    data = bytearray(encoded(".png", picture))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(FrameError, match="limit of 50 megapixels"):
        decode_image(bytes(data))


def test_a_tiny_image_is_refused_with_its_name(tmp_path):
    cv2.imwrite(str(tmp_path / "icon.png"), np.zeros((8, 16), np.uint8))
    with pytest.raises(FrameError, match=r"icon\.png: 16 x 8 pixels is too small"):
        read_image(tmp_path / "icon.png")


def test_two_stages_share_one_fetch_of_a_frame(picture):
    contents = iter([encoded(".png", picture), encoded(".png", 255 - picture)])
    first, second = (Frame(utc_s, Camera.FRONT, contents.__next__) for utc_s in (1.0, 2.0))
    seen = [frames.pixels(frame) for frame in (first, first, second, second)]
    np.testing.assert_equal(seen, [picture, picture, 255 - picture, 255 - picture])
