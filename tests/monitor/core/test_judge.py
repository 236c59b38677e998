"""Confirming, and how the witnesses make one verdict."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pytest
from msgspec import Struct

from monitor.domain.events import AlertChange, Health
from monitor.domain.opinions import Abstention, Level, Opinion
from monitor.domain.setup import Setup, capture_seconds
from monitor.sinks.notify import state_of
from monitor.sinks.points import line_of
from monitor.witnesses import panel
from monitor.witnesses.evidence import finding
from monitor.witnesses.evidence import witness as evidence
from monitor.witnesses.protocol import Rule, Witness
from tests.core import OffsetClassifier, Rig
from tests.judging import KNOWN, PUMP, Bursts, Signals, alone, louder


def streamed(rig, captures, make):
    return [(rig.stream(make()), rig.health.state)[1] for _ in range(captures)]


def test_a_clear_fault_alarms_on_its_second_capture():
    signals, bursts, stream = Signals(), Bursts(), Rig(None, sensors=[KNOWN])
    assert bursts.send(10, signals.sound) == streamed(stream, 10, signals.sound) == ["healthy"] * 10
    fault = lambda: signals.faulty(1)  # noqa: E731
    assert bursts.send(2, fault) == streamed(stream, 2, fault) == ["unknown", "alarm"]
    assert bursts.health.reason.startswith("Defect evidence: outer-race line at 3.57 × shaft")


def test_a_fault_from_the_first_day_is_never_called_healthy():
    assert Bursts().send(70, Signals().faulty) == ["unknown"] + ["alarm"] * 69


def test_one_odd_capture_raises_nothing():
    rig, signals = Bursts(), Signals()
    states = (
        rig.send(55, signals.sound) + rig.send(1, lambda: signals.faulty(10)) + rig.send(5, signals.sound)
    )
    assert (states, rig.alerts()) == (["healthy"] * 55 + ["unknown"] + ["healthy"] * 5, [])


def test_frequent_knocks_raise_nothing():
    rig = Bursts()
    rig.send(55, Signals().sound)
    assert set(rig.send(60, Signals(replace(PUMP, knocks_per_s=0.3)).sound)) == {"healthy"}


def test_it_takes_two_captures_in_a_row_to_name_another_element():
    rig, signals = Bursts(), Signals()
    named = []
    for element in ["outer", "outer", "inner", "outer", "inner", "inner"]:
        rig.burst(signals.faulty(element=element))
        named.append(rig.health.element)
    assert named == [None, "outer", "outer", "outer", "outer", "inner"]


def test_a_measured_coast_down_does_not_pass_for_the_running_level():
    rig, signals = Bursts(), Signals(replace(PUMP, sensor_noise_g=0.01))
    for rpm in [1480] * 5 + [900, 300, 20, 0]:
        rig.burst(signals.sound(rpm=rpm), rpm=rpm)
    assert rig.health.state == "stopped"


def test_a_faint_fault_that_moves_no_indicator_is_found_within_90_s():
    rig, signals = Rig(None, sensors=[KNOWN]), Signals()
    streamed(rig, 3, signals.sound)
    streamed(rig, 45, lambda: signals.faulty(0.45))
    assert rig.health.element == "outer"


@pytest.mark.parametrize("severity", [0, 1])
def test_a_steady_stream_is_seldom_searched(severity, monkeypatch):
    searches, search, signals = [], finding.spectra_of, Signals()
    monkeypatch.setattr(
        finding, "spectra_of", lambda *args, **keys: searches.append(1) or search(*args, **keys)
    )
    streamed(Rig(None, sensors=[KNOWN]), 150, lambda: signals.faulty(severity))
    assert 4 <= len(searches) <= 14


def test_a_rise_in_velocity_that_moves_no_level_is_found_within_20_s():
    rig = Rig(None)
    rig.stream(Signals(louder(9), 30).sound())
    rig.stream(Signals(replace(louder(9), shaft_g=(0.14,), rpm=720), 20).sound())
    assert (rig.alerts(), rig.of(AlertChange)[0].witness) == (["alarm"], "zone")


def test_an_opinion_that_is_not_renewed_expires(monkeypatch):
    rig, signals = Rig(None, sensors=[KNOWN]), Signals()
    streamed(rig, 2, signals.sound)
    monkeypatch.setattr(evidence, "search", lambda *_: None)
    assert 60 <= streamed(rig, 70, signals.sound).index("unknown") <= 62
    assert rig.health.unchecked["evidence"] == "its last opinion has expired"


def test_the_record_stays_small_at_any_number_of_speeds():
    rig, signals = Bursts(), Signals(seconds=0.02)
    for rpm in np.geomspace(100, 6000, 16).tolist():
        rig.send(25, signals.sound, rpm=rpm)
    assert len(rig.saved["bearing"]["pump\tde\t"]) < 5000


@pytest.mark.parametrize(("rpm", "seconds"), [(None, 2), (0, 2), (6000, 2), (600, 4), (30, 80), (2, 80)])
def test_captures_hold_40_turns_within_bounds(rpm, seconds):
    assert capture_seconds(Setup(), rpm) == seconds


def test_the_worst_sets_the_state_and_evidence_names_the_element():
    rig, signals = Bursts(classifier=OffsetClassifier()), Signals()
    rig.send(3, lambda: signals.faulty(0.5, "inner") + 1)  # which the classifier calls an outer-race fault
    alert = rig.of(AlertChange)[-1]
    assert (alert.state, alert.element, alert.witness) == ("alarm", "inner", "classifier")
    assert rig.health.reason.startswith(
        "Classifier: fake finds outer_007, fault probability 1.00; Defect evidence: "
    )


def test_the_strongest_sensor_is_the_likeliest_source():
    rig, signals = Bursts(), Signals()
    for _ in range(3):
        rig.burst(signals.faulty(9, "inner"), "pump/other", then_s=1)
        rig.burst(signals.faulty(4), "pump/nde", then_s=1)
        rig.burst(signals.faulty(2))
    assert rig.health.source == "nde"
    assert rig.health.reason.endswith("2 sensors on this machine show it, and nde most strongly")


class Offsets(Struct):
    version: Literal[1] = 1
    first: float | None = None


class TiltWitness(Witness):
    """A trial: the sensor's mean shows gravity, and changes if the housing tilts."""

    name, title, vouches, rule, Record = "tilt", "Tilt", False, Rule(needed=2), Offsets

    def probe(self, capture, standing, urgent):
        return lambda capture, indicators: float(capture.samples.mean())

    def judge(self, look, probed, standing):
        if self.record.first is None:
            self.record.first = probed
            return Abstention("it has only one reading")
        self.figures = {"tilt_g": (tilt := abs(probed - self.record.first))}
        return Opinion(Level(tilt > 0.2), f"gravity has moved by {tilt:.1f} g")


def test_a_new_witness_needs_only_its_own_class_and_a_place_in_the_list():
    panel.WITNESSES.append(TiltWitness)
    try:
        rig, signals = Bursts(), Signals()
        rig.send(1, signals.sound)
        assert state_of(rig.health)["unchecked"]["tilt"] == "it has only one reading"
        assert alone(signals.sound()).unchecked["tilt"] == "it has only one reading"
        rig.restart()
        assert rig.send(2, lambda: signals.sound() + 0.5) == ["unknown", "warning"]
        assert rig.health.reason == "Tilt: gravity has moved by 0.5 g"
        assert 'witness="tilt"' in line_of(rig.of(AlertChange)[0], "gateway")
        assert "tilt_g=0." in line_of([each for each in rig.of(Health) if each.indicators][-1], "gateway")
        assert rig.send(5, signals.sound)[-2:] == ["warning", "healthy"]
        rig.send(2, lambda: signals.sound() + 0.5)
    finally:
        panel.WITNESSES.remove(TiltWitness)
    rig.restart()
    assert rig.send(6, signals.sound)[-1] == "warning"  # taking a witness away is no repair
