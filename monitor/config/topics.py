"""Topic patterns with {placeholders}, and the MQTT filters that cover them."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import takewhile, zip_longest

PLACEHOLDER = re.compile(r"\{([A-Za-z]\w*)\}", re.ASCII)


class Pattern:
    """Such as plant/+/{machine}/sensor-{bearing}. A placeholder matches within one level."""

    def __init__(self, text: str) -> None:
        self.names: list[str] = PLACEHOLDER.findall(text)
        self._levels = text.split("/")
        bare = PLACEHOLDER.sub("_", text)
        if not text or not text.isprintable() or text.startswith("$share/"):
            raise ValueError(
                f"{text!r} is not a topic of one gateway; write one like vibration/{{machine}}/{{bearing}}"
            )
        if "{" in bare or "}" in bare or len(set(self.names)) < len(self.names):
            raise ValueError(f"in {text!r}, write each placeholder once, as a word in braces")
        if re.search(r"[^/][+#]|\+[^/]|#.", bare):
            raise ValueError(f"in {text!r}, + must be a whole level and # the whole last level")
        self.filter = "/".join("+" if "{" in level else level for level in self._levels)
        self.start = tuple(takewhile(lambda level: level not in ("+", "#"), self.filter.split("/")))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(
            "/".join(map(_level_regex, self._levels)).replace("/#", "(/.*)?").replace("#", "(.*)"), re.DOTALL
        )

    def match(self, topic: str) -> re.Match[str] | None:
        """Placeholders are its named groups; what + and # matched is in its other groups."""
        return self._regex.fullmatch(topic)

    def covers(self, other: "Pattern") -> bool:
        """Whether it matches every topic that the other does."""
        # No pattern holds a NUL, so only a wildcard matches it, and that would match anything in its place.
        topic = PLACEHOLDER.sub("\0", "/".join(other._levels)).replace("+", "\0")
        if not topic.endswith("#"):
            return bool(self.match(topic))
        shortest, longest = topic[:-2] or "\0", topic[:-1] + "\0/" * len(self._levels) + "\0"
        return bool(self.match(shortest) and self.match(longest))


def _level_regex(level: str) -> str:
    if level in ("+", "#"):
        return "([^/]*)" if level == "+" else level
    parts = PLACEHOLDER.split(level)
    return "".join(f"(?P<{part}>[^/]*?)" if at % 2 else re.escape(part) for at, part in enumerate(parts))


def fill(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: values[match[1]], template)


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that cover these and share no topic, since a broker may send one copy per matching filter."""
    wild: list[str] = []
    exact: list[str] = []
    for candidate in dict.fromkeys(filters):
        if "+" not in candidate and "#" not in candidate:
            exact.append(candidate)
            continue
        while overlap := next((other for other in wild if _overlap(candidate, other)), None):
            wild.remove(overlap)
            candidate = _cover(candidate, overlap)
        wild.append(candidate)
    return wild + [topic for topic in exact if not any(_overlap(topic, other) for other in wild)]


def _overlap(first: str, second: str) -> bool:
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if "#" in (one, other):
            return True
        if one != other and (None in (one, other) or "+" not in (one, other)):
            return False
    return True


def _cover(first: str, second: str) -> str:
    levels: list[str] = []
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if "#" in (one, other):
            return "/".join([*levels, "#"])
        levels.append(one if one == other else "+")
    return "/".join(levels)
