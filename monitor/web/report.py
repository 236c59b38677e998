"""The page that `analyze --report` writes: one file, with no scripts and nothing to fetch."""

import base64
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from msgspec import structs

from monitor.service.offline import Result
from monitor.web.charts import render
from monitor.web.plots import draw_envelope, draw_spectrum, draw_waveform, finish

MOST_PLOTTED = 30
PLOTS = {"Waveform": draw_waveform, "Spectrum": draw_spectrum, "Envelope spectrum": draw_envelope}
TRENDS = {  # by the start of their indicators' names
    "RMS": "rms",
    "Envelope level": "envelope",
    "Kurtosis": "kurtosis",
    "Velocity": "velocity",
    "Defect evidence": "evidence",
}


class Report:
    """Lists every file. Plots the first few, or for a series each change of verdict and the last file."""

    def __init__(self, series: bool) -> None:
        self._series = series
        self._rows: list[dict[str, Any]] = []
        self._plots: dict[int, dict[str, str]] = {}
        self._last: Result | None = None  # the only samples kept

    def add(self, result: Result) -> None:
        last, self._last = self._last, result
        self._rows.append({**structs.asdict(result), "capture": None})
        repeats = self._series and last and (last.state, last.element) == (result.state, result.element)
        if not repeats and len(self._plots) < MOST_PLOTTED:
            self._plot(result)

    def write(self, path: Path, failures: Sequence[str] = ()) -> None:
        """Each of `failures` names a file that could not be read, and the cause."""
        if self._series and self._last:
            self._plot(self._last)
        indicators = [row["indicators"] for row in self._rows]
        trends = {
            title: _image(_draw_trend, indicators, fields)
            for title, start in TRENDS.items()
            if len(indicators) > 1
            and (
                fields := sorted({field for each in indicators for field in each if field.startswith(start)})
            )
        }
        pages = Environment(loader=PackageLoader("monitor.web"), autoescape=True, undefined=StrictUndefined)
        template = pages.get_template("report.html")
        page = template.render(rows=self._rows, plots=self._plots, trends=trends, failures=failures)
        path.write_text(page, "utf-8", "replace")

    def _plot(self, result: Result) -> None:
        images = {title: _image(draw, result.capture, result.setup) for title, draw in PLOTS.items()}
        self._plots[len(self._rows)] = images


def _image(draw: Callable[..., None], *data: Any) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(render(draw, *data)).decode()


def _draw_trend(axes: Axes, indicators: list[dict[str, float]], fields: list[str]) -> None:
    for field, marker in zip(fields, "os^x", strict=False):
        values = [each.get(field, math.nan) for each in indicators]
        style = "k--" if "limit" in field else f"{marker}-"
        axes.plot(range(1, len(values) + 1), values, style, lw=1, ms=2, label=field.removeprefix("evidence_"))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    finish(axes, "File number", "")
