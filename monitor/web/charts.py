"""The status page's charts, as SVG. Dashes and marks tell their lines apart, never colour alone."""

import io
import math
from collections.abc import Callable
from datetime import datetime
from threading import Lock
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from monitor.domain.setup import Setup
from monitor.web.plots import INK, MARKS, draw_envelope, draw_waveform, finish
from monitor.web.trends import TRENDS, Points, Trend
from monitor.witnesses.evidence.finding import WARNING_DEPTH
from monitor.witnesses.evidence.witness import ALARM_DEPTH
from monitor.witnesses.zone import BOUNDARIES, MOST_LENIENT

OF_CAPTURES = {"waveform": draw_waveform, "spectrum": draw_envelope}
INCHES = 5, 2.6  # page.css repeats the ratio
TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]  # for ticks years apart, down to seconds
ELEMENTS = {
    f"evidence_{element}": (element, colour, marker)
    for (element, (colour, _)), marker in zip(MARKS.items(), "os^x", strict=True)
}

_drawing = Lock()  # Matplotlib's fonts are shared, and one chart at a time leaves the pipeline its core


def render(draw: Callable[..., Any], *data: Any) -> bytes:
    file = io.BytesIO()
    with _drawing:
        figure = Figure(INCHES)
        draw(figure.add_axes((0.14, 0.18, 0.83, 0.71)), *data)
        figure.savefig(file, format="svg")
    return file.getvalue()


def draw_trend(axes: Axes, trend: Trend, points: Points, setup: Setup) -> None:
    points = _with_gaps(points)
    times = np.array([datetime.fromtimestamp(time_ns / 1e9) for time_ns, _ in points], "datetime64[ms]")
    for field in trend.fields:
        values = [each.get(field, math.nan) for _, each in points]
        label, colour, marker = ELEMENTS.get(field, (None, INK, "o"))
        if not np.isnan(values).all():
            every = 1 + len(points) // 40
            axes.plot(times, values, c=colour, lw=1, marker=marker, ms=3, markevery=every, label=label)
    if not np.isnan(limits := [each.get(trend.limit, math.nan) for _, each in points]).all():
        axes.plot(times, limits, "k--", lw=1, label="limit")
    for (name, level), dashes in zip(_fixed_limits(trend, setup).items(), ("--", "-."), strict=False):
        axes.axhline(level, c="k", ls=dashes, lw=1)
        axes.text(0.01, level, name, transform=axes.get_yaxis_transform(), va="bottom", size=9)
    margin = max((times[-1] - times[0]) / 40, np.timedelta64(3, "s"))
    axes.set(xlim=(times[0] - margin, times[-1] + margin), ylim=(0, 1.1 * axes.get_ylim()[1]))
    locator = AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
    ticks = ConciseDateFormatter(locator, formats=TICKS, show_offset=False)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=ticks)
    finish(axes, "", "")


def _with_gaps(points: Points) -> Points:
    """Breaks the lines over a silence: a step much longer than the steps on either side of it."""
    steps = np.diff([time_ns for time_ns, _ in points])
    beside = np.pad(steps, 1)
    silent = (steps > 4 * np.maximum(beside[:-2], beside[2:])) & (len(steps) > 1)
    gaps: Points = [(points[at][0] + 1, {}) for at in np.flatnonzero(silent)]
    return sorted(points + gaps, key=lambda point: point[0])


def _fixed_limits(trend: Trend, setup: Setup) -> dict[str, float]:
    if trend is TRENDS["evidence"]:
        return {"warning": WARNING_DEPTH, "alarm": ALARM_DEPTH}
    if trend is TRENDS["velocity"]:
        return dict(
            zip(("zone C", "zone D"), BOUNDARIES[setup.machine_class or MOST_LENIENT][1:], strict=True)
        )
    return {}
