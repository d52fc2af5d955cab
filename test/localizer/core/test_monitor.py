"""A monitor's states."""

from ctxnav_ros.localizer.core.monitor import Monitor
from ctxnav_ros.results import Health


def seconds_until(monitor, ratio, condition):
    return next(t / 10 for t in range(1, 2000) if monitor.observe(ratio, 0.1) or condition())


def test_it_fails_in_seconds_and_waits_longer_after_each_relapse():
    monitor, waits_s = Monitor("odometry", "odometry"), []
    assert 3 < seconds_until(monitor, 2.0, lambda: monitor.fails) < 4
    for _ in range(3):
        monitor.exclude("contradicted")
        waits_s.append(round(seconds_until(monitor, 0.2, lambda: monitor.passes)))
        monitor.acquit()
        assert monitor.health.state is Health.RECOVERING
    assert waits_s == [2, 4, 8]
    assert seconds_until(monitor, 0.2, lambda: monitor.health.state is Health.HEALTHY) < 16


def test_a_fault_of_the_stream_outranks_a_doubt_and_is_warned_of_once(caplog):
    monitor = Monitor("gnss", "gnss")
    monitor.suspect("leapt")
    for _ in range(2):
        monitor.flag("frozen", "It is stuck.")
    assert (monitor.health.state, monitor.health.reason) == (Health.EXCLUDED, "frozen")
    monitor.unflag("frozen")
    assert (monitor.health.state, monitor.health.reason) == (Health.SUSPECT, "leapt")
    assert caplog.messages == ["It is stuck."]
