import functools

import pytest
import torch

from models.base.card import Card
from models.networks import build
from models.networks.saved import Model
from models.runtime.check import probes


@functools.cache
def _random_model(architecture="mcfcnn", ranks=(4, 2), classes=10, segment=2048, **options):
    torch.manual_seed(0)
    network = build(architecture, classes, options)
    with torch.no_grad():
        # Fresh quadratic terms, norms and attention steps are neutral, and would hide mistakes.
        for name, parameter in network.named_parameters():
            if parameter.min() == parameter.max():
                parameter += torch.randn_like(parameter) * (0.1 if "norm" in name else 0.01)
        if ranks:
            wide = network.blocks[0].conv
            for convs, rank in zip(((wide.r, wide.g), (wide.b,)), ranks, strict=True):
                basis = torch.linalg.qr(torch.randn(32, rank)).Q
                for conv in convs:
                    conv.weight.copy_(basis @ basis.T @ conv.weight)
        for module in network.modules():
            module.momentum = 1
        logits = network(torch.from_numpy(probes(16, segment)))
        network.head[-1].weight *= 2 / logits.std(0).mean()  # as far apart as a trained model's
    card = Card(
        name="random",
        architecture=architecture,
        options=options,
        sample_rate_hz=12000,
        segment=segment,
        band_hz=6000,
        labels=tuple(f"class_{index}" for index in range(classes)),
        conditions=("unrated",) * classes,
    )
    return Model(card, network.eval().requires_grad_(False), "0" * 12)


@pytest.fixture(scope="session")
def random_model():
    """Makes an untrained model in which every weight matters. `ranks` are the wide layer's, or None."""
    return _random_model
