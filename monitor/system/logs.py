"""Logs on stderr: readable in a terminal, JSON lines elsewhere, and never a flood."""

import logging
import sys
import time
from collections import Counter

import structlog

from monitor.domain.events import Notice

QUIET_S = 60
SUBJECTS = 5  # logged for each reason in that time


def configure_logs(level: str) -> None:
    renderers: list[structlog.typing.Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(ensure_ascii=False),
    ]
    if sys.stderr.isatty():  # rich tracebacks would show local variables, and so secrets
        renderers = [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
    structlog.configure(
        [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: logging.getLogger("bearingwatch"),
    )
    # Unlike a plain write, a handler that meets a full disk raises nothing.
    logger = logging.getLogger("bearingwatch")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.DEBUG)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # its warnings quote URLs


class NoticeLog:
    """Logs the first few subjects of each reason in a minute, and then how many it left out."""

    def __init__(self) -> None:
        self._logged: dict[str, set[str]] = {}
        self._left_out: Counter[str] = Counter()
        self._since_s = time.monotonic()

    def add(self, notice: Notice) -> None:
        if time.monotonic() - self._since_s > QUIET_S:
            self.flush()
        subjects = self._logged.setdefault(notice.reason, set())
        if notice.subject in subjects or len(subjects) >= SUBJECTS:
            self._left_out[notice.reason] += notice.count
        else:
            subjects.add(notice.subject)
            structlog.get_logger().warning(
                notice.reason, about=notice.subject[:300], detail=notice.detail[:2000]
            )

    def flush(self) -> None:
        if self._left_out:
            structlog.get_logger().warning("more of the same", **self._left_out)
        self._logged, self._left_out, self._since_s = {}, Counter(), time.monotonic()
