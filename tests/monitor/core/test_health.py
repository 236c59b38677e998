"""Healthy is earned, and sound machines raise nothing."""

from dataclasses import replace

import numpy as np
import pytest

from models.data.recordings import read_recording
from models.data.simulator import Simulator
from monitor.domain.events import AlertChange, Health, LateCapture
from monitor.domain.names import SensorId
from tests.core import EPOCH, RATE, OffsetClassifier, Rig, message, window_count
from tests.judging import KNOWN, PUMP, Bursts, Signals, alone, filtered, louder, resampled, scaled

DAY_S = 86_400


def states_of(rig):
    return {health.state for health in rig.of(Health)}


def test_a_healthy_verdict_lists_what_was_not_checked():
    result = alone(Signals().sound(), unit=None, **KNOWN)
    assert result.state == "healthy"
    assert result.unchecked == {
        "classifier": "no model is set",
        "zone": "velocity needs the samples' unit",
        "history": "one recording has no history",
    }
    assert result.reason.endswith("not checked: classifier, zone, history")


@pytest.mark.parametrize(("sensor", "state"), [(KNOWN, "alarm"), ({}, "warning")])
def test_a_speed_of_zero_does_not_hide_a_shaking_machine(sensor, state):
    rig, signals = Bursts(sensor), Signals()
    assert rig.send(4, lambda: signals.faulty(13), rpm=0)[-1] == state
    assert "the measured speed is zero" in rig.health.reason


def test_an_opinion_does_not_outlast_the_speed_that_it_needed():
    rig, signals = Bursts({"bearing_type": "6205"}), Signals()
    assert rig.send(3, signals.sound, rpm=1480) == ["healthy"] * 3
    assert rig.send(1, signals.sound) == ["unknown"]
    assert "shaft speed" in rig.health.unchecked["evidence"]
    assert rig.send(5, lambda: signals.faulty(13))[-1] == "warning"


def test_history_still_sees_a_large_rise_when_the_speed_feed_stops():
    rig = Bursts({})
    rig.send(55, Signals().sound, rpm=1480)
    assert rig.send(4, Signals(louder(5)).sound)[-1] == "alarm"


def test_a_rate_that_is_measured_anew_for_each_message_is_one_rate():
    rig, rng = Rig(sensors=[KNOWN]), np.random.default_rng(0)
    samples = Signals(seconds=20.48).faulty()
    for start in range(0, len(samples), 1024):
        rig.elapsed_s += 1024 / RATE
        rig.receive(message(samples[start : start + 1024], RATE + rng.uniform(-0.3, 0.3), index=start))
    rig.wait(1)
    assert rig.windows in (window_count(len(samples)) - 1, window_count(len(samples)))
    assert (rig.health.state, rig.notices) == ("alarm", [])


@pytest.mark.parametrize("times", [1.3, 2, 3])
@pytest.mark.parametrize("step", [None, 0.004])
def test_repeated_samples_are_a_sensor_fault(times, step):
    samples = Signals().faulty()
    samples = np.round(samples / step) * step if step else samples
    result = alone(samples[(np.arange(24_000) / times).astype(int)], **KNOWN)
    assert result.state == "sensor_fault"
    assert "true rate" in result.reason


@pytest.mark.parametrize("element", ["inner", "outer", "ball"])
@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_wrong_rate_gives_neither_healthy_nor_a_wrong_element(element, factor):
    samples = Signals(seconds=4).faulty(element=element)
    with_geometry, without = alone(samples, factor * RATE, **KNOWN), alone(samples, factor * RATE, rpm=1480)
    assert "healthy" not in (with_geometry.state, without.state)
    assert with_geometry.element in (None, element)


@pytest.mark.parametrize("true_rate", [6000, 10_800, 24_000])
def test_a_rate_that_the_sensors_own_clock_contradicts_is_a_sensor_fault(true_rate):
    rig, samples = Rig(None, sensors=[KNOWN]), Signals(seconds=20).sound()
    for start in range(0, len(samples), 1024):
        rig.receive(message(samples[start : start + 1024], index=start, time=EPOCH - 99 + start / true_rate))
    rig.commit()
    assert (rig.health.state, rig.alerts("sensor")) == ("sensor_fault", ["warning"])
    assert f"about {true_rate} Hz" in rig.health.reason


