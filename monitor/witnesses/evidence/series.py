"""Evidence over time: defects that no single capture shows.

Captures are pooled, and the scorer looks at the pool now and then. It may find plain damage that noise had
hidden. A line too faint to count as damage, as sound bearings have them, counts if it has grown well beyond
what this bearing showed in its first day. The pool is not stored, but what was learned and found is.
"""

import math
from collections.abc import Mapping

from msgspec import Struct

from models.scorer.pool import MEMORY, Pool
from models.scorer.scorer import top_order
from models.scorer.sight import Sight
from monitor.domain.clock import SECOND_NS
from monitor.domain.names import Element
from monitor.witnesses.evidence.finding import LIKELY, STRIKING, WARNING_DEPTH, Blame, Family, Finding
from monitor.witnesses.likeness import ALIKE, alike
from monitor.witnesses.protocol import Look

FIRST_LOOK, LOOK_EVERY = 8, 4  # captures
FIRST_LESSON = 16  # in a smaller pool, noise would be learned as usual lines
LEARNING_CAPTURES, LEARNING_S = 24, 20 * 3600  # most of a day's round of loads
CERTAIN = 0.9  # the pool is looked at again and again, so it takes more than one capture does
NEW_SPEED = 24  # captures in a row; fewer may be a run-up, or a slip of the tachometer
POSSIBLE = 0.05  # a line that is this likely to be an element's counts as usual there
GROWN, STILL_GROWN = 2.5, 1.75  # times the deepest line of the first day: to be found, and to stand
SWING = 2  # a line that a sound bearing has can grow this many times with its load and temperature
PLAIN = 3  # a line this many times deeper than the faintest that one capture shows is seen in nearly each
MISSES = 3  # captures in a row without such a line show that it is gone
GROWING: tuple[Element, ...] = ("inner", "outer", "ball")  # a cage's rate is too like a belt's or a gear's


class SeriesRecord(Struct):
    usual: dict[Element, float] = {}  # the deepest line at each order, while it learned
    unseen: dict[Element, list[float]] = {}  # in each band, the deepest that could then have gone unseen
    speeds_hz: tuple[float, float] = (math.inf, 0)  # the range over which that holds
    elsewhere: int = 0  # captures in a row outside that range
    learning_from_ns: int = 0
    learned: int = 0  # captures since then
    power: float = 0.0  # of the envelope's band, while it learned
    ready: bool = False
    found: Blame | None = None  # in the pool
    found_at_hz: float = 0.0  # the speed at which it was first found


