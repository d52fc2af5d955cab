"""`ctxnav doctor`, on real recordings whose quirks are known and on simulated faults."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import typer
from command_line import ctxnav
from place_routes import database
from typer.testing import CliRunner

from benchmarks.writers.tables import save_drive, save_table
from ctxnav_ros.cli.doctor import doctor
from ctxnav_ros.config import Config
from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.doctor.cadence import Cadence
from ctxnav_ros.doctor.checks import checks
from ctxnav_ros.doctor.survey import SensorSurvey
from ctxnav_ros.io.checks import lag
from ctxnav_ros.io.maps.place_file import write_places
from ctxnav_ros.measurements import Fix, GnssEpoch, ImuSample, Mounting, Odometry
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

T0 = 1_700_000_000


def examined(*arguments, status=0):
    """Return all that the command prints, with its columns two spaces apart."""
    app = typer.Typer()
    app.command()(doctor)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return re.sub("  +", "  ", result.output)


def survey_of(measurements):
    survey = SensorSurvey(Config())
    for measurement in measurements:
        survey.add(measurement)
    return survey


def checked(survey, settings=None):
    return dict(checks(survey, config_from_dotted(settings or {}), needs_ephemerides=True))


def fixes(path, seconds):
    return save_table(
        path, "utc_s,lat_deg,lon_deg,height_m", ((T0 + s, 48, 11, 9) for s in seconds)
    )


def test_tokyo_has_its_known_rates_late_wheel_and_low_accelerometer(data_dir):
    text = examined(data_dir / "gnss/tokyo_tsukishima")
    assert "raw signals  4,269  5 Hz  2020-11-05 05:14:52  14 min 14 s  none" in text
    assert re.search(r"IMU  [\d,]+  50 Hz", text)
    assert re.search(r"odometry: 0\.[45] s late", text)
    assert re.search(r"9\.6\d m/s\^2; up is [01] deg from the IMU's \+z axis", text)
    on, wanted = text.split("Switched on")[1].split("One more input")
    assert "velocity from Doppler" in on
    assert "carrier phase" not in on
    assert "--buildings  shadow matching" in wanted
    assert "aerial photo" not in text  # which takes a camera and a map
    assert "Ephemeris" not in text
    assert text.endswith("Ready to run.\n")


def test_a_gap_and_a_system_without_ephemerides_are_named(data_dir):
    text = examined(data_dir / "gnss/tst_f9p")
    assert text.count("2 min 11 s from 02:42:12") == 3
    assert re.search("Ephemeris cover  GPS 100 %.*QZSS 0 %", text)
    assert "warning: No usable ephemeris of QZSS" in text


def test_every_fault_is_named_at_once_with_what_could_be_read(data_dir, tmp_path):
    header = "utc_s,ax_mps2,ay_mps2,az_mps2,gx_radps,gy_radps,gz_radps"
    in_g = save_table(tmp_path / "imu.csv", header, ((T0 + n, 0, 0, 1, 0, 0, 0) for n in range(50)))
    others = data_dir / "gnss/tst_f9p/rover.obs", data_dir / "gnss/berlin/brdc.rnx"
    good = fixes(tmp_path / "fix.csv", range(50))
    text = examined(in_g, *others, good, tmp_path / "typo", "--buildings", good, status=1)
    errors = re.findall("error: .*", text)
    assert len(errors) == 4
    for cause in ("no such file", "seems to be in g", "do not cover", f"{good}: "):
        assert any(cause in error for error in errors)
    assert "fixes (fix)  50  1 Hz  2023-11-14 22:13:20  49 s  none" in text
    assert re.search("Navigation files  32 GPS.* from 2016-06-05", text)
    assert "Ready" not in text


def test_the_command_agrees_with_run_and_names_stay_text(tmp_path):
    folder = save_drive(Scenario(duration_s=3, gnss="fix", imu_hz=0), tmp_path / "drive")
    (folder / "fix.csv").rename(folder / "[bold]\x1b[2J:smile:.csv")
    process = ctxnav("doctor", folder)
    assert process.returncode == 0
    assert r"[bold]\x1b[2J:smile:.csv" in process.stdout
    refusals = (
        ctxnav("doctor", folder / "wheel.csv"),
        ctxnav("run", folder / "wheel.csv", "--out", tmp_path / "out"),
    )
    assert [(each.returncode, each.stderr) for each in refusals] == [(1, refusals[1].stderr)] * 2
    assert "odometry (wheel)" in refusals[0].stdout


def test_cameras_and_settings_switch_features_on_and_off(tmp_path):
    cv2.imwrite(str(tmp_path / "good.png"), np.zeros((48, 64, 3), np.uint8))
    (tmp_path / "bad.png").write_text("no image")
    rows = [(T0, "sky", "good.png"), (T0, "down", "bad.png")]
    save_table(tmp_path / "frames.csv", "utc_s,camera,file", rows)
    fixes(tmp_path / "fix.csv", [0])
    text = examined(tmp_path)
    assert "sky camera  64 x 48 pixels, no calibration" in text
    assert "warning: a frame of the down camera cannot be used" in text
    assert "\nsky segmentation\n" in text
    assert "--orthophoto  positions from an aerial photo" in text
    text = examined(tmp_path, "--set", "context.enabled=false")
    assert "context.enabled=true  sky segmentation" in text


@pytest.mark.parametrize(
    ("gnss", "imu_s", "wheel_s", "remedies"),
    [
        ("raw", 0.0, 0.3, []),
        ("raw", 0.8, -2.5, ["--set imu.delay_s=0.8", "2.5 s early; add 2.5 s"]),
        ("fix", 18.0, 0.0, ["it seems to be in GPS time"]),
        ("fix", 0.0, -18.0, ["GNSS seems to be in GPS time"]),
    ],
)
def test_clock_offsets_are_measured_at_any_mounting(gnss, imu_s, wheel_s, remedies, caplog):
    scenario = Scenario(
        gnss=gnss, imu_delay_s=imu_s, wheel_delay_s=wheel_s, imu_mounting_rpy_deg=(170, 20, 60)
    )
    survey = survey_of(Drive(scenario).measurements())
    assert lag.imu_delay_s(survey.traces) == pytest.approx(imu_s, abs=0.15)
    assert lag.odometry_delay_s(survey.traces) == pytest.approx(wheel_s, abs=0.1)
    assert "from the IMU's -z axis" in checked(survey)["Gravity"]
    assert len(caplog.messages) == len(remedies)
    assert all(remedy in text for remedy, text in zip(remedies, caplog.messages, strict=True))


def test_a_simulators_clock_is_not_taken_for_gps_time(caplog):
    scenario = Scenario(gnss="fix", imu_hz=0, duration_s=120)
    from_zero = (
        replace(each, utc_s=each.utc_s - scenario.start_utc_s)
        for each in Drive(scenario).measurements()
    )
    assert checked(survey_of(from_zero))["Clocks"] == "odometry: in step with GNSS"
    assert not caplog.messages


def test_places_of_another_model_are_refused_as_a_run_would(tmp_path):
    write_places(tmp_path / "places", replace(database(), model="another"))
    text = examined(fixes(tmp_path / "fix.csv", [0]), "--places", tmp_path / "places", status=1)
    assert "was built with another model" in text


@pytest.mark.parametrize("seconds", [1, 25, 60, 300])
def test_noise_at_a_standstill_shows_no_offset(seconds):
    rng, measurements = np.random.default_rng(seconds), []
    for tick in range(10 * seconds):
        utc_s = T0 + tick / 10
        measurements += [ImuSample(utc_s, rng.normal([0, 0, 9.8], 0.1), rng.normal(0, 0.01, 3))]
        measurements += [Odometry(utc_s, rng.normal(0, 0.1), rng.normal(0, 0.01))]
        if tick % 10 == 0:
            measurements += [GnssEpoch(utc_s, Fix(*rng.normal([48, 11], 1e-5), 0.0))]
    assert checked(survey_of(measurements))["Clocks"].count("does not show") == 2


def test_gravity_is_held_against_its_size_and_the_stated_mounting(caplog):
    def at_rest(force_mps2, *more):
        samples = [ImuSample(T0 + n / 50, np.array(force_mps2), np.zeros(3)) for n in range(250)]
        return survey_of([*more, *samples])

    upside_down = at_rest([0, 0, -9.8])
    assert checked(upside_down, {"imu.mounting_rpy_deg": [180, 0, 0]})["Gravity"] == (
        "9.80 m/s^2; up is 0 deg from the IMU's -z axis, and 0 deg from the body's by the stated"
        " mounting"
    )
    assert not caplog.messages
    checked(at_rest([0, 0, -9.8], Mounting(T0, body_from_imu=np.eye(3))))
    checked(at_rest([0, 8.0, 0]))
    assert "leans 180 deg" in caplog.messages[0]
    assert "reads 8.00" in caplog.messages[1]


def test_a_sensor_that_stops_early_and_gaps_are_told(tmp_path):
    fixes(tmp_path / "fix.csv", [s for s in range(101) if not (20 < s < 30 or 60 < s < 65)])
    save_table(tmp_path / "wheel.csv", "utc_s,speed_mps", ((T0 + s, 0) for s in range(41)))
    text = examined(tmp_path)
    assert (
        "88  1 Hz  2023-11-14 22:13:20  1 min 40 s  2, in all 15 s; longest 10 s from 22:13:40"
        in text
    )
    assert "warning: the odometry spans only 40 % of the GNSS data" in text


def test_stamps_in_bursts_keep_their_rate_and_are_no_gaps():
    cadence = Cadence()
    for number in range(2000):
        cadence.add(T0 + number // 10 / 10)
    assert cadence.rate_hz() == pytest.approx(100, rel=0.01)
    assert cadence.gaps() == (0, 0)
