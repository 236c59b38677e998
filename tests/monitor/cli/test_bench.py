import json
import subprocess
import sys

import pytest

from monitor.cli.tools.capacity import measure_capacity
from monitor.store.outbox import Outbox


def bench(*options):
    return subprocess.run(
        [sys.executable, "-m", "monitor", "bench", *options], capture_output=True, text=True
    )


def test_bench_reports_both_speeds_and_a_number_of_sensors():
    figures = json.loads(bench("--seconds", "0.05", "--rate", "25600", "--device", "cpu", "--json").stdout)
    assert figures["form"].startswith("fused kernel")
    ratio = figures["windows_per_s"] / figures["torch_eager_windows_per_s"]
    assert figures["speedup"] == pytest.approx(ratio, rel=0.05)  # each figure is rounded
    assert figures["pipeline_windows_per_cpu_s"] > 0
    assert isinstance(figures["sensors"], int)


def test_the_pipelines_speed_includes_the_lines_for_influxdb(monkeypatch):
    stored, add = [], Outbox.add
    monkeypatch.setattr(Outbox, "add", lambda *given: (stored.extend(given[2]), add(*given)))
    measure_capacity("none", "cpu", seconds=0.05)
    assert any(line.startswith("bearing_health,") for line in stored)


@pytest.mark.parametrize(("option", "value"), [("--rate", "nan"), ("--seconds", "0")])
def test_a_bad_option_is_named(option, value):
    result = bench(option, value)
    assert result.returncode == 2
    assert option in result.stderr
