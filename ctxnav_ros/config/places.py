"""Parameters of place recognition."""

from pydantic import Field, PositiveFloat

from ctxnav_ros.config.section import Section


class PlacesConfig(Section):
    """The place recognizer, and `ctxnav places build`."""

    model: str = ""
    """An ONNX file to use in place of the shipped place network."""
    rate_hz: float = Field(2.0, ge=0.5, le=30)
    """The most frames to match in a second. While GNSS is good it is one in two seconds."""
    geotag_sigma_m: PositiveFloat = 1.5
    """Building: standard deviation, per axis, of a position that states none."""
    max_hpl_m: PositiveFloat = 15.0
    """Building from a recording: a frame is kept only while the 99 % bound is within this."""
    spacing_m: PositiveFloat = 1.0
    """Building from a recording: the least way from one kept frame to the next."""
