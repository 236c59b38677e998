"""Recordings as feeds for the player. A gap in a recording is a gap in its feed's index and time."""

import re
from collections.abc import Sequence
from itertools import count, cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.base.arrays import Samples
from models.data.recordings import Recording
from monitor.cli.tools.player import Feed

MAX_GAP_S = 1  # a longer one is shortened, as nobody wants to wait for the next burst


class _Track(NamedTuple):
    """One axis in memory, shared by all the sensors that play it."""

    recording: Recording
    axis: str
    pieces: list[tuple[int, Samples]]  # each after so many missing samples
    noise_rms: float


def feeds_of(
    recordings: Sequence[tuple[Path, Sequence[Recording]]],
    machine: str = "replay",
    *,
    sensors: int | None = None,
    loop: bool = False,
    snr_db: float | None = None,
    seed: int = 0,
) -> list[Feed]:
    """A sensor per file, or `sensors` of them taking the files in turn; each is named after its file."""
    files = [(path, _tracks(axes, snr_db)) for path, axes in recordings]
    feeds: list[Feed] = []
    names: set[str] = set()
    suffixes: dict[str, count[int]] = {}
    for path, tracks in islice(cycle(files), sensors or len(files)):
        name = stem = _level(path.stem if path.suffix[1:].isalpha() else path.name)
        while name in names:
            name = f"{stem}-{next(suffixes.setdefault(stem, count(2)))}"
        names.add(name)
        for track in tracks:
            rng = np.random.default_rng([seed, len(feeds)])
            feeds.append(_feed(f"vibration/{_level(machine)}/{name}", track, loop, rng))
    return feeds


def length_s_of(recording: Recording) -> float:
    return sum(missing + len(samples) for missing, samples in _pieces(recording)) / recording.rate_hz


def _level(name: str) -> str:
    return "".join(char if char.isprintable() else "_" for char in re.sub(r"[/+#\\]", "_", name))[:180] or "_"


def _pieces(recording: Recording) -> list[tuple[int, Samples]]:
    pieces, end = [], 0
    for position, samples in recording.pieces():
        pieces.append((min(position - end, round(MAX_GAP_S * recording.rate_hz)), samples))
        end = position + len(samples)
    return pieces


def _tracks(axes: Sequence[Recording], snr_db: float | None) -> list[_Track]:
    # An axis is named after its channel, without the unit; or numbered, if that makes two alike.
    names = [_level(re.sub(r"\s*[(\[].*", "", axis.channel)[:32]) for axis in axes]
    if len({*names}) < len(names):
        names = [str(number) for number in range(1, len(axes) + 1)]
    tracks = []
    for name, axis in zip(names, axes, strict=True):
        # Power is taken about the mean: a sensor's offset is not signal.
        noise_rms = 0.0 if snr_db is None else float(np.nanstd(axis.samples)) * 10 ** (-snr_db / 20)
        tracks.append(_Track(axis, name if len(axes) > 1 else "", _pieces(axis), noise_rms))
    return tracks


def _feed(topic: str, track: _Track, loop: bool, rng: np.random.Generator) -> Feed:
    at = position = 0  # the piece that is playing, and how far

    def read(wanted: int) -> Samples:
        nonlocal at, position
        parts: list[Samples] = []
        while wanted and at < len(track.pieces):
            missing, samples = track.pieces[at]
            if missing and not position:
                if parts:
                    break
                feed.sent += missing
                feed.skipped += missing
            parts.append(samples[position : position + wanted])
            position, wanted = position + len(parts[-1]), wanted - len(parts[-1])
            if position == len(samples):
                at, position = (at + 1) % len(track.pieces) if loop else at + 1, 0
        block = np.concatenate(parts) if parts else np.zeros(0, np.float32)
        return (
            block + track.noise_rms * rng.standard_normal(len(block), np.float32)
            if track.noise_rms
            else block
        )

    feed = Feed(topic, track.recording.rate_hz, read, track.recording.rpm, axis=track.axis)
    return feed
