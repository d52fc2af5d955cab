"""Parameters of place recognition."""

from ctxnav_ros.config_section import Section


class PlacesConfig(Section):
    """The place recognizer."""

    model: str = ""
    """An ONNX file to use in place of the shipped place network."""
