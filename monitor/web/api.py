"""The JSON that the commands and the page exchange with the daemon. docs/status-page.md is the contract."""

import time
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from werkzeug.exceptions import BadRequest, NotFound, ServiceUnavailable

from monitor.domain.clock import SECOND_NS
from monitor.domain.events import Action, ActionName, Health
from monitor.service.status import Status
from monitor.sinks.notify import rfc3339, state_of
from monitor.sinks.points import severity_of

MAX_SHELVE_HOURS = 90 * 24


class Order(Struct, forbid_unknown_fields=True):
    action: ActionName
    target: Annotated[list[str], Meta(min_length=1, max_length=3)]  # machine, then bearing, then axis
    by: Annotated[str, Meta(max_length=100)] = ""
    note: Annotated[str, Meta(max_length=1000)] = ""
    hours: float = 8

    def __post_init__(self) -> None:
        if not 0 < self.hours <= MAX_SHELVE_HOURS:
            raise ValueError(f"hours must be above 0, and at most {MAX_SHELVE_HOURS}")


def worst_first(status: Status) -> list[Health]:
    """Among equals, those that nobody has seen to come first."""
    return sorted(
        status.health.copy().values(),
        key=lambda each: (-severity_of(each), each.acknowledged or each.shelved_until_ns > 0, each.sensor),
    )


def describe(status: Status, health: Health) -> dict[str, Any]:
    prediction = status.predictions.get(health.sensor)
    return state_of(health) | {
        "shelved_until": rfc3339(health.shelved_until_ns) if health.shelved_until_ns else None,
        "label": prediction and prediction.label,
        "confidence": prediction and prediction.confidence,
    }


def can_apply(action: ActionName, health: Health) -> bool:
    if action == "acknowledge":
        return (health.alert != "none" or health.sensor_alert) and not health.acknowledged
    return action != "unshelve" or health.shelved_until_ns > 0


def carry_out(status: Status, body: bytes, user: str) -> list[str]:
    """Returns the sensors that it changed, once the change is stored."""
    try:
        order = msgspec.json.decode(body, type=Order)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadRequest(str(error)) from None
    target = tuple(order.target)
    named = [health for health in worst_first(status) if health.sensor[: len(target)] == target]
    if not named:
        raise NotFound(f"there is no sensor {'/'.join(target)!r}")
    now_ns = time.time_ns()
    until_ns = now_ns + round(order.hours * 3600 * SECOND_NS) if order.action == "shelve" else 0
    actions = [
        Action(health.sensor, now_ns, order.action, order.by or user[:100], order.note, until_ns)
        for health in named
        if can_apply(order.action, health)
    ]
    try:
        status.act(*actions)
    except KeyError as error:
        raise NotFound(f"{error.args[0]} has just been forgotten") from None
    except TimeoutError:
        raise ServiceUnavailable("the daemon is stalled; it will do this if it recovers") from None
    except OSError as error:
        raise ServiceUnavailable(f"it is done, but a restart would undo it: {error}") from None
    return [str(action.sensor) for action in actions]
