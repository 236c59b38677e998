"""The webhook and Apprise's services, against stand-ins on loopback."""

import email
import email.policy
import io
import json
import logging
import re
import smtplib
import sqlite3
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest
import requests
from aiosmtpd.controller import Controller
from pydantic import SecretStr

from models.base.errors import InputError
from monitor.config.loading import config_from_options
from monitor.domain.events import AlertChange, Reminder
from monitor.domain.names import SensorId
from monitor.sinks.notify import topic_of
from monitor.sinks.policy import Undelivered
from monitor.sinks.receivers import receivers_of
from monitor.sinks.webhook import Webhook
from monitor.store.database import FILE
from tests.servers import Daemon, Stub, free_port

TIMES = count(1_767_225_626 * 10**9, 10**9)
MARKUP = "<!channel> <at>boss</at> <users/all> @everyone [go](http://a) *b*"


def alert(machine, state="alarm", bearing="de", reason="why"):
    return AlertChange(SensorId(machine, bearing), next(TIMES), "bearing", state, "outer", reason)


def bodies(server):
    return [json.loads(body) for body in server.accepted]


def heard(server):
    """The level and sensor of each alert that the webhook or a json:// URL took."""
    lines = "\n".join(body.get("text") or body["message"] for body in bodies(server)).splitlines()
    return [line.partition(":")[0] for line in lines if ":" in line]


@pytest.fixture(params=["webhook", "notify"])
def kind(request):
    return request.param


def to(kind, server):
    url = f"{server.url}/hunter2"
    return {"webhook": url} if kind == "webhook" else {"urls": [url.replace("http", "json")]}


class Mailbox:
    def __init__(self):
        self.messages, self.answer, self.unknown = [], "250 OK", ""

    async def handle_DATA(self, _server, _session, envelope):
        if self.unknown in envelope.rcpt_tos:
            return "550 no such person"
        if self.answer.startswith("2"):
            self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer


@pytest.fixture
def mail():
    server = Controller(box := Mailbox(), "127.0.0.1", free_port(), server_hostname="test")
    box.url = f"mailto://127.0.0.1:{server.port}?from=gateway@example.org&to=hunter2@example.org"
    server.start()
    yield box
    server.stop()


@pytest.fixture
def cloud(monkeypatch):
    """Takes the requests that Apprise makes to any service."""
    request = requests.Session.request
    with Stub(lambda _: (200, "ok")) as server:
        monkeypatch.setattr(
            requests.Session,
            "request",
            lambda self, method, url, **rest: request(self, method, server.url, **rest),
        )
        yield server


def test_the_webhook_keeps_its_body_and_gets_each_machines_alerts_together(gateway):
    first, requests = alert("<!fan>"), []
    with Stub(lambda request: (requests.append(request), (200,))[1]) as server:
        running = gateway(notify={"webhook": f"{server.url}/a b?c=d", "webhook_token": "t"})
        running.commit(first, alert("pump"))
        running.run_until(lambda: running.now_s > 4)
        running.commit(Reminder(alert("pump", bearing="nde")))
        running.drain()
    fan, pump = sorted(bodies(server), key=lambda body: body["machine"])
    assert [each["id"].endswith("/reminder") for each in pump["alerts"]] == [False, True]
    names = {"machine": "<!fan>", "bearing": "de", "axis": ""}
    words = {"kind": "bearing", "state": "alarm", "element": "outer", "witness": None, "reason": "why"}
    assert (
        fan.pop("alerts")[0].items() >= {"id": f"bearing/<!fan>/de/{first.time_ns}", **names, **words}.items()
    )
    assert fan == {"text": "ALARM &lt;!fan&gt;/de: why", "gateway": "gateway", "machine": "<!fan>"}
    assert {(each.path, each.headers["Authorization"]) for each in requests} == {("/a%20b?c=d", "Bearer t")}


