"""The parts of RViz's markers."""

from typing import Any

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from ctxnav_ros.measurements import Array


def colour(red: float, green: float, blue: float, opacity: float = 1.0) -> Any:
    """Return a ColorRGBA."""
    return ColorRGBA(r=red, g=green, b=blue, a=opacity)


def points(rows: Array) -> list[Any]:
    """Return a Point for each row."""
    return [Point(x=x, y=y, z=z) for x, y, z in rows.tolist()]


def drawing(name: str, kind: int, size_m: float) -> Any:
    """Return a white marker without points. The size is a line's width or a dot's."""
    marker = Marker(ns=name, type=kind, color=colour(1.0, 1.0, 1.0))
    marker.scale.x = size_m
    if kind not in (Marker.LINE_STRIP, Marker.LINE_LIST):  # RViz warns of a scale that is unused
        marker.scale.y = size_m
    if kind == Marker.TRIANGLE_LIST:
        marker.scale.z = size_m
    return marker
