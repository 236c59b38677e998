"""An alert clears only on proof."""

import numpy as np
import pytest

from models.data.recordings import read_recording
from monitor.domain.events import LateCapture
from tests.core import OffsetClassifier, Rig
from tests.judging import KNOWN, PUMP, Bursts, Signals, filtered, louder, resampled

DAY_S = 86_400


@pytest.fixture(params=[0, 55], ids=["from the first day", "with a baseline"])
def alarmed(request):
    """A pump whose outer race raised an alarm at 0.6 g."""
    rig, signals = Bursts(), Signals()
    rig.send(request.param, signals.sound)
    rig.send(6, lambda: signals.faulty(12))
    assert (rig.alerts(), rig.health.element) == (["alarm"], "outer")
    return rig, signals


def test_a_repair_clears_by_itself(alarmed):
    rig, signals = alarmed
    assert rig.send(6, signals.sound) == ["alarm"] * 4 + ["healthy"] * 2
    assert rig.alerts() == ["alarm", "cleared"]


def test_a_repair_clears_after_the_stop_that_it_took(alarmed):
    rig, signals = alarmed
    rig.send(10, lambda: signals.noise(0.002))
    rig.restart()
    assert rig.send(5, lambda: signals.sound(rpm=1470))[-1] == "healthy"


def test_a_reset_clears_at_once_and_the_fault_is_found_again(alarmed):
    rig, signals = alarmed
    rig.act("reset")
    assert (rig.health.state, rig.health.alert) == ("unknown", "none")
    assert rig.send(2, lambda: signals.faulty(12)) == ["unknown", "alarm"]


NO_REPAIRS = {
    "worse, with smeared lines": (lambda signals: signals.smeared(1.6), {"alarm"}),
    "smeared, at the same level": (lambda signals: signals.smeared(0.55), {"alarm"}),
    "smooth noise at the same level": (lambda signals: signals.rough(0.55), {"alarm"}),
    "smeared into loud noise": (lambda signals: signals.sound() + signals.noise(1.6), {"alarm"}),
    "the cable is off": (lambda signals: signals.hum(), {"sensor_fault"}),
    "stopped, with a noisy sensor": (lambda signals: signals.noise(0.05), {"stopped", "unknown"}),
    "stopped, with a noisier one": (lambda signals: signals.noise(0.1), {"alarm", "unknown"}),
    "shaken faintly by a neighbour": (lambda signals: signals.neighbour(0.01), {"stopped", "unknown"}),
    "shaken hard by a neighbour": (lambda signals: signals.neighbour(0.05), {"alarm", "unknown"}),
    "shaken by its twin": (lambda signals: signals.sound(0.15), {"stopped", "unknown"}),
    "slowed, with no tachometer": (lambda signals: signals.faulty(12, rpm=1110), {"alarm"}),
    "slowed until it hardly shows": (lambda signals: signals.faulty(0.1, rpm=1110), {"alarm", "unknown"}),
    "bursts too short to show it": (lambda signals: signals.sound()[:4000], {"alarm", "unknown"}),
    "flat": (lambda signals: signals.sound(0), {"sensor_fault"}),
    "not numbers": (lambda signals: signals.sound(np.nan), {"sensor_fault"}),
}


@pytest.mark.parametrize("case", NO_REPAIRS)
def test_what_is_no_repair_clears_nothing(alarmed, case):
    (rig, signals), (make, states) = alarmed, NO_REPAIRS[case]
    assert set(rig.send(60, lambda: make(signals))) <= states
    assert (rig.alerts(), rig.health.alert, rig.health.element) == (["alarm"], "alarm", "outer")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda signals: signals.rough(0.15), "times what it was before"),
        (lambda signals: filtered(signals.faulty(12), 300, "low") + signals.noise(0.002), "mounting"),
    ],
    ids=["less loud, but far from sound", "the sensor has come loose"],
)
def test_a_few_sound_bursts_from_before_show_what_is_no_repair(make, words):
    rig, signals = Bursts(), Signals()
    rig.send(3, signals.sound)
    rig.send(4, lambda: signals.faulty(12))
    rig.send(20, lambda: make(signals))
    assert rig.alerts() == ["alarm"]
    assert words in rig.health.reason


def test_a_defect_that_strikes_only_under_load_clears_once_at_most():
    rig, signals = Bursts(), Signals(seconds=1)
    for _ in range(4):
        rig.send(8, signals.faulty)
        rig.send(16, signals.sound)
    assert rig.alerts() == ["alarm", "cleared", "alarm"]
    assert rig.send(30, signals.sound)[-1] == "healthy"


def test_a_coast_down_does_not_rename_the_element(alarmed):
    rig, signals = alarmed
    for rpm in np.repeat(range(1400, 500, -30), 3):
        rig.burst(signals.faulty(12, rpm=rpm), then_s=2)
        assert rig.health.element == "outer"