@pytest.mark.parametrize("size", [16, 1024, 18_000])
def test_the_same_buffer_again_and_again_is_a_sensor_fault(size):
    rig = Rig(None, sensors=[KNOWN])
    rig.stream(np.resize(Signals().sound()[:size], 90_000 // size * size), size=size)
    assert states_of(rig) == {"sensor_fault"}


def test_a_recording_that_loops_over_seconds_is_fine():
    rig = Rig(None, sensors=[KNOWN])
    rig.stream(np.tile(Signals().sound(), 5))
    assert states_of(rig) == {"healthy"}


def test_a_sensor_too_slow_to_see_a_defect_never_vouches():
    rig, signals = Bursts(), Signals(seconds=6)
    assert set(rig.send(60, lambda: resampled(signals.sound(), 5, 72), rate=833)) == {"unknown"}
    assert "sample at 2000 Hz or more" in rig.health.reason


@pytest.mark.parametrize(
    ("machine_class", "rate", "count"),
    [(None, 12_000, 24_000), ("group2-rigid", 26_700, 4096), (None, 1600, 3200)],
)
def test_a_high_velocity_alarms_with_no_class_and_in_part_of_the_band(machine_class, rate, count):
    rough = Simulator(replace(PUMP, shaft_g=(0.285,)), rate)  # 18 mm/s
    rig = Bursts({**KNOWN, "machine_class": machine_class})
    assert rig.send(4, lambda: rough.block(count), rate=rate) == ["unknown"] * 3 + ["alarm"]
    assert rig.of(AlertChange)[0].witness == "zone"


def looseness(signals):
    knocks = np.zeros(signals.count)
    knocks[:: round(RATE * 60 / PUMP.rpm)] = 1
    return signals.sound() + np.convolve(knocks, np.exp(-np.arange(30) / 5) * np.cos(np.arange(30)), "same")


@pytest.mark.parametrize("sensor", [KNOWN, {"rpm": 1480}, {}])
@pytest.mark.parametrize(
    ("make", "state"),
    [
        (looseness, "unknown"),
        (lambda signals: signals.sound() + np.diff(signals.noise(0.7), prepend=0), "unknown"),
        (lambda signals: signals.smeared(0.1), "unknown"),
        (lambda signals: signals.smeared(1.6), "warning"),
    ],
    ids=["looseness", "cavitation", "small random impacts", "last stage"],
)
def test_what_nothing_explains_is_never_healthy_at_first_sight(make, state, sensor):
    result = alone(make(Signals()), **sensor)
    assert (result.state, result.element) == (state, None)
    assert "no defect accounts for it" in result.reason


def test_small_impacts_are_healthy_once_steady_and_warn_when_they_grow():
    rig, signals = Bursts(), Signals()
    states = rig.send(60, lambda: signals.smeared(0.1))
    assert (set(states[:50]), set(states[52:])) == ({"unknown"}, {"healthy"})
    assert rig.send(4, lambda: signals.smeared(0.25))[-1] == "warning"


def test_steady_strikes_are_never_healthy_while_they_could_be_this_bearings():
    rig, signals = Bursts({"rpm": 1480}), Signals()
    assert set(rig.send(70, signals.faulty)) == {"unknown"}
    assert "give the bearing type" in rig.health.reason


def test_impacts_that_grow_warn_within_minutes_of_a_streams_start():
    rig, signals = Rig(None), Signals()
    rig.stream(np.concatenate([signals.smeared(rms) for rms in [0.08] * 40 + [0.3] * 5]))
    assert rig.alerts() == ["warning"]


def test_a_quiet_machine_on_a_coarse_sensor_is_not_called_stopped():
    result = alone(np.round(1 + scaled(Signals().sound(), 0.006).clip(-0.02, 0.02), 2), **KNOWN)
    assert result.state == "unknown"
    assert "narrow the sensor's range" in result.reason


@pytest.mark.parametrize("outage", ["two old bursts", "broker", "daemon"])
def test_a_gap_that_is_not_the_sensors_spacing_does_not_hide_its_death(outage):
    rig, signals = Bursts(), Signals()
    rig.send(3, signals.sound)
    for days in 2, 1:
        if outage == "two old bursts":
            rig.burst(signals.sound(), ago_s=3 * days * DAY_S, then_s=1)
            continue
        rig.wait(3 * DAY_S, listening=False)
        rig.restart() if outage == "daemon" else rig.fleet.lose_messages()
        rig.burst(signals.sound(), then_s=1)
    rig.wait(2.6 * 3600)
    assert (rig.health.state, rig.alerts("sensor")) == ("no_data", ["warning"])


@pytest.mark.parametrize("classifier", [None, OffsetClassifier()])
def test_a_stream_that_is_forwarded_in_short_batches_is_still_judged(classifier):
    rig, signals = Rig(classifier, sensors=[{**KNOWN, "rpm": 600}]), Signals(replace(PUMP, rpm=600), 0.5)
    for batch in range(60):
        samples = signals.sound() if batch < 20 else signals.faulty()
        rig.receive(message(samples, index=batch * len(samples)))
        rig.wait(5, steps=5)
    assert (rig.health.state, rig.health.element, rig.alerts("sensor")) == ("alarm", "outer", [])


def test_pieces_that_never_join_are_named_as_the_cause():
    rig, signals = Rig(None), Signals(seconds=0.04)
    for _ in range(500):
        rig.receive(message(signals.sound(), time=rig.now.unix_ns / 1e9))
        rig.wait(0.08, steps=1)
    assert (rig.health.state, "don't join" in rig.health.reason) == ("no_data", True)


def test_a_gateway_clock_that_was_far_ahead_leaves_no_sensor_in_the_future():
    rig, signals = Rig(None), Signals()
    for rig.clock_off_s in (365 * 86_400, 0):
        rig.receive(message(signals.sound(), burst=str(rig.clock_off_s), total=24_000))
        rig.wait(60)
    assert [each for each in rig.of(Health) if each.indicators][-1].time_ns < rig.now.unix_ns


@pytest.mark.parametrize(("number", "element"), [(105, "inner"), (130, "outer"), (209, "inner")])
def test_real_faults_at_twice_their_rate_never_turn_healthy_or_name_another_element(data, number, element):
    samples, starts = read_recording(data / f"cwru/{number}.mat").samples, iter(range(0, 70_000, 1000))
    rig = Bursts({"rpm": 1797, "bearing_type": "6205"})
    assert "healthy" not in rig.send(60, lambda: samples[next(starts) :][:48_000], rate=24_000)
    assert {each.element for each in rig.of(Health)} <= {None, element}


def test_a_clock_that_was_set_back_is_not_left_looking_healthy():
    rig, signals = Bursts(), Signals()
    rig.send(3, signals.sound)
    assert rig.send(3, signals.sound, ago_s=400 * DAY_S)[-1] == "no_data"
    assert "set its clock" in rig.health.reason


def test_a_backlog_in_order_is_judged_in_full_however_old():
    rig, signals = Bursts(), Signals()
    for hour in range(8):
        rig.burst(
            signals.faulty() if hour > 4 else signals.sound(), ago_s=90 * DAY_S - 3600 * hour, then_s=0.01
        )
    assert (rig.health.state, rig.of(LateCapture)) == ("alarm", [])


def test_a_configured_sensor_that_has_never_sent_is_shown():
    entry = {"topic": "vibration/pump/de", "machine": "pump", "bearing": "de", "no_data_after_s": 100}
    rig = Rig(None, sensors=[entry])
    assert (rig.health.state, rig.alerts("sensor")) == ("no_data", [])
    assert "sent nothing yet" in rig.health.reason
    rig.wait(200)
    rig.reload(sensors=[entry])
    rig.receive(message(Signals().sound(), axis="x"))
    rig.wait(3)
    assert list(rig.fleet.healths()) == [SensorId("pump", "de", "x")]
    assert rig.alerts("sensor") == ["warning", "cleared"]


def test_a_configured_machine_with_no_sensor_yet_is_shown():
    rig = Rig(None, sensors=[{"topic": f"vibration/{name}/{{bearing}}"} for name in ("pump", "fan")])
    rig.burst(Signals().sound())
    assert [trouble[:29] for trouble in rig.fleet.troubles(rig.now)] == ["no sensor of fan has sent yet"]


@pytest.mark.parametrize("twin", [False, True])
def test_a_standby_pump_that_starts_raises_nothing(twin):
    rig, running, nearby = Bursts(), Signals(louder(8)), Signals(seed=int(twin))
    shaking = (lambda rms: scaled(nearby.sound(), rms)) if twin else nearby.neighbour
    rig.send(60, lambda: shaking(0.02))
    rig.send(3, running.sound)
    assert "since the machine started" in rig.health.unchecked["history"]
    assert rig.send(60, running.sound)[-1] == "healthy"
    assert rig.send(5, lambda: shaking(0.02))[-1] == "stopped"
    assert (rig.send(5, running.sound)[-1], rig.alerts()) == ("healthy", [])


@pytest.mark.parametrize("fault", ["roughness", "unbalance"])
def test_a_quiet_machine_that_fails_at_once_is_not_taken_for_one_that_starts(fault):
    rig, signals = Bursts(), Signals()
    unbalanced = Signals(replace(PUMP, shaft_g=(1.0, 0.008, 0.004)))
    rig.send(60, lambda: signals.sound(0.4))
    make = (lambda: signals.rough(0.3, 0.4)) if fault == "roughness" else lambda: unbalanced.sound(0.4)
    rig.send(5, make)
    assert "History" in rig.health.reason
    assert rig.alerts() == ["alarm"]


@pytest.mark.parametrize(("sound", "rpm"), [(6, 1480), (60, 1250)], ids=["early on", "at a new speed"])
def test_a_huge_rise_alerts_before_its_speed_has_a_baseline(sound, rpm):
    rig, signals = Bursts({}), Signals()
    rig.send(sound, signals.sound, rpm=1480)
    assert rig.send(4, lambda: signals.rough(0.6), rpm=rpm)[-1] == "alarm"


def test_loud_first_captures_do_not_make_a_huge_rise_healthy():
    rig, signals = Bursts(), Signals(seconds=1)
    for _ in range(3):
        rig.send(3, lambda: signals.rough(0.6))
        rig.send(2, signals.sound)
    rig.send(60, signals.sound)
    assert "healthy" not in rig.send(20, lambda: signals.rough(0.45))


def test_a_fault_in_every_other_burst_alerts():
    rig, signals = Bursts(), Signals(seconds=1)
    rig.send(60, signals.sound)
    for _ in range(10):
        rig.send(1, signals.sound)
        rig.send(1, lambda: signals.rough(0.6))
    assert rig.alerts() == ["alarm"]


def test_coloured_noise_without_the_machines_tones_is_not_healthy():
    rig, signals = Bursts(), Signals(replace(PUMP, shaft_g=(0.04, 0.02)))
    rig.send(60, signals.sound)
    assert set(rig.send(10, lambda: scaled(filtered(signals.noise(1), 3000, "low"), 0.05))) == {"unknown"}


def test_a_stream_that_alternates_between_two_loads_raises_nothing():
    rig, simulator = Rig(None), Simulator(PUMP, 3200)
    for turn in range(35):
        rig.stream(simulator.block(120 * 3200) * np.float32(2.2 ** (turn % 2)), rate=3200, size=32_000)
    assert (rig.alerts(), rig.health.state) == ([], "healthy")


def test_a_corrected_unit_starts_a_new_baseline_and_says_so():
    rig, signals = Bursts({"unit": "m/s2"}), Signals()
    assert rig.send(55, lambda: signals.sound(2))[-1] == "healthy"
    rig.restart(unit="g")
    assert rig.health.state == "unknown"
    assert set(rig.send(6, lambda: signals.sound(2))) == {"unknown"}
    assert "new baseline since the unit, scale or format changed" in rig.health.reason
    assert (rig.notices, rig.alerts()) == (["new_baseline"], [])


def test_a_short_first_piece_is_blamed_on_its_length_and_soon_forgotten():
    rig, signals = Rig(None, sensors=[KNOWN]), Signals()
    rig.stream(signals.sound()[:6000])
    rig.wait(5)
    assert "14 shaft turns" in rig.health.reason
    rig.stream(signals.sound())
    assert rig.health.state == "healthy"


def test_real_signal_that_used_to_pass_for_healthy_or_stopped(data):
    outer, sensor = read_recording(data / "cwru/130.mat").samples, {"rpm": 1797, "bearing_type": "6205"}
    assert alone(outer, measured_rpm=0, bearing_type="6205").state == "warning"
    assert alone(np.repeat(outer, 2), **sensor).state == "sensor_fault"
    assert (alone(outer, 24_000, **sensor).state, alone(outer, 24_000, **sensor).element) == ("warning", None)
    assert alone(resampled(outer, 5, 72), 833, **sensor).state != "healthy"
