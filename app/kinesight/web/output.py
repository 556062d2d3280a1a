"""The server, as an output of the pipeline."""

from __future__ import annotations

import asyncio
import logging
import socket
import threading
from typing import TYPE_CHECKING, Any

import uvicorn

from kinesight.core.errors import describe
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.web.feed import Feed
from kinesight.web.guard import Access, Guard
from kinesight.web.routes import make_app

if TYPE_CHECKING:
    from kinesight.core.run import Run

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
_MAX_MESSAGE_BYTES = 4096
_LAST_WORDS_S = 0.2


class ViewOutput(Output):
    """Listens from the moment it is made. `write` only notes the packet: viewers ask for it."""

    name = "view"
    is_monitor = True

    def __init__(self, run: Run) -> None:
        settings = run.settings
        self._socket = _listen(settings.view_host, settings.view_port)
        address, self.port = self._socket.getsockname()[:2]
        access = Access(settings, address)
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._feed = Feed(self._loop, run.stats)
        config = uvicorn.Config(
            Guard(make_app(run, self._feed), access),
            lifespan="off",
            # Anything more talkative would log addresses, and those can hold the token.
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            ws_max_size=_MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # JPEG does not shrink, and trying is costly
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._run, name="view", daemon=True)
        self._thread.start()
        # A generated token is no use unseen, and a library's user sees only warnings.
        level = logging.WARNING if access.token_is_generated else logging.INFO
        log.log(level, "the live view is at %s", access.url(self.port))

    def write(self, packet: Packet) -> None:
        self._feed.publish(packet)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _run(self) -> None:
        with self._socket, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        serving = asyncio.create_task(self._server.serve([self._socket]))
        await self._closing.wait()
        self._feed.close()
        self._server.should_exit = True
        while not serving.done():
            await asyncio.wait([serving], timeout=_LAST_WORDS_S)
            # A client that has stopped reading would otherwise keep the process alive.
            connections: list[Any] = list(self._server.server_state.connections)
            for connection in connections:
                connection.transport.abort()
        serving.result()


def _listen(host: str, port: int) -> socket.socket:
    host = host.strip("[] ")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = describe(error).partition(" (while")[0]
        raise OSError(
            f"cannot serve the view on {host} port {port}: {cause}; see view_host and view_port"
        ) from None
