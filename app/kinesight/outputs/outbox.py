"""Urgent MQTT events, each held until the broker has acknowledged it."""

import logging
import math
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson
from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode

from kinesight.core.errors import describe
from kinesight.core.files import write_durably
from kinesight.core.stats import Stats

FORMAT_VERSION = 1
MAX_HELD = 1000
GRACE_S = 3.0
"""After an outage, subscribers get this long to come back too: the broker keeps no event."""
REPEAT_S = 120.0
"""If Home Assistant comes back within this long of the broker, it has missed what was sent."""
_log = logging.getLogger(__name__)


class _Message(NamedTuple):
    topic: str
    payload: str


class Outbox:
    """Safe to call from any thread. With a `path`, what is undelivered outlasts a restart."""

    def __init__(self, client: Client, stats: Stats, path: Path | None) -> None:
        self._client = client
        self._stats = stats
        self._path = path
        self._lock = threading.RLock()
        self._saved = _load(path) if path else []
        self._waiting = deque(self._saved)
        self._unanswered: list[tuple[_Message, MQTTMessageInfo]] = []
        self._sent_since_outage: deque[_Message] = deque(maxlen=MAX_HELD)
        self._away_at = time.monotonic() if self._saved else -math.inf

    def send(self, topic: str, payload: bytes) -> None:
        with self._lock:
            self._waiting.append(_Message(topic, payload.decode()))
            if len(self._waiting) > MAX_HELD:
                self._waiting.popleft()
                self._stats.dropped("mqtt")
            self._publish(GRACE_S)

    def tend(self) -> None:
        """Call it about once a second."""
        with self._lock:
            self._save(self._undelivered())
            self._publish(GRACE_S)

    def repeat_missed(self) -> None:
        """Home Assistant has just connected."""
        with self._lock:
            if time.monotonic() - self._away_at < REPEAT_S:
                self._waiting.extendleft(reversed(self._sent_since_outage))
                self._away_at = -math.inf
                self._publish(0)
            self._sent_since_outage.clear()

    def close(self, patience_s: float) -> None:
        deadline = time.monotonic() + patience_s
        with self._lock:
            self._publish(0)
            unanswered = self._unanswered
        for _, receipt in unanswered if self._client.is_connected() else ():
            with suppress(RuntimeError):
                receipt.wait_for_publish(max(0, deadline - time.monotonic()))
        with self._lock:
            self._save(left := self._undelivered())
        if left and left != self._saved:
            self._stats.dropped("mqtt", len(left))
            _log.warning("%d urgent events never reached the MQTT broker", len(left))

    def _publish(self, grace_s: float) -> None:
        if not self._client.is_connected():
            self._away_at = time.monotonic()
            return
        back_for_s = time.monotonic() - self._away_at
        if back_for_s >= REPEAT_S:
            self._sent_since_outage.clear()
        while self._waiting and back_for_s >= grace_s and len(self._unanswered) < MAX_HELD:
            message = self._waiting.popleft()
            receipt = self._client.publish(*message, qos=1)
            # Even if this try failed, the client sends it on each connection until it is answered.
            receipt.rc = MQTTErrorCode.MQTT_ERR_SUCCESS
            self._unanswered.append((message, receipt))
            self._sent_since_outage.append(message)

    def _undelivered(self) -> list[_Message]:
        self._unanswered = [each for each in self._unanswered if not each[1].is_published()]
        return [*(message for message, _ in self._unanswered), *self._waiting]

    def _save(self, messages: list[_Message]) -> None:
        if self._path is None or messages == self._saved:
            return
        try:
            if messages:
                content = {"format": FORMAT_VERSION, "messages": [*map(list, messages)]}
                write_durably(self._path, orjson.dumps(content))
            else:
                self._path.unlink(missing_ok=True)
            self._saved = messages
        except OSError as error:
            _log.warning("cannot save the undelivered MQTT events: %s", describe(error))


def _load(path: Path) -> list[_Message]:
    try:
        content = orjson.loads(path.read_bytes())
        if content["format"] != FORMAT_VERSION:
            raise ValueError(f"it has format {content['format']}")
        return [_Message(*map(str, each)) for each in content["messages"]]
    except FileNotFoundError:
        return []
    except (OSError, ValueError, LookupError, TypeError) as error:
        _log.warning("cannot read the undelivered MQTT events in %s: %s", path, describe(error))
        return []
