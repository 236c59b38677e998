"""Draws a capture, for the status page and the report. Any capture will do, a broken one included."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import fft

from models.base.arrays import Samples
from models.signal.envelope import line_power
from monitor.core.inspection import inspect
from monitor.domain.names import Element
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.witnesses.evidence.doubts import DOUBTED
from monitor.witnesses.evidence.finding import Finding
from monitor.witnesses.evidence.limits import obstacle

COLUMNS = 500  # about one for each pixel
INK = "#333333"
# Okabe and Ito's colours, with dashes for those who can't tell them apart.
MARKS: dict[Element, tuple[str, Literal["--", "-.", ":", "-"]]] = {
    "inner": ("#0072b2", "--"),
    "outer": ("#d55e00", "-."),
    "ball": ("#009e73", ":"),
    "cage": ("#cc79a7", "-"),
}


def draw_waveform(axes: Axes, capture: Capture, setup: Setup) -> None:
    samples = np.where(np.isfinite(capture.samples), capture.samples, np.nan)
    if np.isnan(samples).all():
        return _say(axes, "No finite samples")
    starts, highs = _peaks(samples)
    lows = -_peaks(-samples)[1]
    axes.plot(np.repeat(starts / capture.rate_hz, 2), np.stack([lows, highs], 1).ravel(), c=INK, lw=0.6)
    return finish(axes, "Time (s)", _acceleration(setup))


def draw_spectrum(axes: Axes, capture: Capture, setup: Setup) -> None:
    if reason := _why_no_spectrum(capture):
        return _say(axes, reason)
    samples = capture.samples[: fft.prev_fast_len(len(capture.samples), real=True)]
    power = line_power(samples - samples.mean())
    starts, peaks = _peaks(np.sqrt(power))
    axes.semilogy(starts / (len(power) - 1) * capture.rate_hz / 2, peaks, c=INK, lw=0.8)
    return finish(axes, "Frequency (Hz)", _acceleration(setup))


def draw_envelope(axes: Axes, capture: Capture, setup: Setup) -> None:
    """The band that shows the deepest defect, with the first harmonics of each defect order marked."""
    if reason := _why_no_spectrum(capture):
        return _say(axes, reason)
    if obstacle(capture, setup):
        return _say(axes, "An envelope spectrum needs the shaft speed, and several turns")
    finding = Finding.of(capture, setup)
    cited = finding.suspect if finding.damage >= DOUBTED else finding.stranger
    spectra, band, shaft_hz = finding.sight.spectra, cited.band if cited else 0, finding.speed.hz
    orders = setup.orders.given() if setup.orders else {}
    top = 3.3 * max(3, *orders.values()) if orders else 25
    per_point = spectra.step_hz / shaft_hz
    shown = band, slice(int(top / per_point))
    starts, peaks = _peaks(np.sqrt(spectra.ratio[shown] * spectra.floor[shown]))
    for element, order in orders.items():
        colour, dashes = MARKS[element]
        axes.vlines(order * np.arange(1, 4), 0, 1.1 * peaks.max(), colour, dashes, lw=1, label=element)
    axes.plot(starts * per_point, peaks, c=INK, lw=0.8)
    axes.set_ylim(0, None)
    low_hz, high_hz = spectra.bands_hz[band]
    where = f"× shaft at {60 * shaft_hz:.0f} rpm; envelope of {low_hz:.0f}–{high_hz:.0f} Hz"
    return finish(axes, where, "Modulation depth")


def _why_no_spectrum(capture: Capture) -> str | None:
    seen = inspect(capture, Setup(unit_known=False))
    return seen.flaw.reason.partition(";")[0] if seen.flaw and not seen.now else None


def _peaks(values: Samples) -> tuple[NDArray[np.intp], Samples]:
    """The start and the highest value of each column, so that no impact or line is lost."""
    starts = np.arange(0, len(values), len(values) // (2 * COLUMNS) + 1)
    return starts, np.fmax.reduceat(values, starts)


def _acceleration(setup: Setup) -> str:
    return "Acceleration (g)" if setup.unit_known else "Acceleration (no unit)"


def finish(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y)
    axes.margins(x=0)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, borderaxespad=0)
    axes.spines[["top", "right"]].set_visible(False)


def _say(axes: Axes, text: str) -> None:
    axes.set_axis_off()
    axes.text(0.42, 0.5, text[0].upper() + text[1:], ha="center", transform=axes.transAxes)
