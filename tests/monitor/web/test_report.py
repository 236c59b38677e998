import numpy as np
import pytest
from matplotlib.figure import Figure
from msgspec.structs import replace

from models.data.simulator import Machine, Simulator
from monitor.domain.setup import Orders, Setup
from monitor.domain.signal import Capture
from monitor.web.plots import draw_envelope, draw_waveform
from monitor.web.report import PLOTS, Report
from tests.judging import alone

MACHINE = Machine()
SETUP = Setup(Orders(**MACHINE.orders), 1.05 * MACHINE.rpm)
CAPTURE = Capture(Simulator(MACHINE, 12000).block(24000, "outer", 2), 12000, 0)


def drawn(draw, capture, setup=SETUP):
    axes = Figure().subplots()
    draw(axes, capture, setup)
    return axes


def test_the_envelopes_highest_line_stands_on_its_mark():
    axes = drawn(draw_envelope, CAPTURE)
    orders, depths = axes.lines[0].get_data()
    marks = {mark.get_label(): mark.get_segments()[0][0, 0] for mark in axes.collections}
    assert orders[depths.argmax()] == pytest.approx(marks["outer"], rel=0.01)  # slip


def test_a_thinned_waveform_keeps_its_peaks():
    values = drawn(draw_waveform, CAPTURE).lines[0].get_ydata()
    assert len(values) <= 2000
    assert (values.min(), values.max()) == (CAPTURE.samples.min(), CAPTURE.samples.max())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "samples", [[], [1], [0] * 5000, [np.nan] * 5000, [0, np.inf] * 2500, CAPTURE.samples]
)
def test_any_capture_draws_or_says_why_not(samples):
    for draw in PLOTS.values():
        axes = drawn(draw, Capture(np.array(samples, np.float32), 12000, 0), Setup())
        assert axes.lines or axes.texts


def test_a_series_lists_every_file_as_text_and_plots_the_changes(tmp_path):
    report, result = Report(series=True), alone(CAPTURE.samples)
    for state in ["healthy"] * 3 + ["alarm"] * 3:
        report.add(replace(result, file="<script>.npy", state=state))
    report.write(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert [f'id="file-{number}"' in page for number in range(1, 7)] == [
        True,
        False,
        False,
        True,
        False,
        True,
    ]
    assert page.count("<td>&lt;script&gt;.npy</td>") == 6
    assert "<script" not in page
    assert "<h2>Trend</h2>" in page
