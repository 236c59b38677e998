from types import SimpleNamespace

import pytest

from monitor.config.outputs import HttpConfig, StorageConfig
from monitor.domain.events import Health
from monitor.domain.names import SensorId
from monitor.service.status import Status
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store
from monitor.web.server import WebServer


@pytest.fixture
def site(tmp_path):
    """Starts the server alone. Sensors are made with `add`, and actions end up in `done`."""
    servers, store = [], Store(tmp_path / "state", StorageConfig())

    def start(**http):
        status, done = Status(ArchiveReader(store.folder / FILE), faults=[]), []
        status.act = lambda *actions: done.extend(actions)
        servers.append(server := WebServer(HttpConfig(**{"listen": "127.0.0.1:0", **http})))
        server.start(status)

        def add(*name, state="alarm", alert="alarm", acknowledged=False):
            sensor = SensorId(*name)
            status.health[sensor] = Health(
                sensor, 0, state, None, "why", alert, False, acknowledged, 0, "", "", {}
            )
            return sensor

        port = server.server_port
        return SimpleNamespace(
            url=f"http://127.0.0.1:{port}",
            port=port,
            server=server,
            status=status,
            store=store,
            add=add,
            done=done,
        )

    yield start
    for server in servers:
        server.shutdown()
    store.close()
