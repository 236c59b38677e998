"""Gives a file with several axes one verdict: that of its worst axis."""

import copy
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from models.base.errors import InputError
from models.data.channels import listed
from models.data.recordings import Recording
from monitor.service.offline import Analyst, Result

WORST_FIRST = ("alarm", "warning", "sensor_fault", "unknown", "healthy", "stopped")

File = tuple[str, list[Recording]]
Verdict = tuple[Result, Recording]  # with the axis that it is about


def judge_alone(analyst: Analyst, files: Iterable[File]) -> Iterator[Verdict]:
    for file, axes in files:
        yield _worst([analyst.alone(file, axis) for axis in axes], axes)


def judge_series(analyst: Analyst, files: Iterable[File], interval_s: float) -> Iterator[Verdict]:
    """Each axis has a history of its own. A file is read only once the one before has been judged."""
    names: list[str] = []
    for file, axes in files:
        if not names:
            names = [axis.channel for axis in axes]
            queues = [deque[tuple[str, Recording]]() for _ in axes]
            histories = [analyst.series(iter(queue.popleft, None), interval_s) for queue in queues]
        if len(axes) != len(names):
            raise InputError(
                f"{file}: it has the channels {listed([axis.channel for axis in axes])}, but the series "
                f"began with {listed(names)}; choose one with --channel"
            )
        if {axis.channel for axis in axes} == {*names}:  # otherwise only their order can match them up
            axes = sorted(axes, key=lambda axis: names.index(axis.channel))
        for queue, axis in zip(queues, axes, strict=True):
            queue.append((file, axis))
        yield _worst([next(history) for history in histories], axes)


def _worst(results: Sequence[Result], axes: Sequence[Recording]) -> Verdict:
    """Among equals, one that names an element says most."""
    result, axis = min(
        zip(results, axes, strict=True),
        key=lambda each: (WORST_FIRST.index(each[0].state), not each[0].element, each[0].cause != "bearing"),
    )
    if len(axes) > 1:
        result = copy.copy(result)
        result.reason = f"channel {axis.channel}, the worst of {len(axes)}: {result.reason}"
    return result, axis
