import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub
from pydantic import ValidationError

from monitor.config.source import Source
from monitor.config.topics import Pattern, disjoint
from monitor.decode.intake import Intake
from monitor.decode.message import BadMessage

MESSAGE = b'{"rate": 100, "samples": [1]}'
FILTERS = st.builds(
    lambda levels, end: "/".join(levels + end),
    st.lists(st.sampled_from("ab+"), min_size=1, max_size=3),
    st.sampled_from([[], ["#"]]),
)
TOPICS = ["/".join(levels) for depth in (1, 2, 3, 4) for levels in itertools.product("abc", repeat=depth)]


def first(intake, topic, payload=MESSAGE, now_s=0):
    return intake.receive(topic, payload, now_s)[0]


@given(st.lists(FILTERS, min_size=1, max_size=5))
def test_each_wanted_topic_is_delivered_exactly_once(filters):
    subscribed, pattern = disjoint(filters), Pattern(filters[0])
    for topic in TOPICS:
        copies = sum(topic_matches_sub(each, topic) for each in subscribed)
        assert any(topic_matches_sub(each, topic) for each in filters) <= copies <= 1
        assert bool(pattern.match(topic)) == topic_matches_sub(filters[0], topic)


@given(FILTERS, FILTERS)
def test_a_pattern_covers_another_when_it_matches_all_its_topics(first, second):
    own = [topic for topic in TOPICS if topic_matches_sub(second, topic)]
    assert Pattern(first).covers(Pattern(second)) == all(topic_matches_sub(first, topic) for topic in own)


def test_first_matching_entry_wins():
    sources = [
        Source(topic="vibration/pump/{bearing}", machine="P-1"),
        Source(),
        Source(topic="vibration/fan/de", machine="a", bearing="b"),
    ]
    intake = Intake(sources)
    assert intake.filters == ["vibration/+/+"]
    assert first(intake, "vibration/pump/de")[:2] == (("P-1", "de", ""), sources[0])
    assert first(intake, "vibration/fan/de")[:2] == (("fan", "de", ""), sources[1])


@pytest.mark.parametrize(
    ("source", "topic", "name"),
    [
        ({}, 'vibration/Pump 1, "old"=x/軸受', ('Pump 1, "old"=x', "軸受", "")),
        ({"topic": "{machine}/acc-{bearing}.{axis}"}, "m/acc-de.x", ("m", "de", "x")),
        ({"topic": "vibration/pump-1/{bearing}"}, "vibration/pump-1/de", ("pump-1", "de", "")),
        ({"topic": "vibration/pump-1/de"}, "vibration/pump-1/de", ("pump-1", "de", "")),
        ({"topic": "vibration/pump-1/de", "machine": "P"}, "vibration/pump-1/de", ("P", "de", "")),
        ({"topic": "{site}/{machine}/{bearing}"}, "north/m/de", ("north/m", "de", "")),
        (
            {"topic": "{line}/{unit}/#", "machine": "{line}-{unit}", "bearing": "de"},
            "a/1/v/w",
            ("a-1", "de", ""),
        ),
    ],
)
def test_names(source, topic, name):
    assert first(Intake([Source(**source)]), topic)[0] == name


@pytest.mark.parametrize(
    "topic", ["vibration//de", "vibration/a\\/de", "vibration/a\tb/de", f"vibration/{'a' * 201}/de"]
)
def test_names_that_a_tag_would_change_are_refused(topic):
    with pytest.raises(BadMessage, match="the name"):
        first(Intake([Source()]), topic)


@pytest.mark.parametrize(
    ("sources", "topics"),
    [
        ([{"topic": "+/{machine}/{bearing}"}], ["north/m/de", "south/m/de"]),
        ([{"topic": "{a}/{b}/{bearing}", "machine": "{a}-{b}"}], ["a-b/c/de", "a/b-c/de"]),
        ([{"topic": "a/{machine}/{bearing}"}, {"topic": "b/{machine}/{bearing}"}], ["a/m/de", "b/m/de"]),
    ],
)
def test_two_sensors_never_share_a_name(sources, topics):
    intake = Intake([Source(**source) for source in sources])
    sensor, source, _ = first(intake, topics[0])
    restarted = Intake([Source(**source) for source in sources])
    assert restarted.source_for(topics[0], sensor) == source
    for each in intake, restarted:
        with pytest.raises(BadMessage, match=f"already the sensor on {topics[0]}"):
            first(each, topics[1])
        assert first(each, topics[0])


