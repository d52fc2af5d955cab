"""Choosing a bag's input topics by their types."""

import logging
import re
from collections.abc import Mapping
from difflib import SequenceMatcher

from ctxnav_ros.config.inputs import BagConfig
from ctxnav_ros.errors import InputError
from ctxnav_ros.measurements import Camera
from ctxnav_ros.ros.camera_messages import COMPRESSED, COMPRESSED_IMAGE, IMAGE, image_topic
from ctxnav_ros.ros.drivers import DRIVER_TYPES
from ctxnav_ros.ros.messages import (
    EPOCH,
    FIELD,
    FIELD_TOPIC,
    FIX,
    IMU,
    ODOMETRY,
    PRESSURE,
    STATIC_TOPIC,
    TRANSFORMS,
)

_LOG = logging.getLogger(__name__)

_WITHOUT = "none"
_RECEIVER_TYPES = (EPOCH, *DRIVER_TYPES)
# What ctxnav or robot_localization has estimated is no measurement.
_OUTPUT = re.compile(r"/(gps/(filtered|datum)|odometry/(filtered[\w/]*|autopilot|gps))$")
# Of several, the usual one. MAVROS has a pitot tube's pressure beside the static one.
_OPTIONAL = (
    ("pressure_topic", PRESSURE, ("/pressure", "/static_pressure")),
    ("mag_topic", FIELD, (f"/{FIELD_TOPIC}",)),
)


def choose_topics(kinds: Mapping[str, str], config: BagConfig, bag: str) -> dict[str, str]:
    """Return the topics to read, and their types, out of all those of a bag."""
    chosen = _receiver_topics(kinds, config.receiver_topic, bag)
    for key, kind in (("fix_topic", FIX), ("imu_topic", IMU), ("odometry_topic", ODOMETRY)):
        fitting = _fitting(kinds, (kind,), key, getattr(config, key), bag)
        if len(fitting) > 1:
            raise _which(fitting, key, bag)
        chosen += fitting
    if not (chosen or camera_topics(kinds, config, bag)):
        listed = ", ".join(sorted(kinds)[:10]) or "none"
        raise InputError(
            f"{bag}: has no topic of {FIX}, {IMU}, {ODOMETRY}, a GNSS driver or a known camera"
            f" (its topics: {listed}); record the receiver's topics, or name a camera's in ros.bag"
        )
    for key, kind, usual in _OPTIONAL:
        fitting = _fitting(kinds, (kind,), key, getattr(config, key), bag)
        fitting = [topic for topic in fitting if topic.endswith(usual)] or fitting
        if len(fitting) > 1:
            _LOG.warning("%s. Meanwhile none is", _which(fitting, key, bag))
        else:
            chosen += fitting
    static = [t for t, kind in kinds.items() if kind == TRANSFORMS and t.endswith(STATIC_TOPIC)]
    return {topic: kinds[topic] for topic in chosen + static}


def camera_topics(kinds: Mapping[str, str], config: BagConfig, bag: str) -> dict[str, Camera]:
    """Return each camera's topic. Its type does not tell which way it looks, so its name must."""
    chosen: dict[str, Camera] = {}
    for camera in Camera:
        key = f"{camera}_topic"
        fitting = _fitting(kinds, (IMAGE, COMPRESSED_IMAGE), key, getattr(config, key), bag)
        if not getattr(config, key):
            usual = f"/{image_topic(camera)}"
            fitting = [t for t in fitting if t.removesuffix(COMPRESSED).endswith(usual)]
        if len({topic.removesuffix(COMPRESSED) for topic in fitting}) > 1:
            raise _which(fitting, key, bag)
        chosen |= dict.fromkeys(fitting[:1], camera)
    return chosen


def _receiver_topics(kinds: Mapping[str, str], named: str, bag: str) -> list[str]:
    """Return one receiver's topics: of one package, and one of each type."""
    fitting = _fitting(kinds, _RECEIVER_TYPES, "receiver_topic", named, bag)
    types = {kinds[topic] for topic in fitting}
    packages = {kind.split("/")[0] for kind in types}
    if len(packages) > 1 or len(types) < len(fitting):
        raise _which(fitting, "receiver_topic", bag)
    if not (named and fitting):
        return fitting
    # Of two receivers' topics, those of the named one have the most of their name in common.
    by_likeness = sorted(kinds, key=lambda t: SequenceMatcher(None, t, fitting[0]).ratio())
    nearest = {kinds[topic]: topic for topic in by_likeness}
    return [
        topic
        for kind, topic in nearest.items()
        if kind in _RECEIVER_TYPES and kind.split("/")[0] in packages
    ]


def _fitting(
    kinds: Mapping[str, str], wanted: tuple[str, ...], key: str, named: str, bag: str
) -> list[str]:
    fitting = sorted(topic for topic, kind in kinds.items() if kind in wanted)
    if not named:
        return [topic for topic in fitting if not _OUTPUT.search(topic)]
    if named == _WITHOUT:
        return []
    if (topic := "/" + named.lstrip("/")) not in fitting:
        raise InputError(
            f"{bag}: has no messages of the right type on {named}; set ros.bag.{key} to"
            f" {' or '.join([*fitting, _WITHOUT])}"
        )
    return [topic]


def _which(fitting: list[str], key: str, bag: str) -> InputError:
    return InputError(
        f"{bag}: which of {', '.join(fitting)} should be read? Choose with"
        f" --set ros.bag.{key}=TOPIC (or {_WITHOUT})"
    )
