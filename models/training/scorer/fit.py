"""Trains one of the scorer's networks on its lessons."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.base.arrays import Samples
from models.scorer.network import OWN, class_odds, scores, shapes
from models.training.scorer.lessons import Lesson

WIDTH = 80
BATCH = 128
EPOCHS = 10
RATE = 4e-3
DECAY = 0.05
DROPPED = 0.05  # of the features in each step, so that no verdict hangs on one of them

# From a network's scores (capture, row, output) and the answers, to each capture's log-likelihood.
Likelihood = Callable[[Tensor, Tensor, Tensor], Tensor]


def of_speeds(each: Tensor, choices: Tensor, kinds: Tensor) -> Tensor:
    return each[..., 0].log_softmax(1).masked_fill(~choices, -torch.inf).logsumexp(1)


def of_classes(each: Tensor, choices: Tensor, kinds: Tensor) -> Tensor:
    odds = functional.pad(class_odds(torch, each, kinds), (1, 0), value=1)
    likelihood: Tensor = (odds[choices] + 1e-9).log() - odds.sum(1).log()
    return likelihood


def fit_speeds(lessons: Lesson, seed: int) -> dict[str, Samples]:
    return _fit(lessons, of_speeds, 2, seed)


def fit_families(lessons: Lesson, seed: int) -> dict[str, Samples]:
    return _fit(lessons, of_classes, OWN + 1, seed)


def _fit(lessons: Lesson, likelihood: Likelihood, outputs: int, seed: int) -> dict[str, Samples]:
    """A row's last output says whether that row is right, and the others make the choice."""
    torch.manual_seed(seed)
    tensors = [torch.from_numpy(array) for array in lessons]
    count, _, features = lessons.rows.shape
    weights = {}
    for name, (inputs, width) in shapes(features, WIDTH, outputs).items():
        weights[name] = (torch.randn(inputs, width) / inputs**0.5).requires_grad_()
        weights[f"{name}_bias"] = torch.zeros(1, width, requires_grad=True)
    steps = max(EPOCHS * count // BATCH, 10)
    optimiser = torch.optim.AdamW(weights.values(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(count, (BATCH,))
        rows, present, right, choices, kinds = (tensor[batch] for tensor in tensors)
        kept = functional.dropout(torch.ones(BATCH, 1, features), DROPPED)
        each = scores(torch, weights, rows.float() * kept, present[..., None].float())
        by_row = functional.binary_cross_entropy_with_logits(each[..., -1], right.float(), reduction="sum")
        optimiser.zero_grad()
        (0.5 * by_row / BATCH - likelihood(each, choices, kinds).mean()).backward()
        optimiser.step()
        schedule.step()
    return {name: weight.detach().numpy() for name, weight in weights.items()}


def together(networks: list[dict[str, Samples]]) -> dict[str, Samples]:
    return {name: np.stack([network[name] for network in networks]) for name in networks[0]}