@pytest.mark.parametrize("status", [400, 401, 503])
def test_a_refused_machine_holds_up_no_other_and_keeps_its_order_over_a_restart(gateway, kind, status):
    with Stub(lambda request: (status, "hunter2") if b"fan" in request.body else (200,)) as server:
        running = gateway(notify=to(kind, server))
        running.commit(alert("fan", "warning"))
        running.run_until(lambda: running.counted(f"{kind}_failed"))
        running.commit(alert("fan"), alert("pump"))
        running.run_until(lambda: server.accepted and not running.dispatch.busy)
        assert heard(server) == ["ALARM pump/de"]
        assert f"answers {status}; notifications wait for fan" in running.troubles()
        assert "hunter2" not in running.troubles()
        server.answer = lambda request: (200,)
        gateway(notify=to(kind, server)).drain()
    assert heard(server) == ["ALARM pump/de", "WARNING fan/de", "ALARM fan/de"]


@pytest.mark.parametrize("status", [400, 413, 422])
def test_one_refused_alert_is_set_aside_for_its_machines_next(gateway, kind, status, tmp_path):
    with Stub(lambda request: (status,) if b"odd" in request.body else (200,)) as server:
        running = gateway(notify=to(kind, server))
        running.commit(alert("fan", "warning", reason="odd"))
        running.run_until(running.troubles)
        running.commit(alert("fan"))
        running.drain()
    assert (heard(server), running.counted(f"{kind}_rejected")) == (["ALARM fan/de"], 1)
    assert json.loads((tmp_path / "rejected.jsonl").read_text())["reason"] == "odd"
    assert "1 not delivered" in running.troubles()


def test_a_slow_machine_or_destination_holds_up_no_other(gateway, kind, mail):
    free = threading.Event()
    with Stub(lambda request: (b"slow" in request.body and free.wait(30), (200,))[1]) as server:
        notify = to(kind, server)
        running = gateway(notify={**notify, "urls": [*notify.get("urls", []), f"{mail.url}&cto=30"]})
        running.commit(*(alert(f"slow-{number}") for number in range(6)), alert("pump"))
        running.run_until(lambda: server.accepted and len(mail.messages) == 7)
        assert heard(server) == ["ALARM pump/de"]
        free.set()
        running.drain()
    assert (len(set(heard(server))), len(mail.messages)) == (7, 7)


def trickle(start, stop):
    def answer(request):
        with suppress(OSError):
            request.wfile.write(start)
            while not stop.wait(0.02):
                request.wfile.write(b"x")
        raise ConnectionAbortedError

    return answer


@pytest.mark.parametrize("start", [b"HTTP/1.1 ", b"HTTP/1.1 500 No\r\nX: ", b"HTTP/1.1 500 No\r\n\r\n"])
def test_an_answer_that_trickles_is_cut_off_and_tried_again(gateway, kind, start, monkeypatch):
    monkeypatch.setattr("monitor.sinks.http.TIMEOUT_S", 0.3)
    monkeypatch.setattr("monitor.sinks.services.PATIENCE_S", 0.3)
    with Stub(trickle(start, stop := threading.Event())) as server:
        server.handle_error = lambda *_: None
        running = gateway(notify=to(kind, server))
        running.commit(alert("fan"))
        running.run_until(lambda: running.counted(f"{kind}_failed"))
        server.answer = lambda request: (200,)
        running.drain()
        stop.set()
    assert set(heard(server)) == {"ALARM fan/de"}


