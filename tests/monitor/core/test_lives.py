"""Whole lives: real ones to failure, and simulated ones in good health."""

from collections import Counter

import numpy as np
import pytest

from monitor.config.loading import config_from_options
from monitor.service.offline import Analyst
from tests.judging import Bursts, alone, scaled
from tests.real import femto_lives, ims_life, labelled
from tests.sound import hourly_bursts, sound_machine


def series(bursts, interval_s, **sensor):
    return list(
        Analyst(config_from_options({"model": "none", "sensors": [sensor]})).series(bursts, interval_s)
    )


def first_alert(results):
    return next(int(result.file) for result in results if result.state in ("warning", "alarm"))


@pytest.mark.parametrize(
    ("sensor", "by", "element"), [({"rpm": 2000, "bearing_type": "ZA-2115"}, 540, "outer"), ({}, 600, None)]
)
def test_ims_warns_soon_after_its_damage_shows(data, sensor, by, element):
    results = series(ims_life(data), 2400, **sensor)
    assert 500 <= first_alert(results) <= by
    assert {result.state for result in results[150:-1]} <= {"warning", "alarm"}
    assert (results[-1].state, results[-1].element) == ("stopped", element)


def test_an_ims_bearing_that_rattles_while_it_runs_in_raises_nothing(data):
    results = series(ims_life(data, bearing=2)[:170], 2400, rpm=2000, bearing_type="ZA-2115")
    assert {result.state for result in results} == {"healthy", "unknown"}


def test_each_femto_life_warns_before_its_end_and_not_in_its_first_tenth(data):
    for name, (rpm, bursts) in femto_lives(data).items():
        assert len(bursts) / 10 < first_alert(series(bursts, 20, rpm=rpm)) < len(bursts) - 1, name


def test_paderborns_sound_bearings_are_impulsive_and_end_up_healthy(data):
    sound = [
        each for each in labelled(data, "more-records.csv") if "_K00" in each.name and "M07_F10" in each.name
    ]
    for record in sound:
        samples, sensor = scaled(record.samples, 0.35), {"rpm": record.rpm, "orders": record.orders}
        assert alone(samples, record.rate_hz, **sensor).state == "unknown", record.name
        rig, starts = Bursts(sensor), iter(range(0, 192_000, 3000))
        states = rig.send(60, lambda: samples[next(starts) :][:64_000], rate=record.rate_hz)  # noqa: B023
        assert (rig.alerts(), states[-1]) == ([], "healthy"), record.name


@pytest.mark.parametrize("seed", range(8))
def test_a_sound_machine_raises_nothing_in_twenty_days_and_is_mostly_healthy(seed):
    rng, measured = np.random.default_rng([1, seed]), seed % 2 == 0
    machine = sound_machine(rng)
    bursts = hourly_bursts(rng, machine, 20, measured)  # short bursts need 50 at each of three speeds
    results = series(bursts, 3600, rpm=None if measured else machine.rpm, orders=machine.orders)
    assert {result.state for result in results} <= {"healthy", "stopped", "unknown"}
    last_days = Counter(result.state for result in results[-72:])
    assert last_days["healthy"] > 4 * last_days["unknown"]
