"""The core with a batcher to run its jobs. Events gather here until they are committed with their state."""

from models.runtime.classifier import Classifier
from monitor.config.schema import Config
from monitor.core.fleet import Fleet
from monitor.core.records import Change, Records
from monitor.domain.clock import Now
from monitor.domain.events import Action, Event
from monitor.domain.incoming import Incoming
from monitor.service.batching import Batcher


class Pipeline:
    def __init__(self, config: Config, classifiers: dict[str, Classifier], saved: Records, now: Now) -> None:
        self.batcher = Batcher(config.inference, may_skip=True)
        self._events: list[Event] = []
        self.start(config, classifiers, saved, now)

    def start(self, config: Config, classifiers: dict[str, Classifier], saved: Records, now: Now) -> None:
        """Begin from what was stored, as after a restart."""
        self.fleet = Fleet(config, {name: each.card for name, each in classifiers.items()}, saved, now)
        self.batcher.fit(classifiers)

    def feed(self, message: Incoming, now: Now, lost: bool = False) -> bool:
        """Returns whether the message can be acknowledged before the next commit."""
        jobs, safe = self.fleet.feed(message, now, lost)
        self.batcher.waiting += jobs
        return safe

    def tick(self, now: Now, listening: bool) -> None:
        self.batcher.waiting += self.fleet.tick(now, listening)

    def pause(self) -> None:
        self.batcher.waiting += self.fleet.pause()

    def pump(self, now: Now) -> None:
        self._events += self.fleet.apply(self.batcher.pump(now.steady_s))

    def watch(self, now: Now, listened_s: float) -> None:
        self.drain(now)
        self.fleet.watch(now, listened_s)

    def act(self, action: Action, now: Now) -> None:
        """Raises KeyError for an unknown sensor."""
        self.drain(now)
        self.fleet.act(action, now)

    @property
    def dirty(self) -> bool:
        return bool(self._events) or self.fleet.dirty

    def take(self, now: Now, whole: bool = False) -> tuple[list[Event], list[Change]]:
        """Finish every job, and hand over the events and the changes of state, to be committed together."""
        self.drain(now)
        events, self._events = self._events, []
        return events, self.fleet.changes(whole)

    def drain(self, now: Now) -> None:
        self._events += self.fleet.apply(self.batcher.drain(now.steady_s))