def test_the_webhooks_status_is_enough(gateway):
    with Stub(
        trickle(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n", stop := threading.Event())
    ) as server:
        server.handle_error = lambda *_: None
        running = gateway(notify={"webhook": server.url})
        running.commit(alert("fan"))
        running.drain()
        stop.set()
    assert running.counted("webhook_failed") == 0


def test_an_unexpected_error_is_shown_and_costs_only_its_own_alert(gateway):
    with Stub() as server:
        running = gateway(notify={"webhook": server.url})
        running.store.outbox.notifications.add("webhook", "fan", b"damaged")
        running.run_until(lambda: "unexpected DecodeError" in running.troubles())
        running = gateway(notify={"webhook": server.url})
        running.commit(alert("fan"))
        running.drain()
    assert (heard(server), running.counted("webhook_rejected")) == (["ALARM fan/de"], 1)


def test_no_redirect_and_no_proxy_is_followed(gateway, kind, monkeypatch):
    with Stub() as other, Stub(lambda request: (307, "", [("Location", other.url)])) as server:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.delenv("NO_PROXY", raising=False)
        running = gateway(notify=to(kind, server))
        running.commit(alert("fan"))
        running.run_until(lambda: "answers 307" in running.troubles())
    assert other.accepted == []


def test_notifications_from_format_1_are_delivered_once(gateway, tmp_path):
    """That format kept each commit's lines in one row, under an id that counted their bytes."""
    template = (
        '{"id":"%d","machine":"%s","bearing":"de","axis":"","time":"2026-01-01T00:00:26.000Z",'
        '"kind":"bearing","state":"%s","element":"outer","witness":"evidence","reason":"a\\tb"}\n'
    )
    rows = [
        template % (1, "fan", "warning") + template % (2, "pump", "alarm"),
        template % (3, "fan", "alarm"),
    ]
    gateway().commit()
    with closing(sqlite3.connect(tmp_path / FILE)) as db, db:
        ends = (2 << 56) + len(rows[0]), (2 << 56) + len("".join(rows))
        db.executemany("INSERT INTO outbox VALUES (?, ?)", zip(ends, map(str.encode, rows), strict=True))
    gateway()  # with no webhook, they stay
    with Stub() as server:
        gateway(notify={"webhook": server.url}).drain()
        assert gateway(notify={"webhook": server.url}).store.outbox.total_bytes == 0
    ids = {body["machine"]: [each["id"] for each in body["alerts"]] for body in bodies(server)}
    assert (ids, len(server.accepted)) == ({"fan": ["1", "3"], "pump": ["2"]}, 2)


def test_notifications_stay_within_the_outboxs_limit_and_the_newest_are_kept(gateway):
    with Stub() as server:
        running = gateway(notify={"webhook": server.url}, storage={"outbox_mb": 0.01})
        running.commit(*(alert("fan", bearing=str(number)) for number in range(200)))
        assert 9000 < running.store.outbox.total_bytes <= 10_000
        running.drain()
    assert heard(server) == [f"ALARM fan/{number}" for number in range(running.counted("outbox_full"), 200)]
    assert running.troubles().startswith("notifications: ")


def test_stopping_sends_what_was_lingering(gateway):
    with Stub() as server:
        running = gateway(notify={"webhook": server.url, "group_s": 600})
        running.commit(alert("fan"))
        running.dispatch.pump(time.monotonic())
        running.dispatch.finish()
    assert (heard(server), running.store.outbox.total_bytes) == (["ALARM fan/de"], 0)


def test_mail_waits_for_its_server_and_keeps_text_as_text(gateway, mail, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(logged := io.StringIO())])
    mail.answer = "451 try later"
    running = gateway(notify={"urls": mail.url})
    running.commit(alert("насос <b>", "cleared", "nde"), alert("насос <b>", reason=MARKUP))
    running.run_until(lambda: running.counted("notify_failed"))
    assert running.troubles().startswith("email: notify.urls[0] ")
    running.run_until(lambda: not running.dispatch.busy)
    mail.answer = "250 OK"
    gateway(notify={"urls": f"{mail.url}&cto=20"}).drain()
    [message] = mail.messages
    assert (message["Subject"].split(), message.get_content_type()) == (["ALARM", "насос", "b"], "text/plain")
    assert f"ALARM насос <b>/de: {MARKUP} (2026-01-01T" in message.get_content()
    assert "hunter2" not in logged.getvalue()


