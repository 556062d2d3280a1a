"""What one server answers for all its cameras: the list, health, metrics and each one's page."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any, NamedTuple
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import (
    FileResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Mount, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from kinesight.core.health import Health, Monitored
from kinesight.settings.cameras import UNNAMED
from kinesight.web.feed import Feed
from kinesight.web.guard import STATIC
from kinesight.web.metrics import metrics_text

_RETRY = {"retry-after": "1"}


class Page(NamedTuple):
    """The page and API of one run."""

    app: ASGIApp
    feed: Feed
    closed: asyncio.Event


class Site:
    """An unnamed camera's page is at the root, and a named one's under `/cameras/NAME/`."""

    def __init__(self, cameras: Callable[[], Mapping[str, Monitored]]) -> None:
        self.pages: dict[str, Page] = {}
        """Of the cameras that run now."""
        self._cameras = cameras
        self._files = Router([Mount("/", StaticFiles(directory=STATIC, html=True))])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        cameras, path = self._cameras(), scope["path"]
        name = UNNAMED
        if path.startswith("/cameras/") and UNNAMED not in cameras:
            name = path.split("/")[2]
            scope = {**scope, "root_path": f"/cameras/{name}"}
            path = path.removeprefix(scope["root_path"])
        page = self.pages.get(name)
        if scope["type"] == "websocket":
            await _serve_socket(page, scope, receive, send)
        else:
            app = self._answer(cameras, name, path) or (page.app if page else self._files)
            await app(scope, receive, send)

    def _answer(self, cameras: Mapping[str, Monitored], name: str, path: str) -> Response | None:
        """None leaves the request to the camera's page, or to the static files."""
        if path.endswith((".css", ".svg")):  # The form that asks for the token needs them.
            return None
        if not cameras:  # The service listens a moment before it has them.
            return JSONResponse(asdict(Health("starting")), 503, _RETRY)
        if name and not (name in cameras and cameras[name].is_shown):
            return PlainTextResponse("There is no such camera.\n", 404)
        if not path:
            return RedirectResponse(f"./{quote(name, safe='')}/")
        asked = {name: cameras[name]} if name in cameras else cameras
        if path == "/healthz":
            return _health(asked, is_one=name in cameras)
        if path == "/metrics":
            feeds = {each: page.feed for each, page in self.pages.items()}
            return Response(metrics_text(asked, feeds), media_type=CONTENT_TYPE_LATEST)
        if path == "/api/cameras":
            shown = (each for each, camera in cameras.items() if each and camera.is_shown)
            return JSONResponse([self._summary(each, cameras[each].health()) for each in shown])
        if name not in cameras:
            if path.startswith("/api/"):
                return PlainTextResponse(f"Name the camera: /cameras/NAME{path}\n", 404)
            return FileResponse(STATIC / "cameras.html") if path in ("/", "/index.html") else None
        if name not in self.pages and path.startswith("/api/"):
            health = cameras[name].health()
            cause = ": ".join([health.status, *health.failing.values()])
            return PlainTextResponse(f"the camera is not running ({cause})", 503, _RETRY)
        return None

    def _summary(self, name: str, health: Health) -> dict[str, Any]:
        page = self.pages.get(name)
        latest = page.feed.latest if page else None
        return {
            "name": name,
            "url": f"cameras/{quote(name, safe='')}/",
            "healthy": health.is_good,
            "people": None,
            **(latest[0].counts if latest else {}),
            **asdict(health),
        }


def _health(cameras: Mapping[str, Monitored], *, is_one: bool) -> Response:
    healths = {name: camera.health() for name, camera in cameras.items()}
    faults = [f"{name}: {each.status}" for name, each in healths.items() if not each.is_good]
    bodies = {name: asdict(each) for name, each in healths.items()}
    whole = {"status": "; ".join(faults) or "ok", "cameras": bodies}
    return JSONResponse(next(iter(bodies.values())) if is_one else whole, 503 if faults else 200)


async def _serve_socket(page: Page | None, scope: Scope, receive: Receive, send: Send) -> None:
    """Close the socket when its run ends, so that the browser connects to the next one."""
    if page:
        serving = asyncio.ensure_future(page.app(scope, receive, send))
        closing = asyncio.ensure_future(page.closed.wait())
        try:
            await asyncio.wait([serving, closing], return_when=asyncio.FIRST_COMPLETED)
            if serving.done():
                serving.result()
                return
        finally:
            serving.cancel()
            closing.cancel()
    with suppress(OSError, RuntimeError):  # The browser has closed it first.
        await send({"type": "websocket.close", "code": 1012})
