import sqlite3

from hypothesis import given
from hypothesis import strategies as st

from monitor.store.outbox import Outbox, Queue

LANES = [("webhook", "fan"), ("webhook", "насос 1"), ("email", "fan"), ("email", ""), ("", "ROUTINE")]
STEPS = st.sampled_from(["add", "add", "add", "confirm", "confirm", "commit", "restart"])


def commit(outbox):
    outbox.write()
    outbox.settle()


@given(st.lists(st.tuples(STEPS, st.sampled_from(LANES), st.integers(0, 3)), max_size=40))
def test_each_lane_keeps_its_order_when_batches_are_confirmed_in_part(steps):
    db = sqlite3.connect(":memory:")
    db.executescript(Outbox.SCHEMA)
    outbox, waiting = Outbox(db), {lane: [] for lane in LANES}

    def loan(receiver, name):
        return outbox.notifications.loan(receiver, name) if receiver else outbox.loan(name)

    for number, (step, lane, some) in enumerate(steps):
        if step == "add":
            lines = [f"{number}.{each}" for each in range(some)]
            waiting[lane] += [f"{line}\n".encode() for line in lines]
            for line in lines if lane[0] else []:
                outbox.notifications.add(*lane, line.encode())
            outbox.add(Queue.ROUTINE, [] if lane[0] else lines)
        elif step == "confirm" and waiting[lane]:
            lent = loan(*lane)
            lent.confirm(some := min(some, len(lent.lines)))
            del waiting[lane][:some]
        elif step in ("commit", "restart"):
            commit(outbox)
        if step == "restart":
            outbox, routine = Outbox(db), waiting[LANES[-1]]
            again = outbox.loan("ROUTINE").lines  # a row that was confirmed in part comes again whole
            assert again[len(again) - len(routine) :] == routine and len(again) - len(routine) < 3
            routine[:] = again
        for each, lines in waiting.items():
            names = outbox.notifications.machines(each[0]) if each[0] else outbox.queues()
            assert (each[1] in names and loan(*each).lines) == (lines or False)


def test_lines_that_memory_could_not_hold_leave_the_others_whole(monkeypatch):
    monkeypatch.setattr("monitor.store.outbox.MEMORY_BYTES", 10)
    db = sqlite3.connect(":memory:")
    db.executescript(Outbox.SCHEMA)
    outbox, taken = Outbox(db), []
    outbox.add(Queue.ROUTINE, ["stored", "too"])
    commit(outbox)
    for lines in ["lost"], ["kept", "in", "memory"], ["and", "these"]:
        outbox.add(Queue.ROUTINE, lines)
    assert [notice.count for notice in outbox.trim(1e6, disk_failing=True)] == [1]
    while outbox.queues():
        loan = outbox.loan("ROUTINE")
        taken.append(loan.lines[0])
        loan.confirm(1)
    assert b"".join(taken).split() == [b"stored", b"too", b"kept", b"in", b"memory", b"and", b"these"]
