"""A gateway's dealings with the recording: it adds what it answers, and attaches corrections."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from pydantic import ValidationError

from iris_ray.engine.messages import Workers
from iris_ray.engine.pools import pool_items
from iris_ray.memory.recording import Recording
from iris_ray.schema.entries import Corrected, Entry, Feedback, make_entry, make_record, named_in
from iris_ray.schema.errors import RequestError, UnsentError
from iris_ray.schema.pictures import Picture, file_bytes
from iris_ray.schema.replies import Reply
from iris_ray.schema.requests import Request, check_shape
from iris_ray.schema.segments import Segment, distinct_pictures
from iris_ray.schema.settings import ServerSettings

OnRecording = Callable[..., Awaitable[Any]]
"""Calls a method of the one `Recording`, wherever that is."""

_PATIENCE_SECONDS = 2
_QUIET_SECONDS = 60

logger = logging.getLogger(__name__)


class Recorder:
    def __init__(self, settings: ServerSettings, workers: Workers, on_recording: OnRecording) -> None:
        self._settings, self._workers, self._on_recording = settings, workers, on_recording
        self._quiet_until = 0.0

    async def call(self, method: Callable[..., Any], *args: Any) -> Any:
        if not self._settings.record:
            raise RequestError("this server does not record; start it with --record DIR", status=404)
        return await self._on_recording(method, *args)

    async def add(self, request: Request, reply: Reply) -> None:
        """Gives the reply its id, or else a warning. Raises only UnsentError, and not after a failure."""
        if not self._settings.record:
            return
        try:
            entry, pictures = make_entry(request, reply)
            await asyncio.wait_for(self.call(Recording.add, entry, _files(pictures)), _PATIENCE_SECONDS)
            reply.iris.recording, self._quiet_until = entry.id, 0
        except Exception as error:
            cause = str(error) or f"the recording took more than {_PATIENCE_SECONDS} s"
            is_well = time.monotonic() > self._quiet_until
            if isinstance(error, UnsentError):
                if is_well:
                    raise
                cause = "the recording has just failed, so pictures are not fetched for it"
            elif is_well and not isinstance(error, RequestError):
                logger.warning("A request was not recorded: %s", cause)
                self._quiet_until = time.monotonic() + _QUIET_SECONDS
            reply.iris.warnings.append(f"This request was not recorded: {cause}.")

    async def correct(self, feedback: Feedback) -> Corrected:
        entry: Entry = await self.call(Recording.entry, feedback.recording)
        name = entry.question_named(feedback.question)
        items: dict[str, Segment] = {}
        if pool := entry.pool_of(name):  # The listed items are the hardest negatives.
            ids = [*entry.reply["answers"][name]["probabilities"], *named_in(feedback.expected)]
            items = await pool_items(self._workers, pool, ids[: self._settings.max_options])
            for id in (each for each in named_in(feedback.expected) if each not in items):
                raise RequestError(f"the pool {pool!r} has no item {id!r}", ["expected"])
        record = make_record(entry, name, feedback, items, self._settings)
        await self.call(Recording.label, entry.id, name, record, _files(distinct_pictures(items.values())))
        return Corrected(recording=entry.id, question=name)


def _files(pictures: Iterable[Picture]) -> dict[str, bytes]:
    return {picture.digest.hex(): file_bytes(picture) for picture in pictures if picture.source}


def parse_feedback(body: Any, settings: ServerSettings, parts: Any, recent: Any) -> Feedback:
    check_shape(body, settings)
    try:
        return Feedback.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise RequestError(first["msg"], first["loc"]) from None
