"""Settings of the web page."""

from pydantic import Field

from kinesight.settings.base import Section


class ViewSettings(Section):
    heading = "Live view"

    view: bool = Field(False, description="Serve the live page, results and metrics.")
