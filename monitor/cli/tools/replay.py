"""Recordings as feeds for the player."""

import re
from collections.abc import Callable, Sequence
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

from models.base.arrays import Samples
from models.data.recordings import Recording
from monitor.cli.tools.player import Feed


def feeds_of(
    recordings: Sequence[tuple[Path, Recording]],
    machine: str = "replay",
    *,
    sensors: int | None = None,
    loop: bool = False,
    snr_db: float | None = None,
    seed: int = 0,
) -> list[Feed]:
    """A sensor per recording, or `sensors` of them taking the files in turn; each is named after its file."""
    feeds: dict[str, Feed] = {}
    suffixes: dict[str, count[int]] = {}
    for at, (path, recording) in enumerate(islice(cycle(recordings), sensors or len(recordings))):
        name = stem = _level(path.stem if path.suffix[1:].isalpha() else path.name)
        while name in feeds:
            name = f"{stem}-{next(suffixes.setdefault(stem, count(2)))}"
        read = _reader(recording.samples, loop, snr_db, np.random.default_rng([seed, at]))
        feeds[name] = Feed(f"vibration/{_level(machine)}/{name}", recording.rate_hz, read, recording.rpm)
    return list(feeds.values())


def _level(name: str) -> str:
    return "".join(char if char.isprintable() else "_" for char in re.sub(r"[/+#\\]", "_", name))[:180] or "_"


def _reader(
    samples: Samples, loop: bool, snr_db: float | None, rng: np.random.Generator
) -> Callable[[int], Samples]:
    position = 0
    # Power is taken about the mean: a sensor's offset is not signal.
    noise_rms = 0.0 if snr_db is None else float(np.nanstd(samples)) * 10 ** (-snr_db / 20)

    def read(wanted: int) -> Samples:
        nonlocal position
        block = samples[position : position + wanted]
        if loop and len(block) < wanted:
            block = samples[np.arange(position, position + wanted) % len(samples)]
        position = (position + wanted) % len(samples) if loop else position + wanted
        return block + noise_rms * rng.standard_normal(len(block), np.float32) if noise_rms else block

    return read
