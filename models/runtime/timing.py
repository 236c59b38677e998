"""Times classifiers and networks."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch

from models.base.arrays import Samples
from models.networks.saved import load_model
from models.runtime.check import PROBES, probes
from models.runtime.load import plain_engine

Run = Callable[[Samples], object]


class Speed(NamedTuple):
    windows_per_s: float
    batch_size: int


def best_speed(
    make: Callable[[int], Run], sizes: Iterable[int], span: int, seconds: float, on_gpu: bool = False
) -> Speed:
    """The speed of `make(size)` at the best of the batch sizes, each tried for `seconds`.

    It is that of the median call, in the process's CPU time unless a GPU does the work.
    """
    clock = time.perf_counter if on_gpu else time.process_time
    speeds = []
    for size in sizes:
        run, windows = make(size), np.resize(probes(PROBES, span), (size, span))
        run(windows)  # the first call allocates and compiles
        times: list[float] = []
        deadline = clock() + seconds
        while (start := clock()) < deadline or len(times) < 3:
            run(windows)
            times.append(clock() - start)
        speeds.append(Speed(size / sorted(times)[len(times) // 2], size))
    return max(speeds)


@torch.inference_mode()
def eager_speed(name_or_path: str, seconds: float) -> Speed:
    """The plain network alone on the CPU, at the best of a few batch sizes."""
    model = load_model(name_or_path)
    sizes = [factor * plain_engine(model).batch_size for factor in (1, 4)]

    def run(windows: Samples) -> object:
        return model.network(torch.from_numpy(windows))

    return best_speed(lambda _: run, sizes, model.card.segment, seconds / len(sizes))
