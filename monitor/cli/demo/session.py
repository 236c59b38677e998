"""Starts the demo's parts, and stops them again."""

from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.cli.demo.broker import start_broker
from monitor.cli.demo.plant import STORY, recorded_plant, simulated_plant
from monitor.cli.demo.table import show
from monitor.cli.tools.player import play
from monitor.config.loading import config_from_options
from monitor.mqtt.link import Link
from monitor.service.daemon import Daemon
from monitor.system.background import in_background
from monitor.system.logs import configure_logs
from monitor.system.signals import stop_on_signal
from monitor.web.server import WebServer

LABELS = "The shipped models know only CWRU's test rig, so on other machines expect the label `unknown`."


def run_demo(files: list[Path], seconds: float, model: str) -> None:
    feeds, sensors = recorded_plant(files) if files else simulated_plant()
    configure_logs("error")
    with TemporaryDirectory(prefix="bearingwatch-demo-") as folder, stop_on_signal() as stop:
        mqtt = {"url": start_broker(), "version": "3.1.1"}
        http = {"listen": "127.0.0.1:0"}  # any free port, since a real daemon may have the usual one
        config = config_from_options(
            {"mqtt": mqtt, "http": http, "state_dir": folder, "model": model, "sensors": sensors}
        )
        web = WebServer(config.http)
        daemon = Daemon(config, lambda: config, web.start)
        print("Replaying recordings in a loop." if files else f"{STORY}\n{LABELS}")
        print(f"Status page: http://127.0.0.1:{web.server_port}/   Ctrl-C stops.", flush=True)

        def publish() -> None:
            while daemon.status.faults and not stop.wait(0.05):
                pass
            with Link(config.mqtt) as link:
                play(link, feeds, stop, seconds=seconds)

        parts = in_background(publish), in_background(lambda: show(daemon.status, stop))
        for part in parts:
            part.add_done_callback(lambda _: setattr(daemon, "stopping", True))
        try:
            daemon.run()
        finally:
            stop.set()
            web.shutdown()
            for part in parts:
                part.result()
