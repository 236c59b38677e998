"""Which of a sensor's indicators are charted, and over what time."""

from typing import NamedTuple

from monitor.domain.clock import SECOND_NS
from monitor.store.archive import TREND_RINGS

Points = list[tuple[int, dict[str, float]]]  # by time

SPANS_NS = {
    name: slot_s * slots * SECOND_NS
    for name, (slot_s, slots) in zip(("recent", "month"), TREND_RINGS, strict=True)
}
YOUNG_NS = 3 * 3600 * SECOND_NS  # with less history, the month's hourly points show nothing yet


class Trend(NamedTuple):
    title: str
    fields: tuple[str, ...]
    limit: str = ""  # the field with the baseline's limit


TRENDS = {
    "evidence": Trend(
        "Defect evidence, depth", ("evidence_inner", "evidence_outer", "evidence_ball", "evidence_cage")
    ),
    "rms_g": Trend("RMS, g", ("rms_g",), "rms_limit_g"),
    "rms": Trend("RMS, counts", ("rms",), "rms_limit"),
    "envelope_g": Trend("Envelope level, g", ("envelope_g",), "envelope_limit_g"),
    "envelope": Trend("Envelope level, counts", ("envelope",), "envelope_limit"),
    "kurtosis": Trend("Kurtosis", ("kurtosis",), "kurtosis_limit"),
    "velocity": Trend("Velocity, mm/s RMS", ("velocity_mm_s",)),
}


def select(points: Points, span: str | None) -> tuple[str, Points]:
    """Spans end at the latest point, so that a silent sensor still shows what led up to its silence."""
    last_ns = points[-1][0] if points else 0
    within = {
        name: [point for point in points if last_ns - point[0] <= span_ns]
        for name, span_ns in SPANS_NS.items()
    }
    if span not in within:
        young = not points or last_ns - within["month"][0][0] < YOUNG_NS
        span = "recent" if young and 2 * len(within["recent"]) > len(within["month"]) else "month"
    return span, within[span]


def available(points: Points) -> dict[str, Trend]:
    fields = set().union(*(values for _, values in points))
    return {name: trend for name, trend in TRENDS.items() if fields.intersection(trend.fields)}
