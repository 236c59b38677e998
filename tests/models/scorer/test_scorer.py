import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from models.data.machines.whole import simulate
from models.data.simulator import Machine, Simulator
from models.scorer import scorer
from models.scorer.network import scores
from models.scorer.pool import Pool
from models.scorer.scorer import FAMILY_FILE, SPEED_FILE, shipped
from models.scorer.sight import Sight


def scored(samples, rate_hz, stated_hz, orders):
    sight = Sight(scorer.spectra_of(samples, rate_hz, stated_hz, orders))
    speed = scorer.find_speeds(shipped(SPEED_FILE), sight, stated_hz, False, orders)[0]
    return speed, scorer.score_families(shipped(FAMILY_FILE), sight, speed, orders)


def test_the_card_describes_the_shipped_weights():
    card = json.loads((scorer.SHIPPED / "card.json").read_text())
    for file in (SPEED_FILE, FAMILY_FILE):
        assert (
            hashlib.sha256((scorer.SHIPPED / file).read_bytes()).hexdigest().startswith(card["digests"][file])
        )


def test_it_is_calibrated_on_machines_that_it_was_not_trained_on():
    rng, calls = np.random.default_rng(2027), []
    for _ in range(500):
        machine = simulate(rng)
        found = scored(machine.samples, machine.rate_hz, machine.stated_hz, machine.stated_orders)[1]
        calls += [name == machine.damage for name in machine.orders if found.probabilities[name] >= 0.9]
    assert len(calls) > 100
    assert np.mean(calls) >= 0.97


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([1e-6, 1e5]))
def test_any_machine_gets_probabilities_that_its_level_does_not_change(seed, gain):
    machine = simulate(np.random.default_rng(seed))
    one, other = (
        list(
            scored(each, machine.rate_hz, machine.stated_hz, machine.stated_orders)[1].probabilities.values()
        )
        for each in (machine.samples, np.float32(2 ** round(np.log2(gain))) * machine.samples)
    )
    assert min(one) > -1e-6
    assert one == pytest.approx(other, abs=1e-3)


def test_the_speed_is_sure_only_where_the_shaft_shows_it():
    loud, mute = (Machine(shaft_g=tones, rub=0) for tones in ((0.015, 0.008), ()))
    speeds = [
        scored(Simulator(each, 12000).block(24000, "outer"), 12000, 1.06 * each.rpm / 60, each.orders)[0]
        for each in (loud, mute)
    ]
    assert (speeds[0].hz, speeds[0].confidence > 0.8) == (pytest.approx(loud.rpm / 60, rel=0.002), True)
    assert speeds[1].hz == pytest.approx(speeds[1].stated_hz, rel=0.02)
    assert speeds[1].confidence < 0.8


def test_torch_and_numpy_agree_and_padding_changes_nothing():
    weights = {name: each[0] for name, each in shipped(FAMILY_FILE).items()}
    rows = np.random.default_rng(0).random((9, len(weights["first"])), np.float32)
    present = torch.arange(9)[:, None] < 5
    padded = scores(
        torch,
        {name: torch.tensor(each) for name, each in weights.items()},
        torch.tensor(rows),
        present.float(),
    )
    assert padded[:5].numpy() == pytest.approx(scores(np, weights, rows[:5], 1), abs=1e-3)


def test_a_pool_keeps_a_lines_depth_across_speeds_and_lowers_the_noise():
    machine, pool = Machine(jitter=0.001), None
    simulator = Simulator(machine, 12000)
    for rpm in np.linspace(1200, 1440, 24):
        spectra = scorer.spectra_of(
            simulator.block(24000, "outer", 0.4, rpm), 12000, rpm / 60, machine.orders
        )
        pool = pool or Pool(spectra, rpm / 60, machine.orders["inner"])
        pool.add(spectra, rpm / 60)
    hz = np.array(machine.orders["outer"] * (1 - machine.slip) * rpm / 60)
    (single, low), (pooled, high) = (
        (np.sqrt(each.ratio * each.floor)[2, at], each.ratio[2, at])
        for each in (spectra, pool.spectra(spectra, rpm / 60))
        for at in [Sight(each).points(hz)]
    )
    assert pooled == pytest.approx(single, rel=0.35)  # one capture's line scatters by about a fifth
    assert high > 4 * low


def test_the_same_seed_rebuilds_the_same_scorer(tmp_path):
    for name in "ab":
        command = "-m", "models.training.scorer", "--machines", "100", "--out", tmp_path / name
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
    assert (tmp_path / "a/card.json").read_text() == (tmp_path / "b/card.json").read_text()
    assert json.loads((tmp_path / "a/card.json").read_text())["recipe"]["machines"] == 100