def test_sensors_named_outright_are_expected_under_the_names_that_they_arrive_with():
    def entry(topic, bearing, **format):
        format = format and {"type": "json", "rate": "rate", **format}
        return Source(
            topic=topic, machine="m", bearing=bearing, unit="g", format=format or {"type": "native"}
        )

    sources = [
        entry("a", "native"),
        entry("b/+", "listed", samples={"x": "samples", "y": "samples"}),
        entry("c", "woven", samples="samples", axes=["z"]),
        entry("d/{axis}", "any-axis"),
        entry("b/1", "shadowed"),
        entry("e/{site}", "spare-placeholder"),
        entry("f", "from-payload", samples="samples", machine="id"),
        Source(),
    ]
    intake = Intake(sources)
    assert intake.expected() == [
        (("m", "native", ""), "a", sources[0]),
        (("m", "listed", "x"), "b/+", sources[1]),
        (("m", "listed", "y"), "b/+", sources[1]),
        (("m", "woven", "z"), "c", sources[2]),
        (("m", "any-axis", ""), "d/+", sources[3]),
    ]
    assert all(intake.source_for(topic, sensor) is source for sensor, topic, source in intake.expected())
    heard = [sensor for topic in ("a", "b/1", "c") for sensor, _, _ in intake.receive(topic, MESSAGE, 0)]
    assert heard == [sensor for sensor, _, _ in intake.expected()[:4]]


def test_speed_comes_from_the_machines_own_topic_until_it_is_stale():
    intake = Intake([Source(rpm_topic="vibration/{machine}/speed", rpm_field="drive.rpm")])
    with pytest.raises(BadMessage, match="not live signal"):
        intake.receive("vibration/pump/de", b'{"rate": 100, "samples": [1]}', 0, retained=True)
    assert intake.receive("vibration/pump/speed", b"1480.5", 0, retained=True) == []
    assert intake.receive("vibration/mill/speed", b'{"drive": {"rpm": -990}}', 0) == []
    speeds = [first(intake, f"vibration/{machine}/de")[2].rpm for machine in ("pump", "mill", "fan")]
    assert speeds == [1480.5, 990, None]
    assert first(intake, "vibration/pump/de", b'{"rate": 100, "rpm": 5, "samples": [1]}')[2].rpm == 5
    assert first(intake, "vibration/pump/de", now_s=601)[2].rpm is None


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ({"topic": "plant/{machine}"}, "nothing names the bearing"),
        ({"topic": "plant/pump/{bearing}"}, "nothing names the machine"),
        ({"topic": "vibration/+/{bearing}"}, "nothing names the machine"),
        ({"topic": "a/#/{machine}/{bearing}"}, "whole last level"),
        ({"topic": "a/{machine/{bearing}"}, "in braces"),
        ({"topic": "$share/g/{machine}/{bearing}"}, "one gateway"),
        ({"machine": "{line}"}, "which topic lacks"),
        ({"rpm_topic": "drives/+"}, "one topic per sensor"),
        ({"format": "json"}, "give it a `type`"),
        ({"unit": "mm/s"}, "not a unit of acceleration"),
        ({"format": {"type": "json", "samples": "a", "rate": "r"}}, "unit is needed"),
        ({"unit": "g", "format": {"type": "json", "samples": "a"}}, "rate is unknown"),
        ({"unit": "g", "format": {"type": "json", "samples": "a", "rate": "r", "burst": "b"}}, "in pieces"),
        ({"unit": "g", "format": {"type": "sparkplug", "samples": "a", "rate": "r"}}, "spBv1.0"),
        (
            {"format": {"type": "binary", "dtype": "int8", "rate": {"offset": 2, "dtype": "uint16"}}},
            "ends at byte 4",
        ),
    ],
)
def test_config_mistakes_name_the_fix(source, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Source(**source)
