"""Makes new upward views out of the labelled images: other streets, skies and cameras."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ctxnav_ros.vision.images import Image
from ctxnav_ros.vision.sky.circle import Circle
from ctxnav_ros.vision.sky.segmentation import Grid, SkyClass
from training.photometry import colour_tinted, exposed, through_a_camera
from training.sky.data import IGNORE, NOT_SKY, PHOTO_SIZE, SIDE, Pair, Sources

Lens = tuple[NDArray[np.float32], NDArray[np.float32]]  # the photo's x and y for each cell

_SIZE = (SIDE, SIDE)
_COARSE = 48  # smooth fields are made at this size, then enlarged
_Y, _X = (np.mgrid[:_COARSE, :_COARSE].astype(np.float32) + 0.5) * 2 / _COARSE - 1
_SHARES = {"fisheyes": 0.54, "streets": 0.24, "webcams": 0.05, "rooms": 0.14, "forests": 0.03}
# Blue, green and red at the zenith and at the horizon: deep, clear, hazy, overcast, storm, dusk.
_SKIES = np.array(
    [
        [(170, 80, 30), (230, 170, 120)],
        [(235, 160, 95), (245, 220, 190)],
        [(225, 200, 180), (235, 230, 225)],
        [(215, 212, 210), (175, 172, 170)],
        [(135, 120, 110), (170, 165, 160)],
        [(130, 85, 70), (130, 170, 230)],
    ],
    np.float32,
)


class Views:
    """An endless supply of labelled views on the segmenter's grid."""

    def __init__(self, sources: Sources, rng: Generator) -> None:
        self._sources, self._rng = sources, rng
        self._kinds = [kind for kind in _SHARES if getattr(sources, kind)]
        self._shares = np.array([_SHARES[kind] for kind in self._kinds])
        self._shares /= self._shares.sum()
        self._lenses = [panorama_lens(rng) for _ in range(100)]
        self._lenses += [ceiling_lens(rng) for _ in range(100)]

    def draw(self) -> Pair:
        """Return one view."""
        rng = self._rng
        kind = self._kinds[rng.choice(len(self._kinds), p=self._shares)]
        image, labels = self._view(kind)
        if kind == "fisheyes" and rng.random() < 0.25:
            # The obstacles of a second frame make a narrower street or a denser canopy.
            front, front_labels = self._view(kind)
            obstacle = _mask((front_labels != SkyClass.SKY) & (front_labels != IGNORE))
            cv2.copyTo(front, obstacle, image)
            cv2.copyTo(front_labels, obstacle, labels)
        if kind in ("fisheyes", "streets"):
            image = _repainted(image, labels, rng, new_sky=0.3 if kind == "fisheyes" else 0.25)
        if kind == "rooms" and rng.random() < 0.3:
            image = _with_ceiling(image, rng)
        if rng.random() < 0.25:
            image = _with_glare(image, rng)
        if rng.random() < 0.08:  # exposed for the street, which burns the sky out
            image = exposed(image, np.full(3, rng.uniform(1.25, 1.9)), gamma=1)
        return _framed(through_a_camera(image, rng), labels, rng)

    def _view(self, kind: str) -> Pair:
        rng, pairs = self._rng, getattr(self._sources, kind)
        pair = pairs[rng.integers(len(pairs))]
        if kind == "fisheyes":
            return _turned(pair, rng)
        return warped(pair, self._lenses[rng.integers(len(self._lenses))])


def panorama_lens(rng: Generator) -> Lens:
    """Bend a photo around the horizon, mirrored a few times, with its top at the zenith."""
    zenith_x, zenith_y = rng.normal(0, 0.15, 2)
    y, x = np.mgrid[:SIDE, :SIDE] * 2 / SIDE - 1
    turns = np.arctan2(y - zenith_y, x - zenith_x) / (2 * np.pi) + rng.random()
    across = np.abs(2 * (turns * rng.integers(1, 3) % 1) - 1)
    down = np.hypot(x - zenith_x, y - zenith_y) ** rng.uniform(1, 1.8) * rng.uniform(0.45, 0.75)
    return _lens(across, down)


