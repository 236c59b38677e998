import socket
import time

import pytest

from monitor.config.loading import config_from_options
from monitor.service.dispatch import Dispatch
from monitor.service.status import Status
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """Keeps every test on loopback, and fails one that asks for any other host."""
    strangers, look_up = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host != "127.0.0.1":
            strangers.append(host)
            raise socket.gaierror(host)
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert strangers == []


class Gateway:
    """A store and its dispatch, on a clock that the test drives. Keyword arguments are the config."""

    def __init__(self, folder, **options):
        config = config_from_options({"model": "none", **options})
        self.store, self.status = Store(folder, config.storage), Status(ArchiveReader(folder / FILE))
        self.dispatch = Dispatch(config, self.store, self.status, "gateway", lambda topic, payload: None)
        self.now_s = 0

    def commit(self, *events):
        self.dispatch.commit(list(events), [], durable=False)

    def run_until(self, condition, step_s=0.1):
        deadline_s = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline_s, self.troubles()
            self.now_s += step_s
            self.dispatch.pump(self.now_s)
            time.sleep(0.002)

    def drain(self):
        self.run_until(lambda: not self.store.outbox.total_bytes)

    def counted(self, reason):
        return self.status.counts["problems", reason]

    def troubles(self):
        return "\n".join(self.dispatch.troubles(time.monotonic()))


@pytest.fixture
def gateway(tmp_path):
    """Starts one. A second call stops the first, and starts again from its folder."""
    running = []

    def start(**options):
        if running:
            running[0].commit()
            running.pop().store.close()
        running.append(Gateway(tmp_path, **options))
        return running[0]

    yield start
    for each in running:
        each.store.close()
