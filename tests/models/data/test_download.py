import io
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest
from scipy.io import savemat

from models.base.errors import InputError
from models.data import download
from models.data.download import download_records


def record(number):
    savemat(file := io.BytesIO(), {f"X{number:03}_DE_time": np.arange(9000.0)}, format="5")
    return file.getvalue()


@pytest.fixture
def site(monkeypatch):
    """Serves `site.answers`, each (status, body, stated length), and then good records."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            status, body, length = (
                server.answers.pop(0) if server.answers else (200, record(int(self.path[1:-4])), 0)
            )
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setattr(download, "RETRY_S", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answers, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_only_missing_or_damaged_records_are_fetched(site, tmp_path):
    (tmp_path / "97.mat").write_bytes(record(97))
    (tmp_path / "98.mat").write_bytes(record(98)[:5000])
    assert download_records([97, 98, 105], tmp_path, site.url) == 2
    assert site.asked == ["/98.mat", "/105.mat"]
    assert download_records([97, 98, 105], tmp_path, site.url) == 0


def test_a_dropped_connection_is_tried_again(site, tmp_path):
    site.answers = [(200, record(97)[:100], 5000), (503, b"", 0)]
    assert download_records([97], tmp_path, site.url) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["97.mat"]


@pytest.mark.parametrize("answer", [(404, b"", 0), (200, b"<html>Log in to the guest network</html>", 0)])
def test_a_failure_leaves_no_file(site, tmp_path, answer):
    site.answers = [answer] * 3
    with pytest.raises(ConnectionError, match=r"can't fetch 97\.mat"):
        download_records([97], tmp_path, site.url)
    assert list(tmp_path.iterdir()) == []


def test_a_file_of_the_users_own_is_never_replaced(site, tmp_path):
    savemat(tmp_path / "97.mat", {"pump": np.arange(9000.0)})
    before = (tmp_path / "97.mat").read_bytes()
    with pytest.raises(InputError, match=r"97\.mat is there already"):
        download_records([97], tmp_path, site.url)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
