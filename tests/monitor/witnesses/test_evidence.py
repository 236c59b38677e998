from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy.signal import resample_poly

from models.data.recordings import read_recording
from models.data.simulator import Machine, Simulator
from tests.judging import alone, cracked_tooth, filtered
from tests.real import ELEMENTS, every_record, labelled

RATE_HZ = 12000
MACHINE = Machine(gear_g=0.1, knocks_per_s=0.5)
FAN_END = replace(MACHINE, rpm=1730, elements=8, ratio=0.2367, slip=0)  # orders within 2% of 5, 3 and 4
TIME_S = np.arange(2 * RATE_HZ) / RATE_HZ


def signal(fault=None, machine=MACHINE, seconds=2, severity=1.5, rate_hz=RATE_HZ):
    return Simulator(machine, rate_hz).block(int(seconds * rate_hz), fault, severity)


def examine(samples, machine=MACHINE, rate_hz=RATE_HZ, **sensor):
    """With no unit, so that no level in g has a say."""
    return alone(samples, rate_hz, None, **{"orders": machine.orders, "rpm": machine.rpm, **sensor})


def found(*args, **keys):
    result = examine(*args, **keys)
    return result.state, result.element


@pytest.mark.parametrize("machine", [MACHINE, FAN_END], ids=["6205", "6203"])
@pytest.mark.parametrize("fault", ELEMENTS)
def test_names_the_element(fault, machine):
    assert found(signal(fault, machine), machine) == ("alarm", fault)


def test_with_the_speed_8_percent_off_it_nearly_always_finds_the_true_one_and_otherwise_says_so():
    named = 0
    for fault, machine, error in product(ELEMENTS, (MACHINE, FAN_END), (0.92, 1.08)):
        result = examine(signal(fault, machine), machine, rpm=error * machine.rpm)
        if result.element:
            named += 1
            assert (result.state, result.element) == ("alarm", fault)
            assert result.indicators["shaft_rpm"] == pytest.approx(machine.rpm, rel=0.005)
        else:
            assert (result.state, "check the speed" in result.reason) == ("unknown", True)
    assert named >= 15  # of 16


@pytest.mark.parametrize(("rpm", "rate_hz"), [(30, 4000), (300, 8000), (5900, 25600), (1797, 100000)])
def test_slow_and_fast_shafts(rpm, rate_hz):
    machine = replace(MACHINE, rpm=rpm, knocks_per_s=0)
    for fault in (None, "inner"):
        samples = signal(fault, machine, 40 * 60 / rpm, rate_hz=rate_hz)
        assert found(samples, machine, rate_hz)[1] == fault


def test_a_defect_that_strikes_like_clockwork_is_not_removed_as_tones():
    assert found(signal("outer", replace(MACHINE, jitter=0))) == ("alarm", "outer")


def test_follows_a_speed_that_sweeps_by_a_tenth():
    fine = resample_poly(signal("inner"), 4, 1)
    progress = TIME_S / 2
    swept = np.interp((0.95 * progress + 0.05 * progress**2) * len(fine), np.arange(len(fine)), fine)
    assert found(swept) == ("alarm", "inner")


@pytest.mark.parametrize("error", [0.92, 1, 1.08])
@pytest.mark.parametrize("machine", [MACHINE, FAN_END], ids=["6205", "6203"])
@pytest.mark.parametrize(
    "source", ["3 vanes", "4 vanes", "5 vanes", "50 Hz mains", "60 Hz mains", "other shaft"]
)
def test_impacts_that_are_not_a_bearings_are_no_evidence(source, machine, error):
    number = source.split()[0]
    hz = machine.orders["outer"] / 2 * machine.rpm / 60
    if number.isdigit():
        hz = int(number) * (2 if "mains" in source else machine.rpm / 60)
    samples = signal(None, machine) * (1 + 3 * np.sin(np.pi * hz * TIME_S) ** 6)
    assert found(samples, machine, rpm=error * machine.rpm) in (("healthy", None), ("unknown", None))


def test_two_tones_beating_at_a_defect_order_are_no_evidence():
    beat_hz = MACHINE.orders["outer"] * MACHINE.rpm / 60
    tones = np.sin(2 * np.pi * 2000 * TIME_S) + np.sin(2 * np.pi * (2000 + beat_hz) * TIME_S)
    assert found(signal() + 0.2 * tones) == ("healthy", None)


def test_a_huge_knock_hides_no_defect():
    samples = signal("outer")
    samples[9000:9040] += 50 * np.random.default_rng(0).standard_normal(40)
    assert found(samples) == ("alarm", "outer")


