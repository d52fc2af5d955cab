"""Drawn ground in two seasons, and flights over it as files."""

import cv2
import numpy as np

from benchmarks.aerial.flights import PLANE
from benchmarks.writers.tables import save_table


def drawn_ground(seed=0, size=(480, 360)):
    """Return fields, roads and roofs."""
    rng = np.random.default_rng(seed)
    image = np.full((*size[::-1], 3), (70, 110, 90), np.uint8)
    for count, longest_px, widest_px in ((120, 90, 50), (14, 500, 3), (700, 10, 6)):
        for _ in range(count):
            sides = rng.uniform(0.5, 1, 2) * (longest_px, widest_px)
            corners = cv2.boxPoints((rng.random(2) * size, sides, rng.uniform(0, 180)))
            colour = rng.uniform(40, 200) + rng.normal(0, 12, 3)
            cv2.fillPoly(image, [corners.round().astype(np.int32)], colour.tolist())
    return cv2.GaussianBlur(image, (0, 0), 0.6)


def in_another_season(image):
    other = drawn_ground(99, image.shape[1::-1])
    return cv2.addWeighted(image[..., ::-1].copy(), 0.55, other, 0.2, 25)


def place_deg(moment):
    return PLANE.to_geodetic(np.array([moment.position_m.real, moment.position_m.imag]))


def save_flight(moments, folder):
    """Write frames and odometry, and nothing of GNSS."""
    (folder / "down").mkdir(parents=True)
    frames, wheel = [], []
    for index, (frame, odometry, *_) in enumerate(moments):
        cv2.imwrite(str(folder / "down" / f"{index}.jpg"), frame.fetch())
        frames.append((frame.utc_s, "down", f"down/{index}.jpg"))
        wheel.append((odometry.utc_s, odometry.forward_mps, odometry.yaw_rate_radps))
    save_table(folder / "frames.csv", "utc_s,camera,file", frames)
    save_table(folder / "wheel.csv", "utc_s,speed_mps,yaw_rate_radps", wheel)
    return folder
