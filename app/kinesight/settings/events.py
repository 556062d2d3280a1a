"""Settings of event input and tensors."""

from pydantic import Field

from kinesight.settings.base import Section


class EventSettings(Section):
    heading = "Events"

    simulate_events: bool = Field(False, description="Derive events from the frames.")