@pytest.mark.parametrize("scale", [1e-6, 1e7])
def test_unit_and_offset_do_not_matter(scale):
    assert found(scale * (signal("outer") + 1)) == ("alarm", "outer")


def test_without_geometry_impacts_warn_if_they_are_large_and_name_no_element():
    small, large = (alone(signal("outer", severity=each), rpm=MACHINE.rpm) for each in (1.5, 15))
    assert (small.state, large.state, large.element) == ("unknown", "warning", None)
    assert "repeating impacts at 3.57 × shaft" in small.reason
    assert "bearing type or orders" in examine(signal(), orders=None).reason


def test_only_the_given_orders_are_sought():
    orders = {"outer": MACHINE.orders["outer"]}
    assert found(signal("outer"), orders=orders) == ("alarm", "outer")


def test_too_few_turns_never_pass_for_healthy():
    examination = examine(signal(seconds=0.35))
    assert examination.state == "unknown"
    assert "14 shaft turns" in examination.reason


def test_a_speed_in_doubt_names_no_element():
    mute = replace(MACHINE, shaft_g=(), rub=0, gear_g=0)  # its shaft shows no line
    assert found(signal("outer", mute), rpm=1.015 * mute.rpm) == ("alarm", "outer")
    assert found(signal("outer", mute), rpm=1.06 * mute.rpm) == ("unknown", None)
    assert found(signal("outer"), rpm=1.13 * MACHINE.rpm) == ("unknown", None)


def test_real_recordings_get_no_wrong_element_and_clear_faults_are_named(data):
    for record in labelled(data):
        state, element = found(record.samples, rate_hz=record.rate_hz, orders=record.orders, rpm=record.rpm)
        if record.condition == "healthy":
            assert state == "healthy", record.name
        elif record.grade == "Y1" or not record.name.startswith("cwru"):
            assert element == record.condition, record.name
        else:
            assert element in (record.condition, None), record.name


def test_no_rig_gets_a_wrong_element_or_a_false_alert_with_its_speed_right_or_8_percent_off(data):
    for record, error in product(every_record(data), (1, 0.92, 1.08)):
        result = alone(record.samples, record.rate_hz, None, orders=record.orders, rpm=error * record.rpm)
        assert result.element in (None, record.condition), record.name
        assert not result.cause or record.condition in (*ELEMENTS, "unbalance"), record.name


@pytest.mark.parametrize(
    ("number", "element"), [(105, "inner"), (130, "outer"), (209, "inner"), (234, "outer")]
)
def test_a_speed_that_is_far_off_names_no_other_element(data, number, element):
    samples = read_recording(data / f"cwru/{number}.mat").samples[:48000]
    for rpm in (900, 1200, 2700, 2715, 3240, 3600):
        state, named = found(samples, rpm=rpm)
        assert state != "healthy" and named in (None, element), rpm


def test_a_named_element_comes_with_its_cause_and_confidence():
    damaged, sound = examine(signal("inner")), examine(signal())
    assert (damaged.cause, 0.9 <= damaged.cause_confidence <= 0.99) == ("bearing", True)
    assert (sound.cause, sound.cause_confidence) == (None, None)
    large = alone(signal("outer", severity=15), rpm=MACHINE.rpm)
    assert (large.state, large.cause, large.cause_confidence) == ("warning", "unexplained", None)


def test_a_cracked_tooth_on_a_mating_shaft_is_seldom_the_bearing_or_healthy():
    rng = np.random.default_rng(7)
    results = [examine(cracked_tooth(MACHINE, 23 / teeth, 1.5, rng)) for teeth in range(13, 113)]
    assert sum(result.cause == "bearing" for result in results) <= 5
    assert sum(result.state == "healthy" for result in results) <= 10


def test_a_signal_with_no_high_frequencies_never_passes_for_healthy():
    examination = examine(filtered(signal(), 300, "low"))
    assert examination.state == "unknown"
    assert "low-pass filter" in examination.unchecked["evidence"]


def test_two_severe_defects_are_an_alarm():
    for one, other in combinations(ELEMENTS, 2):
        result = examine(signal(one, severity=3) + np.roll(signal(other, severity=3), 777))
        assert (result.state, result.cause) == ("alarm", "bearing")
        assert result.element in (one, other, None)


def test_a_shaft_so_fast_that_strikes_run_together_never_passes_for_healthy():
    machine = replace(MACHINE, rpm=24000)
    result = examine(signal(None, machine, 0.5, rate_hz=51200), machine, 51200)
    assert (result.state, "run together" in result.unchecked["evidence"]) == ("unknown", True)
