import numpy as np
import pytest

from models.runtime.classifier import Predictions
from monitor.domain.events import AlertChange
from monitor.service import offline
from tests.core import EPOCH, OffsetClassifier, Rig, signal
from tests.judging import alone


def test_a_steady_fault_alarms_once_within_ten_seconds():
    rig = Rig()
    rig.stream(signal(30, "outer"))
    [alert] = rig.of(AlertChange)
    assert (alert.state, alert.element, alert.witness) == ("alarm", "outer", "classifier")
    assert 3 < alert.time_ns / 1e9 - EPOCH < 10
    assert "outer_007" in alert.reason


def test_odd_windows_never_alert():
    rig = Rig()
    for _ in range(5):
        rig.stream(np.concatenate([signal(0.3, "outer"), signal(2)]))
    for kind in ["healthy", "outer", "healthy"] * 3:  # one window an hour
        rig.burst(signal(0.18, kind))
    assert rig.alerts() == []
    assert rig.health.state == "healthy"


def test_two_mislabelled_seconds_of_a_stream_never_alert():
    for lead_s in 4, 4.5, 5, 5.5:  # wherever they fall among the captures
        rig = Rig()
        rig.stream(np.concatenate([signal(lead_s, "unknown"), signal(2, "outer"), signal(6, "unknown")]))
        assert rig.alerts() == []


@pytest.mark.parametrize("config", [{}, {"alerts": {"smoothing_s": 0, "on_delay_s": 0}}, {"hop": 64}])
@pytest.mark.parametrize(("seconds", "strays"), [(0.18, 4), (0.35, 2), (0.8, 1)])
def test_a_few_mislabelled_short_bursts_in_a_row_never_alert(config, seconds, strays):
    rig = Rig(**config)
    for kind in (["outer"] * strays + ["unknown"]) * 3:
        rig.burst(signal(seconds, kind))
    assert rig.alerts() == []


@pytest.mark.parametrize(("seconds", "bursts"), [(0.18, 6), (0.5, 3), (1, 2)])
def test_short_bursts_alarm_without_tuning_even_across_restarts(seconds, bursts):
    rig = Rig()
    for _ in range(bursts):
        rig.burst(signal(seconds, "outer"))
        rig.reload()
    assert rig.alerts()[-1] == "alarm"


@pytest.mark.parametrize(
    ("parts", "raised"),
    [
        ([(0.18, "outer")], False),
        ([(0.8, "outer")], False),
        ([(0.7, "outer"), (0.3, "unknown")], False),
        ([(0.25, "outer"), (0.25, "unknown")] * 4, False),
        ([(4, "unknown"), (2, "outer"), (1.6, "unknown")], False),
        ([(10, "healthy"), (2, "outer"), (8, "healthy")], False),
        ([(1, "outer")], True),
    ],
)
def test_a_recording_alone_needs_more_than_stray_labels(monkeypatch, parts, raised):
    monkeypatch.setattr(offline, "load_classifiers", lambda _: {"none": OffsetClassifier()})
    samples = np.concatenate([signal(seconds, kind) for seconds, kind in parts])
    result = alone(samples, unit="")  # in g, the steps between the parts would count as velocity
    assert result.windows
    assert (result.state in ("warning", "alarm")) == raised


def test_it_clears_only_after_the_off_delay():
    rig = Rig()
    rig.stream(np.concatenate([signal(6, "outer"), signal(8), signal(6, "outer")]))
    assert rig.alerts() == ["alarm"]
    rig.stream(signal(13))
    assert rig.alerts()[-1] == "cleared"


def test_the_deadband_holds_a_level():
    class Fading(OffsetClassifier):
        fault = 1

        def classify(self, windows):
            return Predictions(np.tile([1 - self.fault, self.fault], (len(windows), 1)), windows[:, 0] < 9)

    def run(deadband):
        rig = Rig(classifier := Fading(), alerts={"deadband": deadband, "off_delay_s": 1})
        rig.stream(signal(12))
        classifier.fault = 0.72
        rig.stream(signal(25))
        return rig.alerts()[-1]

    assert (run(0.15), run(0.0)) == ("alarm", "warning")


def test_unknown_windows_neither_raise_nor_clear():
    rig = Rig()
    rig.stream(signal(8, "unknown"))
    assert (rig.alerts(), rig.health.state) == ([], "unknown")
    rig.stream(np.concatenate([signal(6, "outer"), signal(20, "unknown")]))
    assert rig.alerts() == ["alarm"]
    assert (rig.health.state, rig.health.element) == ("alarm", "outer")


def test_thresholds_are_set_per_sensor():
    slow = {"topic": "vibration/slow/{bearing}", "machine": "slow", "alerts": {"on_delay_s": 60}}
    rig = Rig(alerts={"alarm": 0.7}, sensors=[slow, {}])
    rig.stream(signal(6, "outer"), "slow/de")
    rig.stream(signal(6, "outer"), "pump/de")
    assert [alert.sensor.machine for alert in rig.of(AlertChange)] == ["pump"]
    assert rig.config.sensors[0].alerts.alarm == 0.7
