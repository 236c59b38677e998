"""Instruments' layouts and users' mistakes, from the file to the verdict. Each holds an outer-race fault."""

import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from monitor.cli.main import build_app
from tests import exports
from tests.judging import Signals, scaled

RATE_HZ, RMS_G = 12_000, 0.5
FAULTY = scaled(Signals(seconds=3).faulty(), RMS_G)
ROWS = np.arange(len(FAULTY))
NOISE = np.random.default_rng(0).normal(0, 0.1, len(FAULTY))


def table(head, form, *columns):
    return lambda path: np.savetxt(path, np.column_stack(columns), form, header=head, comments="")


def export(write):
    return lambda path: write(path, FAULTY[None], RATE_HZ)


def with_stalls(every):
    """A logger that stamps in milliseconds, and loses 40 ms each time that it writes to its card."""
    return table("millis,ax (g)", "%d,%.3f", (ROWS + 480 * (ROWS // every)) * 1000 // RATE_HZ, FAULTY)


def analyze(path: Path, write, options):
    write(path)
    arguments = f"--json --model none --bearing-type 6205 --rpm 1480 {options}".split()
    result = CliRunner().invoke(build_app(), ["analyze", str(path), *arguments], catch_exceptions=False)
    return json.loads(result.stdout)


LAYOUTS = {
    "LabVIEW with no X column": (export(exports.lvm), "", ""),
    "UFF58 text": (export(exports.uff), "", ""),
    "a calibrated WAV": (export(exports.digiducer), "--channel 1 --unit g", ""),
    "tagged headings over counts": (
        table(
            ";Title, logger\n;SampleRate, 12000,Hz\n;Headers, time,Ax,Ay",
            "%.6f,%d,%d",
            *(ROWS / RATE_HZ, np.round(2048 * FAULTY), np.round(2048 * NOISE)),
        ),
        f"--channel Ax --scale {1 / 2048}",
        "",
    ),
    "two lost samples": (
        table("#time,accel_x", "%.6f,%.3f", 12.5 + (ROWS + 2 * (ROWS > 20_000)) / RATE_HZ, 9806.65 * FAULTY),
        "--channel accel_x --unit mm/s2",
        "1 gap of 0.000167 s",
    ),
    "stalls under coarse stamps": (with_stalls(every=12_000), "", "2 gaps of 0.08 s"),
    "an oscilloscope's increment": (
        table(f"X,CH1,Start,Increment,\nSequence,Volt,-1.5,{1 / RATE_HZ:e},", "%d,%.4e,", ROWS, FAULTY / 10),
        "--scale 10",
        "",
    ),
}


@pytest.mark.parametrize(("write", "options", "left_out"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_gives_the_true_rate_level_and_element(tmp_path, write, options, left_out):
    row = analyze(tmp_path / "export", write, options)
    assert (row["state"], row["element"]) == ("alarm", "outer")
    assert row["rate_hz"] == pytest.approx(RATE_HZ, rel=1e-3)  # what stamps in milliseconds allow
    assert row["indicators"]["rms_g"] == pytest.approx(RMS_G, rel=0.05)  # pieces differ a little in level
    assert left_out in row["reason"]


MISTAKES = {
    "each sample twice": (table("ax (g)", "%.3f", FAULTY.repeat(2)), f"--rate {RATE_HZ}"),
    "twice the rate": (table("ax (g)", "%.3f", FAULTY), f"--rate {2 * RATE_HZ}"),
    "the speed in Hz": (table("ax (g)", "%.3f", FAULTY), f"--rate {RATE_HZ} --rpm 24.67"),
    "stalls that leave only short pieces": (with_stalls(every=2000), ""),
}


@pytest.mark.parametrize(("write", "options"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gives_neither_healthy_nor_a_wrong_element(tmp_path, write, options):
    row = analyze(tmp_path / "export", write, options)
    assert row["state"] not in ("healthy", "stopped")
    assert row["element"] in (None, "outer")
