"""The inbox gives back what it took, in order, and says so when it can't."""

import resource
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.base.errors import InputError
from monitor.domain.incoming import Incoming
from monitor.store.inbox import Inbox, InboxFull

MESSAGES = [Incoming(f"v/{number}", bytes([number]) * 100, number, qos=1) for number in range(9)]
ANY_MESSAGE = st.builds(
    Incoming, st.text(max_size=5), st.binary(max_size=200), st.integers(0, 2**62), after_outage=st.booleans()
)


@pytest.fixture(autouse=True, scope="module")
def small_files():
    """Three of MESSAGES fill one."""
    with patch("monitor.store.inbox.FILE_BYTES", 300):
        yield


def fill(folder):
    inbox = Inbox(folder, 1e6, 0, pytest.fail)
    for message in MESSAGES:
        inbox.add([message], durable=False)
    return sorted(folder.iterdir())


def read_again(folder, judged=0):
    """The messages and the notices that a new start finds."""
    notices = []
    inbox = Inbox(folder, 1e6, judged, notices.append)
    inbox.add([MESSAGES[0]], durable=False)
    *messages, new = iter(inbox.read, None)
    inbox.free()
    assert (new, inbox.waiting_bytes, [*folder.iterdir()]) == (MESSAGES[0], 0, [])
    return messages, [notice.detail for notice in notices]


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@given(
    st.lists(
        st.lists(ANY_MESSAGE, min_size=1, max_size=4) | st.sampled_from(["read", "commit", "crash"]),
        min_size=10,
    )
)
def test_after_any_crash_reading_goes_on_from_the_last_commit(steps):
    with TemporaryDirectory() as name:
        inbox = Inbox(Path(name), 1e6, 0, pytest.fail)
        added, read, committed = [], 0, (0, 0)
        for step in steps:
            if step == "read":
                assert inbox.read() == (added[read] if read < len(added) else None)
                read = min(read + 1, len(added))
            elif step == "commit":
                committed = read, inbox.position
                inbox.free()
            elif step == "crash":
                inbox.close()
                read, inbox = committed[0], Inbox(Path(name), 1e6, committed[1], pytest.fail)
            else:
                inbox.add(step, durable=False)
                added += step
        assert [*iter(inbox.read, None)] == added[read:]
        inbox.free()
        assert [*Path(name).iterdir()] == []


@pytest.mark.parametrize("cut", [1, 100, 118])
def test_a_torn_end_costs_only_its_own_message(tmp_path, cut):
    last = fill(tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:-cut])
    messages, [notice] = read_again(tmp_path)
    assert (messages, "ends in the middle of a message" in notice) == (MESSAGES[:-1], True)


@given(st.integers(0, 350), st.integers(1, 255))
def test_a_changed_byte_is_reported_and_spares_the_other_files(at, change):
    with TemporaryDirectory() as name:
        middle = fill(Path(name))[1]
        data = bytearray(middle.read_bytes())
        data[at] ^= change
        middle.write_bytes(data)
        messages, notices = read_again(Path(name))
    assert notices and len(messages) < len(MESSAGES)
    assert messages == [each for each in MESSAGES if each in messages]
    assert (messages[:3], messages[-3:]) == (MESSAGES[:3], MESSAGES[-3:])


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (Path.unlink, "are missing"),
        (lambda path: path.write_bytes(b""), "are missing"),
        (lambda path: path.write_bytes(bytes(path.stat().st_size)), "it holds zeros"),
    ],
)
def test_a_lost_file_is_reported(tmp_path, harm, cause):
    harm(fill(tmp_path)[1])
    messages, [notice] = read_again(tmp_path)
    assert (messages, cause in notice) == (MESSAGES[:3] + MESSAGES[6:], True)


def test_a_file_that_grew_hides_nothing_of_the_next(tmp_path):
    first = fill(tmp_path)[0]
    first.write_bytes(first.read_bytes() + first.read_bytes()[:200])
    assert read_again(tmp_path) == (MESSAGES, [])


def test_it_stays_within_its_size_until_files_are_freed(tmp_path):
    inbox = Inbox(tmp_path, 500, 0, pytest.fail)
    inbox.add(MESSAGES[:3], durable=True)
    assert [*iter(inbox.read, None)] == MESSAGES[:3]
    with pytest.raises(InboxFull):
        inbox.add(MESSAGES[3:6], durable=True)
    inbox.free()
    inbox.add(MESSAGES[3:6], durable=True)
    assert [*iter(inbox.read, None)] == MESSAGES[3:6]


@pytest.mark.parametrize("room", [0, 260])
def test_a_write_that_the_disk_cuts_short_leaves_nothing_behind(tmp_path, room):
    inbox = Inbox(tmp_path, 1e6, 0, pytest.fail)
    inbox.add(MESSAGES[:1], durable=True)
    with files_limited_to(room), pytest.raises(OSError):
        inbox.add(MESSAGES[1:4], durable=True)
    inbox.add(MESSAGES[4:], durable=True)
    assert read_again(tmp_path) == (MESSAGES[:1] + MESSAGES[4:], [])


def test_the_last_of_the_disk_is_left_to_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=50_000_000))
    with pytest.raises(OSError, match="nearly full"):
        Inbox(tmp_path, 1e6, 0, pytest.fail).add(MESSAGES, durable=True)
    assert [*tmp_path.iterdir()] == []


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / f"inbox-{0:016x}.v2").touch()
    with pytest.raises(InputError, match="later bearingwatch"):
        Inbox(tmp_path, 1e6, 0, pytest.fail)
