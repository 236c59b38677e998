"""The shipped attention EfficientNet's promises on the test quarter."""

import torch

from models.data.dataset import read_dataset
from models.training.evaluation import Evaluation


def test_it_is_accurate_on_the_test_quarters_separate_windows(data):
    evaluation = Evaluation(read_dataset(data / "cwru"), "time", [-6, None], 3, None, torch.device("cpu"))
    evaluation.measure_model("attention-efficientnet", [])
    results = evaluation.results("as saved")
    # Clean, it gets all 526 right; another CPU's rounding may cost one.
    for row, least in zip(results.summary, [0.97, 0.998], strict=True):
        assert row.accuracy.mean >= least
        assert row.calibration_error.mean < 0.03
    assert [row.labelled <= 0.05 for row in results.foreign if not row.source.endswith("dB")] == [True] * 2
