"""Settings of MQTT."""

from typing import Annotated

from pydantic import Field

from kinesight.settings.base import Secret, Section


class MqttSettings(Section):
    heading = "MQTT"

    mqtt: Annotated[str | None, Secret] = Field(None, description="Publish to this broker.")
