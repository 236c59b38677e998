"""Real Mosquitto, NATS and InfluxDB on loopback, for tests and benchmarks."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout_s=60):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.05)
    return value


def get(url, **request):
    """Status and text; status 0 if nothing answers."""
    try:
        with urllib.request.urlopen(urllib.request.Request(url, **request), timeout=20) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


class Server:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.process = folder, free_port(), None
        self.config, self.log = folder / "config", folder / "log"

    def launch(self):
        """Starts it without waiting until it is ready."""
        program = shutil.which(self.command[0], path=os.environ["PATH"] + ":/usr/sbin")
        assert program, f"{self.command[0]} is missing; `make test` installs it"
        with self.log.open("a") as log:
            self.process = subprocess.Popen([program, *self.command[1:]], stdout=log, stderr=log)

    def start(self):
        self.launch()
        wait_for(lambda: self.process.poll() is not None or self.ready())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()


class Mosquitto(Server):
    def __init__(self, folder, settings="allow_anonymous true\nmax_queued_messages 100000"):
        super().__init__(folder)
        self.config.write_text(f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{settings}\n")
        self.command = ["mosquitto", "-c", self.config]
        self.url = f"mqtt://127.0.0.1:{self.port}"


class Nats(Server):
    """A second broker, which speaks only MQTT 3.1.1."""

    def __init__(self, folder, settings=""):
        super().__init__(folder)
        self.config.write_text(
            f'server_name: test\nlisten: "127.0.0.1:{free_port()}"\njetstream {{store_dir: "{folder}"}}\n'
            f'mqtt {{listen: "127.0.0.1:{self.port}"}}\n{settings}\n'
        )
        self.command = ["nats-server", "-c", self.config]
        self.url = f"mqtt://127.0.0.1:{self.port}"


class InfluxDB(Server):
    def __init__(self, folder, http=""):
        super().__init__(folder)
        self.config.write_text(
            f'reporting-enabled = false\nbind-address = "127.0.0.1:{free_port()}"\n'
            f'[meta]\ndir = "{folder}/meta"\n[monitor]\nstore-enabled = false\n'
            f'[data]\ndir = "{folder}/data"\nwal-dir = "{folder}/wal"\nquery-log-enabled = false\n'
            f'[http]\nbind-address = "127.0.0.1:{self.port}"\nlog-enabled = false\n{http}\n'
        )
        self.command = ["influxd", "-config", self.config]
        self.url = f"http://127.0.0.1:{self.port}"

    def ready(self):
        return get(f"{self.url}/ping")[0] == 204

    def query(self, text, database="bearings"):
        """Rows as dicts, tags included, with times in nanoseconds."""
        form = urllib.parse.urlencode({"q": text, "db": database, "epoch": "ns"}).encode()
        status, body = get(f"{self.url}/query", data=form)
        assert status == 200, body
        [result] = json.loads(body)["results"]
        assert "error" not in result, result
        return [
            dict(zip(series["columns"], values, strict=True), **series.get("tags", {}))
            for series in result.get("series", [])
            for values in series.get("values", [])
        ]


class Daemon(Server):
    """`bearingwatch run` in a process of its own. Keyword arguments are the config."""

    def __init__(self, folder, **config):
        super().__init__(folder)
        self.settings = {"state_dir": "state", "http": {"listen": f"127.0.0.1:{self.port}"}, **config}
        self.config.write_text(yaml.safe_dump(self.settings))
        self.command = [sys.executable, "-m", "monitor", "run", "-c", self.config]
        self.url = f"http://127.0.0.1:{self.port}"

    def ready(self):
        return get(f"{self.url}/healthz")[0] == 200

    def metric(self, prefix):
        """The sum of the samples whose name, after `bearingwatch_`, and labels start with `prefix`."""
        lines = get(f"{self.url}/metrics")[1].splitlines()
        return sum(
            float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"bearingwatch_{prefix}")
        )


class Stub(ThreadingHTTPServer):
    """Stands in for InfluxDB 2 and 3, which can't be installed here, and for receivers of notifications.

    `answer(request)` returns the status, and optionally a body and headers.
    """

    def __init__(self, answer=lambda request: (204,)):
        self.answer, self.accepted = answer, []
        super().__init__(("127.0.0.1", 0), StubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


class StubHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.reply(*self.server.answer(self))

    def reply(self, status, body="", headers=()):
        if status < 300:
            self.server.accepted.append(self.body)
        self.send_response(status)
        for header in (*headers, ("Content-Length", len(body))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
