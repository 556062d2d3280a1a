"""What the server answers."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from kinesight.core.packet import Packet
from kinesight.core.record import to_json
from kinesight.settings import SettingsError
from kinesight.web.controls import describe_page, live_toml, live_values
from kinesight.web.edits import EditConflictError, ShapeEdit
from kinesight.web.feed import Feed
from kinesight.web.guard import STATIC
from kinesight.web.history_routes import history_routes
from kinesight.web.scene import LAYERS

if TYPE_CHECKING:
    from kinesight.core.run import Run

MAX_BODY_BYTES = 1 << 20
_PATIENCE_S = 2.0
"""How long a request waits for the frame that shows its effect."""
_Body = TypeVar("_Body")


class _Ask(BaseModel):
    """A viewer's request for one scene. It gets no more than it asks for, so nothing piles up."""

    layers: frozenset[str]
    again: bool = False


class _Move(BaseModel):
    action: Literal["pause", "resume", "step", "back", "seek", "open"]
    t_us: Annotated[int, Field(ge=0)] = 0
    quick: bool = False
    """Show the frame without a lead-in, as suits a slider that is still being dragged."""
    source: Annotated[int, Field(ge=0)] = 0


class _Acknowledgement(BaseModel, extra="forbid", strict=True):
    action: Literal["acknowledge"]
    id: int | None = None
    """Without this key, every open alert is meant."""


def make_app(run: Run, feed: Feed) -> Starlette:
    api = _Api(run, feed)
    return Starlette(
        routes=[
            Route("/api/latest", api.latest),
            Route("/api/results", api.results),
            Route("/api/status", api.status),
            Route("/api/page", api.page),
            Route("/api/settings", api.change_settings, methods=["POST"]),
            Route("/api/shapes", api.edit_shape, methods=["POST"]),
            Route("/api/alerts", api.acknowledge, methods=["POST"]),
            Route("/api/footprints", api.footprints),
            Route("/api/playback", api.move, methods=["POST"]),
            *history_routes(run),
            WebSocketRoute("/api/view", api.view),
            WebSocketRoute("/{other:path}", WebSocket.close),
            Mount("/", StaticFiles(directory=STATIC, html=True)),
        ]
    )


