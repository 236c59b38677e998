"""What the commands do with the files that they are given, apart from judging them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from models.base.card import load_card
from models.base.errors import InputError
from models.data.dataset import read_dataset
from models.data.recordings import read_recordings
from models.data.simulator import Machine, Simulator
from models.data.splits import by_time
from monitor.cli.main import COMMANDS, main
from monitor.cli.tools.replay import feeds_of, length_s_of
from monitor.cli.tools.series import in_numeric_order

OPTIONS = "--rate", 12_000, "--rpm", 1750, "--bearing-type", 6205, "--unit", "g", "--model", "none"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bearingwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def signal(seed, *fault):
    return Simulator(Machine(), 12_000, seed).block(24_000, *fault)


def save_with_gaps(path, sizes):
    """Each sample is its piece's number, give or take a little."""
    pieces = np.repeat(np.arange(len(sizes)), sizes)
    x = pieces + np.random.default_rng(0).uniform(-0.4, 0.4, len(pieces))
    columns = [(np.arange(len(pieces)) + 600 * pieces) / 12_000, x, -x]
    np.save(path, np.rec.fromarrays(columns, names=["time_s", "x", "y"]))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_shown(run, command):
    code, out, _ = run(command, "--help")
    assert (code, "Usage" in out) == (0, True)


def test_a_file_has_one_line_which_names_its_worst_axis(run):
    np.save("a.npy", np.rec.fromarrays([signal(0), signal(1, "outer", 2), 0 * signal(2)], names="x,y,z"))
    code, out, _ = run("analyze", "a.npy", "--json", *OPTIONS)
    row = json.loads(out)
    assert (code, row["element"], row["channel"], row["reason"][:10]) == (0, "outer", "y", "channel y,")


def test_a_series_is_taken_by_number_with_a_history_for_each_axis(run):
    files = [f"{number}.npy" for number in range(7, 13)]
    for number, file in enumerate(files):
        axes = {"x": signal(number), "y": signal(number, "outer", 2)}
        names = sorted(axes, reverse=number % 2)
        np.save(file, np.rec.fromarrays([axes[name] for name in names], names=names))
    both, alone = (
        [
            json.loads(line)
            for line in run("analyze", *sorted(files), "--json", "--series", *OPTIONS, *more)[1].splitlines()
        ]
        for more in ([], ["--channel", "y"])
    )
    assert [row["file"] for row in both] == files
    assert (both[-1]["element"], both[-1]["indicators"]) == ("outer", alone[-1]["indicators"])
    np.save("13.npy", signal(0))
    code, _, error = run("analyze", "12.npy", "13.npy", "--series", *OPTIONS)
    assert (code, "13.npy: it has the channels 1," in error) == (2, True)


@pytest.mark.parametrize(
    ("given", "taken"),
    [
        ("1.npy 10.npy 2.npy", "1.npy 2.npy 10.npy"),
        ("b_10.wav b_1.wav b_9.wav", "b_1.wav b_9.wav b_10.wav"),
        ("day1/10-late day1/2-early day10/1 day2/1", "day1/2-early day1/10-late day2/1 day10/1"),
        ("sound.npy failed.npy", None),
        ("97.mat 105.mat 97.mat", None),
        ("31-01-2026.csv 01-02-2026.csv", None),
    ],
)
def test_numbered_files_are_ordered_unless_the_order_looks_chosen(given, taken):
    assert in_numeric_order(given.split()) == (taken or given).split()


def test_a_report_replaces_only_a_report(run):
    for name in ("a.npy", "b.npy"):
        np.save(name, signal(0)[:3000])
    before = Path("a.npy").read_bytes()
    code, _, error = run("analyze", "--report", "a.npy", "b.npy", *OPTIONS)
    assert (code, "is not a report" in error, Path("a.npy").read_bytes()) == (2, True, before)
    assert [run("analyze", "--report", "a.html", "b.npy", *OPTIONS)[0] for _ in range(2)] == [0, 0]


