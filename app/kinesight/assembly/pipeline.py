"""`Pipeline`: a runner with the parts that the settings ask for."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from kinesight.assembly.files import file_outputs
from kinesight.assembly.parts import AnyDetector, assemble
from kinesight.assembly.sharing import Shared
from kinesight.assembly.sources import AnySource, open_sources
from kinesight.assembly.unused import unused_settings
from kinesight.core.parts import AnyStage, Output
from kinesight.core.playback import Playback
from kinesight.core.stats import Stats
from kinesight.runtime.modes import FILE, LIVE
from kinesight.runtime.runner import Runner
from kinesight.settings import Settings


class Pipeline(Runner):
    """Iterate it for finished packets: `for result in Pipeline("walk.mp4"): ...`

    Keywords are settings, and override `settings`. Your `stages` run after the built-in ones, and
    your `outputs` beside those of `out`. A `detector` is used instead of a new one, and left open.
    A pipeline runs once. Its files are finished when the loop ends, however it does.
    Only the service passes `shared`.
    """

    def __init__(
        self,
        *sources: AnySource,
        settings: Settings | None = None,
        stages: Sequence[AnyStage] = (),
        outputs: Sequence[Output] = (),
        detector: AnyDetector | None = None,
        shared: Shared | None = None,
        **options: Any,
    ) -> None:
        if names := [os.fspath(each) for each in sources if isinstance(each, str | os.PathLike)]:
            options["sources"] = names
        settings, stats = Settings.of(settings, **options), Stats()
        opened = open_sources(sources or settings.sources, settings, stats)
        self.unused = unused_settings(settings, opened)
        """The settings that cannot apply to these sources, each with the reason."""
        for key in sorted(self.unused.keys() & options.keys()):
            logging.getLogger(__name__).warning("%s %s", key, self.unused[key])
        mode = LIVE if opened[0].live else FILE
        self._files = files = file_outputs(settings, opened)
        parts = assemble(settings, stats, mode, opened, stages, detector, files, outputs, shared)
        is_watched = settings.view and mode.steerable
        playback = Playback(stats, speed=settings.speed if is_watched else None, holds=is_watched)
        super().__init__(parts, mode, settings, stats, playback)

    @property
    def written(self) -> list[str]:
        """The names of the outputs that `out` asked for."""
        return [output.name for output in self._files]
