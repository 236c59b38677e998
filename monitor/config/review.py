"""What will go wrong with a config that is valid key by key. `check` fails on it, and `run` logs it.

None of this stops the daemon: the other sensors are still worth watching.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from monitor.config.formats import SparkplugFormat, by_axis
from monitor.config.geometry import doubt_dimensions, doubt_orders
from monitor.config.schema import Config, SensorConfig
from monitor.config.source import Source, entry_name
from monitor.config.topics import Pattern
from monitor.domain.names import SensorId

_Listeners = dict[tuple[str, ...], list[tuple[int, Pattern]]]  # entries' places, by their topic's fixed start
# Of motors with 2, 4 and 6 poles, at 50 and 60 Hz. Slower ones need no thousands separator.
_SYNCHRONOUS_RPM = (3000, 3600, 1500, 1800, 1200)
_MOST_SLIP = 0.08  # how far below its synchronous speed a small induction motor runs
_LEAST_LIKELY_RATE_HZ = 100  # data sheets give rates such as 12.8, 25.6 and 51.2 in kHz


def review(config: Config) -> list[str]:
    """A line for each problem, which names its entry, the cause and the fix."""
    entries = config.sensors
    shadowed = dict(_shadowed(entries))
    problems = [*shadowed.items(), *_name_clashes(entries, shadowed)]
    problems += [(at, doubt) for at, entry in enumerate(entries) for doubt in _doubts(entry)]
    return [f"{_name(entries, at)}: {problem}" for at, problem in sorted(problems)]


def _name(entries: Sequence[Source], at: int) -> str:
    return f"sensors[{at}]{entry_name(dict(entries[at]))}"


def _doubts(entry: SensorConfig) -> Iterator[str]:
    if entry.rpm and any(1 - _MOST_SLIP <= entry.rpm * 1000 / rpm < 1 for rpm in _SYNCHRONOUS_RPM):
        yield f"rpm is {entry.rpm:g}, since a dot is a decimal point; write {entry.rpm * 1000:.0f}"
    if entry.rate_hz and entry.rate_hz < _LEAST_LIKELY_RATE_HZ:
        rate_hz = entry.rate_hz
        yield f"rate_hz is {rate_hz:g}, too slow for any defect; for kHz, write {rate_hz * 1000:.0f}"
    closing = entry.closing.topic if entry.closing else None
    for key, topic in (("topic", entry.topic), ("rpm_topic", entry.rpm_topic), ("closing.topic", closing)):
        if topic and {"*", "**"} & {*topic.split("/")}:
            yield f"{key} has a *, which is no wildcard in MQTT; write + or a {{placeholder}} for one level"
        if topic and topic != topic.strip():
            yield f"{key} {topic!r} starts or ends with a space, which messages must then have too; remove it"
    if entry.dimensions:
        size = entry.dimensions
        yield from doubt_dimensions(size.elements, size.element_diameter, size.pitch_diameter)
    elif entry.orders and entry.setup.orders:
        yield from doubt_orders(entry.setup.orders)


def _shadowed(entries: Sequence[Source]) -> Iterator[tuple[int, str]]:
    """Entries whose messages all go elsewhere. An earlier entry that takes only some of them is usual."""
    speeds: _Listeners = defaultdict(list)
    earlier: _Listeners = defaultdict(list)
    for at, entry in enumerate(entries):
        if entry.rpm_topic:
            pattern = Pattern(entry.rpm_topic)
            speeds[pattern.start].append((at, pattern))
    for at, entry in enumerate(entries):
        patterns = [Pattern(entry.topic), *([Pattern(entry.closing.topic)] if entry.closing else [])]
        for pattern in patterns:
            takers = _covering(earlier, pattern)
            if thieves := _covering(speeds, pattern):
                thief = _name(entries, thieves[0])
                yield at, f"its messages are read as speeds, by the rpm_topic of {thief}; change that"
            elif _leave_nothing([entries[other] for other in takers], entry):
                taker = _name(entries, takers[0])
                yield at, f"it is never used, since {taker} comes first and takes its messages; move it up"
        for pattern in patterns:
            earlier[pattern.start].append((at, pattern))


def _covering(listeners: _Listeners, pattern: Pattern) -> list[int]:
    starts = (pattern.start[:levels] for levels in range(len(pattern.start) + 1))
    return sorted(at for start in starts for at, other in listeners.get(start, ()) if other.covers(pattern))


def _leave_nothing(takers: list[Source], entry: Source) -> bool:
    """Sparkplug entries share a topic, and each metric goes to the first that names it."""
    own, taken = _metrics(entry), [_metrics(taker) for taker in takers]
    if own and all(taken):
        return own <= set().union(*taken)
    return bool(takers)


def _metrics(entry: Source) -> set[str]:
    return {*by_axis(entry.format.samples).values()} if isinstance(entry.format, SparkplugFormat) else set()


def _name_clashes(entries: Sequence[Source], shadowed: dict[int, str]) -> Iterator[tuple[int, str]]:
    owners: dict[SensorId, int] = {}
    for at, entry in enumerate(entries):
        # Where messages may name their axis, two entries can still come to different names.
        if at in shadowed or entry.messages_name_axes:
            continue
        for sensor in entry.named_sensors():
            if (owner := owners.setdefault(sensor, at)) != at:
                yield at, f"sensors[{owner}] also names {sensor}, so one will be refused; name them apart"
                break
