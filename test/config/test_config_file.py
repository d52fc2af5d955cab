"""Guards the field fault of parameters silently ignored, or 1 refused where 1.0 is wanted."""

import re

import pytest
from command_line import CHECKOUT

from ctxnav_ros.cli.parameter_page import page
from ctxnav_ros.config import Config
from ctxnav_ros.config.files import (
    config_from_dotted,
    config_yaml,
    dotted_values,
    load_config,
    parameters,
)
from ctxnav_ros.errors import ConfigError

WANTED = Config(platform="aerial", localizer={"window_s": 5.0})


def load(tmp_path, text, *overrides):
    path = tmp_path / "robot.yaml"
    path.write_bytes(text.encode())
    return load_config(path, overrides)


@pytest.mark.parametrize(
    "text",
    [
        "platform: aerial\nlocalizer:\n  window_s: 5\n",
        "platform: aerial\nlocalizer.window_s: 5e0\nimu:\n  # delay_s: 0.1\n",
        "\ufeffplatform: aerial\r\nlocalizer:\r\n  window_s: 5.0\r\n",
        (
            "/**:\n  ros__parameters:\n    use_sim_time: true\n    platform: aerial\n"
            "    localizer: {window_s: 5}\n"
        ),
        (
            "/**:\n  ros__parameters: {platform: aerial}\n"
            "robot:\n  localizer:\n    ros__parameters: {platform: aerial, localizer.window_s: 5}\n"
        ),
    ],
)
def test_plain_dotted_and_ros_files_mean_the_same(tmp_path, text):
    assert load(tmp_path, text) == WANTED


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "/**:\n  ros__parameters:\n"])
def test_an_empty_file_gives_the_defaults(tmp_path, text):
    assert load(tmp_path, text) == Config()


def test_an_override_wins_over_the_file(tmp_path):
    assert load(tmp_path, "platform: ground", "platform=aerial", "localizer.window_s=5") == WANTED


def test_the_effective_config_loads_back_and_has_no_null(tmp_path):
    overrides = ["gnss.antenna_body_m=[1, 0, 2]", "imu.delay_s=1e-5", "context.enabled=off"]
    config = load_config(None, overrides)
    assert (config.gnss.antenna_body_m, config.context.enabled) == ((1, 0, 2), False)
    assert load(tmp_path, config_yaml(config)) == config
    assert config_from_dotted(dotted_values(config)) == config
    assert "mounting_rpy_deg" not in config_yaml(config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("localiser:\n  window_s: 5", "localiser.window_s: unknown .* localizer.window_s"),
        ("window_s: 5", "window_s: unknown .* localizer.window_s"),
        ("zebra: 1", "zebra: unknown .* docs/parameters.md"),
        ("context: false", "context: unknown .* context.enabled"),
        ("platform: boat", "platform: 'boat' .* 'aerial'"),
        ("localizer.window_s: -1", "localizer.window_s: -1 .* greater than"),
        ("localizer.window_s: .nan", "localizer.window_s: .* finite"),
        ("imu.delay_s: 0,2", "imu.delay_s: '0,2' .* number"),
        ("gnss.antenna_body_m: [1, 2]", "gnss.antenna_body_m: .* full list"),
        ("imu: {delay_s: 1}\nimu.delay_s: 2", "imu.delay_s: set to two values"),
        ("imu: {delay_s: 1}\nimu: {delay_s: 2}", "robot.yaml: .*line 2: found duplicate key"),
        ("imu:\n\tdelay_s: 1", "robot.yaml: not valid YAML .line 2"),
        ("- platform", "robot.yaml: not a set of parameters"),
        ("\0\1", "robot.yaml: not YAML text"),
    ],
)
def test_a_mistake_is_refused_in_one_line_that_names_it(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        load(tmp_path, text)
    assert "\n" not in str(refusal.value)


def test_a_missing_file_and_an_override_without_a_value_are_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.yaml: No such file"):
        load_config(tmp_path / "absent.yaml")
    with pytest.raises(ConfigError, match="platform: no value"):
        load_config(None, ["platform"])


def test_every_parameter_has_help():
    assert [p.key for p in parameters() if not re.search(r"\w", p.help)] == []


def test_the_reference_page_is_current():
    remedy = "run `python -m ctxnav_ros.cli.parameter_page > docs/parameters.md`"
    assert (CHECKOUT / "docs" / "parameters.md").read_text("utf-8") == page(), remedy