class Series:
    def __init__(self, record: SeriesRecord, orders: Mapping[str, float]) -> None:
        self.record, self._orders = record, orders
        self._pool: Pool | None = None
        self._rate_hz, self._misses = 0.0, 0
        self._power = 0.0  # of the envelope's band, in the pooled captures

    def add(self, look: Look, finding: Finding) -> Blame | None:
        """Returns what this capture and those before it hold against the bearing."""
        record, speed, spectra = self.record, finding.speed, finding.sight.spectra
        if not self._admits(speed.hz, look):
            return record.found
        self._misses = self._misses + 1 if self._is_gone(finding) else 0
        if self._misses >= MISSES:
            self.drop_pool()
        if not self._pool or not alike(self._rate_hz, look.capture.rate_hz):
            self._pool, self._rate_hz = Pool(spectra, speed.hz, top_order(self._orders)), look.capture.rate_hz
        self._pool.add(spectra, speed.hz)
        self._power += (look.now.envelope**2 - self._power) / min(self._pool.count, MEMORY)
        if (count := self._pool.count) >= FIRST_LOOK and not count % LOOK_EVERY:
            pooled = Finding(Sight(self._pool.spectra(spectra, speed.hz)), speed, self._orders)
            where = f", in the mean of the last {min(count, MEMORY)} captures"
            found = self._damage(pooled, where) or self._growth(pooled, where, 0, STRIKING)
            if found or count >= MEMORY:  # a pool that has just begun again could miss what the last one saw
                record.found, record.found_at_hz = found, record.found_at_hz if record.found else speed.hz
            if count >= FIRST_LESSON and not (record.found or look.alerted):
                self._learn(pooled, look)
        return self._growth(finding, "", WARNING_DEPTH, 1) or (
            None if self._is_gone(finding) else record.found
        )

    def drop_pool(self) -> None:
        """Forget the pooled captures and what was found in them, lest that outlast a repair."""
        self.record.found, self._pool = None, None

    def _admits(self, shaft_hz: float, look: Look) -> bool:
        """Whether a capture at this speed joins the pool.

        A line may not show at another speed, so none may dilute what was found. And sound races' lines differ
        from speed to speed, so a new one is left out until the machine has kept to it, and is then learned.
        """
        record = self.record
        if record.found:
            return alike(shaft_hz, record.found_at_hz)
        low_hz, high_hz = record.speeds_hz
        record.elsewhere = 0 if low_hz / ALIKE < shaft_hz < high_hz * ALIKE else record.elsewhere + 1
        if record.elsewhere:
            if record.ready and (record.elsewhere < NEW_SPEED or look.alerted):
                return False
            record.speeds_hz = min(low_hz, shaft_hz), max(high_hz, shaft_hz)
            record.learning_from_ns, record.learned, record.ready = look.capture.time_ns, 0, False
        record.learned += not record.ready
        return True

    def _is_gone(self, finding: Finding) -> bool:
        """Whether a capture lacks the pool's line, though it could not have missed it."""
        if not self.record.found or not (pooled := self.record.found.family).element:
            return False
        family = finding.at_order(pooled.element, least_own=0)
        plain = pooled.depth >= PLAIN * _in_band(finding.faintest(pooled.order * finding.speed.hz), pooled)
        return plain and (not family or PLAIN * family.depth < pooled.depth)

    def _learn(self, pooled: Finding, look: Look) -> None:
        record = self.record
        for element in filter(self._orders.__contains__, GROWING):
            family = pooled.at_order(element, POSSIBLE, sharp=True)
            if not record.ready:
                record.usual[element] = max(record.usual.get(element, 0), family.depth if family else 0)
            if not (record.ready and family):  # a fuller pool rules out fainter lines
                record.unseen[element] = pooled.faintest(self._orders[element] * pooled.speed.hz)
        seconds = (look.capture.time_ns - record.learning_from_ns) / SECOND_NS
        record.power = record.power if record.ready else self._power
        record.ready |= record.learned >= LEARNING_CAPTURES and seconds >= LEARNING_S

    def _damage(self, pooled: Finding, where: str) -> Blame | None:
        family = pooled.suspect
        if not family or not family.element or family.own < LIKELY or family.may_be_running_in:
            return None
        confidence = pooled.probabilities[family.element]
        if confidence < (LIKELY if self._stands(family) else CERTAIN):
            return None
        return Blame(family, True, confidence, where)

    def _growth(self, finding: Finding, where: str, least_depth: float, harmonics: int) -> Blame | None:
        record, grown = self.record, []
        quieter = min(self._power / (record.power or self._power), 1)  # less noise makes any line deeper
        for element, usual in record.usual.items() if record.ready or record.found else ():
            if not (family := finding.at_order(element, sharp=True)):
                continue
            times = quieter * family.depth / max(SWING * usual, _in_band(record.unseen[element], family))
            sure = family.own >= CERTAIN and family.harmonics >= harmonics
            new, stands = sure and times >= GROWN, self._stands(family) and times >= STILL_GROWN
            if family.depth >= least_depth and (new or stands):
                words = f"{where}, {times:.1f} times as deep as is usual for this bearing"
                grown.append(Blame(family, True, None, words))
        return max(grown, key=lambda each: each.family.depth, default=None)

    def _stands(self, family: Family) -> bool:
        return self.record.found is not None and self.record.found.family.element == family.element


def _in_band(depths: list[float], family: Family) -> float:
    """A capture at another speed or rate may have fewer bands, of which the last is the nearest."""
    return depths[min(family.band, len(depths) - 1)]
