"""Sends one machine's alerts to people, through Apprise: mail, chat, push and pager services.

Any part of an Apprise URL may be a secret, and Apprise's log lines quote some parts. So none of its text is
ever passed on, and only the HTTP status is read from it. `check` alone shows a mail's recipients.
"""

import logging
import os
import re
import socket
from dataclasses import dataclass, field
from threading import BoundedSemaphore
from typing import Any
from urllib.parse import unquote

import msgspec
from apprise import Apprise, AppriseAsset, AppriseResult, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from apprise.conversion import text_to_markdown
from apprise.plugins.base import _delivery_tracker
from pydantic import SecretStr

from models.base.errors import InputError
from monitor.domain.events import Notice
from monitor.sinks.http import TIMEOUT_S
from monitor.sinks.notify import TEST_TEXT, failure_of, subject_of
from monitor.sinks.policy import Undelivered
from monitor.system.background import in_background

PATIENCE_S = 60  # for one message, which may take several requests
MOST_CALLS = 64  # Apprise can't be interrupted, so a call that outlasts our patience keeps its thread
# A wrong address among several is given up, so that it never blocks the others' later alerts.
MOST_PARTIAL_TRIES = 64  # ten minutes, which outlasts the usual greylisting of mail
# Apprise's type for each level, the worst first.
TYPES = {"alarm": NotifyType.FAILURE, "warning": NotifyType.WARNING, "cleared": NotifyType.SUCCESS}
# These take plain text from Apprise, and then read it as Markdown with mentions.
READ_MARKDOWN = {"discord", "mattermost"}
# In other services' URLs the "host" may be a token, which must not be looked up as a name.
NAME_THEIR_HOST = {"json", "xml", "form", "ntfy", "gotify", "appriseapi", "workflows"}
ZERO_WIDTH_SPACE = "\u200b"

ASSET = AppriseAsset(
    app_id="bearingwatch",
    app_desc="bearingwatch",
    app_url="",
    image_url_mask="",  # by default, readers fetch an icon from GitHub
    image_url_logo="",
    http_redirects=False,
    interpret_emojis=False,
    async_mode=False,  # with this and the next, it starts no thread that could hold up our exit
    service_timeout=0,
)


@dataclass
class Message:
    title: str
    body: str
    type: NotifyType
    reached: set[Any] = field(
        default_factory=set
    )  # Apprise notes each recipient here, and skips it in a retry
    partial_tries: int = 0


def message_of(alerts: list[dict[str, Any]], gateway: str) -> Message:
    state = min((alert["state"] for alert in alerts), key=list(TYPES).index)
    # Apprise escapes the body for each service but not the title, so that holds only harmless characters.
    machine = re.sub(r"[^\w /-]", " ", alerts[0]["machine"] or "broker")
    lines = [f"{subject_of(alert)}: {alert['reason']} ({alert['time']})" for alert in alerts]
    return Message(f"{state.upper()} {machine}", "\n".join([*lines, f"From {gateway}"]), TYPES[state])


