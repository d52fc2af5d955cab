"""How each kind of platform moves."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Platform:
    """The motion that the localizer expects where no sensor measures it."""

    level_accel_mps_rts: float  # random walk of the horizontal velocity
    vertical_accel_mps_rts: float
    speed_sigma_mps: float  # of a level velocity that nothing has measured
    climb_sigma_mps: float
    wheeled: bool  # moves along its forward axis, and on the ground
    faces_forward: bool = True  # its course can stand in for its heading
    compass: bool = False  # its magnetometer is calibrated, as flying demands, and clear of iron
    walks: bool = False
    flies: bool = False


PLATFORMS = {
    "ground": Platform(
        level_accel_mps_rts=1.0,
        vertical_accel_mps_rts=0.1,
        speed_sigma_mps=20.0,
        climb_sigma_mps=3.0,
        wheeled=True,
    ),
    "aerial": Platform(
        level_accel_mps_rts=3.0,
        vertical_accel_mps_rts=1.5,
        speed_sigma_mps=20.0,
        climb_sigma_mps=5.0,
        wheeled=False,
        faces_forward=False,
        compass=True,
        flies=True,
    ),
    "pedestrian": Platform(
        level_accel_mps_rts=1.0,
        vertical_accel_mps_rts=0.4,
        speed_sigma_mps=2.0,
        climb_sigma_mps=1.0,
        wheeled=False,
        walks=True,
    ),
}
