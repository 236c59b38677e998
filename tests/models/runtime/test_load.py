import os
import re
import subprocess
import sys
from unittest.mock import Mock

import msgspec
import numpy as np
import pytest
import torch

from models.base.errors import InputError
from models.data.dataset import read_dataset
from models.data.splits import by_time
from models.networks.saved import load_model, save_model
from models.runtime.check import probes
from models.runtime.kernels.cpu import Cpu
from models.runtime.load import load_classifier, plain_engine
from models.training.bank import Bank, add_noise


@pytest.fixture
def saved(tmp_path):
    def save(model, **changes):
        save_model(tmp_path, msgspec.structs.replace(model.card, **changes), model.network)
        return tmp_path

    return save


@pytest.mark.parametrize("options", [{}, {"architecture": "attention-efficientnet", "ranks": None}], ids=str)
def test_the_loaded_form_agrees_with_the_plain_network_at_any_rate(random_model, saved, options):
    model = random_model(**options)
    classifier = load_classifier(saved(model), "cpu")
    assert classifier.form.startswith("fused kernel")
    for count, rate_hz in (1, 12000), (classifier.batch_size + 3, 25600):
        windows = probes(count, model.card.span(rate_hz))
        got, expected = classifier.classify(windows), plain_engine(model).classify(windows)
        # The check allows logits a mean error of 0.01, which moves about that much probability.
        assert np.abs(got.probabilities - expected.probabilities).sum(1).mean() / 2 < 0.01
        assert got.known.all()


def test_the_shipped_mcfcnn_keeps_its_labels_in_noise(data):
    model = load_model("mcfcnn")
    clean, _ = Bank.of(by_time(read_dataset(data / "cwru"), model.card).validation, model.card).spread(200)
    torch.manual_seed(0)
    windows = add_noise(clean, -6).numpy()
    got, expected = load_classifier("mcfcnn").classify(windows), plain_engine(model).classify(windows)
    same = (got.probabilities.argmax(1) == expected.probabilities.argmax(1)) & (got.known == expected.known)
    assert same.mean() >= 0.995


def test_dead_windows_are_unknown_and_disturb_no_other(random_model, saved):
    classifier = load_classifier(saved(random_model()), "cpu")
    windows = probes(5, 2048)
    before = classifier.classify(windows)
    windows[0], windows[1, 7], windows[2, 7] = 3.3, np.nan, np.inf
    after = classifier.classify(windows)
    assert after.known.tolist() == [False, False, False, True, True]
    assert np.isfinite(after.probabilities).all()
    np.testing.assert_array_equal(after.probabilities[3:], before.probabilities[3:])


@pytest.mark.filterwarnings("error")
def test_read_only_overlapping_windows_are_taken_as_they_are(random_model, saved):
    classifier = load_classifier(saved(random_model()), "cpu")
    windows = np.lib.stride_tricks.sliding_window_view(probes(1, 8192)[0], 2048)[::1024]
    np.testing.assert_array_equal(classifier.classify(windows)[0], classifier.classify(windows.copy())[0])


@pytest.mark.skipif(8 not in Cpu.host().precisions, reason="this CPU has no int8 products")
@pytest.mark.parametrize(
    ("changes", "precision"),
    [
        ({"scores": {"validation_accuracy": {"-6": 0.99}}}, "int8"),
        ({"scores": {"validation_accuracy": {"-6": 0.7}}}, "int16"),
        ({"scores": {"validation_accuracy": "high"}}, "int16"),
    ],
)
def test_a_model_gets_only_as_coarse_a_form_as_it_can_bear(random_model, saved, changes, precision):
    assert precision in load_classifier(saved(random_model(), **changes), "cpu").form


def test_a_wrong_fast_form_is_never_used(random_model, saved, monkeypatch):
    monkeypatch.setattr("models.runtime.folding.RANK_TOLERANCE", 1)
    assert load_classifier(saved(random_model()), "cpu").form == "torch, float32"


def test_a_card_whose_segment_does_not_suit_its_network_is_refused(random_model, saved):
    with pytest.raises(InputError, match="1000"):
        load_classifier(saved(random_model(), segment=1000))


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("device", ["cuda", "tpu"])
def test_a_missing_device_is_a_clear_error(random_model, saved, device):
    with pytest.raises(InputError, match=f"device: .*{device}.*cpu"):
        load_classifier(saved(random_model()), device)


@pytest.mark.parametrize(
    ("broken", "cause"),
    [("torch.cuda.init", "driver is too old"), ("models.runtime.load.gpu_engines", "memory")],
)
def test_auto_says_why_it_left_the_gpu_unused(random_model, saved, monkeypatch, broken, cause):
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setattr("torch.cuda.init", Mock())
    monkeypatch.setattr(broken, Mock(side_effect=RuntimeError(f"{cause}\nand a page of advice")))
    folder = saved(random_model())
    assert re.fullmatch(f"fused kernel.*on the CPU, because .*{cause}.*", load_classifier(folder).form)
    with pytest.raises(InputError, match=cause):
        load_classifier(folder, "cuda")


ON_A_BARE_GATEWAY = """
import os, sys
events = []
sys.addaudithook(lambda event, _: events.append(event))
import numpy as np
from models.runtime.load import load_classifier
threads = len(os.listdir("/proc/self/task"))
load_classifier(sys.argv[1], "cpu").classify(np.random.rand(200, 2048).astype("f"))
assert len(os.listdir("/proc/self/task")) == threads
assert not {"socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen"} & set(events)
assert not {"openvino", "onnxruntime"} & set(sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_inference_needs_no_compiler_thread_or_file_and_reports_to_nobody(random_model, saved, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # No PATH, and no CI variable, which would silence telemetry.
    bare = {"HOME": str(home), "TMPDIR": str(home), "PATH": "", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", ON_A_BARE_GATEWAY, saved(random_model())], env=bare, check=True)
    assert not list(home.iterdir())
