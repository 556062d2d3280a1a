"""The service's one web server, which outlasts its cameras' pipelines."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from kinesight.core.health import Monitored
from kinesight.core.parts import Output
from kinesight.core.run import Run
from kinesight.settings import Settings
from kinesight.settings.cameras import SERVER_KEYS

if TYPE_CHECKING:
    from kinesight.web.output import Server


class Serving:
    """It listens while any camera has `view` on. Until then, the web's code is not even loaded."""

    def __init__(self, cameras: Callable[[], Mapping[str, Monitored]]) -> None:
        self.server: Server | None = None
        self._cameras = cameras
        self._settings: Settings | None = None

    def configure(self, cameras: Sequence[Settings]) -> None:
        """If the new address cannot be had, go on at the old one and raise OSError."""
        wanted = next((settings for settings in cameras if settings.view), None)
        if _server_values(wanted) == _server_values(self._settings):
            return
        try:
            self._listen(wanted)
        except OSError:
            self._listen(self._settings)
            raise
        self._settings = wanted

    def open_page(self, camera: str, run: Run) -> Output:
        from kinesight.web.output import PageOutput

        assert self.server is not None
        return PageOutput(run, self.server, camera)

    def close(self) -> None:
        if self.server:
            self.server.close()

    def _listen(self, settings: Settings | None) -> None:
        from kinesight.web.output import Server

        self.server = self.server or Server(self._cameras)
        if settings:
            self.server.listen(settings)
        else:
            self.server.stop_listening()


def _server_values(settings: Settings | None) -> list[object]:
    return [getattr(settings, key) for key in SERVER_KEYS] if settings else []
