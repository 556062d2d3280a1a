"""Which outputs the settings ask for. Each is imported only when it is used."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from kinesight.assembly.clip_events import check_clip_events
from kinesight.assembly.files import file_outputs
from kinesight.assembly.sharing import Shared
from kinesight.assembly.stores import mark_stores
from kinesight.core.parts import Output
from kinesight.core.run import Run
from kinesight.core.traits import Trait
from kinesight.outputs.mqtt_names import YieldingOutput
from kinesight.settings import Settings
from kinesight.settings.history import HistorySettings
from kinesight.settings.mqtt import MqttSettings
from kinesight.settings.output import OutputSettings
from kinesight.settings.recording import RecordingSettings

if TYPE_CHECKING:
    from kinesight.outputs.history.output import HistoryOutput, Unsaved

_HISTORY_KEYS = {*HistorySettings.model_fields, "reserve_gb", "privacy"} - {"filmed_at"}
_READ_BY = {
    "files": {*OutputSettings.model_fields, "record_frames", "record_quality"},
    "given": set(),
    "recording": {*RecordingSettings.model_fields, "reserve_gb", "privacy"},
    "history": _HISTORY_KEYS,
    "mqtt": {*MqttSettings.model_fields, *_HISTORY_KEYS},  # It has today's totals from there.
    "page": {"view", "privacy", "history", "history_days"},
}
"""The settings that each kind of output takes when it is opened."""
OUTPUT_KEYS = frozenset().union(*_READ_BY.values())
"""No source or stage reads these."""


class RunOutputs:
    """The caller's outputs, and those of the settings, of which each kind can be opened anew."""

    def __init__(
        self, files: Sequence[Output], given: Sequence[Output], shared: Shared | None
    ) -> None:
        self._first_files: Sequence[Output] | None = files
        self._given = given
        self._shared = shared
        self._opened_with: dict[str, Settings] = {}
        self._history: HistoryOutput | None = None
        self._unsaved: Unsaved = shared.unsaved if shared else {}

    def open(self, run: Run, settings: Settings) -> dict[str, Sequence[Output]]:
        openers: dict[str, Callable[[Run, Settings], Sequence[Output]]] = {
            "files": self._open_files,
            "given": lambda *_: self._given,
            "recording": self._open_recording,
            "history": self._open_history,
            "mqtt": self._open_mqtt,
            "page": self._open_page,
        }
        opened: dict[str, Sequence[Output]] = {}
        with ExitStack() as undo:  # A port may be taken, or a folder locked.
            for kind, open_kind in openers.items():
                if kind not in self._opened_with:
                    outputs = open_kind(run, settings)
                    opened[kind] = [undo.enter_context(closing(each)) for each in outputs]
                    if kind == "history" and self._history:  # Its visits outlast a failed try.
                        undo.callback(self._history.expect_successor, settings)
            undo.pop_all()
        if self._shared:
            mark_stores(settings)
        self._opened_with |= dict.fromkeys(opened, settings)
        return opened

    def retire(self, settings: Settings) -> list[str]:
        retired = [
            kind
            for kind, before in self._opened_with.items()
            if any(getattr(before, key) != getattr(settings, key) for key in _READ_BY[kind])
        ]
        for kind in retired:
            del self._opened_with[kind]
        if self._history and "history" in retired:
            self._history.expect_successor(settings)
        return retired

    def _open_files(self, run: Run, settings: Settings) -> Sequence[Output]:
        files, self._first_files = self._first_files, None
        return file_outputs(settings, run.sources) if files is None else files

    def _open_recording(self, run: Run, settings: Settings) -> list[Output]:
        if not settings.record_dir:
            return []
        from kinesight.recording import SegmentOutput

        return [SegmentOutput(settings)]

    def _open_history(self, run: Run, settings: Settings) -> list[Output]:
        if not settings.keeps_events:
            self._history = None
            return []
        from kinesight.outputs.history.output import HistoryOutput

        check_clip_events(settings, run.fields, run.sources)
        self._history = HistoryOutput(
            settings,
            run.sources,
            self._history,
            self._unsaved,
            is_service=bool(self._shared),
        )
        return [self._history]

    def _open_mqtt(self, run: Run, settings: Settings) -> list[Output]:
        if not settings.mqtt:
            return []
        from kinesight.outputs.mqtt import MqttOutput

        # Announced before the first result, which for an event camera must not speak of people.
        fields = run.fields.variant(motion_only=Trait.FRAMES not in run.source.traits)
        make = partial(MqttOutput, stats=run.stats, fields=fields, history=self._history)
        if not self._shared:
            return [YieldingOutput(settings, make, live=run.source.live)]
        self._shared.mqtt_names.take(settings)
        return [make(settings, is_service=True)]

    def _open_page(self, run: Run, settings: Settings) -> list[Output]:
        if not settings.view:
            return []
        if self._shared:
            return [self._shared.open_page(run)]
        from kinesight.web import ViewOutput

        return [ViewOutput(run)]
