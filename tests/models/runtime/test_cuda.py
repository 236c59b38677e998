"""Each test runs on a GPU where there is one, and always on the CPU, without the graph capture."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from models.networks.prepare import prepare
from models.networks.saved import save_model
from models.runtime.check import Check, probes
from models.runtime.cuda import CudaEngine
from models.runtime.folding import Folded
from models.runtime.load import gpu_engines, load_classifier, plain_engine

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.mark.parametrize("device", DEVICES)
def test_threads_get_their_own_results_whatever_their_batch_sizes(random_model, device):
    model = random_model()
    engine = CudaEngine(model, "", Folded(model.network).to(device), [2, 8], device)
    windows = probes(21, model.card.span(25600))
    windows[3] = np.nan
    expected = plain_engine(model).classify(windows)
    parts = [slice(start, start + count) for count in (1, 2, 3, 8, 19) for start in range(3)]
    with ThreadPoolExecutor(4) as pool:
        for part, got in zip(parts, pool.map(engine.classify, [windows[p] for p in parts]), strict=True):
            np.testing.assert_allclose(got.probabilities, expected.probabilities[part], atol=1e-4)
            np.testing.assert_array_equal(got.known, expected.known[part])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("options", [{}, {"architecture": "attention-efficientnet", "ranks": None}], ids=str)
def test_both_precisions_follow_the_plain_network(random_model, device, options, monkeypatch):
    model = random_model(**options)
    if device == "cpu":  # float16 is slow there
        monkeypatch.setattr("models.runtime.load.MAX_IMAGE_BATCH", 2)
        monkeypatch.setattr("models.runtime.load.GPU_BATCH", 32)
    check = Check(plain_engine(model))
    # A tenth of the spread of the logits. Untrained, a deep network magnifies rounding.
    assert [check.error(engine) < 0.2 for engine in gpu_engines(model, device)] == [True, True]


def test_nothing_is_left_on_the_host_or_read_back_from_the_device(random_model):
    """A graph can capture neither, and the meta device, which holds no values, refuses both."""
    model = random_model()
    windows = prepare(torch.empty(4, 4369, device="meta"), model.card)
    assert Folded(model.network).to("meta")(windows).shape == (4, 10)


@needs_gpu
def test_auto_takes_the_gpu(random_model, tmp_path):
    model = random_model()
    save_model(tmp_path, model.card, model.network)
    assert load_classifier(tmp_path).form.startswith("CUDA")
