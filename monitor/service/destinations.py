"""Runs the delivery to each destination in the config, and accounts for what fails. Main thread only."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from monitor.config.schema import Config
from monitor.domain.events import Notice
from monitor.sinks.delivery import Delivery
from monitor.sinks.influx import Influx
from monitor.sinks.receivers import receivers_of
from monitor.store.outbox import WEBHOOK, Outbox
from monitor.store.rejects import Rejects

NAMED_MACHINES = 3  # in one line on the page


class Destination(NamedTuple):
    delivery: Delivery
    rejects: Rejects
    failed: str  # the reasons under which its failures and its rejected lines are counted
    rejected: str


class Destinations:
    def __init__(self, config: Config, outbox: Outbox, folder: Path, gateway: str) -> None:
        self._files = points, notifications = [
            Rejects(folder / name, config.storage.outbox_mb * 1e6)
            for name in ("rejected.lp", "rejected.jsonl")
        ]
        self._all: dict[str, Destination] = {}
        if config.influxdb:
            delivery = Delivery(Influx(config.influxdb).send, outbox.queues, outbox.loan)
            self._all["influxdb"] = Destination(delivery, points, "influxdb_failed", "line_rejected")
        self.receivers = receivers_of(config.notify, gateway)
        for name, sink in self.receivers.items():
            waiting, lend = (
                partial(outbox.notifications.machines, name),
                partial(outbox.notifications.loan, name),
            )
            kind = WEBHOOK if name == WEBHOOK else "notify"
            delivery = Delivery(sink.send, waiting, lend, config.notify.group_s)
            self._all[name] = Destination(delivery, notifications, f"{kind}_failed", f"{kind}_rejected")

    @property
    def busy(self) -> bool:
        return any(each.delivery.busy for each in self._all.values())

    def pump(self, now_s: float) -> Iterator[Notice]:
        for name, (delivery, rejects, failed, rejected) in self._all.items():
            for outcome in delivery.pump(now_s):
                yield from outcome.notices
                for line, answer in outcome.rejected:
                    fate = "it is kept in" if rejects.keep(line) else "there is no room for it in"
                    yield Notice(rejected, name, f"{answer}; {fate} {rejects.path.name}")
                if outcome.failure:
                    yield Notice(failed, name, f"{outcome.failure}; the data is kept for a retry")

    def hurry(self) -> bool:
        """On stopping. Returns whether anything may still get through."""
        return sum(each.delivery.hurry() for each in self._all.values()) > 0

    def failing(self) -> list[str]:
        """A line for each destination that is failing now."""
        lines = []
        for name, each in self._all.items():
            if problems := each.delivery.problems():
                line = f"{name}: {next(iter(problems.values()))}"
                if name in self.receivers:
                    line += f"; notifications wait for {_some([machine or 'broker' for machine in problems])}"
                lines.append(line)
        return lines

    def set_aside_bytes(self) -> int:
        """A file that grew under a higher limit counts only as far as its share."""
        return sum(min(file.size(), file.most_bytes) for file in self._files)

    def files_in_use(self) -> list[str]:
        return [file.path.name for file in self._files if file.size()]


def _some(names: list[str]) -> str:
    others = len(names) - NAMED_MACHINES
    return ", ".join(names[:NAMED_MACHINES]) + f" and {others} more" * (others > 0)
