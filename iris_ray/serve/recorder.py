"""Records the requests that a gateway answers, and attaches feedback to them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from heapq import nlargest
from typing import Any, NamedTuple

from iris_ray.datasets.recorded_requests import (
    Feedback,
    FeedbackReply,
    RecordedRequest,
    expected_names,
    to_recorded_request,
    to_training_record,
)
from iris_ray.datasets.recording import WRITE_TIMEOUT_SECONDS, RecordingStore
from iris_ray.engine.messages import Workers
from iris_ray.engine.pools import pool_items
from iris_ray.errors import IrisError, MissingPicturesError, RequestError, StoreError
from iris_ray.media.pictures import Picture, file_bytes
from iris_ray.media.segments import PackedParts, Segment, distinct_pictures, pack_parts
from iris_ray.pools.manager import PoolManager
from iris_ray.protocol.replies import ChoiceAnswer, Reply
from iris_ray.protocol.requests import Request, check_shape, validated
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve.executor import RequestExecutor
from iris_ray.serve.metrics import Metrics

OnRecording = Callable[..., Awaitable[Any]]
"""Calls a method of the one `RecordingStore`, wherever that is."""

_FAILURE_SECONDS = 60
_KEPT_ITEMS = 100
"""Of a pool's answer, which may list thousands."""
_KEPT_SHARE, _MAX_KEPT_BYTES = 2**-10, 2**23
"""What one request's items may add: little enough of `record_bytes` to leave the review queue, and quick to write."""
_CORRECTION_SHARE = 2**-6
"""Of `record_bytes`. Past it a correction copies no more wrong items, as they would push out the review queue."""
_PICTURES_AT_ONCE = 16

logger = logging.getLogger(__name__)


class _ListedItem(NamedTuple):
    id: str
    key: str
    parts: PackedParts
    text_bytes: int
    digests: list[str]


