"""The inspector, the page at the server's root: its files, which need no key, and its internal routes, which do."""

import random
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field, RootModel

from iris_ray.datasets.boxes import read_boxes
from iris_ray.datasets.recorded_requests import RecordedRequest
from iris_ray.datasets.recording import QueuePlace, RecordingStore
from iris_ray.engine.decision import DecisionRun
from iris_ray.engine.messages import Workers
from iris_ray.engine.pools import with_pool_files
from iris_ray.errors import RequestError
from iris_ray.media.cache import PictureCache
from iris_ray.media.pictures import Picture, picture_from_bytes
from iris_ray.media.segments import Segment, digests_without_source, segment
from iris_ray.models.spec import ModelInfo
from iris_ray.pools.manager import PoolManager
from iris_ray.protocol import requests
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.settings import ServerSettings
from iris_ray.protocol.wire import Effort
from iris_ray.serve.admission import AdmissionControl, with_retries
from iris_ray.serve.previews import Kind, Previews
from iris_ray.serve.recorder import Recorder

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    file.name: (file.read_bytes(), _TYPES[file.suffix])
    for file in (Path(__file__).parent / "static").iterdir()
    if file.suffix in _TYPES
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
_PAGE_ROWS = 50
_EARLIER_IDS = 8
_CARD_PICTURES = 4
_MAX_BOXES_BYTES = 2**23

Json = RootModel[Any]
Number = Annotated[int, Query(ge=0, lt=2**63)]
Parts = Mapping[str, bytes]


class Upload(BaseModel):
    """The JSON beside a part named `file`."""

    name: str = Field(max_length=1024)
    kind: Kind = "candidate"


class ViewSelection(BaseModel):
    question: str
    names: list[str] = Field(max_length=200)
    with_question: bool = False
    """Whether to give the query and the screenshots too."""
    as_recorded: bool = False
    """Whether a pool's items are to be those that the recording kept."""


def inspector_routes(
    info: ModelInfo, workers: Workers, settings: ServerSettings, admission: AdmissionControl, recorder: Recorder
) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    async def page() -> Response:
        return await static("index.html")

    @routes.get("/inspector/static/{name}")
    async def static(name: str) -> Response:
        if name not in _FILES:
            raise HTTPException(404)
        content, media_type = _FILES[name]
        return Response(content, media_type=media_type, headers=_HEADERS)

    inspector = _Inspector(info, workers, settings, admission, recorder)
    for method, path, handler in (
        ("GET", "about", inspector.about),
        ("POST", "pictures", inspector.picture),
        ("POST", "boxes", inspector.boxes),
        ("POST", "ask", inspector.ask),
        ("POST", "views", inspector.views),
        ("GET", "queue", inspector.queue),
        ("GET", "recordings", inspector.recordings),
        ("GET", "recordings/{id}", inspector.recording),
        ("GET", "recordings/{id}/thumbnail", inspector.thumbnail),
        ("POST", "recordings/{id}/ask", inspector.ask_recorded),
        ("POST", "recordings/{id}/views", inspector.recorded_views),
    ):
        endpoint, authorised = admission.admitted("inspector")(handler), [Depends(admission.authorise)]  # type: ignore[arg-type]
        routes.add_api_route(f"/inspector/{path}", endpoint, methods=[method], dependencies=authorised)
    return routes


