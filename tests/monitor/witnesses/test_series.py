"""Evidence over time: faint lines that have grown, and lines that don't move with the shaft."""

from dataclasses import replace
from functools import partial

import numpy as np

from models.data.simulator import Simulator
from monitor.domain.events import AlertChange
from tests.core import RATE
from tests.judging import KNOWN, PUMP, Bursts, Signals, alone, scaled

FAINT = 0.17  # a severity at which no single capture of the pump shows its defect


def with_faint_alert():
    rig, signals = Bursts(), Signals()
    rig.send(40, signals.sound)
    rig.send(60, lambda: signals.faulty(FAINT))
    return rig, signals


def test_a_new_line_is_found_at_half_the_strength_that_one_capture_misses():
    rig, signals = with_faint_alert()
    assert alone(signals.faulty(1.5 * FAINT), **KNOWN).cause is None
    assert (rig.alerts(), rig.health.element, rig.health.cause) == (["warning"], "outer", "bearing")
    assert "in the mean of the last 32 captures" in rig.health.reason


def test_a_faint_line_that_has_always_been_there_raises_nothing():
    rig, signals = Bursts(), Signals()
    assert set(rig.send(120, lambda: signals.faulty(FAINT))[1:]) == {"healthy"}


def test_a_restart_loses_the_pool_but_not_its_alert():
    rig, signals = with_faint_alert()
    rig.restart()
    assert set(rig.send(50, lambda: signals.faulty(FAINT))) == {"warning"}


def test_its_alert_clears_once_the_line_has_faded_from_the_pool():
    rig, signals = with_faint_alert()
    assert rig.send(70, signals.sound)[-1] == "healthy"
    assert rig.alerts() == ["warning", "cleared"]


def test_a_plain_defect_does_not_linger_in_the_pool_after_its_repair():
    rig, signals = Bursts(), Signals()
    rig.send(30, signals.sound)
    rig.send(20, lambda: signals.faulty(1))
    assert set(rig.send(30, signals.sound)[6:]) == {"healthy"}


class Drive:
    """The pump on a drive, beside something that strikes at its outer race's rate at 1480 rpm."""

    def __init__(self, fault=None):
        self.rig, self._fault = Bursts({"bearing_type": "6205"}), fault
        self._simulator, self._stranger = Simulator(PUMP, RATE), Signals(replace(PUMP, shaft_g=()), seed=1)

    def run(self, rpm, count=4):
        def burst():
            strikes = 0 if self._fault else scaled(self._stranger.faulty(8), 0.08)
            return self._simulator.block(2 * RATE, self._fault, 2, rpm) + np.float32(strikes)

        return self.rig.send(count, burst, rpm=rpm)


def test_a_line_that_stayed_put_is_not_the_bearings_when_the_speed_makes_it_fit():
    drive = Drive()
    drive.run(1300)
    assert drive.run(1480) == ["unknown"] * 4
    assert "stay put while the speed moves" in drive.rig.health.reason
    assert drive.rig.of(AlertChange) == []


def test_an_element_is_taken_back_once_its_line_stays_put():
    drive = Drive()
    drive.run(1480)
    assert drive.rig.health.element == "outer"
    drive.run(1300)
    assert (drive.rig.health.element, drive.rig.health.cause) == (None, "unexplained")
    assert "it is not the bearing's" in drive.rig.health.reason


def test_a_defect_that_moves_with_the_speed_keeps_its_name():
    drive = Drive("outer")
    for rpm in (1480, 740, 1300, 1480, 987):
        assert (drive.run(rpm)[-1], drive.rig.health.element) == ("alarm", "outer")


def test_a_reset_does_not_forget_which_lines_stay_put():
    drive = Drive()
    drive.run(1480)
    drive.run(1300)
    drive.rig.act("reset")
    assert set(drive.run(1480, 70)) == {"unknown"}
    assert drive.rig.alerts() == ["alarm", "cleared"]


def test_a_line_that_stayed_put_and_has_gone_hides_no_later_defect():
    drive, signals = Drive(), Signals()
    drive.run(1480, 1)
    drive.run(1300, 1)
    drive.rig.send(10, signals.sound, rpm=1480)
    assert drive.rig.send(3, signals.faulty, rpm=1480)[-1] == "alarm"


def test_a_speed_at_which_a_faint_line_does_not_show_does_not_clear_it():
    rig, signals = Bursts(), Signals()
    rig.send(40, signals.sound, rpm=1480)
    for count, severity, rpm in ((50, 1.3 * FAINT, 1480), (70, 0, 1000), (20, 1.3 * FAINT, 1480)):
        rig.send(count, partial(signals.faulty, severity, rpm=rpm), rpm=rpm)
    assert rig.alerts() == ["warning"]


def test_one_capture_at_an_odd_speed_does_not_make_a_new_line_usual():
    rig, signals = Bursts(), Signals()
    for count, severity, rpm in ((40, 0, 1480), (1, 0, 1200), (50, 1.3 * FAINT, 1480)):
        rig.send(count, partial(signals.faulty, severity, rpm=rpm), rpm=rpm)
    assert rig.alerts() == ["warning"]


def test_a_speed_that_is_misstated_does_not_take_a_true_element_back():
    rig, signals = Bursts({"bearing_type": "6205"}), Signals()
    for rpm in (1480, 1600, 1360, 1750):
        rig.send(10, signals.faulty, rpm=rpm)
        assert (rig.health.state, rig.health.element) == ("alarm", "outer")


def test_a_line_that_stands_out_because_the_machine_has_become_quieter_has_not_grown():
    rig, signals = Bursts(), Signals()
    rig.send(40, lambda: signals.faulty(0.1))
    rig.send(80, lambda: signals.faulty(0.25, load=0.16))
    assert rig.alerts() == []


def test_a_borderline_defect_does_not_clear_by_chance():
    rig, signals = Bursts(), Signals(seconds=1)
    rig.send(4, lambda: signals.faulty(0.5))
    rig.send(100, lambda: signals.faulty(0.35))
    assert "cleared" not in rig.alerts()