class Service:
    def __init__(self, url: SecretStr, key: str, gateway: str) -> None:
        """`key` is the URL's place in the config, for errors."""
        logging.getLogger("apprise").propagate = False
        os.environ["no_proxy"] = "*"  # Apprise would otherwise contact a proxy that the config doesn't name
        self._url, self._key, self._gateway = url, key, gateway
        self._calls = BoundedSemaphore(MOST_CALLS)
        self._unfinished: dict[str, Message] = {}  # by machine, which has one thread at a time
        self.kind = type(self._plugin()).__name__.removeprefix("Notify").lower()

    def send(self, lines: list[bytes]) -> list[Notice]:
        alerts = [msgspec.json.decode(line) for line in lines]
        machine, message = alerts[0]["machine"], message_of(alerts, self._gateway)
        if (earlier := self._unfinished.pop(machine, None)) and earlier.body == message.body:
            message = earlier
        try:
            self._notify(message)
        except Undelivered as failure:
            message.partial_tries += bool(message.reached)
            if message.partial_tries >= MOST_PARTIAL_TRIES:
                return [Notice("notify_rejected", self._key, str(failure), len(lines))]
            self._unfinished[machine] = message
            raise
        return []

    def probe(self) -> str:
        plugin = self._plugin()
        if self.kind == "email":
            host, port = vars(plugin)["smtp_host"], plugin.port
        elif self.kind in NAME_THEIR_HOST and plugin.host:
            secure = plugin.secure or self.kind == "workflows"  # Teams has no other form
            host, port = plugin.host.strip("[]"), plugin.port or (443 if secure else 80)
        else:
            return f"{self._key} is understood, but was not contacted; --send-test tries it"
        try:
            socket.create_connection((host, port), TIMEOUT_S).close()
        except OSError as error:
            raise Undelivered(f"can't reach {self._key}: {error.strerror or 'timed out'}") from None
        return f"{self._key} takes a connection; --send-test tries the rest{self._recipients()}"

    def send_test(self) -> str:
        self._notify(Message("TEST", TEST_TEXT, NotifyType.WARNING))  # some pagers ignore a milder type
        return f"{self._key} took a test message{self._recipients()}"

    def _recipients(self) -> str:
        """Whom a mail URL reaches, since Apprise drops what it can't read as an address without failing."""
        if self.kind != "email":
            return ""
        mail, path = vars(self._plugin()), unquote(self._url.get_secret_value().partition("?")[0])

        def shown(address: str) -> str:
            if address == mail["from_addr"][1]:
                return "its own sender"
            # The end of a password with a bare slash in it is read as an address in the path.
            return f"***@{address.rpartition('@')[2]}" if address.lower() in path.lower() else address

        addresses = [*(address for _, address in mail["targets"]), *sorted(mail["cc"] | mail["bcc"])]
        return f"; it mails {', '.join(map(shown, addresses)) or 'nobody'}"

    def _plugin(self) -> NotifyBase:
        """A new one for each message, since a plugin is not safe to share between threads."""
        plugin = Apprise.instantiate(self._url.get_secret_value(), ASSET)
        if plugin is None:
            raise InputError(
                f"{self._key}: Apprise can't use this URL, or lacks a package that it needs; "
                "see the forms in docs/alerts.md, and percent-encode odd characters in a password"
            )
        if plugin.overflow_mode == OverflowMode.UPSTREAM:
            plugin.overflow_mode = OverflowMode.SPLIT  # or the service would refuse or cut a long message
        plugin.optional, plugin.retry = False, 0  # we must hear of each failure, and do our own retrying
        # Apprise gives up after 4 to 15 s, so a slower receiver would get each message again and again.
        for timeout in ("socket_connect_timeout", "socket_read_timeout"):
            vars(plugin).setdefault(timeout, PATIENCE_S)  # it is there already if the URL has cto or rto
        return plugin

    def _notify(self, message: Message) -> None:
        plugin, body = self._plugin(), message.body
        if self.kind in READ_MARKDOWN and plugin.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT:
            body = text_to_markdown(body)
        if self.kind in READ_MARKDOWN or plugin.notify_format == NotifyFormat.MARKDOWN:
            body = body.replace("@", f"@{ZERO_WIDTH_SPACE}")  # Markdown has no escape for a mention

        def notify() -> AppriseResult:
            try:
                _delivery_tracker.set(message.reached)
                return Apprise(plugin, ASSET).notify(body, message.title, message.type, NotifyFormat.TEXT)
            finally:
                self._calls.release()

        if not self._calls.acquire(blocking=False):
            raise Undelivered(f"{self._key} has not finished answering {MOST_CALLS} earlier messages")
        try:
            result = in_background(notify).result(PATIENCE_S)
        except TimeoutError:
            raise Undelivered(f"{self._key} gave no whole answer within {PATIENCE_S} s") from None
        if result:
            return
        if message.reached:
            raise Undelivered(f"{self._key} reaches only some of its recipients; check the others")
        if status := re.search(r"error=([1-5]\d\d)", " ".join(entry.message for entry in result.logs())):
            raise failure_of(self._key, int(status[1]))
        raise Undelivered(f"{self._key} can't be reached, or refuses the login or a recipient")