def ceiling_lens(rng: Generator) -> Lens:
    """Hold a photo over the lens, with its upper part overhead and mirrored at its edges."""
    y, x = np.mgrid[:SIDE, :SIDE] * 2 / SIDE - 1
    bulge = rng.uniform(0.3, 0.6) * (1 + rng.uniform(0.2, 1.0) * (x**2 + y**2))
    place = (x + 1j * y) * bulge * np.exp(2j * np.pi * rng.random())
    return _lens(0.75 * place.real + rng.uniform(0.3, 0.7), place.imag + rng.uniform(0, 0.35))


def warped(photo: Pair, lens: Lens) -> Pair:
    """Return a photo of PHOTO_SIZE as a fisheye view."""
    image, labels = photo
    return (
        np.asarray(cv2.remap(image, *lens, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)),
        np.asarray(cv2.remap(labels, *lens, cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT)),
    )


def _lens(across: NDArray[np.float64], down: NDArray[np.float64]) -> Lens:
    x, y = across * (PHOTO_SIZE[0] - 1), down * (PHOTO_SIZE[1] - 1)
    return x.astype(np.float32), y.astype(np.float32)


def _turned(frame: Pair, rng: Generator) -> Pair:
    """Turn, mirror and zoom a fisheye frame."""
    zoom = rng.uniform(0.97, 1.04) if rng.random() < 0.45 else rng.uniform(1.04, 1.6)
    centre = ((SIDE - 1) / 2, (SIDE - 1) / 2)
    matrix = np.asarray(cv2.getRotationMatrix2D(centre, rng.uniform(0, 360), zoom), np.float64)
    matrix[:, 2] += rng.uniform(-1, 1, 2) * abs(zoom - 1) * SIDE * 0.35
    if rng.random() < 0.5:
        matrix[0] = (0, 0, SIDE - 1) - matrix[0]
    image, labels = frame
    nearest, border = cv2.INTER_NEAREST, cv2.BORDER_CONSTANT
    return (
        np.asarray(cv2.warpAffine(image, matrix, _SIZE)),
        np.asarray(cv2.warpAffine(labels, matrix, _SIZE, None, nearest, border, (IGNORE,))),
    )


def _repainted(image: Image, labels: Image, rng: Generator, new_sky: float) -> Image:
    """Change the sky and the obstacles apart, so that neither is known by its colour alone."""
    sky = _painted_sky(rng) if rng.random() < new_sky else image
    obstacles = image
    if rng.random() < 0.04:  # night: a dull glow above lit walls
        sky = exposed(_painted_sky(rng)[..., ::-1].copy(), rng.uniform(0.1, 0.5, 3) * 0.3 + 0.15, 1)
        obstacles = exposed(image, np.array([0.55, 0.8, 1.0]) * rng.uniform(0.5, 1), 1.6)
    elif rng.random() < 0.45:  # sunlit, shaded or glazed walls, and autumn leaves
        obstacles = colour_tinted(image, rng, strength=0.15)
        obstacles = exposed(obstacles, np.full(3, rng.uniform(0.5, 1.2)), rng.uniform(0.7, 1.3))
    if rng.random() < 0.1:  # plain walls
        plain = cv2.addWeighted(obstacles, 0.3, _field(rng.uniform(40, 210) + _tint(rng)), 0.7, 0)
        obstacles = np.asarray(
            cv2.copyTo(plain, _mask(labels == SkyClass.BUILDING), obstacles.copy())
        )
    if sky is obstacles:
        return image
    # A soft edge, or the network would learn to look for the cut.
    weight = cv2.GaussianBlur((labels == SkyClass.SKY).astype(np.float32), (3, 3), 0.8)
    return np.asarray(cv2.blendLinear(sky, obstacles, weight, 1 - weight))


def _painted_sky(rng: Generator) -> Image:
    zenith, horizon = _SKIES[rng.integers(len(_SKIES))] + _tint(rng) / 2
    low = np.clip((_X - rng.normal(0, 0.3)) ** 2 + (_Y - rng.normal(0, 0.3)) ** 2, 0, 1)[..., None]
    sky = zenith + low * (horizon - zenith)
    if rng.random() < 0.5:
        noise = sum(
            cv2.resize(rng.normal(0, n**-0.6, (n, n)), _X.shape, interpolation=cv2.INTER_CUBIC)
            for n in (4, 9, 20, 48)
        )
        cloud = np.clip(noise * rng.uniform(1, 4) + rng.uniform(-0.5, 0.7), 0, 1)[..., None]
        sky += cloud * (rng.uniform(150, 255) - sky)
    return _field(sky)


