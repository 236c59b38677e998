"""What a class's name says about the bearing, which decides whether its label raises alerts."""

import re
from collections.abc import Mapping, Sequence
from typing import cast, get_args

from models.base.card import Condition
from models.base.errors import InputError

_ELEMENTS: dict[Condition, str] = {
    "inner": r"inner\w*|inside|ir|irf|ird|bpfi",
    "outer": r"outer\w*|outside|or|orf|ord|bpfo",
    "ball": r"balls?|ballfault|rollers?|rolling|bf|bsf",
    "cage": r"cage\w*|retainer|ftf",
}
_FAULT = (
    r"fault\w*|defect\w*|damage\w*|broken|bad|worn|wear|fail\w*|crack\w*|spall\w*|pit(s|ted|ting)?"
    r"|abnormal|anomal\w*|unhealthy|nok|(un|im)balance\w*|misalign\w*|loose\w*"
)
_HEALTHY = r"health\w*|normal|ok|okay|good|baseline|nominal|intact|undamaged|faultless|nofault|fine"


def conditions_of(labels: Sequence[str], stated: Mapping[str, str]) -> tuple[Condition, ...]:
    """A condition for each label: as `stated`, or else as its name suggests.

    Beside a healthy class, a name that suggests nothing is a fault. Without one it is unrated and raises no
    alert: one of those classes is probably the healthy one, and nothing says which.
    """
    for label, condition in stated.items():
        if label not in labels:
            raise InputError(f"--condition: there is no class {label!r}; there are {', '.join(labels)}")
        if condition not in get_args(Condition):
            raise InputError(f"--condition {label}={condition}: use one of {', '.join(get_args(Condition))}")
    found = [cast(Condition | None, stated.get(label)) or _suggested(label) for label in labels]
    return tuple(condition or ("fault" if "healthy" in found else "unrated") for condition in found)


def _suggested(label: str) -> Condition | None:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", label)]

    def says(pattern: str) -> bool:
        return any(re.fullmatch(pattern, word) for word in words)

    def negated(pattern: str) -> bool:
        return bool(re.search(rf"\b((no|non|not|without) ({pattern})|({pattern}) free)\b", " ".join(words)))

    elements = [element for element, pattern in _ELEMENTS.items() if says(pattern)]
    if negated(_HEALTHY):
        return "fault"
    # An element beside a word for health, as in healthy_ball_bearing, describes the bearing and no defect.
    if negated(_FAULT) or (says(_HEALTHY) and not says(_FAULT) and not (elements and says("load|speed"))):
        return "healthy"
    if len(elements) == 1:
        return elements[0]
    if re.fullmatch(r"B0\d\d.*", label):  # CWRU's name for a ball fault
        return "ball"
    return "fault" if elements or says(_FAULT) else None
