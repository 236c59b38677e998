import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from monitor.config.schema import Config

ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", envvar="BEARINGWATCH_CONFIG", help="The YAML config.")
]


def run(config: ConfigOption) -> None:
    """Run the daemon. SIGTERM stops it cleanly, and SIGHUP reloads sensors and thresholds."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    from monitor.config.loading import load_config

    settings = load_config(config)  # before the slow imports, so that a mistake shows at once

    from monitor.service.daemon import Daemon
    from monitor.system.logs import configure_logs
    from monitor.web.server import WebServer

    configure_logs(settings.log_level)
    web = WebServer(settings.http)
    daemon = Daemon(_reviewed(settings), lambda: _reviewed(load_config(config)), web.start)
    for number, flag in (
        (signal.SIGTERM, "stopping"),
        (signal.SIGINT, "stopping"),
        (signal.SIGHUP, "reloading"),
    ):
        signal.signal(number, lambda *_, flag=flag: setattr(daemon, flag, True))
    daemon.run()
    web.shutdown()


def _reviewed(settings: "Config") -> "Config":
    import structlog

    from monitor.config.review import review

    for problem in review(settings):
        structlog.get_logger().warning("the config needs mending", problem=problem)
    return settings
