from collections import Counter

from monitor.service.overload import PERIOD_S, Governor, fair_allowance


def run(governor, periods, messages, pace, idle_s=0.0, start=0):
    """Returns what each topic got through in the last period."""
    for period in range(start, start + periods):
        admitted = Counter(
            {topic: sum(governor.admits(topic) for _ in range(n)) for topic, n in messages.items()}
        )
        governor.review(PERIOD_S, idle_s, {topic: (period + 1) * PERIOD_S * pace[topic] for topic in pace})
    return admitted


def test_a_backlog_is_worked_off_whole():
    messages = {"a": 5000, "b": 5000}
    assert run(Governor(), 20, messages, {"a": 200, "b": 200}) == messages


def test_a_minute_of_backlog_is_worked_off_whole_however_slowly():
    messages = {"a": 12, "b": 12}
    assert run(Governor(), 60, messages, {"a": 0.5, "b": 0.5}) == messages


def test_a_slow_sensor_on_an_idle_gateway_is_no_overload():
    assert run(Governor(), 20, {"a": 10}, {"a": 0.3}, idle_s=1.9) == {"a": 10}


def test_only_the_flooding_sensor_is_shed_and_only_while_it_floods():
    governor, pace = Governor(), {"flood": 400, "quiet": 0.2}
    admitted = run(governor, 10, {"flood": 10_000, "quiet": 24}, pace)
    assert admitted["quiet"] == 24
    assert 0 < admitted["flood"] < 5000
    assert run(governor, 2, {"flood": 24, "quiet": 24}, pace, idle_s=1.9, start=10) == {
        "flood": 24,
        "quiet": 24,
    }
    assert not governor.shedding


def test_the_allowance_shares_out_what_modest_senders_leave():
    assert fair_allowance([10, 10, 500, 900], 220) == 100
