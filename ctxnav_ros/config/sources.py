"""Parameters of the sensors beyond the built-in ones."""

from typing import Annotated

from pydantic import ConfigDict, Field

from ctxnav_ros.config.section import Section, Vector

SourceName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]


class SourceConfig(Section):
    """One further sensor. Its type checks any other keys."""

    model_config = ConfigDict(extra="allow")

    type: str
    """A [built-in type](sources.md), or one that an installed package registers. Required."""
    topic: str = ""
    """Its topic, live and in bags. Empty: its name."""
    file: str = ""
    """Its CSV table, which is then read instead of a bag's topic."""
    position_body_m: Vector | None = None
    """Where it measures a position (forward, left, up). Unset: static transforms, or the origin."""
