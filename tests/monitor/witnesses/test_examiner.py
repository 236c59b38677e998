from dataclasses import replace

import msgspec
import numpy as np
import pytest

from models.data.simulator import Machine, Simulator
from monitor.config.geometry import orders_from_catalogue
from monitor.domain.opinions import Level
from monitor.domain.setup import Orders, Setup, capture_seconds
from monitor.domain.signal import Capture
from monitor.witnesses import examiner as module
from monitor.witnesses.examiner import Examiner, Memory

RATE_HZ = 12000
MACHINE = Machine()
SETUP = Setup(Orders(**MACHINE.orders), MACHINE.rpm)
HEALTHY, OUTER_ALARM = (Level.HEALTHY, None), (Level.ALARM, "outer")


class Sensor:
    def __init__(self, setup=SETUP, machine=MACHINE, seconds=2.0, spacing_s=None):
        self.examiner, self.simulator = Examiner(setup), Simulator(machine, RATE_HZ)
        self.count, self.spacing_s, self.time_s = int(seconds * RATE_HZ), spacing_s or seconds, 0

    def send(self, samples, rpm=None):
        """Returns the worst finding's level and element; None if there is no finding."""
        capture = Capture(samples.astype(np.float32), RATE_HZ, int(self.time_s * 1e9), rpm)
        self.examination = self.examiner.examine(capture)
        self.time_s += self.spacing_s
        worst = max(self.examination.findings, key=lambda finding: finding.level, default=None)
        return worst and (worst.level, worst.element)

    def run(self, captures, fault=None, severity=1.0, **keys):
        return [self.send(self.simulator.block(self.count, fault, severity, **keys)) for _ in range(captures)]

    def restart(self, setup=SETUP):
        stored = msgspec.msgpack.encode(self.examiner.memory)
        self.examiner = Examiner(setup, msgspec.msgpack.decode(stored, type=Memory))
        return len(stored)


@pytest.mark.parametrize("spacing_s", [None, 3600], ids=["stream", "bursts"])
def test_a_clear_fault_alarms_on_its_second_capture(spacing_s):
    sensor = Sensor(spacing_s=spacing_s)
    assert sensor.run(10) == [HEALTHY] * 10
    assert sensor.run(2, "outer") == [HEALTHY, OUTER_ALARM]
    assert sensor.examination.findings[0].reason.startswith("outer-race line at 3.57 × shaft")


def test_a_fault_from_the_first_day_is_never_called_healthy():
    assert Sensor().run(70, "outer") == [None] + [OUTER_ALARM] * 69


def test_one_odd_capture_raises_nothing():
    sensor = Sensor(spacing_s=3600)
    assert set(sensor.run(55) + sensor.run(1, "outer", 10) + sensor.run(5)) == {HEALTHY}


def test_frequent_knocks_raise_nothing():
    sensor = Sensor()
    sensor.run(55)
    sensor.simulator.machine = replace(MACHINE, knocks_per_s=0.3)
    assert set(sensor.run(60)) == {HEALTHY}


def test_nothing_but_a_healthy_signal_clears_an_alarm():
    sensor = Sensor(spacing_s=3600)
    sensor.run(3, "outer")
    sensor.restart()
    assert sensor.run(8, rpm=0) == [OUTER_ALARM] * 8
    assert sensor.examination.condition == "stopped"
    healthy = sensor.simulator.block(24000)
    for samples in (np.zeros(24000), np.full(24000, np.nan), healthy[:10], healthy[:1200], healthy[:4000]):
        assert [sensor.send(samples) for _ in range(8)] == [OUTER_ALARM] * 8
    assert sensor.run(5) == [OUTER_ALARM] * 4 + [HEALTHY]


def test_a_stream_clears_only_after_a_minute():
    sensor = Sensor()
    sensor.run(2, "outer", 2)
    assert sensor.run(40).index(HEALTHY) == 30


def test_a_long_coast_down_and_the_next_run_up_keep_the_alarm():
    sensor = Sensor()
    verdicts = sensor.run(3, "outer", 2)[2:]
    for rpm in [*np.linspace(1500, 0, 60), *[0] * 40, *np.linspace(0, 1797, 20)]:
        verdicts += sensor.run(1, "outer", 2, rpm=rpm)
    assert {level for level, _ in verdicts} == {Level.ALARM}


def test_a_measured_coast_down_does_not_pass_for_the_running_level():
    sensor = Sensor(machine=replace(MACHINE, sensor_noise_g=0.01))
    for rpm in [1797] * 5 + [900, 300, 20, 0]:
        sensor.send(sensor.simulator.block(sensor.count, rpm=rpm), rpm)
    assert sensor.examination.condition == "stopped"


def test_a_faint_fault_that_moves_no_indicator_is_found_within_90_s():
    sensor = Sensor()
    sensor.run(3)
    assert sensor.run(45, "outer", 0.45)[-1][1] == "outer"


@pytest.mark.parametrize("fault", [None, "outer"])
def test_a_steady_stream_is_seldom_searched(fault, monkeypatch):
    searches, search = [], module.find_evidence
    monkeypatch.setattr(
        module, "find_evidence", lambda *args, **keys: searches.append(1) or search(*args, **keys)
    )
    Sensor().run(150, fault)
    assert 4 <= len(searches) <= 12


def test_history_works_on_short_bursts_with_no_geometry_and_over_a_restart():
    sensor = Sensor(Setup(), seconds=0.1, spacing_s=3600)
    sensor.run(30)
    assert "30 of 50" in sensor.examination.reason
    sensor.run(30, rpm=0)
    sensor.restart(Setup())
    assert sensor.run(21) == [None] * 20 + [HEALTHY]
    assert sensor.run(5, "inner", 4)[-1] == (Level.ALARM, None)


def test_memory_stays_small_at_any_number_of_speeds():
    sensor = Sensor(seconds=0.02, spacing_s=3600)
    for rpm in np.geomspace(100, 6000, 16).tolist():
        for _ in range(52):
            sensor.send(sensor.simulator.block(sensor.count), rpm)
    assert sensor.restart() < 2048


def test_a_zone_is_forgotten_with_the_machine_class():
    sensor = Sensor(Setup(machine_class="group2-rigid"), replace(MACHINE, shaft_g=(0.2,)))
    assert sensor.run(4)[-1] == (Level.ALARM, None)
    sensor.restart(Setup())
    assert sensor.run(1) == [None]


@pytest.mark.parametrize(("rpm", "seconds"), [(None, 2), (0, 2), (6000, 2), (600, 4), (30, 80), (2, 80)])
def test_captures_hold_40_turns_within_bounds(rpm, seconds):
    assert capture_seconds(Setup(), rpm) == seconds


@pytest.mark.parametrize(
    ("setup", "by", "element"),
    [(Setup(orders_from_catalogue("ZA-2115"), 2000), 540, "outer"), (Setup(), 600, None)],
)
def test_a_real_run_to_failure(data, setup, by, element):
    with np.load(data / "ims" / "set2.npz") as archive:
        snapshots = zip(archive["index"].tolist(), archive["milli_g"][:, 0], strict=True)
    examiner, raised = Examiner(setup), {}
    for snapshot, milli_g in snapshots:
        examination = examiner.examine(Capture(milli_g / np.float32(1000), 20480, snapshot * 600 * 10**9))
        if elements := [finding.element for finding in examination.findings if finding.level]:
            raised[snapshot] = elements[0]
    assert 500 <= min(raised) <= by
    assert raised[600] == raised[982] == element
    assert examination.condition == "stopped"
