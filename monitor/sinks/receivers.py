"""The receivers of notifications that a config names."""

import re
from collections import Counter

from monitor.config.outputs import NotifyConfig
from monitor.sinks.policy import Sink
from monitor.sinks.webhook import Webhook
from monitor.store.outbox import WEBHOOK

# These are called webhooks, but refuse any body except their own, so Apprise writes it for them.
OWN_BODY = re.compile(
    r"https://(discord(app)?\.com/api/webhooks/\d+/[\w-]+/?(\?.*)?|chat\.googleapis\.com/.*)"
)


def receivers_of(config: NotifyConfig, gateway: str) -> dict[str, Sink]:
    """Raises InputError for a URL that can't be used.

    Notifications wait in the outbox under these names: `webhook`, `email`, `email-2`, `slack` and so on. A
    name holds no secret, and stays the same when its URL is corrected.
    """
    receivers: dict[str, Sink] = {}
    chat = (
        config.webhook if config.webhook and OWN_BODY.fullmatch(config.webhook.get_secret_value()) else None
    )
    if config.webhook and not chat:
        receivers[WEBHOOK] = Webhook(config.webhook, config.webhook_token, gateway)
    if chat or config.urls:
        from monitor.sinks.services import Service  # Apprise takes a quarter of a second and 35 MB

        if chat:
            receivers[WEBHOOK] = Service(chat, "notify.webhook", gateway)
        kinds: Counter[str] = Counter()
        for index, url in enumerate(config.urls):
            service = Service(url, f"notify.urls[{index}]", gateway)
            kinds[service.kind] += 1
            receivers[f"{service.kind}-{kinds[service.kind]}".removesuffix("-1")] = service
    return receivers
