"""The folder of a converted bag, as two outputs: its data and its metadata."""

import os
from collections.abc import Iterable
from pathlib import Path

from ruamel.yaml import YAML

from ctxnav_ros.errors import CtxnavError
from ctxnav_ros.io.outputs.replacing import Kind, Outputs
from ctxnav_ros.io.outputs.staging import UNFINISHED

_METADATA = "metadata.yaml"
# A bag has no mark. But a recorder states its ROS release, and each publisher's own QoS.
_QOS = {"history": 1, "depth": 100, "reliability": 1, "deadline": {"sec": 0, "nsec": 0}}


def bag_outputs(folder: Path, inputs: Iterable[Path], *, force: bool) -> Outputs:
    """Return the files of a bag, if its folder is new or holds no others."""
    names = [f"{folder.resolve().name}.mcap", _METADATA]
    if os.path.lexists(folder) and not folder.is_dir():
        raise CtxnavError(f"{folder}: already exists, and is no folder; give --out a new name")
    for entry in sorted(folder.glob("*")):
        if entry.name not in names and not entry.name.startswith(UNFINISHED):
            raise CtxnavError(
                f"{folder}: already exists, and holds {entry.name}; give --out a new name"
            )
    kind = Kind("part of a converted bag", _is_converted)
    return Outputs(folder, dict.fromkeys(names, kind), inputs, force=force)


def _is_converted(path: Path) -> bool:
    load = YAML(typ="safe", pure=True).load
    bag = load(path.with_name(_METADATA))["rosbag2_bagfile_information"]
    topics = [each["topic_metadata"] for each in bag["topics_with_message_count"]]
    offered = [load(topic["offered_qos_profiles"])[0] for topic in topics]
    return (
        bag["ros_distro"] == "rosbags"
        and path.name in (_METADATA, *bag["relative_file_paths"])
        and {_QOS.items() <= qos.items() for qos in offered} == {True}
    )
