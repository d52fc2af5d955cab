"""Parameters as YAML, as KEY=VALUE and as dotted names. One file serves the nodes and `run`."""

import difflib
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ctxnav_ros.config import Config
from ctxnav_ros.errors import ConfigError

WRITTEN_BY_CTXNAV = "# Parameters of a ctxnav run. Copy this file before you edit it."

_MAX_BYTES = 1_000_000
_ROS_SECTION = "ros__parameters"
_ROS_OWN_KEYS = ("use_sim_time", "start_type_description_service", "qos_overrides")


@dataclass(frozen=True, slots=True)
class Parameter:
    """One leaf of the configuration."""

    key: str  # dotted, such as context.enabled
    default: Any  # None: unset
    help: str
    field: FieldInfo  # its type and limits


def parameters(section: BaseModel | None = None, prefix: str = "") -> Iterator[Parameter]:
    """Yield every parameter, in the order of its definition."""
    section = section or Config()
    for name, field in type(section).model_fields.items():
        default = getattr(section, name)
        if isinstance(default, BaseModel):
            yield from parameters(default, f"{prefix}{name}.")
        else:
            help_text = " ".join((field.description or "").split())
            yield Parameter(prefix + name, default, help_text, field)


def load_config(path: Path | None, overrides: Sequence[str] = ()) -> Config:
    """Return the defaults, changed by a YAML file and then by KEY=VALUE overrides."""
    values = _read(path) if path else {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise ConfigError(f"{override}: no value; write KEY=VALUE, as in platform=aerial")
        values[key.strip()] = _parse(text, subject=override)
    return config_from_dotted(values)


def config_from_dotted(values: Mapping[str, Any]) -> Config:
    """Return the defaults, changed by values under dotted names. ROS's own names are ignored."""
    known = {parameter.key: parameter for parameter in parameters()}
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        if key.partition(".")[0] in _ROS_OWN_KEYS:
            continue
        if key not in known:
            if value is None and any(other.startswith(f"{key}.") for other in known):
                continue  # a section whose lines are all commented out
            raise ConfigError(f"{key}: unknown parameter; {_suggestion(key, list(known))}")
        branch = nested
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    try:
        return Config.model_validate(nested)
    except ValidationError as error:
        raise ConfigError(_bad_value(error, values, known)) from None


def dotted_values(config: Config) -> dict[str, Any]:
    """Return every value that is set, under its dotted name. Vectors are lists."""
    return dict(_flatten(config.model_dump(mode="json", exclude_none=True)))


def config_yaml(config: Config) -> str:
    """Return the configuration as a ROS parameter file, which has no way to say "unset"."""
    yaml, text = YAML(), io.StringIO()
    yaml.dump({"/**": {_ROS_SECTION: config.model_dump(mode="json", exclude_none=True)}}, text)
    return f"{WRITTEN_BY_CTXNAV}\n{text.getvalue()}"


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; name a YAML file of parameters") from None
    if len(content) > _MAX_BYTES:
        raise ConfigError(f"{path}: too large for a file of parameters; check the path")
    document = _parse(content, subject=str(path)) or {}
    if not isinstance(document, dict):
        raise ConfigError(f"{path}: not a set of parameters; write one `key: value` per line")
    values: dict[str, Any] = {}
    for name, value in _flatten(document):
        key = name.rpartition(_ROS_SECTION)[2].removeprefix(".")
        if key and values.setdefault(key, value) is not value and values[key] != value:
            raise ConfigError(f"{key}: set to two values in {path}; keep one of them")
    return values


def _parse(text: str | bytes, subject: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        cause = f"line {error.problem_mark.line + 1}: {' '.join(error.problem.split())}"
        raise ConfigError(f"{subject}: not valid YAML ({cause}); correct it there") from None
    except (YAMLError, ValueError):
        raise ConfigError(f"{subject}: not YAML text; write one `key: value` per line") from None


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _suggestion(key: str, known: list[str]) -> str:
    within = [other for other in known if other.startswith(f"{key}.") or other.endswith(f".{key}")]
    nearest = within or difflib.get_close_matches(key, known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else "docs/parameters.md lists them all"


def _bad_value(
    error: ValidationError, values: Mapping[str, Any], known: Mapping[str, Parameter]
) -> str:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    cause = first["msg"].removeprefix("Value error, ")
    key = next((key for key in values if f"{where}.".startswith(f"{key}.")), None)
    if key is None:  # a rule between several parameters
        return f"{where or 'parameters'}: {cause}"
    if first["type"] in ("tuple_type", "missing"):
        cause = "Input should be a full list, as in [0.5, 0.0, 1.2]"
    default = known[key].default
    remedy = "to leave it unset" if default is None else f"for the default, {default}"
    return f"{key}: {values[key]!r} is not allowed. {cause}; leave it out {remedy}"