def _with_ceiling(room: Image, rng: Generator) -> Image:
    """Put a plain ceiling with joints and lamps over a room, which photos seldom look up at."""
    shade = 1 - rng.uniform(0, 0.35) * (_X**2 + _Y**2)[..., None]
    ceiling = _field((rng.uniform(90, 230) + np.sort(_tint(rng))) * shade)
    size, pitch = np.array(rng.integers(6, 36, 2)), rng.integers(60, 170, 2)
    if rng.random() < 0.6:
        tile, width = rng.integers(20, 70), rng.integers(1, 4)
        joints = np.arange(SIDE) % tile < width
        ceiling[joints] //= 2
        ceiling[:, joints] -= ceiling[:, joints] // 4
    round_lamps = rng.random() < 0.3
    for x, y in np.mgrid[20 : SIDE : pitch[0], 20 : SIDE : pitch[1]].reshape(2, -1).T.tolist():
        if round_lamps:
            cv2.circle(ceiling, (x, y), int(size[0]) // 2, (255, 255, 255), cv2.FILLED)
        else:
            ceiling[y : y + size[0], x : x + size[1]] = 255
    extent = np.zeros(_SIZE, np.uint8)
    left, top, right, bottom = rng.integers(1, 90, 4)
    extent[top:-bottom, left:-right] = 1
    bulge = (1 + rng.uniform(0, 0.7) * (_X**2 + _Y**2)) * rng.uniform(0.5, 0.9)
    place = ((_X + 1j * _Y) * bulge * np.exp(2j * np.pi * rng.random()) + 1 + 1j) * SIDE / 2
    lens = cv2.resize(np.dstack([place.real, place.imag]).astype(np.float32), _SIZE)
    ceiling, extent = (
        np.asarray(cv2.remap(flat, lens[..., 0], lens[..., 1], cv2.INTER_LINEAR), np.uint8)
        for flat in (ceiling, extent)
    )
    return np.asarray(cv2.copyTo(ceiling, extent, room))


def _with_glare(image: Image, rng: Generator) -> Image:
    """Add the sun or a lamp, with the veil that it throws over its neighbours."""
    distance = np.hypot(_X - rng.uniform(-0.7, 0.7), _Y - rng.uniform(-0.7, 0.7))
    glow = rng.uniform(80, 400) / (1 + (distance / rng.uniform(0.04, 0.16)) ** 2)
    return np.asarray(cv2.add(image, _field(glow[..., None] + rng.uniform(0, 15, 3))))


def _framed(image: Image, labels: Image, rng: Generator) -> Pair:
    """Black out what the segmenter would: the corners, and what a sensor crops off the circle."""
    size = np.array(_SIZE)
    if rng.random() < 0.2:
        size = rng.permutation([SIDE * rng.uniform(0.85, 1), SIDE * rng.uniform(0.48, 0.9)])
    x_px, y_px = (size - 1) / 2 + (SIDE - size) * rng.uniform(-0.25, 0.25, 2)
    inside = Grid(Circle(x_px, y_px, SIDE / 2), (int(size[0]), int(size[1])), SIDE).inside()
    if rng.random() < 0.12:  # a housing, or a rim that was not found
        rim = np.full(_SIZE, 255, np.uint8)
        cv2.circle(rim, (SIDE // 2, SIDE // 2), int(SIDE * rng.uniform(0.33, 0.49)), (0,), -1)
        image = np.asarray(cv2.copyTo(_field(rng.uniform(0, 30)), rim, image))
        labels[rim > 0] = NOT_SKY
    return np.asarray(cv2.copyTo(image, inside)), labels | ~inside


def _tint(rng: Generator) -> NDArray[np.float64]:
    return rng.normal(0, 14, 3)


def _field(colours: NDArray[np.floating] | float) -> Image:
    """Enlarge a colour, or a coarse field of them, to the grid."""
    coarse = np.broadcast_to(np.clip(colours, 0, 255), (_COARSE, _COARSE, 3))
    return np.asarray(cv2.resize(coarse.astype(np.uint8, order="C"), _SIZE))


def _mask(condition: NDArray[np.bool_]) -> Image:
    return condition.view(np.uint8)