class _Api:
    def __init__(self, run: Run, feed: Feed) -> None:
        self._run = run
        self._first_settings = run.settings
        self._feed = feed

    async def latest(self, _: Request) -> Response:
        return Response(to_json(self._latest()), media_type="application/json")

    def _latest(self) -> Packet:
        if self._feed.latest is None:
            raise HTTPException(503, "there is no result yet", {"retry-after": "1"})
        return self._feed.latest[0]

    async def results(self, request: Request) -> Response:
        as_events = "text/event-stream" in request.headers.get("accept", "")
        kind = "text/event-stream" if as_events else "application/x-ndjson"

        async def lines() -> AsyncIterator[bytes]:
            async with aclosing(self._feed.results()) as results:
                async for line in results:
                    yield b"data: %s\n\n" % line if as_events else line + b"\n"

        return StreamingResponse(lines(), media_type=kind)

    async def page(self, request: Request) -> Response:
        run = self._run
        page = describe_page(run, run.store.from_file if run.store else self._first_settings)
        return _json({**page, "camera": request.scope["root_path"].rpartition("/")[2]})

    async def footprints(self, _: Request) -> Response:
        picture = self._feed.footprints.picture()
        return _json({"shape": picture.shape, "data": picture.ravel().tolist()})

    async def status(self, _: Request) -> Response:
        run = self._run
        playback = None
        if run.steerable:
            source = run.sources[run.playback.source_number]
            playback = {
                "paused": run.playback.paused,
                "position_us": run.playback.position_us,
                "origin_us": source.origin_us,
                "duration_us": source.duration_us,
                "start_us": round(run.settings.start * 1e6),
                "end_us": run.end_us(source),
                "frames": source.count,
                "source": run.playback.source_number,
            }
        status = {
            **asdict(run.stats.snapshot()),
            "bad_files": run.stats.bad_files,
            "kept": run.store is not None,
            "keep_problem": run.store and run.store.problem,
            "open_alerts": _open_alerts(latest[0]) if (latest := self._feed.latest) else [],
            "playback": playback,
            "settings": live_values(run.settings),
            "toml": live_toml(run.settings),
        }
        return _json(status)

    async def change_settings(self, request: Request) -> Response:
        changes = await _read_body(request, TypeAdapter(dict[str, Any]))
        if fixed := changes.keys() - live_values(self._run.settings).keys():
            raise HTTPException(400, f"not a live setting: {', '.join(sorted(fixed))}")
        try:
            self._run.update(**changes)
        except SettingsError as error:
            raise HTTPException(400, str(error)) from None
        return await self.status(request)

    async def edit_shape(self, request: Request) -> Response:
        edit = await _read_body(request, TypeAdapter(ShapeEdit))
        await self._separate_rename(edit)
        try:
            # Nothing is awaited between reading and writing, so no other request comes between.
            self._run.update(**edit.changes(self._run.settings))
        except ValueError as error:
            status = 409 if isinstance(error, EditConflictError) else 400
            raise HTTPException(status, str(error)) from None
        await self._separate_rename(edit)
        return await self.status(request)

    async def _separate_rename(self, edit: ShapeEdit) -> None:
        """A stage knows a renamed shape by its corners, so they must not move in the same frame."""
        if edit.action == "rename":
            settings = self._run.settings
            await self._feed.wait_for(lambda packet: packet.settings is settings, _PATIENCE_S)

    async def acknowledge(self, request: Request) -> Response:
        asked = await _read_body(request, TypeAdapter(_Acknowledgement))
        ids = _alerted(self._latest())
        if "id" in asked.model_fields_set:
            if asked.id not in ids:
                raise HTTPException(409, "that alert has ended, or has passed to another id")
            ids = {asked.id}
        for id_ in ids:
            self._run.acknowledge(id_)
        has_ended = await self._feed.wait_for(lambda now: not ids & _alerted(now), _PATIENCE_S)
        answer = await self.status(request)
        answer.status_code = 200 if has_ended else 202
        return answer

    async def move(self, request: Request) -> Response:
        move = await _read_body(request, TypeAdapter(_Move))
        sources, playback = self._run.sources, self._run.playback
        can_seek = sources[playback.source_number].duration_us is not None
        if not self._run.steerable or (move.action in ("seek", "back") and not can_seek):
            raise HTTPException(409, f"this source cannot {move.action}")
        match move.action:
            case "seek":
                end_us = self._run.end_us(sources[playback.source_number]) or 0
                playback.seek(min(move.t_us, end_us), lead_in=not move.quick)
            case "back":
                playback.step_back()
            case "open" if move.source >= len(sources):
                raise HTTPException(400, f"the sources are numbered 0 to {len(sources) - 1}")
            case "open":
                playback.open(move.source)
            case action:
                getattr(playback, action)()
        return await self.status(request)

    async def view(self, socket: WebSocket) -> None:
        await socket.accept()
        self._feed.viewers += 1
        try:
            with suppress(WebSocketDisconnect, ValidationError):
                await self._send_scenes(socket)
        finally:
            self._feed.viewers -= 1

    async def _send_scenes(self, socket: WebSocket) -> None:
        shown = None
        asking = asyncio.ensure_future(socket.receive())
        try:
            while (message := await asking)["type"] == "websocket.receive":
                ask = _Ask.model_validate_json(message.get("text") or "")
                asking = asyncio.ensure_future(socket.receive())
                coming = asyncio.ensure_future(self._feed.scene_after(None if ask.again else shown))
                await asyncio.wait([asking, coming], return_when=asyncio.FIRST_COMPLETED)
                if not coming.cancel():
                    shown = coming.result().number
                    layers = ask.layers.intersection(LAYERS)
                    await socket.send_bytes(await self._feed.encode(coming.result(), layers))
        finally:
            asking.cancel()


def _open_alerts(packet: Packet) -> Sequence[dict[str, Any]]:
    alerts: Sequence[dict[str, Any]] = packet.extras.get("open_alerts", ())
    return alerts


def _alerted(packet: Packet) -> set[int | None]:
    return {alert["id"] for alert in _open_alerts(packet)}


def _json(body: object) -> Response:
    """As ASCII, since the name of a file need not be UTF-8."""
    return Response(json.dumps(body), media_type="application/json")


async def _read_body(request: Request, shape: TypeAdapter[_Body]) -> _Body:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"a request holds at most {MAX_BODY_BYTES} bytes")
    try:
        return shape.validate_json(body)
    except ValidationError as error:
        problems = (" ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        raise HTTPException(400, "; ".join(problems)) from None
