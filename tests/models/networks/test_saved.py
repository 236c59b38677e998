import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from models.base.card import CARD_FILE, load_card, model_folder
from models.base.errors import InputError
from models.networks import build
from models.networks.saved import load_model, save_model


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(model_folder("mcfcnn"), tmp_path / "model")


def test_reading_a_card_imports_nothing_heavy():
    code = "import sys, models.base.card as c; c.load_card('mcfcnn'); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_model_is_named_by_its_folder_or_either_file(folder):
    assert {load_model(path).digest for path in [folder, *folder.iterdir()]} == {load_card("mcfcnn").digest}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format"),
        ({"labels": ["healthy", "unknown"]}, "labels"),
        ({"conditions": ["healthy"]}, "one condition"),
        ({"equaliser_db": [0]}, "equaliser_db"),
        ({"temperature": 0}, "temperature"),
        ({"digest": "../../elsewhere"}, "digest"),
        ({"digest": "a" * 12}, "missing"),
        ({"architecture": "os.system"}, "not one of"),
        ({"options": {"colour": 1}}, "colour"),
        ({"architecture": "wdcnn"}, "state_dict"),
    ],
)
def test_a_bad_card_is_refused_with_its_cause(folder, change, cause):
    card = folder / CARD_FILE
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        load_model(folder)


def test_damaged_weights_are_refused(folder):
    weights = folder / load_card(folder).weights_file
    weights.write_bytes(weights.read_bytes()[:-4] + b"flip")
    with pytest.raises(InputError, match="damaged"):
        load_model(folder)


@pytest.mark.parametrize("name", ["", "mcfcn", "nul\0", "~nobody-of-that-name/model", "x" * 5000])
def test_what_is_no_model_is_refused(name):
    with pytest.raises(InputError):
        load_card(name)


@pytest.mark.parametrize("renames", [0, 1])
def test_an_interrupted_save_leaves_the_old_model(folder, monkeypatch, renames):
    card, _, digest = load_model(folder)
    network, rename, allowed = build("mcfcnn", len(card.labels), {}), Path.replace, [True] * renames

    def interrupted(source, target):
        if not allowed:
            raise KeyboardInterrupt
        return allowed.pop() and rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        save_model(folder, card, network)
    assert load_model(folder).digest == digest
    save_model(folder, card, network)
    torch.testing.assert_close(load_model(folder).network.state_dict(), network.state_dict())
    assert len(list(folder.iterdir())) == 2
