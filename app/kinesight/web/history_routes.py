"""The history and its clips over HTTP. Each answer is read on a worker thread."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route

from kinesight.core.errors import describe
from kinesight.core.record import encode_json
from kinesight.history.clip_folder import may_show
from kinesight.history.formats import event_records, events_csv, total_rows, totals_csv
from kinesight.history.periods import By, QueryError
from kinesight.history.reader import NAMED_BY, Filters, History, Row

if TYPE_CHECKING:
    from kinesight.core.run import Run

MAX_PAGE = 1000


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    day: str | None = None
    since: str | None = None
    until: str | None = None
    by: By = "hour"
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = 100
    before: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    format: Literal["json", "csv"] = "json"


def history_routes(run: Run) -> list[Route]:
    api = _HistoryApi(run)
    return [
        Route("/api/history", api.asking(api.events)),
        Route("/api/history/totals", api.asking(api.totals)),
        Route("/api/clips/{name}", api.clip),
    ]


class _HistoryApi:
    def __init__(self, run: Run) -> None:
        self._run = run
        variants = (run.fields.variant(motion_only=each) for each in (False, True))
        lists = [of for fields in variants for of in fields.event_lists]
        self._safe_kinds = {of.title for of in lists} - {of.title for of in lists if not of.safe}

    def asking(
        self, answer: Callable[[History, _Query, Filters], Response]
    ) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            path = self._run.settings.history_file
            if path is None:
                raise HTTPException(404, "no history is kept: set history to a file's name")
            query, filters = self._read_query(request)
            try:
                return answer(History(path, missing_ok=True), query, filters)
            except QueryError as error:
                raise HTTPException(400, describe(error)) from None
            except (OSError, ValueError) as error:
                raise HTTPException(503, describe(error)) from None

        return endpoint

    def events(self, history: History, query: _Query, filters: Filters) -> Response:
        if query.format == "csv":
            return _download("events", events_csv(map(self._shown, history.rows(**filters))))
        found = history.latest_rows(query.limit + 1, query.before, **filters)
        page = found[: query.limit]
        return _json(
            events=list(event_records(map(self._shown, page))),
            next=page[-1][0] if len(found) > len(page) else None,
        )

    def totals(self, history: History, query: _Query, filters: Filters) -> Response:
        if not (query.day or query.since or query.until):
            filters["day"] = "today"
        totals = history.totals(query.by, **filters)
        if query.format == "csv":
            return _download("totals", totals_csv(total_rows(totals, query.by), query.by))
        return _json(
            by=query.by,
            periods=totals.periods,
            series=[
                {**series._asdict(), "counts": counts, "total": sum(counts)}
                for series, counts in totals.counts.items()
            ],
        )

    def clip(self, request: Request) -> Response:
        if path := self._served(request.path_params["name"]):
            return FileResponse(path)
        raise HTTPException(404, "there is no such clip")

    def _read_query(self, request: Request) -> tuple[_Query, Filters]:
        given = request.query_params
        single = {
            key: text for key, text in given.items() if text and key not in (*NAMED_BY, "token")
        }
        try:
            query = _Query.model_validate(single)
        except ValidationError as error:
            problems = (f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
            raise HTTPException(400, "; ".join(problems)) from None
        cameras, kinds, places, events = ([*filter(None, given.getlist(key))] for key in NAMED_BY)
        return query, Filters(
            day=query.day,
            since=query.since,
            until=query.until,
            camera=[] if "*" in cameras else cameras or [self._run.settings.camera_name],
            kind=kinds,
            place=places,
            event=events,
        )

    def _shown(self, row: Row) -> Row:
        """Under `privacy`, details leave only if they are of a kind that is declared safe.

        The history may be older than the setting, or shared with a camera that lacks it.
        """
        key, series, id_, details, clip, thumbnail, offset_s = row
        if self._run.settings.privacy and series.kind not in self._safe_kinds:
            details = None
        clip, thumbnail = clip and self._link(clip), thumbnail and self._link(thumbnail)
        return key, series, id_, details, clip, thumbnail, offset_s

    def _link(self, path: str) -> str | None:
        name = path.rpartition(os.sep)[2]
        return f"api/clips/{quote(name)}" if self._served(name) else None

    def _served(self, name: str) -> Path | None:
        """Under `privacy`, the clips with pictures from before it was set stay on the disk."""
        settings = self._run.settings
        if settings.clip_dir and may_show(name, settings.camera_name, privacy=settings.privacy):
            path = settings.clip_dir / name
            return path if os.access(path, os.R_OK) else None
        return None


def _json(**body: object) -> Response:
    return Response(encode_json(body), media_type="application/json")


def _download(name: str, chunks: Iterator[bytes]) -> Response:
    first = next(chunks)  # A mistake in the query shows before the answer begins.
    headers = {"content-disposition": f'attachment; filename="kinesight-{name}.csv"'}
    return StreamingResponse(chain([first], chunks), headers=headers, media_type="text/csv")
