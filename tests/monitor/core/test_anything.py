"""Whatever happens to a machine, its sensor and the daemon, in any order, two promises hold."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from monitor.domain.events import AlertChange
from tests.judging import KNOWN, PUMP, Bursts, Signals, filtered, scaled

SOME = st.integers(1, 7)
NOT_RUNNING = {
    "stopped": lambda signals: signals.noise(0.002),
    "stopped, noisy": lambda signals: signals.noise(0.05),
    "stopped, shaken": lambda signals: signals.neighbour(0.012),
    "cable off": lambda signals: signals.hum(),
    "stopped, filtered": lambda signals: scaled(filtered(signals.noise(1), 3000, "low"), 0.04),
    "flat": lambda signals: signals.sound(0),
    "not numbers": lambda signals: signals.sound(np.nan),
    "clipped": lambda signals: (signals.sound() * 99).clip(-2, 2),
    "each sample twice": lambda signals: np.repeat(signals.sound(), 2),
}
DAMAGE = {
    "outer": lambda signals, rpm: signals.faulty(3, rpm=rpm),
    "inner": lambda signals, rpm: signals.faulty(12, "inner", rpm=rpm),
    "last stage": lambda signals, rpm: signals.smeared(1.6),
}
SETTINGS = [KNOWN, {"rpm": 1480}, {"bearing_type": "6205"}, {}, {**KNOWN, "machine_class": "group1-rigid"}]


class Plant(RuleBasedStateMachine):
    """The model knows the truth: whether the bearing is damaged, and what the last signal was."""

    @initialize(
        seed=st.integers(0, 999), days=st.sampled_from([0, 1]), damage=st.sampled_from([None, *DAMAGE])
    )
    def begin(self, seed, days, damage):
        self.rig, self.signals = Bursts(), Signals(seconds=1, seed=seed)
        self.damage, self.measured, self.rpm = None, False, PUMP.rpm
        self.sound_run = 0  # sound bursts since the last that showed damage
        self.shown_sound_s = None  # when the latest signal came, if it was of the sound machine running
        self.last, self.checked, self.known_runs, self.uploads = None, 0, 0, 0
        self.runs(24 * days)
        self.damage = damage
        self.runs(5)

    def send(self, samples, **keys):
        self.last = samples
        self.rig.burst(samples, rpm=self.rpm if self.measured else None, **keys)
        self.no_alarm_clears_without_a_repair()
        self.nothing_is_healthy_without_a_fresh_opinion()

    @rule(count=SOME)
    def runs(self, count):
        for _ in range(count):
            self.known_runs += not self.damage and self.rpm == PUMP.rpm
            self.sound_run = 0 if self.damage else self.sound_run + 1
            self.shown_sound_s = None if self.damage else self.rig.elapsed_s
            self.send(
                DAMAGE[self.damage](self.signals, self.rpm)
                if self.damage
                else self.signals.sound(rpm=self.rpm)
            )

    @rule(damage=st.sampled_from(list(DAMAGE)), count=SOME)
    def fails(self, damage, count):
        self.damage = damage
        self.runs(count)

    @precondition(lambda self: self.damage)
    @rule(count=SOME)
    def is_repaired(self, count):
        self.damage = None
        self.runs(count)

    @rule(kind=st.sampled_from(list(NOT_RUNNING)), count=SOME)
    def shows_no_running_machine(self, kind, count):
        if kind == "stopped, shaken" and self.known_runs < 3:
            return  # nothing could tell this from a quiet machine
        self.shown_sound_s = None
        for _ in range(count):
            self.send(NOT_RUNNING[kind](self.signals))

    @rule(count=SOME)
    def freezes(self, count):
        self.shown_sound_s = None
        for _ in range(count):
            self.send(self.last)

    @rule(count=SOME, faulty=st.booleans())
    def uploads_old_bursts(self, count, faulty):
        alerts = self.rig.alerts()
        self.uploads += 1  # other samples under the same date would show a stuck clock
        for hour in range(count):
            samples = self.signals.faulty() if faulty else self.signals.sound()
            self.send(samples, ago_s=self.rig.elapsed_s + 3600 * (9 * self.uploads - hour), then_s=1)
        assert self.rig.alerts() == alerts

    @rule(rpm=st.sampled_from([1480, 1110]), measured=st.booleans())
    def changes_speed_or_loses_it(self, rpm, measured):
        self.rpm, self.measured = rpm, measured

    @rule(hours=st.sampled_from([1, 30]), listening=st.booleans())
    def is_silent(self, hours, listening):
        self.rig.wait(3600 * hours, listening, steps=3)
        self.rig.fleet.lose_messages()

    @rule(sensor=st.sampled_from(SETTINGS))
    def is_reloaded(self, sensor):
        self.rig.sensor = sensor
        self.rig.restart()

    @rule()
    def is_killed(self):
        self.rig.start(sensors=[self.rig.sensor])
        self.rig.wait(1, steps=1)

    @rule()
    def is_reset(self):
        self.rig.act("reset")
        self.checked, self.shown_sound_s, self.known_runs = len(self.rig.events), None, 0

    @invariant()
    def no_alarm_clears_without_a_repair(self):
        new, self.checked = self.rig.events[self.checked :], len(self.rig.events)
        if any(
            isinstance(each, AlertChange) and (each.kind, each.state) == ("bearing", "cleared")
            for each in new
        ):
            assert self.sound_run >= 5

    @invariant()
    def nothing_is_healthy_without_a_fresh_opinion(self):
        if self.rig.health.state == "healthy":
            assert self.shown_sound_s is not None
            assert self.rig.elapsed_s - self.shown_sound_s < 26 * 3600


TestPlant = Plant.TestCase
TestPlant.settings = settings(max_examples=40, stateful_step_count=25)
