"""The training loop: any network, either recipe, with checkpoints and a progress bar."""

import ctypes
import io
import pickle
import platform
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from torch import Tensor, nn

from models.base.errors import InputError
from models.networks.saved import write_atomically
from models.training.factored import Factored
from models.training.lessons import Lessons
from models.training.optimisers import has_bfloat16, our_optimisers, paper_optimisers
from models.training.recipe import Recipe
from models.training.results import Point
from models.training.scoring import logits_of

CHECKPOINT_FORMAT = 1
CHECKPOINT_EVERY_S = 20
POINTS = 20  # on the loss curve
BYPASS_UNTIL = 0.98  # of the steps
SETTLED_FROM = 0.75  # batch statistics vary with the mix of SNRs, which blurs the finest distinctions

Stateful = nn.Module | torch.optim.Optimizer


def fit(
    network: nn.Module,
    lessons: Lessons,
    recipe: Recipe,
    validation: tuple[Tensor, Tensor],
    device: torch.device,
    checkpoint: Path | None,
    title: str,
) -> list[Point]:
    """Train `network` in place, going on from `checkpoint` if it exists, exactly as if never stopped."""
    _keep_freed_memory()
    network.to(device).train()
    optimisers = (our_optimisers if recipe.name == "ours" else paper_optimisers)(network)
    rates = [group["lr"] for optimiser in optimisers for group in optimiser.param_groups]
    parts: list[Stateful] = [network, lessons, *optimisers]
    console = Console(stderr=True, markup=False, highlight=False)
    bypass = isinstance(network, Factored) and network.bypass
    first = 0
    curve: list[Point] = []
    losses: list[float] = []
    if checkpoint and checkpoint.exists():
        first, curve, losses = _restore(checkpoint, parts)
        console.print(f"{title}: resuming at step {first}")
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]  # restoring renews them
    saved_at = started = time.monotonic()
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("training", total=recipe.steps, completed=first)
        for step in range(first, recipe.steps):
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate * _schedule(recipe, step)
            if isinstance(network, Factored):
                network.bypass = bypass and step < BYPASS_UNTIL * recipe.steps
                network.settled = recipe.name == "ours" and step >= SETTLED_FROM * recipe.steps
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
                loss = lessons.loss(network, step, device)
            if not loss.isfinite():
                raise InputError(f"{title}: training diverged at step {step}; try another --seed or --batch")
            network.zero_grad()
            loss.backward()
            if recipe.name == "paper" and recipe.one_dimensional:
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            for optimiser in optimisers:
                optimiser.step()
            losses.append(loss.item())
            progress.advance(task)
            done = step + 1
            if done * POINTS // recipe.steps > step * POINTS // recipe.steps:
                curve.append(_point(network, done, losses, validation, device))
                losses = []
                left_s = (time.monotonic() - started) / (done - first) * (recipe.steps - done)
                console.print(
                    f"{title}: step {done}/{recipe.steps}, loss {curve[-1].training_loss:.3f}, "
                    f"validation {curve[-1].validation_accuracy:.1%}, about {left_s:.0f} s left",
                    soft_wrap=True,
                )
            if checkpoint and time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
                _save(checkpoint, parts, done, curve, losses)
                saved_at = time.monotonic()
    network.cpu().eval()
    return curve


def _schedule(recipe: Recipe, step: int) -> float:
    """The share of the full learning rate. Ours warms up, holds, and falls in a line; the papers' holds."""
    if recipe.name == "paper":
        return 1.0
    return min((step + 1) / (0.03 * recipe.steps), 1, (recipe.steps - step) / (0.75 * recipe.steps))


def _point(
    network: nn.Module,
    step: int,
    losses: list[float],
    validation: tuple[Tensor, Tensor],
    device: torch.device,
) -> Point:
    windows, targets = validation
    logits = logits_of(network.eval(), windows, device)
    network.train()
    loss = nn.functional.cross_entropy(logits, targets).item()
    return Point(step, sum(losses) / len(losses), loss, (logits.argmax(1) == targets).float().mean().item())


def _save(path: Path, parts: Sequence[Stateful], step: int, curve: list[Point], losses: list[float]) -> None:
    state = {
        "format": CHECKPOINT_FORMAT,
        "parts": [part.state_dict() for part in parts],
        "random": torch.get_rng_state(),
        "progress": msgspec.to_builtins((step, curve, losses)),
    }
    buffer = io.BytesIO()
    torch.save(state, buffer)
    write_atomically(path, buffer.getvalue())


def _restore(path: Path, parts: Sequence[Stateful]) -> tuple[int, list[Point], list[float]]:
    try:
        state = torch.load(path, "cpu", weights_only=True)
        if state["format"] != CHECKPOINT_FORMAT:
            raise ValueError("another format")
        for part, saved in zip(parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        torch.set_rng_state(state["random"])
        return msgspec.convert(state["progress"], tuple[int, list[Point], list[float]])
    except (OSError, EOFError, LookupError, ValueError, RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path}: this checkpoint can't be resumed; delete it to start again") from error


def _keep_freed_memory() -> None:
    """glibc hands every large tensor back to the kernel, and faulting it in again doubles a step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in trim_threshold, mmap_threshold:
            ctypes.CDLL(None).mallopt(option, 1 << 30)