class Recorder:
    def __init__(
        self,
        settings: ServerSettings,
        workers: Workers,
        on_recording: OnRecording,
        executor: RequestExecutor,
        metrics: Metrics,
    ) -> None:
        self._settings, self._workers, self._on_recording = settings, workers, on_recording
        self._executor, self._metrics = executor, metrics
        self._failing_until = 0.0

    async def call(self, method: Callable[..., Any], *args: Any) -> Any:
        if not self._settings.record:
            raise RequestError("this server does not record; start it with --record DIR", status=404)
        return await self._on_recording(method, *args)

    async def add(self, request: Request, reply: Reply) -> None:
        """Gives the reply its id, or else a warning. Raises only MissingPicturesError, and not after a failure."""
        if not self._settings.record:
            return
        try:
            entry, files = await self._executor.call(_entry_with_files, request, reply)
            async with asyncio.timeout(WRITE_TIMEOUT_SECONDS):
                files |= await self._add_listed_items(entry, request, reply)
                await self.call(RecordingStore.add, entry, files)
            reply.iris.recording, self._failing_until = entry.id, 0
        except Exception as error:
            cause = str(error) or f"the recording took more than {WRITE_TIMEOUT_SECONDS} s"
            is_healthy = time.monotonic() > self._failing_until
            if isinstance(error, MissingPicturesError):
                if is_healthy:
                    raise
                cause = "the recording has just failed, so pictures are not fetched for it"
            elif is_healthy and not isinstance(error, RequestError):
                logger.warning("A request was not recorded: %s", cause)
                self._failing_until = time.monotonic() + _FAILURE_SECONDS
            reply.iris.warnings.append(f"This request was not recorded: {cause}.")
        self._metrics.recorded.labels("kept" if reply.iris.recording else "lost").inc()

    async def _add_listed_items(self, entry: RecordedRequest, request: Request, reply: Reply) -> dict[str, bytes]:
        """Gives the files that the recording lacks. A pool that is slow or gone costs the items, not the request."""
        files: dict[str, bytes] = {}
        listings = await self._executor.call(_listings, request, reply)
        room = min(int(self._settings.record_bytes * _KEPT_SHARE), _MAX_KEPT_BYTES) // max(1, len(listings))
        with suppress(TimeoutError, IrisError):
            async with asyncio.timeout(WRITE_TIMEOUT_SECONDS / 2):
                for name, (pool, ids) in listings.items():
                    found = await self._workers.on_pools(PoolManager.items, pool, ids)
                    items = await self._executor.call(_listed_items, ids, found)
                    entry.item_keys[name] = {each.id: each.key for each in items}
                    kept = entry.listed[name] = {}
                    async for item, new_files in self._items_that_fit(pool, items, room):
                        kept[item.id] = item.parts
                        files |= new_files
        return files

    async def _items_that_fit(
        self, pool: str, items: list[_ListedItem], room: int
    ) -> AsyncIterator[tuple[_ListedItem, dict[str, bytes]]]:
        """The first items, each with its files that the recording lacks. Only reading a file tells its size."""
        digests = list(dict.fromkeys(digest for each in items for digest in each.digests))
        lacking = await self.call(RecordingStore.lacking, digests) if digests else set()
        unread = [each for each in digests if each in lacking]
        read: dict[str, bytes] = {}
        largest = 0
        for item in items:
            room -= item.text_bytes
            new_files = {}
            for digest in item.digests:
                if room >= 0 and digest in unread[:1]:
                    count = min(max(1, room // largest), _PICTURES_AT_ONCE) if largest else 1
                    batch, unread = [*map(bytes.fromhex, unread[:count])], unread[count:]
                    found = await self._workers.on_pools(PoolManager.pictures, [pool], batch)
                    read |= {each.hex(): file for each, file in found.items()}
                    largest = max([largest, *map(len, found.values())])
                if digest in read:
                    new_files[digest] = read.pop(digest)
                    room -= len(new_files[digest])
            if room < 0:
                return
            yield item, new_files

    async def stands_for(self, entry: RecordedRequest, request: Request, reply: Reply) -> bool:
        """Whether a label for this later reply to the same request would be saved with the items that it lists."""
        return await self._executor.run_coroutine(partial(_lists_the_same, entry, request, reply), self._workers)

    async def add_once(self, request: Request, reply: Reply, earlier: Iterable[str]) -> None:
        """As `add`, unless one of these ids, under which the request was recorded before, stands for the reply."""
        with suppress(TimeoutError, StoreError):  # `add` reports a recording that is failing.
            async with asyncio.timeout(WRITE_TIMEOUT_SECONDS):
                for id in earlier:
                    with suppress(RequestError):  # It has made room for newer ones.
                        entry: RecordedRequest = await self.call(RecordingStore.entry, id)
                        if await self.stands_for(entry, request, reply):
                            reply.iris.recording = id
                            return
        await self.add(request, reply)

    async def withdraw_feedback(self, id: str, question: str | None) -> FeedbackReply:
        entry: RecordedRequest = await self.call(RecordingStore.entry, id)
        await self.call(RecordingStore.withdraw, id, name := entry.question_named(question))
        return FeedbackReply(recording=id, question=name)

    async def add_feedback(self, feedback: Feedback) -> FeedbackReply:
        entry: RecordedRequest = await self.call(RecordingStore.entry, feedback.recording)
        name = entry.question_named(feedback.question)
        record, files = await self._executor.run_coroutine(
            partial(self._record_with_files, entry, name, feedback), self._workers
        )
        await self.call(RecordingStore.label, entry.id, name, record, files)
        return FeedbackReply(recording=entry.id, question=name)

    async def _record_with_files(
        self, entry: RecordedRequest, name: str, feedback: Feedback, workers: Workers
    ) -> tuple[dict[str, Any], dict[str, bytes]]:
        items: dict[str, Segment] = {}
        if pool := entry.pool_of(name):  # The listed items are the hardest negatives.
            right, kept = expected_names(feedback.expected), entry.listed_items(name)
            if len(right) > (limit := self._settings.max_options):
                raise RequestError(f"{len(right):,} items; the limit is {limit:,} (max_options)", ["expected"])
            listed = entry.reply["answers"][name]["probabilities"]
            best = nlargest(min(_KEPT_ITEMS, limit - len(right)), listed, key=listed.__getitem__)
            try:
                needed, wrong = [id for id in right if id not in kept], [id for id in best if id not in (*kept, *right)]
                items = await self._items_today(workers, pool, needed, wrong)
            except RequestError as error:  # The pool is gone, which matters only if the record needs it.
                if not kept or not kept.keys() >= set(right):
                    cause = f"the recording did not keep the items that this needs, and {error.message}"
                    raise RequestError(cause, error.loc, error.status) from None
            items = {id: each for id, each in items.items() if not entry.has_changed(name, id, each)}
            items = {id: content for id in (*best, *right) if (content := kept.get(id) or items.get(id))}
            for id in (each for each in (right if items else [*right, *listed]) if each not in items):
                changed = f"the recording did not keep the item {id!r}, which has since been replaced or deleted"
                raise RequestError(changed if id in listed else f"the pool {pool!r} has no item {id!r}", ["expected"])
        record = to_training_record(entry, name, feedback, items, self._settings)
        return record, _files(distinct_pictures(items.values()))

    async def _items_today(
        self, workers: Workers, pool: str, needed: list[str], wrong: list[str]
    ) -> dict[str, Segment]:
        """With their files. The first few of `wrong` always come, and the others while there is room."""
        items = await pool_items(workers, pool, needed) if needed else {}
        room = self._settings.record_bytes * _CORRECTION_SHARE
        for start in range(0, len(wrong), _PICTURES_AT_ONCE):
            items |= (found := await pool_items(workers, pool, wrong[start : start + _PICTURES_AT_ONCE]))
            if (room := room - sum(map(len, _files(distinct_pictures(found.values())).values()))) < 0:
                break
        return items


def _entry_with_files(request: Request, reply: Reply) -> tuple[RecordedRequest, dict[str, bytes]]:
    entry, pictures = to_recorded_request(request, reply)
    return entry, _files(pictures)


def _listings(request: Request, reply: Reply) -> dict[str, tuple[str, list[str]]]:
    """By question: its pool, and the ids of the first items that its answer lists, best first."""
    listings = {}
    for name, question in request.questions.items():
        answer = reply.answers[name]
        if question.pool and isinstance(answer, ChoiceAnswer) and answer.probabilities:
            best = nlargest(_KEPT_ITEMS, answer.probabilities, key=answer.probabilities.__getitem__)
            listings[name] = question.pool.name, list(dict.fromkeys([answer.choice, *best]))
    return listings


def _listed_items(ids: list[str], found: dict[str, Segment]) -> list[_ListedItem]:
    return [
        _ListedItem(
            id, each.key.hex(), pack_parts(each), len(each.text.encode()), [p.digest.hex() for p in each.pictures]
        )
        for id in ids
        if (each := found.get(id))
    ]


async def _lists_the_same(entry: RecordedRequest, request: Request, reply: Reply, workers: Workers) -> bool:
    if entry.reply["answers"].keys() != reply.answers.keys():
        return False
    for name, answer in reply.answers.items():
        then = entry.reply["answers"][name].get("probabilities", {})
        if entry.pool_of(name) and isinstance(answer, ChoiceAnswer) and answer.probabilities.keys() != then.keys():
            return False
    for name, (pool, ids) in _listings(request, reply).items():
        items = await workers.on_pools(PoolManager.items, pool, ids)
        if any(entry.has_changed(name, id, each) for id, each in items.items()):
            return False
    return True


def _files(pictures: Iterable[Picture]) -> dict[str, bytes]:
    return {picture.digest.hex(): file_bytes(picture) for picture in pictures if picture.source}


def parse_feedback(body: Any, settings: ServerSettings, parts: Any, cache: Any) -> Feedback:
    check_shape(body, settings)
    return validated(Feedback, body)
