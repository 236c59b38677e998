"""Shows the daemon's status: a live table in a terminal, and a line for each change anywhere else."""

from threading import Event

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from monitor.domain.events import Health
from monitor.domain.names import SensorId
from monitor.service.status import Status

STYLES = {"healthy": "green", "warning": "bold yellow", "alarm": "bold white on red"}


def table_of(status: Status) -> Table:
    table = Table("Bearing", "State", "Element", "Label", "Why", show_lines=True)
    for name, health in sorted(status.health.copy().items()):
        label = ""
        if prediction := status.predictions.get(name):
            label = prediction.label + f" {prediction.confidence:.2f}" * (prediction.label != "unknown")
        state = Text(health.state, STYLES.get(health.state, "dim"))
        table.add_row(Text(str(name)), state, health.element, Text(label), Text(health.reason))
    return table


def show(status: Status, stop: Event) -> None:
    console = Console()
    shown: dict[SensorId, Health] = {}
    with Live(console=console, auto_refresh=False) as live:
        while not stop.wait(0.5):
            live.update(table_of(status), refresh=True)
            for name, health in {}.items() if console.is_terminal else status.health.copy().items():
                if health.differs_from(shown.get(name)):
                    shown[name] = health
                    element = f" ({health.element})" if health.element else ""
                    print(f"{name}: {health.state}{element}: {health.reason}", flush=True)
    console.print()
