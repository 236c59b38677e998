from hypothesis import given
from hypothesis import strategies as st

from monitor.sinks.delivery import MOST_FIRST_TRIES, MOST_RETRIES, RETRY_PAUSE_S, Delivery
from monitor.sinks.policy import MOST_DOUBTED, Blamed, Refused, Undelivered, attempt
from monitor.store.outbox import Loan
from tests.servers import wait_for

FAULTS = {b"blamed": Blamed, b"refused": Refused, b"crash": KeyError}


@given(
    st.lists(st.sampled_from([b"good"] * 4 + [*FAULTS]), min_size=1, max_size=30),
    st.sets(st.integers(1, 40), max_size=6),
)
def test_only_faulty_lines_are_rejected_and_the_rest_arrive_in_order(kinds, outages):
    lines, taken, requests = [b"%s %d" % (kind, n) for n, kind in enumerate(kinds)], [], 0

    def send(part):
        nonlocal requests
        if (requests := requests + 1) in outages:
            raise Undelivered("down")
        for line in part:
            if fault := FAULTS.get(line.split()[0]):
                raise fault("no")
        taken.extend(part)
        return []

    outcome = attempt(send, lines)
    settled = lines[: outcome.settled]
    assert [line for line, _ in outcome.rejected] == [line for line in settled if b"good" not in line]
    assert [line for line in taken if line in settled] == [line for line in settled if b"good" in line]
    assert (outcome.failure is None) == (settled == lines)


@given(st.integers(1, 30), st.integers(1, 40))
def test_a_receiver_that_refuses_everything_for_a_while_costs_no_line(refusals, count):
    lines, answers, taken = [b"%d" % n for n in range(count)], [Refused("no")] * refusals, []

    def send(part):
        if answers:
            raise answers.pop()
        taken.extend(part)
        return []

    waiting = lines
    while waiting:
        outcome = attempt(send, waiting)
        assert outcome.rejected == []
        waiting = waiting[outcome.settled :]
    assert list(dict.fromkeys(reversed(taken))) == lines[::-1]  # each line's last arrival is in order


def test_finding_that_everything_is_refused_takes_few_requests_and_quotes_no_error():
    requests = []

    def send(part):
        requests.append(part)
        raise ValueError("hunter2")

    outcome = attempt(send, [b"line"] * 4096)
    assert len(requests) <= 12 + 2 * MOST_DOUBTED  # halving 4,096 takes 12 steps
    assert (outcome.settled, str(outcome.failure)[:33]) == (0, "an unexpected ValueError in send,")
    assert "hunter2" not in str(outcome.failure)


def test_a_fleet_does_not_hammer_a_receiver_that_is_down():
    tried = []

    def send(lines):
        tried.append(lines)
        raise Undelivered("down")

    lanes = [str(number) for number in range(3 * MOST_FIRST_TRIES)]
    delivery = Delivery(send, lambda: lanes, lambda lane: Loan([lane], lambda settled: None))
    wait_for(lambda: (delivery.pump(0), len(delivery.problems()) == len(lanes))[1])
    for round_number in 1, 2:
        delivery.pump(now_s := 100 + round_number * RETRY_PAUSE_S)
        wait_for(lambda: all(future.done() for _, future in delivery._under_way.values()))
        delivery.pump(now_s)
        assert (len(tried), delivery.busy) == (len(lanes) + round_number * MOST_RETRIES, False)