def test_a_frozen_buffer_of_sound_signal_clears_nothing(alarmed):
    rig, signals = alarmed
    frozen = signals.sound()
    assert set(rig.send(10, lambda: frozen)[1:]) == {"sensor_fault"}
    assert (rig.alerts(), rig.alerts("sensor")) == (["alarm"], ["warning"])


def test_old_bursts_go_into_the_record_and_change_nothing(alarmed):
    rig, signals = alarmed
    for hour in range(12):
        rig.burst(signals.sound(), ago_s=3 * DAY_S - 3600 * hour, then_s=1)
    assert (rig.alerts(), rig.health.state) == (["alarm"], "alarm")
    assert [round(late.indicators["rms_g"], 2) for late in rig.of(LateCapture)] == [0.05] * 12
    assert "not judged" in rig.health.note


def test_a_slower_sensor_or_another_speed_proves_nothing():
    rig, signals = Bursts(), Signals()
    rig.send(3, signals.faulty, rpm=1480)
    rig.send(8, lambda: resampled(signals.sound(), 1, 4), rate=3000, rpm=1480)
    rig.send(8, lambda: signals.sound(rpm=1200), rpm=1200)
    assert rig.health.state == "alarm"
    assert "it was raised at 1480 rpm" in rig.health.reason
    assert rig.send(5, signals.sound, rpm=1480)[-1] == "healthy"


def test_history_keeps_its_alarm_when_the_speed_feed_stops():
    rig, worn = Bursts({}), Signals(louder(5))
    rig.send(55, Signals().sound, rpm=1480)
    assert rig.send(5, worn.sound, rpm=1480)[-1] == "alarm"
    assert set(rig.send(130, worn.sound)) == {"alarm"}


@pytest.mark.parametrize(
    "change",
    [{"bearing_type": "ZA2115"}, {"bearing_type": None}, {"rpm": None}, {"unit": "mg"}, {"unit": "counts"}],
)
def test_a_change_of_settings_is_no_repair(change):
    rig, signals = Bursts(), Signals()
    rig.send(3, lambda: signals.faulty(1))
    rig.restart(**change)
    rig.send(60, lambda: signals.faulty(1))
    assert rig.alerts() == ["alarm"]


def test_a_zone_stays_when_the_machine_class_is_taken_away():
    rig, signals = Bursts({"machine_class": "group2-rigid"}), Signals()
    rig.send(4, lambda: signals.sound(4))
    rig.restart(machine_class=None)
    assert set(rig.send(10, lambda: signals.sound(4))) == {"warning"}


def test_balancing_clears_a_zone_alarm():
    rig, signals = Bursts({}), Signals()
    tone = (0.4 * np.sin(2 * np.pi * PUMP.rpm / 60 * np.arange(24_000) / 12_000)).astype(np.float32)
    assert rig.send(4, lambda: signals.sound() + tone)[-1] == "alarm"
    rig.send(5, signals.sound)
    assert rig.alerts() == ["alarm", "cleared"]


def test_the_classifiers_alarm_outlives_its_model():
    rig, signals = Bursts({}, OffsetClassifier()), Signals()
    assert rig.send(3, lambda: signals.sound() + 1)[-1] == "alarm"
    rig.classifier = None
    rig.restart()
    assert set(rig.send(130, lambda: signals.sound() + 1)) == {"alarm"}
    assert "no model is set" in rig.health.reason


def test_a_warning_rises_with_growth_even_before_any_baseline():
    rig, signals = Bursts(), Signals()
    assert rig.send(3, lambda: signals.faulty(0.4))[-1] == "warning"
    rig.send(4, lambda: signals.smeared(0.2))
    assert (rig.alerts(), rig.health.element) == (["warning", "alarm"], "outer")


def test_a_stream_clears_after_a_minute_and_not_in_a_coast_down():
    rig, signals = Rig(None, sensors=[KNOWN]), Signals()
    rig.stream(np.concatenate([signals.faulty() for _ in range(3)]))
    for rpm in [*np.linspace(1400, 0, 60), *[0] * 40, *np.linspace(0, 1480, 20)]:
        rig.stream(signals.faulty(rpm=rpm))
    assert rig.alerts() == ["alarm"]
    states = [(rig.stream(signals.sound()), rig.health.state)[1] for _ in range(35)]
    assert 29 <= states.index("healthy") <= 31


@pytest.mark.parametrize("number", [105, 130, 169, 209, 234])
def test_a_real_repair_clears_and_the_same_rig_heard_faintly_does_not(data, number):
    rig = Bursts({"rpm": 1797, "bearing_type": "6205"})
    faulty = iter(read_recording(data / f"cwru/{number}.mat").samples[:120_000].reshape(5, -1))
    sound = resampled(read_recording(data / "cwru/97.mat").samples, 1, 4)
    starts = iter(range(0, 36_000, 2000))
    assert rig.send(4, lambda: next(faulty))[-1] == "alarm"
    rig.send(8, lambda: sound[next(starts) :][:24_000] / 6)
    assert rig.alerts() == ["alarm"]
    assert rig.send(8, lambda: sound[next(starts) :][:24_000])[-1] == "healthy"
