import json
import sys

import numpy as np
import pytest

from models.data.recordings import read_recording
from models.data.simulator import Machine, Simulator
from monitor.cli.main import main
from tests.judging import KNOWN, Signals, alone

OPTIONS = "--rate", 12_000, "--rpm", 1750, "--bearing-type", 6205, "--unit", "g"


@pytest.fixture
def analyze(monkeypatch, capsys, tmp_path):
    def analyze(signals, *options):
        files = [
            tmp_path / f"{at}.npy" if isinstance(each, np.ndarray) else each
            for at, each in enumerate(signals)
        ]
        for file, samples in zip(files, signals, strict=True):
            if file is not samples:
                np.save(file, samples)
        monkeypatch.setattr(sys, "argv", ["bearingwatch", "analyze", "--json", *map(str, [*files, *options])])
        with pytest.raises(SystemExit) as stop:
            main()
        rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert [row["file"] for row in rows] == list(map(str, files))
        return stop.value.code, rows

    return analyze


def test_each_file_is_judged_alone(analyze):
    block = Simulator(Machine(), 12_000).block
    code, rows = analyze([block(36_000, "inner", 2), block(36_000), np.zeros(9000), block(100)], *OPTIONS)
    assert code == 0
    assert [(row["state"], row["element"]) for row in rows] == [
        ("alarm", "inner"),
        ("healthy", None),
        ("sensor_fault", None),
        ("unknown", None),
    ]
    assert [row["label"] for row in rows[2:]] == ["unknown", "unknown"]


def test_the_classifier_alone_judges_a_signal_that_it_knows(analyze, data):
    samples = read_recording(data / "cwru/130.mat").samples
    _, rows = analyze([data / "cwru/97.mat", data / "cwru/105.mat"])
    rows += analyze([samples[-12_000:], samples[-2048:]], "--rate", 12_000)[1]
    assert [(row["label"], row["state"], row["element"]) for row in rows] == [
        ("healthy", "healthy", None),
        ("inner_007", "alarm", "inner"),
        ("outer_007", "alarm", "outer"),
        ("outer_007", "unknown", None),  # one window may be a stray label
    ]


def test_a_series_learns_a_baseline_without_geometry(analyze):
    block = Simulator(Machine(), 12_000).block
    bursts = [*(block(6000) for _ in range(60)), *(block(6000, "outer", 3) for _ in range(5))]
    _, rows = analyze(bursts, "--rate", 12_000, "--series", "--interval", 600, "--model", "none")
    assert [rows[at]["state"] for at in (0, 59, 60)] == ["unknown", "healthy", "unknown"]
    assert rows[-1]["state"] in ("warning", "alarm")
    assert rows[-1]["element"] is None


def test_a_bad_file_exits_2_and_the_others_are_still_judged(analyze, tmp_path):
    code, rows = analyze([tmp_path / "missing.wav", np.zeros(9000)], *OPTIONS, "--model", "none")
    assert (code, [row["state"] for row in rows]) == (2, ["unknown", "sensor_fault"])


@pytest.fixture(scope="module")
def ten_minutes():
    return Signals(seconds=600).sound()


@pytest.mark.parametrize(
    ("start_s", "make", "state", "words"),
    [
        (400, lambda: Signals(seconds=110).faulty(), "alarm", "from 400 s to 510 s of 600 s"),
        (595, lambda: Signals(seconds=5).faulty(), "alarm", "from 595 s to 600 s of 600 s"),
        (50, lambda: Signals(seconds=10).smeared(0.1), "unknown", "from 50 s to 60 s of 600 s"),
        (0, lambda: Signals(seconds=330).noise(0.002), "healthy", "not judged from 0 s to 330 s"),
        (123, lambda: [np.nan], "healthy", "not judged from 120 s to 125 s: the signal holds non-finite"),
        (590, lambda: Signals(seconds=10).faulty(60).clip(-2, 2), "sensor_fault", "clipped"),
        (0, lambda: np.zeros(200 * 12_000), "sensor_fault", "from 0 s to 200 s of 600 s"),
    ],
)
def test_a_long_recording_is_examined_throughout(ten_minutes, start_s, make, state, words):
    samples, part = ten_minutes.copy(), make()
    samples[start_s * 12_000 :][: len(part)] = part
    result = alone(samples, **KNOWN)
    assert result.state == state
    assert words in result.reason
    assert result.capture.length_s == 5


def test_a_fault_after_a_long_stop_is_found():
    signals = Signals(seconds=330)
    assert (
        alone(np.concatenate([signals.noise(0.002), signals.faulty()[:60_000]]), **KNOWN).element == "outer"
    )