@pytest.mark.parametrize("recovers", [True, False])
def test_one_refused_recipient_brings_the_others_no_repeats(gateway, mail, monkeypatch, recovers):
    monkeypatch.setattr("monitor.sinks.services.MOST_PARTIAL_TRIES", 1000 if recovers else 4)
    mail.unknown = "typo@example.org"
    running = gateway(notify={"urls": f"{mail.url},{mail.unknown}"})
    running.commit(alert("fan"))
    running.run_until(lambda: running.counted("notify_failed") >= 3)
    if recovers:
        mail.unknown = ""
    running.drain()
    assert [message["To"].partition("@")[0] for message in mail.messages] == ["hunter2", "typo"][
        : 1 + recovers
    ]
    assert running.counted("notify_rejected") == ("only some" in running.troubles()) == (not recovers)


DISCORD = f"https://discord.com/api/webhooks/{'1' * 18}/{'a' * 64}"
GOOGLE_CHAT = "https://chat.googleapis.com/v1/spaces/a/messages?key=b&token=c"


@pytest.mark.parametrize(
    ("notify", "markup"),
    [
        ({"urls": "slack://T1/B2/C3"}, ["<!", "<at", '"mrkdwn": true']),
        ({"urls": "workflows://teams.example:443/a1/b2"}, ["<at>", '"mention"', "[go](", "*b*"]),
        ({"urls": "mmost://chat.example/token"}, ["@everyone", "[go](", "*b*"]),
        ({"webhook": DISCORD}, ["<!", "@everyone", "[go](", "*b*", '"alerts"']),
        ({"webhook": GOOGLE_CHAT}, ["<users/all>", "<http", '"alerts"']),
        ({"urls": "ntfy://plant-alerts"}, []),
        ({"urls": "pagerduty://a1@b2"}, []),
    ],
    ids=["slack", "teams", "mattermost", "discord", "google chat", "ntfy", "pagerduty"],
)
def test_services_get_the_alert_with_no_markup_mention_or_picture(gateway, cloud, notify, markup):
    running = gateway(notify=notify)
    running.commit(alert(f"fan {MARKUP}"))
    running.drain()
    [body] = (json.dumps(body) for body in bodies(cloud))
    assert "ALARM fan" in body and "why" in body
    assert [each for each in [*markup, "github", ".png"] if each in body] == []


def test_a_long_message_is_split_and_not_cut(gateway, cloud):
    running = gateway(notify={"webhook": DISCORD})
    running.commit(*(alert("fan", bearing=f"b{number}", reason="x" * 150) for number in range(30)))
    running.drain()
    parts = [body["content"] for body in bodies(cloud)]
    assert (max(map(len, parts)) <= 2000, "".join(parts).count("ALARM fan/b")) == (True, 30)


def receivers(**notify):
    return receivers_of(config_from_options({"notify": notify}).notify, "gateway")


def test_urls_are_secrets_like_any_other(tmp_path, monkeypatch):
    (tmp_path / "urls").write_text("\ufeff# people\r\nntfy://a\r\n\r\n  slack://T1/B2/C3#x \r\n")
    monkeypatch.setenv("URL", "ntfy://b")
    assert list(receivers(urls=[{"file": str(tmp_path / "urls")}, {"env": "URL"}])) == [
        "ntfy",
        "slack",
        "ntfy-2",
    ]


@pytest.mark.parametrize(
    "url", ["hunter2", "nosuch://hunter2", "slack://hunter2", "https://a.example/hunter2", ""]
)
def test_a_bad_url_is_named_by_its_place_alone(url):
    with pytest.raises(InputError, match=r"notify\.urls") as error:
        receivers(urls=[url])
    assert "hunter2" not in str(error.value)


def test_the_documented_urls_are_understood():
    page = (Path(__file__).parents[3] / "docs/alerts.md").read_text()
    urls = re.findall(r'[`"]((?!http)\w+://[^`"]+)', page)
    assert set(receivers(urls=urls)) == {"email", "email-2", "ntfy", "ntfy-2", "workflows", "pagerduty"}


