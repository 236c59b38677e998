import numpy as np
import pytest

from models.signal.indicators import Indicators
from models.signal.tones import Spectral
from monitor.config.schema import SensorConfig
from monitor.core.inspection import Inspection
from monitor.core.jobs import Measured
from monitor.core.judge import Judge, JudgeRecord
from monitor.domain.signal import Capture
from tests.judging import Bursts, Signals, louder

HOURLY, STREAM = 3600, 10
SAMPLES = np.zeros(12_000, np.float32)


class Bearing:
    """Feeds a judge levels in dB over the usual, with a steady machine's scatter. It has no geometry."""

    def __init__(self, spacing_s=HOURLY):
        self.judge, self.spacing_s, self.time_s = (
            Judge(SensorConfig(), None, JudgeRecord(), print),
            spacing_s,
            1,
        )
        self.rng = np.random.default_rng(0)

    def run(self, rises_db, rpm=None, top_only=False, kurtosis=3):
        """Returns the state after each capture."""
        states = []
        for rise_db in rises_db:
            gain = 10 ** ((rise_db + self.rng.normal(0, 0.1)) / 20)
            rms = 0.1 * gain ** (0.6 if top_only else 1)
            spectral = Spectral(1.0, True, [(25, 0.02)], [(50, 0)], False)
            now = Indicators(rms, 4 * rms, kurtosis, rms, kurtosis, kurtosis, gain / 20, False, spectral)
            self.verdict = self.judge.see_capture(
                Capture(SAMPLES, 12_000, self.time_s * 10**9, rpm), Measured(Inspection(now))
            )
            self.time_s += self.spacing_s
            states.append(self.verdict.state)
        return states


def raised(states):
    return {"warning", "alarm"} & set(states)


@pytest.mark.parametrize(("step_db", "state"), [(6, "warning"), (12, "alarm")])
def test_judges_after_50_hourly_captures_and_confirms_a_step_within_5(step_db, state):
    bearing = Bearing()
    assert bearing.run([0] * 51) == ["unknown"] * 50 + ["healthy"]
    assert bearing.run([step_db] * 4) == ["unknown"] * 3 + [state]


@pytest.mark.parametrize(
    ("minutes", "before", "step_db", "after"),
    [
        (15, "unknown", 12, "unknown"),
        (22, "unknown", 7, "unknown"),
        (22, "unknown", 9, "warning"),
        (62, "healthy", 7, "healthy"),
        (25 * 60, "healthy", 7, "warning"),
    ],
)
def test_a_stream_needs_time_as_well_as_captures(minutes, before, step_db, after):
    bearing = Bearing(STREAM)
    assert (bearing.run([0] * 6 * minutes)[-1], bearing.run([step_db] * 5)[-1]) == (before, after)


def test_an_outage_is_not_time_in_which_the_machine_was_seen():
    bearing = Bearing(STREAM)
    bearing.run([0] * 60)
    bearing.time_s += 3 * 86_400
    assert set(bearing.run([0] * 5 + [7] * 5)) == {"unknown"}


def test_impacts_warn_even_at_the_usual_level():
    bearing = Bearing()
    bearing.run([0] * 60)
    assert bearing.run([0] * 5, kurtosis=7)[-1] == "warning"
    assert "History: kurtosis" in bearing.verdict.reason


def test_limits_tighten_as_it_learns():
    young, old = Bearing(), Bearing()
    young.run([0] * 50)
    old.run([0] * 200)
    assert (young.run([4] * 5)[-1], old.run([4] * 5)[-1]) == ("healthy", "warning")


@pytest.mark.parametrize(("spacing_s", "by_db"), [(HOURLY, 6), (STREAM, 8.5)])
def test_slow_wear_is_not_absorbed(spacing_s, by_db):
    rises_db = np.linspace(0, 14, 4000)
    states = Bearing(spacing_s).run(rises_db)
    assert rises_db[states.index("warning")] < by_db
    assert states[-1] == "alarm"


def test_a_small_creep_of_the_top_band_warns_but_a_small_step_or_more_load_does_not():
    def final(rises_db, top_only):
        bearing = Bearing()
        bearing.run([0] * 200)
        return bearing.run(rises_db, top_only=top_only)[-1]

    creep = np.linspace(0, 2.4, 24)
    assert final(creep, top_only=True) == "warning"
    assert final(creep, top_only=False) == final([2.4] * 24, top_only=True) == "healthy"


def test_a_stream_survives_its_first_days_of_warm_up_and_load_changes():
    hours = np.arange(0, 60, 20 / 3600)
    rises_db = 2 * (1 - np.exp(-hours)) + np.array([0, 2.5, -3])[(hours // 3 % 3).astype(int)]
    assert not raised(Bearing(20).run(rises_db))


def test_speeds_are_kept_apart_and_only_the_speed_that_raised_can_clear():
    bearing = Bearing()
    assert not raised(bearing.run([0] * 60, rpm=1000) + bearing.run([15] * 60, rpm=2000))
    assert bearing.run([15] * 5, rpm=1000)[-1] == "alarm"
    assert set(bearing.run([15] * 10, rpm=2000) + bearing.run([0] * 10, rpm=500)) == {"alarm"}
    assert bearing.run([0] * 5, rpm=1000) == ["alarm"] * 4 + ["healthy"]


def test_a_level_that_hovers_at_the_limit_does_not_flap():
    bearing = Bearing()
    bearing.run([0] * 200 + [3.5] * 5)
    assert set(bearing.run(([2.6] * 10 + [3.4] * 10) * 3)) == {"warning"}


def test_it_works_on_short_bursts_with_no_geometry_and_over_a_restart():
    rig, signals = Bursts({}), Signals(louder(2), seconds=0.1)
    rig.send(30, signals.sound)
    assert "29 of 50" in rig.health.reason
    rig.send(30, lambda: signals.sound(rpm=0))
    rig.restart()
    assert rig.send(21, signals.sound) == ["unknown"] * 20 + ["healthy"]
    assert (rig.send(5, lambda: signals.faulty(4, "inner"))[-1], rig.health.element) == ("alarm", None)


def test_a_sensor_fitted_to_a_stopped_machine_learns_only_when_it_starts():
    rig, signals = Bursts({}), Signals(seconds=0.5)
    assert set(rig.send(60, lambda: signals.noise(0.02))) == {"unknown"}
    assert rig.send(51, lambda: signals.sound(6)) == ["unknown"] * 50 + ["healthy"]
