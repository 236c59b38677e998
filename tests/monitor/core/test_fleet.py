import time

import numpy as np
import pytest

from monitor.domain.events import AlertChange, Health, Prediction, Reminder, Waveform
from monitor.domain.incoming import Incoming
from tests.core import EPOCH, OffsetClassifier, Rig, message, signal, window_count


@pytest.fixture
def alarmed():
    rig = Rig()
    rig.stream(signal(6, "outer"))
    assert rig.alerts() == ["alarm"]
    return rig


@pytest.mark.parametrize("every_s", [0, 1])
def test_every_window_is_counted_once_soon_after_a_stream_goes_quiet(every_s):
    rig = Rig(prediction_every_s=every_s)
    for seconds in 3.3, 2.5:
        rig.stream(signal(seconds))
        rig.wait(0.9)
        assert rig.windows == window_count(rig.sent["pump/de"])
    times = [prediction.time_ns for prediction in rig.of(Prediction)]
    assert len(set(times)) == len(times) == (7 if every_s else rig.windows)


def test_a_narrow_sensor_gets_no_label_but_is_still_examined():
    rig = Rig()
    rig.stream(signal(5, "outer", 3200), rate=3200)
    assert {(each.label, each.windows) for each in rig.of(Prediction)} == {("unknown", 0)}
    assert rig.windows > 0
    assert rig.of(Health)[0].indicators["rms_g"] == pytest.approx(0.1, rel=0.1)


def test_a_clean_restart_loses_and_repeats_nothing(alarmed):
    alarmed.commit(whole=True)
    alarmed.start()
    alarmed.stream(signal(6, "outer"))
    alarmed.wait(2)
    assert alarmed.windows == window_count(12 * 12_000)
    assert (alarmed.alerts(), alarmed.notices) == (["alarm"], [])


def test_a_crash_loses_only_a_part_window(alarmed):
    alarmed.start()
    alarmed.stream(signal(6, "outer"))
    alarmed.wait(2)
    assert 0 < window_count(12 * 12_000) - alarmed.windows <= 2
    assert alarmed.alerts() == ["alarm"]


def test_a_message_is_acknowledged_early_only_while_little_is_at_stake():
    rig = Rig()
    send = lambda number: rig.receive(message(signal(0.5), index=6000 * number))  # noqa: E731
    assert [send(number) for number in range(5)] == [
        False,
        True,
        True,
        False,
        False,
    ]  # the first may be a burst
    rig.commit()
    assert (send(5), send(7)) == (True, False)
    assert not rig.burst(signal(0.2), "fan/de")


def test_a_lone_burst_survives_a_crash_before_it_is_examined():
    rig = Rig()
    rig.receive(message(signal(0.5), time=EPOCH))
    rig.commit()
    rig.start()
    rig.wait(3)
    assert rig.windows == window_count(6000)
    assert [health for health in rig.of(Health) if health.indicators]


def test_silence_shows_and_does_not_hide_an_alarm(alarmed):
    alarmed.wait(40)
    assert (alarmed.health.state, alarmed.health.alert) == ("no_data", "alarm")
    assert (alarmed.alerts(), alarmed.alerts("sensor")) == (["alarm"], ["warning"])
    alarmed.wait(600)
    assert alarmed.now.unix_ns - alarmed.health.time_ns <= 60e9
    alarmed.stream(signal(2, "outer"))
    assert (alarmed.health.state, alarmed.alerts("sensor")) == ("alarm", ["warning", "cleared"])


def test_a_broker_outage_blames_no_sensor():
    rig = Rig()
    rig.stream(signal(3))
    rig.wait(100, listening=False)
    assert (rig.health.state, rig.alerts("sensor")) == ("no_data", [])
    rig.wait(10)
    assert rig.alerts("sensor") == ["warning"]


def test_hourly_bursts_are_not_silence_until_some_are_missed():
    rig = Rig()
    for _ in range(4):
        rig.burst(signal(1))
    assert rig.alerts("sensor") == []
    rig.commit(whole=True)
    rig.start()  # which does not start the wait again
    rig.wait(2 * 3600)
    assert (rig.health.state, rig.alerts("sensor")) == ("no_data", ["warning"])


def test_pieces_that_never_add_up_do_not_look_healthy():
    rig = Rig()
    rig.stream(signal(3))
    for number in range(40):
        rig.receive(message([0.1, 0.2], index=100_000 + 1000 * number))
        rig.wait(1)
    assert rig.health.state == "no_data"


@pytest.mark.parametrize(
    ("level", "state"), [(0.0, "sensor_fault"), (np.nan, "sensor_fault"), (0.01, "stopped")]
)
def test_a_dead_or_stopped_sensor_clears_no_alarm(alarmed, level, state):
    alarmed.stream(signal(20) * level)  # which the classifier calls healthy
    assert (alarmed.health.state, alarmed.health.alert, alarmed.alerts()) == (state, "alarm", ["alarm"])
    assert alarmed.alerts("sensor") == ["warning"] * (state == "sensor_fault")


