"""A bag's camera topics, whose pictures are read only when a stage wants them."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.io.formats.bag.file import BagFile
from ctxnav_ros.io.reading import ReadPass
from ctxnav_ros.measurements import Camera, Frame
from ctxnav_ros.ros.camera_messages import content
from ctxnav_ros.ros.decoder import Decoder
from ctxnav_ros.ros.messages import Message


class BagCamera:
    """One topic of images.

    Measurements wait for a minute or more to be put in order, which as pictures would be gigabytes.
    So a frame holds only its number, and a second reader follows behind to fetch it.
    """

    def __init__(self, camera: Camera, topic: str, paths: Sequence[Path]) -> None:
        self.info: Message | None = None  # the newest CameraInfo
        self._camera = camera
        self._reopen = partial(_messages, paths, topic)
        self._numbers = itertools.count()
        self._behind, self._next_number = self._reopen(), 0

    def frame(self, message: Message, decoder: Decoder, arrival_s: float) -> Frame | None:
        """Return the frame of the topic's next message, or None if that is dropped."""
        fetch = partial(self._fetch, next(self._numbers))
        return decoder.frame(message, arrival_s, self._camera, fetch, self.info)

    def _fetch(self, number: int) -> bytes | NDArray[np.uint8]:
        if number < self._next_number:
            self._behind, self._next_number = self._reopen(), 0
        message = next(itertools.islice(self._behind, number - self._next_number, None))
        self._next_number = number + 1
        return content(message)


def _messages(paths: Sequence[Path], topic: str) -> Iterator[Message]:
    with ExitStack() as stack:
        streams = [BagFile(path, stack).messages([topic], ReadPass()) for path in paths]
        yield from map(itemgetter(2), heapq.merge(*streams, key=itemgetter(0)))
