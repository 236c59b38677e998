"""`train` and `evaluate` as a user runs them, on simulated recordings."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from models.base.card import load_card
from models.base.errors import InputError
from models.data.simulator import Machine, Simulator
from models.training import loop
from monitor.cli.commands.evaluate import evaluate
from monitor.cli.commands.train import train

RATE_HZ = 25600


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for seed, (label, fault) in enumerate({"Normal": None, "OR5": "outer", "käfig": "cage"}.items()):
        (folder / label).mkdir()
        samples = Simulator(Machine(), RATE_HZ, seed).block(4 * RATE_HZ, fault, severity=3)
        soundfile.write(folder / label / "one.wav", samples, RATE_HZ, "FLOAT")
        (folder / label / "README.txt").write_text("Not a recording.")
    return folder


def test_a_users_model_learns_its_classes(recordings, tmp_path):
    train(recordings, tmp_path / "pump", condition=["käfig=cage"], steps=250, batch=32, snr="0")
    card = load_card(tmp_path / "pump")
    assert dict(zip(card.labels, card.conditions, strict=True)) == {
        "Normal": "healthy",
        "OR5": "outer",
        "käfig": "cage",
    }
    evaluate(recordings, tmp_path, model=[str(tmp_path / "pump")], snr=["clean"], seeds=1, windows=20)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["summary"][0]["forced_accuracy"]["mean"] > 0.95
    assert results["foreign"][0]["labelled"] < 0.05
    assert "<img" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("options", [{}, {"start_from": "mcfcnn"}, {"recipe_name": "paper"}])
def test_an_interrupted_run_resumes_to_the_same_weights(recordings, tmp_path, monkeypatch, capsys, options):
    options |= {"steps": 4, "batch": 4}
    train(recordings, tmp_path / "whole", **options)
    schedule = loop._schedule

    def interrupt(recipe, step):
        if step == 2:
            raise KeyboardInterrupt
        return schedule(recipe, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
        patch.setattr(loop, "_schedule", interrupt)
        train(recordings, tmp_path / "resumed", **options)
    train(recordings, tmp_path / "resumed", **options)
    assert "resuming at step 2" in capsys.readouterr().err
    assert load_card(tmp_path / "resumed").digest == load_card(tmp_path / "whole").digest
    assert not list(tmp_path.glob("*/checkpoint*"))


def test_a_papers_recipe_trains_for_each_snr_and_seed(recordings, tmp_path, monkeypatch):
    monkeypatch.setattr("models.training.report.write_report", lambda *arguments: None)
    options = {"architecture": ["wdcnn"], "recipe_name": "paper", "steps": 2, "batch": [4], "windows": 5}
    evaluate(recordings, tmp_path, snr=["0", "-6"], seeds=2, **options)
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(results["runs"]) == 4
    assert [(row["snr_db"], row["runs"]) for row in results["summary"]] == [(-6, 2), (0, 2)]


@pytest.mark.parametrize(
    ("path", "samples", "options", "cause"),
    [
        ("empty/.hidden.npy", np.arange(9.0), {}, "class empty is empty"),
        ("unknown/a.npy", np.arange(99_999.0), {"rate": RATE_HZ}, "rename the class"),
        ("OR5/short.npy", np.arange(4000.0), {"rate": RATE_HZ}, "short.npy.*one window"),
        ("OR5/rateless.npy", np.arange(99_999.0), {}, "rateless.npy.*--rate"),
        ("OR5/two.npy", np.sin(np.arange(99_998.0)).reshape(-1, 2), {"rate": RATE_HZ}, "two.npy.*--channel"),
        ("OR5/flat.npy", np.ones(99_999), {"rate": RATE_HZ}, "flat.npy.*the same"),
        ("OR5/gap.npy", np.append(np.arange(99_999.0), np.nan), {"rate": RATE_HZ}, "gap.npy.*not finite"),
    ],
)
def test_bad_data_is_refused_by_name_before_training(recordings, tmp_path, path, samples, options, cause):
    folder = shutil.copytree(recordings, tmp_path / "data")
    (folder / path).parent.mkdir(exist_ok=True)
    np.save(folder / path, samples)
    with pytest.raises(InputError, match=cause):
        train(folder, tmp_path / "model", **options)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"protocol": "loads"}, "CWRU"),
        ({"protocol": "random"}, "--protocol random"),
        ({"model": ["mcfcnn"]}, "no class 'Normal'"),
        ({"model": ["mcfcnn"], "protocol": "overlapping"}, "saved models"),
        ({"front_end": ["morlet"]}, "image networks"),
        ({"snr": ["nan"]}, "--snr nan"),
    ],
)
def test_an_evaluation_that_would_mislead_is_refused(recordings, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(recordings, tmp_path, **options)