def test_an_alert_keeps_the_waveform_that_raised_it(alarmed):
    [alert] = alarmed.of(AlertChange)
    [kept] = [waveform for waveform in alarmed.of(Waveform) if waveform.alert_ns]
    assert kept.alert_ns == alert.time_ns
    assert kept.capture.samples.mean() == pytest.approx(1, abs=0.01)


def test_acknowledging_survives_a_restart_and_clears_nothing(alarmed):
    alarmed.act("acknowledge")
    alarmed.start()
    alarmed.stream(signal(12, "outer"))
    assert (alarmed.health.state, alarmed.health.acknowledged, alarmed.alerts()) == ("alarm", True, ["alarm"])
    alarmed.stream(np.concatenate([signal(13), signal(6, "outer")]))
    assert (alarmed.health.state, alarmed.health.acknowledged) == ("alarm", False)


def test_an_alert_raised_while_shelved_is_notified_when_that_ends():
    rig = Rig()
    rig.stream(signal(1))
    rig.act("shelve", until_ns=rig.now.unix_ns + 20 * 10**9)
    rig.stream(signal(8, "outer"))
    rig.start()
    assert [alert.shelved for alert in rig.of(AlertChange)] == [True]
    rig.wait(15)
    assert [reminder.alert.state for reminder in rig.of(Reminder)] == ["alarm"]
    assert rig.health.shelved_until_ns == 0


def test_a_clearing_while_shelved_is_notified_when_that_ends(alarmed):
    alarmed.act("shelve", until_ns=alarmed.now.unix_ns + 10**12)
    alarmed.act("reset")
    alarmed.act("unshelve")
    assert [reminder.alert.state for reminder in alarmed.of(Reminder)] == ["cleared"]


def test_reset_clears_the_alarm_and_forget_removes_the_sensor(alarmed):
    alarmed.act("reset")
    assert (alarmed.health.state, alarmed.alerts()) == ("unknown", ["alarm", "cleared"])
    alarmed.act("forget")
    alarmed.start()
    assert alarmed.fleet.healths() == {}


def test_a_sensor_taken_out_of_the_config_shows_it_and_keeps_its_state(alarmed):
    alarmed.start(sensors=[{"topic": "elsewhere/{machine}/{bearing}"}])
    alarmed.wait(100)
    assert (alarmed.health.state, alarmed.health.alert, alarmed.alerts("sensor")) == ("no_data", "alarm", [])
    alarmed.pipeline.feed(Incoming("elsewhere/pump/de", message(signal(3, "outer")), 0), alarmed.now)
    alarmed.commit()
    assert (alarmed.health.state, alarmed.alerts()) == ("alarm", ["alarm"])


def test_a_healthy_label_lapses_when_nothing_is_classified():
    rig = Rig()
    rig.stream(signal(3))
    rig.wait(40)
    rig.stream(signal(0.5, "unknown"))
    assert rig.health.state == "unknown"
    rig.stream(signal(4))
    assert rig.health.state == "healthy"
    rig.stream(signal(6, rate=1000), rate=1000)
    assert rig.health.state == "unknown"


def test_a_slow_shaft_is_not_silent_between_its_captures():
    rig = Rig(None, sensors=[{"rpm": 60}])
    for _ in range(100):
        rig.stream(signal(1, rate=1024), rate=1024)
        rig.pipeline.watch(rig.now, 1e6)
    assert rig.alerts("sensor") == []


def test_after_an_outage_a_burst_sensor_is_not_blamed_before_it_is_due():
    rig = Rig()
    for _ in range(3):
        rig.burst(signal(1))
    rig.wait(3 * 3600, listening=False)
    rig.pipeline.watch(rig.now, listened_s=3000)
    rig.commit()
    assert (rig.health.state, rig.alerts("sensor")) == ("no_data", [])


def test_bad_messages_and_surplus_sensors_disturb_nothing():
    rig = Rig(max_sensors=1)
    for payload in b"", b"{", b"[]", message([]), message([1, 2], rate=-1):
        rig.stream(signal(1))
        assert rig.receive(payload)
    rig.receive(message([1, 2]), "one/more")
    rig.wait(1)
    assert len(rig.notices) == 6
    assert rig.notices[-1] == "too_many_sensors"
    assert rig.windows == window_count(60_000)


def test_a_heavy_model_samples_every_sensor_evenly():
    class Heavy(OffsetClassifier):
        heavy = True

        def classify(self, windows):
            time.sleep(0.002 * len(windows))
            return super().classify(windows)

    rig = Rig(Heavy(), inference={"workers": 1})
    for step in range(240):  # 1,200 windows a second, by the rig's clock
        rig.elapsed_s += 1 / 120
        for sensor in range(10):
            rig.receive(message(signal(1024 / 12_000), index=1024 * step), f"pump/{sensor}")
        rig.commit()
    rig.wait(1)
    classified = [sum(p.windows for p in rig.of(Prediction) if p.sensor.bearing == str(n)) for n in range(10)]
    assert rig.windows == 2390
    assert 20 <= min(classified) <= max(classified) <= min(classified) + 1 < 200
