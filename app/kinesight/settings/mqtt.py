"""Settings of MQTT."""

import socket
from pathlib import Path
from typing import Annotated, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, field_validator, model_validator

from kinesight.settings.base import Secret, Section

MAX_NAME_LENGTH = 64
_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker(NamedTuple):
    host: str
    port: int
    tls: bool
    user: str | None
    password: str | None


def parse_broker(url: str) -> Broker:
    """Read `[mqtt[s]://][user[:password]@]host[:port]`. Errors never quote the text."""
    scheme, _, rest = url.strip().partition("://") if "://" in url else ("mqtt", "", url.strip())
    login, _, address = rest.rpartition("@")  # A password may hold any character.
    user, _, password = login.partition(":")
    try:
        parts = urlsplit(f"//{address}")
        port = parts.port or _PORTS[scheme.lower()]
        if scheme.lower() in _PORTS and parts.hostname and not parts.path.strip("/"):
            parts.hostname.encode("idna")
            tls = scheme.lower() == "mqtts"
            return Broker(
                parts.hostname, port, tls, unquote(user) or None, unquote(password) or None
            )
    except (ValueError, KeyError):
        pass
    raise ValueError("write the broker as [USER@]HOST[:PORT], after mqtt:// or, for TLS, mqtts://")


class MqttSettings(Section):
    heading = "MQTT"

    mqtt: Annotated[str | None, Secret] = Field(
        None, description="Publish to this broker: mqtt://[user@]host[:port], or mqtts:// for TLS."
    )
    mqtt_password: Annotated[str | None, Secret] = Field(
        None, description="The user's password. Give it in the file or the environment."
    )
    mqtt_ca: Path | None = Field(
        None, description="Trust this certificate authority (PEM) instead of the system's."
    )
    mqtt_name: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_NAME_LENGTH,
        description="This camera's name in topics and Home Assistant; by default the host name.",
    )
    mqtt_topic: str = Field("kinesight", max_length=256, description="The start of every topic.")
    mqtt_discovery: str = Field(
        "homeassistant",
        max_length=256,
        description="Home Assistant's discovery prefix; empty turns discovery off.",
    )

    @property
    def device_name(self) -> str:
        return self.mqtt_name or socket.gethostname()

    @field_validator("mqtt")
    @classmethod
    def _check_broker(cls, url: str | None) -> str | None:
        if url is not None:
            parse_broker(url)
        return url

    @field_validator("mqtt_topic", "mqtt_discovery")
    @classmethod
    def _check_topic(cls, topic: str) -> str:
        if {"+", "#"} & set(topic) or topic.startswith("$") or not topic.isprintable():
            raise ValueError("a topic is printable, holds no + or #, and does not begin with $")
        return topic.rstrip("/")

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.mqtt is not None:
            broker = parse_broker(self.mqtt)
            if (self.mqtt_password or broker.password) and not broker.user:
                raise ValueError(
                    "an MQTT password needs a user: put USER@ before the broker's host"
                )
            if self.mqtt_ca and not broker.tls:
                raise ValueError("mqtt_ca is for TLS: write the broker as mqtts://host")
        return self
