"""A rush goes through the inbox, and a broker's drops are blamed on the right client."""

import time
from types import SimpleNamespace

import pytest

from monitor.config.broker import MqttConfig
from monitor.config.schema import Config
from monitor.domain.incoming import Incoming
from monitor.mqtt.link import Link
from monitor.service.broker_watch import FAULT_S, LOSS_SHOWN_S, BrokerWatch, DropRecord
from monitor.service.overload import Governor
from monitor.service.reception import Reception
from monitor.store.inbox import Inbox
from tests.monitor.mqtt.test_link import publish
from tests.monitor.service.test_overload import run

PAYLOADS = [b"%05d" % number * 2000 for number in range(300)]


@pytest.fixture
def receive(broker, gateway, tmp_path):
    """Works off a backlog of PAYLOADS as the daemon does. With `steady`, they are a stream's."""

    def receive(steady=False, **storage):
        gateway(broker).close()
        publish(broker, PAYLOADS)
        link, config = gateway(broker), Config(state_dir=tmp_path, storage=storage)
        seen = SimpleNamespace(payloads=[], notices=[], troubles=set(), most_bytes=0)

        def judge(message, lost):
            seen.payloads.append(message.payload)
            return steady

        reception = Reception(link, config, 0, judge, lambda: None, seen.notices.append)
        reception.review(1, {}, ["v/a"] * steady)
        deadline_s = time.monotonic() + 30
        while len(seen.payloads) < len(PAYLOADS):
            assert time.monotonic() < deadline_s
            reception.turn(0.02)
            stored_bytes = sum(path.stat().st_size for path in tmp_path.glob("inbox-*"))
            seen.most_bytes = max(seen.most_bytes, stored_bytes)
            seen.troubles.update(reception.troubles)
            reception.committed()
        link.close()
        publish(broker, [b"next"])
        link = gateway(broker)
        while not link.inbox:
            link.poll(0.1)
        assert (seen.payloads, link.inbox[0].payload) == (PAYLOADS, b"next")  # so all were acknowledged
        assert [*tmp_path.glob("inbox-*")] == []
        return seen

    return receive


def test_a_rush_of_bursts_goes_through_the_disk_in_order(receive):
    seen = receive()
    assert (seen.most_bytes > 0, seen.notices) == (True, [])


def test_a_streams_backlog_never_reaches_the_disk(receive):
    assert receive(steady=True).most_bytes == 0


def test_a_full_inbox_is_shown_and_leaves_the_rest_at_the_broker(receive, monkeypatch):
    monkeypatch.setattr("monitor.service.reception.RUSH_BYTES", 1)  # so that each batch fits the inbox
    monkeypatch.setattr("monitor.service.reception.SLICE_BYTES", 1)
    seen = receive(inbox_mb=2)
    assert 0 < seen.most_bytes <= 2e6
    assert {notice.reason for notice in seen.notices} == {"inbox_full"}
    assert any("raise storage.inbox_mb" in each for each in seen.troubles)


def test_on_a_full_disk_a_rush_is_judged_from_memory(receive, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    seen = receive()
    assert (seen.most_bytes, {notice.reason for notice in seen.notices}) == (0, {"inbox_failed"})
    assert any("the disk is nearly full" in each for each in seen.troubles)


def test_damage_is_shown_and_no_stream_is_joined_across_it(broker, gateway, tmp_path):
    messages = [Incoming("v/a", payload, time.time_ns()) for payload in (b"first", b"second", b"third")]
    Inbox(tmp_path, 1e6, 0, pytest.fail).add(messages, durable=False)
    [file] = tmp_path.glob("inbox-*")
    file.write_bytes(file.read_bytes().replace(b"second", b"SECOND"))
    calls = []
    reception = Reception(
        gateway(broker),
        Config(state_dir=tmp_path),
        0,
        lambda message, lost: calls.append(message.payload),
        lambda: calls.append("gap"),
        lambda notice: calls.append(notice.reason),
    )
    reception.turn(0)
    assert calls == [b"first", "inbox_damaged", "gap", b"third"]
    assert reception.troubles == [f"{file.name}: a message in it is damaged"]


def test_drops_are_our_fault_only_if_we_were_behind(broker, gateway):
    link, notices, now_s = gateway(broker), [], time.monotonic()
    watch = BrokerWatch(link, DropRecord(count=5), notices.append)
    link.dropped = 12
    watch.tick(now_s, strained=False)
    assert (watch.faults(now_s), "7 messages while we kept up" in watch.troubles(now_s)[0]) == ([], True)
    link.dropped = 3  # the broker has restarted
    watch.tick(now_s, strained=True)
    [loss] = watch.faults(now_s)
    assert "3 messages while we were behind" in loss
    assert (watch.faults(now_s + FAULT_S + 1), watch.troubles(now_s + FAULT_S + 1)[0]) == ([], loss)
    assert watch.troubles(now_s + LOSS_SHOWN_S + 1) == []
    assert [notice.count for notice in notices] == [7, 3]


def test_connections_that_we_end_ourselves_blame_no_message(broker, gateway, drive):
    link = gateway(broker)
    link.publish("state/a", b"alarm", retain=True)
    for _ in range(4):
        link.flush()
        link.renew()
        drive(link, lambda: not link.problem)
    drive(link, lambda: not link.outgoing.unfinished)
    assert link.outgoing.refusals == []
    with Link(MqttConfig(url=broker.url), ["state/a"]) as onlooker:
        assert drive(onlooker, lambda: onlooker.inbox).inbox[0].payload == b"alarm"


def test_modest_senders_are_spared_even_when_reading_a_flood_keeps_us_busy():
    governor, pace = Governor(), {"flood": 400, "quiet": 0.2}
    run(governor, 6, {"flood": 130, "quiet": 2}, pace)  # which is all that can be judged
    admitted = run(governor, 10, {"flood": 5000, "quiet": 24}, pace, start=6)
    assert (admitted["quiet"], admitted["flood"] < 130) == (24, True)
