"""Inference on a GPU. It has never run on one. The tests run all but the graphs and pinning on the CPU.

Batches take turns on a few streams, so one's transfer overlaps another's arithmetic. All the work on a batch
is queued on one stream, under that stream's lock; stream order alone then protects the graphs' buffers.
"""

import itertools
import threading
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.backends import cudnn

from models.base.arrays import Samples
from models.networks.saved import Model
from models.runtime.engine import Engine, Forward, Scores

STREAMS = 2
WARM_UP_RUNS = 3  # libraries choose algorithms and allocate on first use, which a capture forbids


class CudaEngine(Engine):
    """Pads each batch to one of `sizes`, so that a few graphs and FFT plans serve any number of windows."""

    def __init__(self, model: Model, form: str, forward: Forward, sizes: Sequence[int], device: str) -> None:
        super().__init__(model, form, forward, max(sizes))
        self._sizes, self._device = sizes, torch.device(device)
        self._on_gpu = self._device.type == "cuda"
        self._api = torch.get_device_module(self._device)
        self._api.synchronize()  # the weights were uploaded on the default stream
        lanes = []
        for _ in range(STREAMS):
            stream = self._api.Stream()
            # A graph keeps the algorithms chosen here. By default cuDNN would round float32 to 10 bits.
            with self._api.stream(stream), cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
                graphs = {size: self._capture(size) if self._on_gpu else forward for size in sizes}
            lanes.append((stream, threading.Lock(), graphs))
        self._lanes = itertools.cycle(lanes)

    def score(self, batches: Sequence[Samples]) -> list[Scores]:
        started = [self._start(raw) for raw in batches]
        for _, done in started:
            done.synchronize()
        return [scores for scores, _ in started]

    def _start(self, raw: Samples) -> tuple[Scores, torch.cuda.Event]:
        count, span = raw.shape
        size = min(size for size in self._sizes if size >= count)
        # torch keeps pinned blocks for reuse, and holds each back until its transfer has ended.
        staged = torch.empty(size, span, pin_memory=self._on_gpu)
        staged.numpy()[:count], staged.numpy()[count:] = raw, 0
        stream, lock, graphs = next(self._lanes)
        done = self._api.Event(blocking=True) if self._on_gpu else self._api.Event()  # sleep, don't spin
        with lock, self._api.stream(stream):
            scores = self.run(graphs[size], staged.to(self._device, non_blocking=True))
            scores = tuple(part[:count].to("cpu", non_blocking=True) for part in scores)
            done.record()
        return scores, done

    @torch.no_grad()
    def _capture(self, size: int) -> Forward:
        """`forward` for `size` windows as one launch. Its result is overwritten by the next call."""
        windows = torch.zeros(size, self.card.segment, device=self._device)
        for _ in range(WARM_UP_RUNS):
            self.forward(windows)
        graph = torch.cuda.CUDAGraph()
        # On a reload, other threads are still running the old model.
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
            logits = self.forward(windows)

        def replay(prepared: Tensor) -> Tensor:
            windows.copy_(prepared)
            graph.replay()
            return logits

        return replay
