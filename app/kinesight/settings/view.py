"""Settings of the web page."""

from typing import Annotated

from pydantic import Field

from kinesight.settings.base import Secret, Section


class ViewSettings(Section):
    heading = "Live view"

    view: bool = Field(False, description="Serve the live page, results and metrics.")
    view_host: str = Field(
        "127.0.0.1",
        min_length=1,
        description="Listen on this address; 0.0.0.0 opens the page to the network, with a token.",
    )
    view_port: int = Field(
        8080, ge=0, le=65_535, description="Listen on this port; 0 takes a free one."
    )
    view_token: Annotated[str | None, Secret] = Field(
        None,
        min_length=12,
        max_length=256,
        pattern=r"^[!-~]+$",
        description="Ask every visitor for this token. One is generated if the page can be "
        "reached from other machines and none is set.",
    )
    view_names: tuple[str, ...] = Field(
        (), description="Further host names that the page answers to, such as a proxy's."
    )