class _Inspector:
    def __init__(
        self,
        info: ModelInfo,
        workers: Workers,
        settings: ServerSettings,
        admission: AdmissionControl,
        recorder: Recorder,
    ) -> None:
        self._info, self._workers, self._settings, self._recorder = info, workers, settings, recorder
        self._admission, self._executor, self._previews = admission, admission.executor, Previews(info, settings)

    async def about(self) -> Json:
        exits = list(self._info.spec.exits)
        return Json({"model": self._info.name, "records": bool(self._settings.record), "exits": exits})

    async def picture(self, http: Request) -> Json:
        """Checks and draws a file, and keeps it, so that the page can name it by its digest from then on."""

        def read(body: Any, settings: ServerSettings, parts: Parts, cache: PictureCache) -> Json:
            upload = requests.validated(Upload, body)
            picture = picture_from_bytes(parts.get("file", b""), upload.name)
            preview = self._previews.of([picture], upload.kind)[picture.digest]
            return Json(vars(preview) | {"digest": cache.with_file(picture).digest.hex()})

        return (await self._admission.read_body(http, read))[0]

    async def boxes(self, http: Request) -> Json:
        def read(body: Any, settings: ServerSettings, parts: Parts, cache: PictureCache) -> Json:
            name, data = requests.validated(Upload, body).name, parts.get("file", b"")
            if len(data) > _MAX_BOXES_BYTES:
                raise RequestError(f"{name} has more than {_MAX_BOXES_BYTES:,} bytes", status=413)
            return Json(read_boxes(name, data, settings.max_options))

        return (await self._admission.read_body(http, read))[0]

    async def ask(self, http: Request, record: bool = False, shuffle: bool = False, earlier: str = "") -> Reply:
        """`earlier` are the ids that the request has had, latest first, so that it makes one training record."""
        request, started = await self._admission.read_body(http, self._parse)
        reply = await self._answer(request, shuffle, started)
        if record and self._settings.record:
            await self._recorder.add_once(request, reply, earlier.split()[:_EARLIER_IDS])
        return reply

    async def views(self, http: Request) -> Json:
        """Takes a request with a `ViewSelection` in the field `shown`."""

        def read(
            body: Any, settings: ServerSettings, parts: Parts, cache: PictureCache
        ) -> tuple[requests.Request, ViewSelection]:
            return self._parse(body, settings, parts, cache), requests.validated(ViewSelection, body.get("shown"))

        (request, selection), _ = await self._admission.read_body(http, read)
        return await self._executor.run_coroutine(partial(self._views, request, selection, None), self._workers)

    async def queue(self, newest: Number = 0, confidence: float = -1, number: Number = 0, question: str = "") -> Json:
        """A later page names the first one's `newest`, so that no request that has come since is among its rows."""
        last = newest or None
        while last is None:
            last = await self._recorder.call(RecordingStore.rank)
        rows = await self._recorder.call(
            RecordingStore.queue, _PAGE_ROWS, last, QueuePlace(confidence, number, question)
        )
        return Json({"rows": rows, "next": rows[-1]["place"] | {"newest": last} if len(rows) == _PAGE_ROWS else None})

    async def recordings(self, before: Number = 0) -> Json:
        rows = await self._recorder.call(RecordingStore.latest, _PAGE_ROWS, before)
        return Json({"rows": rows, "next": {"before": rows[-1]["number"]} if len(rows) == _PAGE_ROWS else None})

    async def recording(self, id: str) -> Json:
        entry: RecordedRequest = await self._recorder.call(RecordingStore.entry, id)
        has_pool = await self._executor.call(any, map(entry.pool_of, entry.request["questions"]))
        return Json(
            {"effort": entry.request["effort"], "reply": entry.reply, "labels": entry.labels, "has_pool": has_pool}
        )

    async def thumbnail(self, id: str) -> Json:
        """Of the question's first picture, if it has one."""
        entry: RecordedRequest = await self._recorder.call(RecordingStore.entry, id)
        digest = await self._executor.call(entry.question_picture)
        files = await self._recorder.call(RecordingStore.files, [digest] if digest else [])
        pictures = [Picture(bytes.fromhex(each), file, "the picture") for each, file in files.items()]
        drawn = await self._executor.call_heavy(partial(self._previews.of, pictures, "thumbnail"))
        return Json(next((each.url for each in drawn.values()), None))

    async def ask_recorded(self, id: str, effort: Effort, shuffle: bool = False) -> Reply:
        """It is not recorded again. The reply has the id only if a label for it can be saved there."""
        entry: RecordedRequest = await self._recorder.call(RecordingStore.entry, id)
        request = await self._recorded_request(entry.request)
        reply = await self._answer(replace(request, effort=effort), shuffle, time.perf_counter())
        if await self._recorder.stands_for(entry, request, reply):
            reply.iris.recording = id
        return reply

    async def recorded_views(self, id: str, http: Request) -> Json:
        def read(body: Any, settings: ServerSettings, parts: Parts, cache: PictureCache) -> ViewSelection:
            return requests.validated(ViewSelection, body)

        selection, _ = await self._admission.read_body(http, read)
        entry: RecordedRequest = await self._recorder.call(RecordingStore.entry, id)
        shown_part = await self._executor.call(_shown_part, entry, selection.question)
        request, kept = await self._recorded_request(shown_part), None
        if selection.as_recorded:
            items, digests = await self._executor.call(_kept_items, entry, selection)
            files = await self._recorder.call(RecordingStore.files, digests)
            kept = await self._executor.call(_with_files, items, files)
        return await self._executor.run_coroutine(partial(self._views, request, selection, kept), self._workers)

    def _parse(self, body: Any, settings: ServerSettings, parts: Parts, cache: PictureCache) -> requests.Request:
        """Options that came as digests get the files that were uploaded before."""
        request = requests.parse_request(body, settings, parts, cache=cache, crop_margin=self._info.spec.crop_margin)
        questions = {
            name: replace(question, options={each: cache.with_files(c) for each, c in question.options.items()})
            for name, question in request.questions.items()
        }
        return replace(request, questions=questions)

    async def _recorded_request(self, recorded: dict[str, Any]) -> requests.Request:
        digests = recorded["assets"]
        files = await self._recorder.call(RecordingStore.files, list(digests.values()))

        def parse() -> requests.Request:
            pictures = {name: picture_from_bytes(files.get(digest, b"")) for name, digest in digests.items()}
            body, margin = recorded | {"assets": None}, self._info.spec.crop_margin
            return requests.parse_request(body, self._settings, pictures=pictures, crop_margin=margin)

        return await self._executor.call_heavy(parse)

    async def _answer(self, request: requests.Request, shuffle: bool, started: float) -> Reply:
        async def decide(workers: Workers) -> Reply:
            asked = _shuffled(request) if shuffle else request
            return await DecisionRun(asked, self._info, workers, self._settings).run(started)

        return await with_retries(partial(self._executor.run_coroutine, decide, self._workers))

    async def _views(
        self, request: requests.Request, selection: ViewSelection, kept: dict[str, Segment] | None, workers: Workers
    ) -> Json:
        """`kept` are a recording's items. `not_kept` names those that it lacks, which are shown as they are now."""
        if not (question := request.questions.get(selection.question)):
            raise RequestError("the request has no such question", ["shown", "question"])
        options = kept or question.options
        others = [name for name in selection.names if name not in options] if question.pool else []
        problem = ""
        if question.pool and others:
            try:
                options = options | await _items_today(workers, question.pool.name, others)
            except RequestError as error:  # The kept items are still worth showing when their pool is gone.
                problem = error.message
        shown = {
            "options": self._previews.views({name: options[name] for name in selection.names if name in options}),
            "not_kept": [] if kept is None else others,
            "problem": problem,
        }
        return Json(shown | (self._previews.question(request, selection.question) if selection.with_question else {}))