def test_a_probe_sends_nothing_and_looks_up_no_token(mail):
    with Stub() as server:
        urls = [
            mail.url,
            *to("notify", server)["urls"],
            "slack://T1/B2/C3",
            "ntfy://topic",
            "pagerduty://a@b",
        ]
        found = [sink.probe() for sink in receivers(webhook=server.url, urls=urls).values()]
    assert ["not contacted" in text for text in found] == [False] * 3 + [True] * 3
    assert server.accepted == mail.messages == []
    for sink in receivers(**to("webhook", server), **to("notify", server)).values():
        with pytest.raises(Undelivered, match="Connection refused"):
            sink.probe()


def test_a_certificate_must_be_trusted(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Stub() as server:
        server.get_request = lambda: (tls.wrap_socket(server.socket.accept()[0], server_side=True), None)
        url = SecretStr(server.url.replace("http", "https"))
        with pytest.raises(Undelivered, match="certificate verify failed"):
            Webhook(url, None, "gateway").probe()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        Webhook(url, None, "gateway").send_test()
    assert len(server.accepted) == 1


def test_check_tries_each_destination_and_sends_only_on_request(broker, influx, mail, tmp_path):
    def check(*options):
        command = [sys.executable, "-m", "monitor", "check", "-c", config, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert "hunter2" not in (done.stdout + done.stderr).replace("it mails hunter2@example.org", "")
        return done.returncode, {line.split()[1]: line.split()[0] for line in done.stdout.splitlines()[-4:]}

    with Stub(lambda request: (403,) if b"message" in request.body else (200,)) as server:
        notify = {**to("webhook", server), "urls": [mail.url, *to("notify", server)["urls"]]}
        servers = {"mqtt": {"url": broker.url}, "influxdb": {"url": influx.url}}
        config = Daemon(tmp_path / "daemon", **servers, notify=notify, model="none").config
        fine = dict.fromkeys(["influxdb", "webhook", "email", "json"], "ok")
        assert check() == (0, fine)
        assert server.accepted == mail.messages == influx.query("SHOW MEASUREMENTS") == []
        assert check("--send-test") == (1, fine | {"json": "FAIL"})
    assert [(body["text"][:4], body["alerts"]) for body in bodies(server)] == [("TEST", [])]
    assert [message["Subject"] for message in mail.messages] == ["TEST"]


def test_a_name_is_one_topic_level():
    assert topic_of("plant", "state", *SensorId("a/b", "#1+")) == "plant/state/a%2Fb/%231%2B"


@pytest.mark.parametrize(("query", "limits_s"), [("", (60, 60)), ("&rto=4", (60, 4)), ("&cto=15", (15, 60))])
def test_a_slow_receiver_has_a_minute_unless_its_url_says_otherwise(mail, monkeypatch, query, limits_s):
    asked, request, connect = [], requests.Session.request, smtplib.SMTP.connect

    def post(self, *given, **options):
        asked.append(options["timeout"])
        return request(self, *given, **options)

    def dial(self, *given):
        asked.append(self.timeout)
        return connect(self, *given)

    monkeypatch.setattr(requests.Session, "request", post)
    monkeypatch.setattr(smtplib.SMTP, "connect", dial)
    with Stub() as server:
        urls = [f"{server.url.replace('http', 'json')}/?format=text{query}", mail.url + query]
        for sink in receivers(urls=urls).values():
            sink.send_test()
    assert asked == [limits_s, limits_s[0]]  # mail has one limit for both


@pytest.mark.parametrize(
    ("rest", "shown"),
    [
        ("?to=ana@a.org,bob@a.org&bcc=eve@a.org", "ana@a.org, bob@a.org, eve@a.org"),
        ("?to=ana@a.org&to=bob@a.org", "bob@a.org"),
        ("?to=ana@a.org,bob.a.org", "ana@a.org"),
        ("?too=ana@a.org", "its own sender"),
        ("/hunter2@a.org?to=ana@a.org", "***@a.org, ana@a.org"),
    ],
)
def test_check_shows_whom_a_mail_url_really_reaches(mail, rest, shown):
    [sink] = receivers(urls=f"{mail.url.partition('?')[0]}{rest}&from=gateway@a.org").values()
    assert [line.partition("; it mails ")[2] for line in (sink.probe(), sink.send_test())] == [shown] * 2
