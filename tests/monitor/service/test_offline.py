import json
import sys

import numpy as np
import pytest

from models.data.recordings import read_recording
from models.data.simulator import Machine, Simulator
from monitor.cli.main import main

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
    one_window = read_recording(data / "cwru/130.mat").samples[-2048:]
    _, rows = analyze([data / "cwru/97.mat", data / "cwru/105.mat"])
    rows += analyze([one_window], "--rate", 12_000)[1]
    assert [(row["label"], row["state"], row["element"]) for row in rows] == [
        ("healthy", "healthy", None),
        ("inner_007", "alarm", "inner"),
        ("outer_007", "alarm", "outer"),
    ]


def test_a_series_learns_a_baseline_without_geometry(analyze):
    block = Simulator(Machine(), 12_000).block
    bursts = [*(block(6000) for _ in range(60)), *(block(6000, "outer", 3) for _ in range(5))]
    _, rows = analyze(bursts, "--rate", 12_000, "--series", "--interval", 600, "--model", "none")
    assert [rows[at]["state"] for at in (0, 59, 60)] == ["unknown", "healthy", "healthy"]
    assert rows[-1]["state"] in ("warning", "alarm")
    assert rows[-1]["element"] is None


def test_a_bad_file_exits_2_and_the_others_are_still_judged(analyze, tmp_path):
    code, rows = analyze([tmp_path / "missing.wav", np.zeros(9000)], *OPTIONS, "--model", "none")
    assert (code, [row["state"] for row in rows]) == (2, ["unknown", "sensor_fault"])
