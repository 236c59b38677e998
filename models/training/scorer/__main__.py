"""The command that rebuilds the scorer's weights and card."""

import hashlib
import json
import multiprocessing
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
import torch
import typer

from models.base.card import CARD_FILE
from models.networks.saved import write_atomically
from models.scorer.network import CLASSES
from models.scorer.scorer import FAMILY_FILE, SHIPPED, SPEED_FILE, Weights, probabilities_of, scores_of
from models.training.scorer.fit import fit_families, fit_speeds, together
from models.training.scorer.lessons import Lesson, Teacher, family_lessons, joined, many, speed_lessons

CARD_FORMAT = 1
MACHINES = 120_000
SPEED_SHARE = 1 / 6  # the speed is the easier lesson
HELD_OUT_SHARE = 1 / 20
CHUNK = 500  # machines from one seed, so that the weights don't depend on the number of cores
MEMBERS = 3  # networks whose answers are averaged; they disagree where the simulator taught them nothing
CONFIDENCES = 0.5, 0.8, 0.9, 0.99, 1.0  # the card shows how often calls between these were right


def main(
    out: Annotated[Path, typer.Option(help="The folder for the weights and the card.")] = SHIPPED,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    machines: Annotated[int, typer.Option(min=100, help="How many to simulate and learn from.")] = MACHINES,
) -> None:
    """Rebuild the scorer from simulated machines alone."""
    torch.set_num_threads(1)
    for_speeds, for_families, held_out = np.random.default_rng(seed).spawn(3)
    seeds = range(MEMBERS * seed, MEMBERS * (seed + 1))
    lessons = _lessons(speed_lessons, int(SPEED_SHARE * machines), for_speeds)
    speeds = together([fit_speeds(lessons, each) for each in seeds])
    teach = partial(family_lessons, speeds)
    lessons = _lessons(teach, machines, for_families)
    families = together([fit_families(lessons, each) for each in seeds])
    files = {SPEED_FILE: safetensors.numpy.save(speeds), FAMILY_FILE: safetensors.numpy.save(families)}
    card = {
        "format": CARD_FORMAT,
        "name": "scorer",
        "classes": CLASSES,
        "data": "Simulated machines alone, from models/data/machines. It has seen no real recording.",
        "licence": "Apache-2.0",
        "recipe": {"seed": seed, "machines": machines, "members": MEMBERS},
        "digests": {name: hashlib.sha256(blob).hexdigest()[:12] for name, blob in files.items()},
        "on_other_simulated_machines": _scores(
            families, _lessons(teach, int(HELD_OUT_SHARE * machines), held_out)
        ),
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, blob in {**files, CARD_FILE: json.dumps(card, indent=2).encode() + b"\n"}.items():
        write_atomically(out / name, blob)


def _lessons(teach: Teacher, count: int, rng: np.random.Generator) -> Lesson:
    started = time.monotonic()
    with multiprocessing.get_context("spawn").Pool() as pool:
        chunks = pool.map(partial(many, teach, min(count, CHUNK)), rng.spawn(max(count // CHUNK, 1)), 1)
    typer.echo(f"simulated {count} machines in {time.monotonic() - started:.0f} s", err=True)
    return joined(chunks)


def _scores(weights: Weights, lessons: Lesson) -> dict[str, Any]:
    """How often it called each class what, and how often its calls of an element were right."""
    rows = zip(lessons.rows, lessons.present, lessons.kinds, strict=True)
    found = np.array(
        [probabilities_of(scores_of(weights, each[kept]), kinds[kept]) for each, kept, kinds in rows]
    )
    truth, called, confidence = lessons.choices.argmax(1), found.argmax(1), found.max(1)
    named = (called > 0) & (called < len(CLASSES) - 1)
    calls, right = (
        np.histogram(confidence[some], CONFIDENCES)[0] for some in (named, named & (called == truth))
    )
    return {
        "machines": len(truth),
        "called_by_true_class": {
            name: dict(
                zip(CLASSES, np.bincount(called[truth == at], minlength=len(CLASSES)).tolist(), strict=True)
            )
            for at, name in enumerate(CLASSES)
        },
        "elements_by_least_confidence": {
            str(least): {"calls": int(calls[at]), "right": int(right[at])}
            for at, least in enumerate(CONFIDENCES[:-1])
        },
    }


if __name__ == "__main__":
    typer.run(main)
