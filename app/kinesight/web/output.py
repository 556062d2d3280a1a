"""The server, and a run's page on it as an output of the pipeline."""

from __future__ import annotations

import asyncio
import logging
import socket
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import uvicorn

from kinesight.core.errors import describe
from kinesight.core.health import Health, Monitored, health_of
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.settings.cameras import UNNAMED
from kinesight.web.cameras import Page, Site
from kinesight.web.feed import Feed
from kinesight.web.guard import Access, Guard
from kinesight.web.routes import make_app

if TYPE_CHECKING:
    from kinesight.core.run import Run
    from kinesight.settings.view import ViewSettings

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
_MAX_MESSAGE_BYTES = 4096
_LAST_WORDS_S = 0.2


class Server:
    """One port and one token for any number of cameras. Their pages outlast a change of either."""

    def __init__(self, cameras: Callable[[], Mapping[str, Monitored]]) -> None:
        self.site = Site(cameras)
        self.port = 0
        self.loop = asyncio.new_event_loop()
        # The loop shuts its own executor down last, after the requests that still use it.
        self.loop.set_default_executor(ThreadPoolExecutor(1, "view-encoder"))
        self._closing = asyncio.Event()
        self._serving: tuple[uvicorn.Server, asyncio.Task[None]] | None = None
        self._thread = threading.Thread(target=self._run, name="view", daemon=True)
        self._thread.start()

    def listen(self, settings: ViewSettings) -> None:
        """Serve by these settings. Every earlier connection is ended."""
        self.stop_listening()
        listener = _listen(settings.view_host, settings.view_port)
        address, self.port = listener.getsockname()[:2]
        access = Access(settings, address)
        self._call(self._serve(listener, access))
        # A generated token is no use unseen, and a library's user sees only warnings.
        level = logging.WARNING if access.token_is_generated else logging.INFO
        log.log(level, "the live view is at %s", access.url(self.port))

    def stop_listening(self) -> None:
        self._call(self._shut_down())

    def close(self) -> None:
        if self._thread.is_alive():
            self.stop_listening()
            self.loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._closing.wait())

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self.loop).result()

    async def _serve(self, listener: socket.socket, access: Access) -> None:
        config = uvicorn.Config(
            Guard(self.site, access),
            lifespan="off",
            # Anything more talkative would log addresses, and those can hold the token.
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=5,
            ws_max_size=_MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # JPEG does not shrink, and trying is costly
        )
        server = uvicorn.Server(config)
        task = asyncio.create_task(server.serve([listener]))
        task.add_done_callback(lambda _: listener.close())
        self._serving = server, task

    async def _shut_down(self) -> None:
        if self._serving is None:
            return
        (server, task), self._serving = self._serving, None
        server.should_exit = True
        while not task.done():
            await asyncio.wait([task], timeout=_LAST_WORDS_S)
            # A client that has stopped reading would otherwise keep the process alive.
            connections: list[Any] = list(server.server_state.connections)
            for connection in connections:
                connection.transport.abort()
        task.result()


class PageOutput(Output):
    """A run's page on a server. `write` only notes the packet: viewers ask for it."""

    name = "view"
    is_monitor = True

    def __init__(self, run: Run, server: Server, camera: str) -> None:
        self._server, self._camera = server, camera
        feed = Feed(server.loop, run.stats)
        self._page = Page(make_app(run, feed), feed, asyncio.Event())
        server.loop.call_soon_threadsafe(server.site.pages.update, {camera: self._page})

    def write(self, packet: Packet) -> None:
        self._page.feed.publish(packet)

    def close(self) -> None:
        if not self._server.loop.is_closed():
            self._server.loop.call_soon_threadsafe(self._withdraw)

    def _withdraw(self) -> None:
        self._page.feed.close()
        self._page.closed.set()
        if self._server.site.pages.get(self._camera) is self._page:
            del self._server.site.pages[self._camera]


class ViewOutput(PageOutput):
    """A page with a server of its own, which listens from the moment it is made."""

    def __init__(self, run: Run) -> None:
        server = Server(lambda: {UNNAMED: _OnlyCamera(run)})
        try:
            super().__init__(run, server, UNNAMED)
            server.listen(run.settings)
        except BaseException:
            server.close()
            raise
        self.port = server.port

    def close(self) -> None:
        super().close()
        self._server.close()


class _OnlyCamera(NamedTuple):
    run: Run
    is_shown: bool = True

    def health(self) -> Health:
        return health_of(self.run)


def _listen(host: str, port: int) -> socket.socket:
    host = host.strip("[] ")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = describe(error).partition(" (while")[0]
        raise OSError(
            f"cannot serve the view on {host} port {port}: {cause}; see view_host and view_port"
        ) from None
    # Connections inherit this. Without it, each body waits 40 ms for its header's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
