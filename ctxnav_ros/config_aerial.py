"""Parameters of the downward camera and its matching against an orthophoto."""

from ctxnav_ros.config_section import Section


class AerialConfig(Section):
    """The aerial matcher."""

    model: str = ""
    """An ONNX file to use in place of the shipped land-cover network."""
