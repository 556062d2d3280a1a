"""What a part that shows or steers a run, such as the page, may ask of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from kinesight.core.fields import Fields
    from kinesight.core.parts import Source
    from kinesight.core.playback import Playback
    from kinesight.core.stats import Stats
    from kinesight.settings import Settings


class SettingsStore(Protocol):
    """Keeps the changes of a run's live settings for later runs."""

    from_file: Settings
    """The settings without those changes."""
    problem: str | None
    """Why changes cannot be saved at present."""

    def keep(self, changes: Mapping[str, Any]) -> None: ...


class Run(Protocol):
    settings: Settings
    stats: Stats
    fields: Fields
    sources: Sequence[Source]
    source: Source
    playback: Playback
    store: SettingsStore | None
    """Without one, changes last only as long as the run."""

    @property
    def steerable(self) -> bool:
        """Whether the run heeds `playback`, as a file's does."""

    def end_us(self, source: Source) -> int | None:
        """Where a source stops playing, from its start, if that is known."""

    def acknowledge(self, id_: int | None) -> None:
        """From any thread, end this person's open alert with the next packet."""

    def update(self, **changes: Any) -> None:
        """From any thread, change settings that are marked as live."""
