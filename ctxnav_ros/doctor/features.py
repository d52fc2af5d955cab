"""What each input switches on."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxnav_ros.config import Config
from ctxnav_ros.doctor.survey import SensorSurvey, Stream
from ctxnav_ros.io.atlas import map_files
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.sources.types import Source

_SATELLITES = "raw signals or a satellite view"
_DOPPLER, _CARRIER = "raw Doppler", "raw carrier phase"
_CONTEXT, _COMPASS, _WALKS = "context.enabled=true", "platform=aerial", "platform=pedestrian"


class _Feature(NamedTuple):
    name: str
    needs: tuple[str, ...]


_FEATURES = (
    _Feature("a weight for each satellite's range", (Stream.SIGNALS,)),
    _Feature("velocity from Doppler", (_DOPPLER,)),
    _Feature("smooth steps from carrier phase", (_CARRIER,)),
    _Feature("context from reception", (_SATELLITES, _CONTEXT)),
    _Feature("step counting", (Stream.IMU, _WALKS)),
    _Feature("heading at rest", (Stream.MAGNETOMETER, Stream.IMU, _COMPASS)),
    _Feature("a compass against the gyroscope's drift", (Stream.MAGNETOMETER, Stream.IMU, _WALKS)),
    _Feature("sky segmentation", (Stream.SKY, _CONTEXT)),
    _Feature("context from the scene", (Stream.FRONT, _CONTEXT)),
    _Feature("shadow matching", (_SATELLITES, "--buildings")),
    _Feature("positions from an aerial photo", (Stream.DOWN, "--orthophoto")),
    _Feature("positions from known places", (Stream.FRONT, "--places")),
    _Feature("a prior on the context", ("--context-map", _CONTEXT)),
)


def switched_on(survey: SensorSurvey, config: Config) -> list[str]:
    """Return the features that a run would use."""
    return [feature.name for feature, missing in _with_missing(survey, config) if not missing]


def one_more(survey: SensorSurvey, config: Config) -> dict[str, list[str]]:
    """Return each input, map or setting that alone would switch features on, with those."""
    gains: dict[str, list[str]] = {}
    for feature, missing in _with_missing(survey, config):
        # A platform is a fact, and no choice.
        if len(missing) == 1 and missing[0] not in (_COMPASS, _WALKS):
            is_raw = missing[0] in (_DOPPLER, _CARRIER) and Stream.SIGNALS not in survey.cadences
            gains.setdefault(Stream.SIGNALS if is_raw else missing[0], []).append(feature.name)
    return gains


def idle_maps(survey: SensorSurvey, config: Config) -> dict[str, list[str]]:
    """Return the flag of each map that is given in vain, with what it lacks."""
    return {
        need: missing
        for feature, missing in _with_missing(survey, config)
        for need in feature.needs
        if need.startswith("--") and missing and need not in missing
    }


def _with_missing(survey: SensorSurvey, config: Config) -> Iterator[tuple[_Feature, list[str]]]:
    platform, parts = PLATFORMS[config.platform], survey.parts[Stream.SIGNALS]
    facts = {
        _SATELLITES: Stream.SIGNALS in survey.cadences or Stream.SATELLITES in survey.cadences,
        _DOPPLER: parts["Doppler"],
        _CARRIER: parts["carrier phase"],
        _CONTEXT: config.context.enabled,
        _COMPASS: platform.compass,
        _WALKS: platform.walks,
    }
    given = {*survey.cadences, *(name for name, holds in facts.items() if holds)}
    given |= {f"--{name.replace('_', '-')}" for name in map_files(config.maps)}
    features = (*filter(None, map(_of_source, survey.sources.values())), *_FEATURES)
    return ((each, [need for need in each.needs if need not in given]) for each in features)


def _of_source(source: Source) -> _Feature | None:
    gives = source.type.gives
    if not source.is_built_in:
        gives = f"{gives} ({source.name})" if gives else f"fusion of the {source.title}"
    return _Feature(gives, (source.title,)) if gives else None
