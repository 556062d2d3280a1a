"""A camera's MQTT topics."""

import hashlib
import re

from kinesight.core.fields import EventList, Field, Fields, Table
from kinesight.settings import Settings

SERVICE_ORIGIN = "Kinesight service"
"""Marks the entities that the service has announced, which no other run may remove."""


def slug(name: str) -> str:
    """One topic level that Home Assistant accepts as an id. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    if plain == name:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{plain.strip('_')}_{digest}".lstrip("_")


class Topics:
    def __init__(self, settings: Settings, *, is_service: bool = False) -> None:
        self.origin = SERVICE_ORIGIN if is_service else "Kinesight"
        self.name = settings.device_name
        self.discovery = settings.mqtt_discovery
        self._base = "/".join(filter(None, [settings.mqtt_topic, slug(self.name)]))
        self.node = f"kinesight_{slug(self.name)}"
        self.status = f"{self._base}/status"
        self.people = f"{self._base}/people"
        self.counts = {"people": self.people, "movers": f"{self._base}/motion"}
        self.home_assistant = f"{self.discovery}/status"
        self.has_today = settings.history_file is not None

    def state(self, field: Field, row: str | None = None) -> str:
        """Where a field's value is retained. A table has a topic for each row."""
        topic = f"{self.people if field.scope == 'person' else self._base}/{field.name}"
        return topic if row is None else f"{topic}/{slug(row)}"

    def event(self, field: EventList, row: str | None = None) -> str:
        return f"{self.state(field.table or field, row)}/event"

    def today(self, field: EventList, row: str | None = None) -> str:
        return f"{self.state(field.table or field, row)}/today"

    def config(self, component: str, key: str) -> str:
        return f"{self.discovery}/{component}/{self.node}/{key}/config"

    def plain_state_in(self, config: bytes) -> list[str]:
        """The topic of the frame's field that a discovery message is about, if it is about one."""
        pattern = rf'"state_topic":"({re.escape(self._base)}/\w+)"'
        return re.findall(pattern, config.decode(errors="replace"))

    def filters(self, fields: Fields) -> list[str]:
        """Everything retained that a removed row or entity would leave behind."""
        tables = [f"{self.state(f)}/+" for f in fields.published if isinstance(f, Table)]
        tables += self.counts.values()
        tables += {
            f"{self.state(f.table)}/+/today" if f.table else self.today(f)
            for f in fields.event_lists
        }
        return [*tables, self.config("+", "+")] if self.discovery else tables