def test_a_report_names_the_files_that_could_not_be_read(run):
    np.save("a.npy", signal(0)[:3000])
    Path("<b>.csv").write_text("time,x\n")
    code, _, _ = run("analyze", "--report", "a.html", "a.npy", "<b>.csv", *OPTIONS)
    page = Path("a.html").read_text("utf-8")
    assert (code, "<td>a.npy</td>" in page) == (2, True)
    assert re.search("<li>&lt;b&gt;.csv: .*no column of plain numbers", page)


@pytest.mark.parametrize(
    ("orders", "code", "complaint"),
    [
        ("inner=5.415,outer=3.585,ball=4.714", 0, "^$"),
        ("inner=5.415,outer=3.585,ball=2.357", 0, "^warning: --orders: ball is 2.357, which looks like BSF"),
        ("inner=5.415,outer=3.1", 0, "^warning: --orders: inner and outer add up to 8.515"),
        ("inner=3.585,outer=5.415", 2, "^error: .*swap them"),
    ],
)
def test_orders_that_no_bearing_has_are_pointed_out(run, orders, code, complaint):
    np.save("a.npy", signal(0))
    found, _, error = run("analyze", "a.npy", "--rate", 12_000, "--model", "none", "--orders", orders)
    assert found == code
    assert re.search(complaint, error)


def test_analyzing_text_loads_no_other_formats_library(tmp_path):
    np.savetxt(tmp_path / "a.csv", signal(0))
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "analyze", tmp_path / "a.csv", *OPTIONS]
    imports = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True).stderr
    assert "models.data.formats.layout" in imports
    assert not re.findall(r"h5py|nptdms|pyuff|calamine|soundfile|scipy\.io|matplotlib", imports)


@pytest.mark.parametrize(
    ("command", "name"), [("train", "card.json"), ("evaluate", "results.json"), ("evaluate", "report.html")]
)
def test_an_output_folder_keeps_files_that_are_not_ours(run, command, name):
    for label in ("healthy", "outer"):
        Path("data", label).mkdir(parents=True)
        np.save(f"data/{label}/a.npy", signal(0))
    Path(name).write_text('{"mine": 1}')
    code, _, error = run(command, "data", "--out", ".", "--rate", 12_000, "--steps", 1)
    assert (code, f"{name} is there already" in error, Path(name).read_text()) == (2, True, '{"mine": 1}')


def test_no_training_signal_spans_a_gap(tmp_path):
    for label in ("healthy", "outer"):
        (tmp_path / label).mkdir()
        save_with_gaps(tmp_path / label / "a.npy", [15_000, 500, 15_000])
    split = by_time(read_dataset(tmp_path, channel="x"), load_card("mcfcnn"))
    for part in (split.training, split.validation, split.test):
        assert [np.unique(each.samples.round()).tolist() for each in part] == [[0], [2]] * 2


def test_replay_sends_every_axis_and_skips_the_indexes_of_a_gap(tmp_path):
    save_with_gaps(tmp_path / "a.npy", [1500, 700])
    axes = read_recordings(tmp_path / "a.npy")
    feeds = feeds_of([(tmp_path / "a.npy", axes)])
    assert [(feed.topic, feed.axis) for feed in feeds] == [("vibration/replay/a", axis) for axis in "xy"]
    messages = []
    while len(samples := feeds[0].read(1000)):
        messages.append((feeds[0].sent, len(samples)))
        feeds[0].sent += len(samples)
    assert (messages, length_s_of(axes[0])) == ([(0, 1000), (1000, 500), (2100, 700)], 2800 / 12_000)


@pytest.mark.parametrize(
    "days",
    [["30-01-2026", "31-01-2026", "01-02-2026"], ["12.30.2025", "01.02.2026"], ["2026-01-31", "2026-02-01"]],
)
def test_a_series_of_dated_names_is_in_the_order_of_its_days(days):
    files = [f"pump_{day}.npy" for day in days]
    assert in_numeric_order(sorted(files)) == files
    with pytest.raises(InputError, match="two ways"):
        in_numeric_order(["01-02-2026.npy", "02-01-2026.npy"])
