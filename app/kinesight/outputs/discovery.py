"""Topic names, and the messages that introduce a camera to Home Assistant."""

import hashlib
import re
import socket
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import orjson

from kinesight.settings.mqtt import MqttSettings


def slug(name: str) -> str:
    """One topic level that Home Assistant accepts as an id. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    if plain == name:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{plain.strip('_')}_{digest}".lstrip("_")


class Topics:
    def __init__(self, settings: MqttSettings) -> None:
        self._name = settings.mqtt_name or socket.gethostname()
        self._discovery = settings.mqtt_discovery
        self._base = "/".join(filter(None, [settings.mqtt_topic, slug(self._name)]))
        self.node = f"kinesight_{slug(self._name)}"
        self.status = f"{self._base}/status"
        self.people = f"{self._base}/people"
        self.home_assistant = f"{self._discovery}/status"
        self.filters = [self.zone_state("+")]
        """Everything retained that a removed zone would leave behind."""
        self.subscriptions = [self.status, *self.filters]
        if self._discovery:
            self.filters.append(self._config("+", "+"))
            self.subscriptions += [self._config("+", "+"), self.home_assistant]

    def zone_state(self, level: str) -> str:
        return f"{self._base}/zones/{level}"

    def zone_event(self, level: str) -> str:
        return f"{self._base}/zones/{level}/event"

    def discovery(self, zones: Iterable[str]) -> dict[str, bytes]:
        """The retained configuration message of each entity, by topic."""
        if not self._discovery:
            return {}
        entities = _occupancy("all", "People", "Occupancy", self.people, "value")
        for name in zones:
            level = slug(name)
            key, state = f"zone_{level}", self.zone_state(level)
            titles = f"{name} people", f"{name} occupancy"
            entities |= _occupancy(key, *titles, state, "value_json.count")
            entities["event", f"{key}_visit"] = {
                "name": f"{name} visit",
                "state_topic": self.zone_event(level),
                "event_types": ["enter", "dwell", "leave"],
            }
        release = version("kinesight")
        common = {
            "availability_topic": self.status,
            "origin": {"name": "Kinesight", "sw_version": release},
            "device": {
                "identifiers": [self.node],
                "name": self._name,
                "model": "Kinesight",
                "sw_version": release,
            },
        }
        return {
            self._config(component, key): orjson.dumps(
                {**entity, "unique_id": f"{self.node}_{key}", **common}
            )
            for (component, key), entity in entities.items()
        }

    def _config(self, component: str, key: str) -> str:
        return f"{self._discovery}/{component}/{self.node}/{key}/config"


def _occupancy(
    key: str, count_title: str, flag_title: str, topic: str, count: str
) -> dict[tuple[str, str], dict[str, Any]]:
    return {
        ("sensor", f"{key}_people"): {
            "name": count_title,
            "state_topic": topic,
            "value_template": f"{{{{ {count} }}}}",
            "state_class": "measurement",
            "icon": "mdi:account-multiple",
        },
        ("binary_sensor", f"{key}_occupancy"): {
            "name": flag_title,
            "state_topic": topic,
            "value_template": f"{{{{ 'ON' if {count} | int > 0 else 'OFF' }}}}",
            "device_class": "occupancy",
        },
    }
