"""The shipped model's promises, on the test quarter and on simulated machines."""

import numpy as np
import pytest
import scipy.signal
import torch

from models.data.dataset import read_dataset
from models.data.recordings import read_recording
from models.data.simulator import Simulator, random_machine
from models.runtime.load import load_classifier
from models.training.evaluation import Evaluation


@pytest.fixture(scope="module")
def classifier():
    return load_classifier("mcfcnn", "cpu")


def labels_of(classifier, samples, rate_hz):
    span = classifier.card.span(rate_hz)
    probabilities, known = classifier.classify(
        np.float32(samples[: len(samples) // span * span]).reshape(-1, span)
    )
    return np.where(known, np.array(classifier.card.labels)[probabilities.argmax(1)], "unknown")


def test_it_is_accurate_on_the_test_quarters_separate_windows(data):
    evaluation = Evaluation(
        read_dataset(data / "cwru"), "time", [-10, -6, None], 10, None, torch.device("cpu")
    )
    evaluation.measure_model("mcfcnn", [])
    results = evaluation.results("as saved")
    assert np.sum(results.runs[0].scores[0].confusion) == 526
    # Clean, it gets all 526 right; another CPU's rounding may cost one.
    for row, least in zip(results.summary, [0.93, 0.99, 0.998], strict=True):
        assert row.accuracy.mean >= least
        assert row.calibration_error.mean < 0.03
    assert [row.labelled <= 0.05 for row in results.foreign if not row.source.endswith("dB")] == [True] * 2


@pytest.mark.parametrize("snr_db", [60, 0])
@pytest.mark.parametrize(
    ("resample", "rate_hz"),
    [
        (lambda x: x, 48000),
        (lambda x: x[::4], 12000),
        (lambda x: scipy.signal.decimate(x, 4), 12000),
        (lambda x: scipy.signal.resample_poly(x, 1, 4), 12000),
        (lambda x: x[: len(x) // 4 * 4].reshape(-1, 4).mean(1), 12000),
    ],
)
def test_healthy_is_healthy_however_it_is_resampled(data, classifier, resample, rate_hz, snr_db):
    for name in "97.mat", "98.mat":
        samples = read_recording(data / "cwru" / name).samples
        samples = resample(samples[len(samples) * 3 // 4 :])
        samples = samples + np.random.default_rng(0).normal(
            0, samples.std() * 10 ** (-snr_db / 20), len(samples)
        )
        assert set(labels_of(classifier, samples, rate_hz)) == {"healthy"}


def test_it_abstains_on_simulated_machines(classifier):
    rng = np.random.default_rng(1)
    faults = [None, "inner", "outer", "ball"] * 50
    samples = np.concatenate(
        [Simulator(random_machine(rng), 12000, rng).block(2048, fault) for fault in faults]
    )
    assert (labels_of(classifier, samples, 12000) != "unknown").mean() <= 0.02
