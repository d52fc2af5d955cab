"""The few calls that the nodes make of message_filters, for a ROS that lacks it."""

from collections import deque

from rclpy.time import Time


class SimpleFilter:
    pass


class Cache:
    def __init__(self, source, size):
        self._messages = deque(maxlen=size)

    def add(self, message):
        self._messages.append(message)

    def getElemBeforeTime(self, time):  # noqa: N802
        newest_first = reversed(self._messages)
        return next((m for m in newest_first if Time.from_msg(m.header.stamp) <= time), None)

    def getLast(self):  # noqa: N802
        return self._messages[-1] if self._messages else None
