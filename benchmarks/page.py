"""How long the status page takes to appear in Chromium, from a real daemon with many bearings.

Run: python -m benchmarks.page [BEARINGS]
"""

import json
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from monitor.cli.tools.remote import Remote
from tests.browser import chromium
from tests.plant import SENSOR, send
from tests.servers import Daemon, Mosquitto, wait_for

VISITS = 5
PAINTED = (
    "() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)


def visit(browser, url, daemon):
    """Seconds until all is loaded and painted, with an empty cache; and the CPU seconds the daemon spent."""
    with browser.new_context() as context:
        page, before = context.new_page(), sum(daemon.cpu_times()[:2])
        page.goto(url)
        return page.evaluate(PAINTED) / 1000, sum(daemon.cpu_times()[:2]) - before


def main(bearings=1000):
    with (
        TemporaryDirectory() as folder,
        Mosquitto(Path(folder, "broker")) as broker,
        Daemon(Path(folder), mqtt={"url": broker.url}, model="none", sensors=[SENSOR]) as daemon,
        chromium() as browser,
    ):
        send(broker, "machine-0/worn", 900, "outer")
        for number in range(1, bearings):
            send(broker, f"machine-{number // 4}/bearing-{number % 4}", 5, None if number % 20 else "inner")
        wait_for(lambda: len(Remote(None, daemon.url).status(None)["sensors"]) == bearings, 600)
        time.sleep(2)
        process = psutil.Process(daemon.process.pid)
        for name, path in ("fleet", ""), ("bearing", "bearing?machine=machine-0&bearing=worn"):
            seconds, cpu_s = zip(
                *(visit(browser, f"{daemon.url}/{path}", process) for _ in range(VISITS)), strict=True
            )
            figures = {"first_s": seconds[0], "median_s": median(seconds), "daemon_cpu_s": median(cpu_s)}
            print(
                json.dumps(
                    {"page": name, "bearings": bearings} | {k: round(v, 2) for k, v in figures.items()}
                )
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
