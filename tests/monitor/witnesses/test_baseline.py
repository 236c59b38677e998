import numpy as np
import pytest

from models.signal.indicators import Indicators
from monitor.domain.opinions import Level
from monitor.witnesses.baseline import Baseline

HOURLY, STREAM = 3600, 2


class Bearing:
    """Feeds a baseline levels in dB over the usual, with a steady machine's scatter."""

    def __init__(self, spacing_s=HOURLY):
        self.baseline, self.spacing_s, self.time_s = Baseline(), spacing_s, 0
        self.rng = np.random.default_rng(0)

    def run(self, rises_db, rpm=0, top_only=False, kurtosis=3, white=False, rms=0.1):
        """Returns the level that stood after each capture; None while there is no finding."""
        levels = []
        for rise_db in rises_db:
            gain = 10 ** ((rise_db + self.rng.normal(0, 0.1)) / 20)
            total = rms * gain ** (0.6 if top_only else 1)
            now = Indicators(total, 4 * total, kurtosis, total, kurtosis, rms * gain / 2, white, False)
            self.baseline.judge(now, rpm, 12000, self.time_s, unit_known=True)
            self.time_s += self.spacing_s
            levels.append(self.baseline.hold.finding and self.baseline.hold.level)
        return levels


@pytest.mark.parametrize("spacing_s", [HOURLY, STREAM])
@pytest.mark.parametrize(("step_db", "level"), [(6, Level.WARNING), (12, Level.ALARM)])
def test_judges_after_50_captures_and_confirms_a_step_within_5(spacing_s, step_db, level):
    bearing = Bearing(spacing_s)
    assert bearing.run([0] * 51) == [None] * 50 + [Level.HEALTHY]
    assert bearing.run([step_db] * 4) == [Level.HEALTHY] * 3 + [level]


def test_impacts_warn_even_at_the_usual_level():
    bearing = Bearing()
    bearing.run([0] * 60)
    assert bearing.run([0] * 5, kurtosis=7)[-1] == Level.WARNING
    assert "kurtosis" in bearing.baseline.hold.finding.reason


def test_limits_tighten_as_it_learns():
    young, old = Bearing(), Bearing()
    young.run([0] * 50)
    old.run([0] * 200)
    assert (young.run([4] * 5)[-1], old.run([4] * 5)[-1]) == (Level.HEALTHY, Level.WARNING)


@pytest.mark.parametrize("spacing_s", [HOURLY, STREAM])
def test_slow_wear_is_not_absorbed(spacing_s):
    rises_db = np.linspace(0, 12, 4000)
    levels = Bearing(spacing_s).run(rises_db)
    assert rises_db[levels.index(Level.WARNING)] < 6
    assert levels[-1] == Level.ALARM


def test_a_small_creep_of_the_top_band_warns_but_a_small_step_or_more_load_does_not():
    def final(rises_db, top_only):
        bearing = Bearing()
        bearing.run([0] * 200)
        return bearing.run(rises_db, top_only=top_only)[-1]

    creep = np.linspace(0, 2.4, 24)
    assert final(creep, top_only=True) == Level.WARNING
    assert final(creep, top_only=False) == final([2.4] * 24, top_only=True) == Level.HEALTHY


def test_a_stream_survives_its_first_day_of_warm_up_and_load_changes():
    hours = np.arange(0, 24, STREAM / 3600)
    rises_db = 2 * (1 - np.exp(-hours)) + np.array([0, 2.5, -3])[(hours // 3 % 3).astype(int)]
    assert not any(Bearing(STREAM).run(rises_db))


def test_speeds_are_kept_apart_and_only_the_speed_that_raised_can_clear():
    bearing = Bearing()
    assert not any(bearing.run([0] * 60, rpm=1000) + bearing.run([15] * 60, rpm=2000))
    assert bearing.run([15] * 5, rpm=1000)[-1] == Level.ALARM
    assert set(bearing.run([15] * 10, rpm=2000) + bearing.run([0] * 10, rpm=500)) == {Level.ALARM}
    assert bearing.run([0] * 5, rpm=1000) == [Level.ALARM] * 4 + [Level.HEALTHY]


def test_a_level_that_hovers_at_the_limit_does_not_flap():
    bearing = Bearing()
    bearing.run([0] * 200 + [3.5] * 5)
    assert set(bearing.run(([2.6] * 10 + [3.4] * 10) * 3)) == {Level.WARNING}


def test_a_sensor_fitted_to_a_stopped_machine_learns_again_when_it_starts():
    bearing = Bearing()
    bearing.run([0] * 100, white=True, rms=0.02)
    assert bearing.run([0] * 51, rms=0.3) == [None] * 50 + [Level.HEALTHY]