def _shown_part(entry: RecordedRequest, question: str) -> dict[str, Any]:
    """The request without its other questions and its filter, which may break a limit that is newer than it."""
    fields = entry.request["questions"][entry.question_named(question)]
    if pool := entry.pool_of(question):
        fields = fields | {"criteria": {"$pool": {"name": pool, "top_k": 1}}}
    return entry.request | {"questions": {question: fields}}


def _on_card(item: Segment) -> Segment:
    """With only the pictures that its card has room for."""
    return segment(*item.pictures[:_CARD_PICTURES], item.text)


async def _items_today(workers: Workers, pool: str, ids: list[str]) -> dict[str, Segment]:
    items = {id: _on_card(each) for id, each in (await workers.on_pools(PoolManager.items, pool, ids)).items()}
    return await with_pool_files(workers, pool, items)


def _kept_items(entry: RecordedRequest, selection: ViewSelection) -> tuple[dict[str, Segment], list[str]]:
    """With the digests of their pictures."""
    items = {id: _on_card(each) for id, each in entry.listed_items(selection.question).items() if id in selection.names}
    return items, [each.hex() for each in digests_without_source(items.values())]


def _with_files(items: dict[str, Segment], files: dict[str, bytes]) -> dict[str, Segment]:
    by_digest = {bytes.fromhex(digest): file for digest, file in files.items()}
    return {id: each.with_sources(by_digest) for id, each in items.items()}


def _shuffled(request: requests.Request) -> requests.Request:
    """Each choice of several options gets an order other than its own."""
    questions = dict(request.questions)
    for name, question in request.questions.items():
        order = list(question.options)
        while question.type == "choice" and len(order) > 1 and order == list(question.options):
            random.shuffle(order)
        questions[name] = replace(question, options={each: question.options[each] for each in order})
    return replace(request, questions=questions)
