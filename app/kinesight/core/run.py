"""What a part that shows or steers a run, such as the page, may ask of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from kinesight.core.fields import Fields
    from kinesight.core.parts import Source
    from kinesight.core.playback import Playback
    from kinesight.core.stats import Stats
    from kinesight.settings import Settings


class Run(Protocol):
    settings: Settings
    stats: Stats
    fields: Fields
    sources: Sequence[Source]
    source: Source
    playback: Playback

    @property
    def steerable(self) -> bool:
        """Whether the run heeds `playback`, as a file's does."""

    def end_us(self, source: Source) -> int | None:
        """Where a source stops playing, from its start, if that is known."""

    def update(self, **changes: Any) -> None:
        """From any thread, change settings that are marked as live."""
