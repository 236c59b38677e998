"""What reading costs: CPU time for 75 MB of text beside numpy.loadtxt, and memory for an hour of WAV.

python benchmarks/files.py [text] [wav] [analyze]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from models.data.recordings import read_recordings
from models.data.simulator import Machine, Simulator

TEXT_BYTES = 75_000_000
RATE_HZ = 48_000
WALK = "import sys; from models.data.recordings import read_recording as r; all(r(sys.argv[1]).blocks())"


def cpu_s(*works):
    """The least of three turns for each, taken in alternation so that a busy machine slows all alike."""
    spent = np.zeros((3, len(works)))
    for turn, at in np.ndindex(spent.shape):
        began_s = time.process_time()
        works[at]()
        spent[turn, at] = time.process_time() - began_s
    return spent.min(0)


def text(folder):
    rows = np.arange(TEXT_BYTES // 7)
    axes = np.random.default_rng(0).normal(0, 0.5, (3, len(rows)))
    stalled_ms = (rows + 128 * (rows // 5000)) * 1000 // 3200
    layouts = {
        "time and three axes": ("time (s),x,y,z", "%.6f,%.6f,%.6f,%.6f", [rows / 12_000, *axes]),
        "time and one axis": ("time (s),x", "%.6f,%.6f", [rows / 12_000, axes[0]]),
        "one column": ("# fs: 12000", "%.4f", axes[:1]),
        "coarse stamps with gaps": ("millis,x,y,z", "%d,%.3f,%.3f,%.3f", [stalled_ms, *axes]),
        "coarse stamps, one axis": ("millis,x", "%d,%.3f", [stalled_ms, axes[0]]),
    }
    path, other = folder / "plain.csv", folder / "other.csv"
    for name, (heading, form, columns) in layouts.items():
        count = TEXT_BYTES // len(form % tuple(column[len(rows) // 5] for column in columns) + "\n")
        np.savetxt(
            path, np.column_stack([column[:count] for column in columns]), form, header=heading, comments=""
        )
        files = {name: path}
        if name == "time and three axes":  # NumPy can't read this form, so it is timed on the plain one
            other.write_text(path.read_text().replace(",", ";").replace(".", ","))
            files["the same with decimal commas"] = other
        for title, file in files.items():
            ours_s, numpy_s = cpu_s(
                partial(read_recordings, file), partial(np.loadtxt, path, delimiter=",", skiprows=1)
            )
            size_mb = file.stat().st_size / 1e6
            print(f"{title}, {size_mb:.0f} MB: {ours_s:.2f} s, {ours_s / numpy_s:.2f} × loadtxt", flush=True)


def hour_of_wav(folder):
    if not (path := folder / "hour.wav").exists():
        minute = Simulator(Machine(), RATE_HZ).block(60 * RATE_HZ) / 16
        with soundfile.SoundFile(path, "w", RATE_HZ, 1, "PCM_24") as file:
            for _ in range(60):
                file.write(minute)
    return path


def measure(title, *arguments):
    # A child's peak counts the memory of the process that started it, so a small one starts it.
    starter = (
        "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, *sys.argv[1:]]); "
    )
    starter += "_, status, used = os.wait4(pid, 0); print(used.ru_maxrss, used.ru_utime + used.ru_stime); "
    starter += "sys.exit(bool(status))"
    output = subprocess.check_output([sys.executable, "-c", starter, *map(os.fspath, arguments)], text=True)
    peak_kib, spent_s = map(float, output.splitlines()[-1].split())
    print(f"{title}: {peak_kib * 1024 / 1e6:.0f} MB at most, {spent_s:.1f} s of CPU", flush=True)


def wav(folder):
    measure("an hour of WAV, read in blocks", "-c", WALK, hour_of_wav(folder))


def analyze(folder):
    options = "--scale", "16", "--rpm", "1750", "--bearing-type", "6205"
    measure("an hour of WAV, analysed", "-m", "monitor", "analyze", hour_of_wav(folder), *options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (text, wav, analyze):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
