"""Iris Ray in one process."""

import os
import threading
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch

from iris_ray.engine.candidates import EncodeProgress
from iris_ray.engine.decision import DecisionRun
from iris_ray.engine.encoder import CandidateEncoder
from iris_ray.engine.messages import EncodeBatch, EncodeResult, Result, ScoreRequest, ScoreResult
from iris_ray.engine.pools import upsert
from iris_ray.engine.rerank import parse_rerank, rerank
from iris_ray.engine.runner import ModelRunner
from iris_ray.errors import RequestError
from iris_ray.media.cache import PictureCache, asset_pictures
from iris_ray.media.pixels import SUFFIXES
from iris_ray.memory.blocks import BlockRefs
from iris_ray.memory.memory import CandidateMemory
from iris_ray.memory.store import Store
from iris_ray.models.loading import Model, load_from_settings
from iris_ray.models.templates import template_of
from iris_ray.pools.manager import PoolManager
from iris_ray.pools.snapshot import PoolSnapshot, SnapshotRef
from iris_ray.protocol.filters import Filter
from iris_ray.protocol.pool_requests import parse_delete, parse_item_query, parse_update, parse_upsert
from iris_ray.protocol.pools import (
    PAGE_ITEMS,
    DeleteItemsReply,
    ItemPage,
    PoolInfo,
    StoredItem,
    UpdateReply,
    UpsertReply,
)
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.requests import Request, parse_request
from iris_ray.protocol.rerank import RerankReply
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Effort, EncoderName, Reads

_WARM_OPTIONS_CHECKED = 64


class LocalWorkers:
    """None of these coroutines ever waits, so a decision runs to its end without an event loop."""

    batches_in_flight = 1

    def __init__(self, model: Model, settings: Settings, runner: ModelRunner | None = None) -> None:
        store = Store(settings.store) if settings.store else None
        self.memory = CandidateMemory(settings.memory_bytes, store, store_bytes=settings.store_bytes)
        self.pool_manager = PoolManager(settings)
        self.encoder, self.runner = CandidateEncoder(model, settings), runner or ModelRunner(model, settings)

    async def look_up(self, space: str, keys: Sequence[bytes]) -> BlockRefs:
        return self.pool_manager.find(space, keys, self.memory.look_up(space, keys))

    async def encode(self, batches: Sequence[EncodeBatch]) -> list[EncodeResult]:
        return [
            EncodeResult(self.memory.put_and_look_up(output.blocks, batch.space, batch.keys), batch.keys, output.errors)
            for batch, output in zip(batches, self.encoder.encode(batches), strict=True)
        ]

    async def score(self, request: ScoreRequest) -> ScoreResult:
        (result,) = self.runner.score([request])
        if isinstance(result, RequestError):
            raise result
        return result

    async def on_pools(self, method: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        return method(self.pool_manager, *args, **kwargs)

    async def snapshot(self, snapshot_ref: SnapshotRef) -> PoolSnapshot:
        return snapshot_ref.handle


def run_sync(work: Coroutine[Any, Any, Result]) -> Result:
    """Runs a coroutine over local workers."""
    try:
        work.send(None)
    except StopIteration as finished:
        return finished.value
    raise AssertionError("local workers never wait")


class Iris:
    """A model with its candidate memory. Get one from `Iris.load`. Threads may share it, and take turns."""

    def __init__(self, model: Model, settings: Settings | None = None, **values: Any) -> None:
        self.settings = settings or Settings.checked(**values)
        if self.settings.threads:
            torch.set_num_threads(self.settings.threads)
        self.model = model
        self._info = model.info
        self.workers = LocalWorkers(model, self.settings)
        self._picture_cache = PictureCache(self.settings.cache_bytes)
        self._lock = threading.Lock()

    @classmethod
    def load(cls, model: str | os.PathLike[str] | None = None, **settings: Any) -> "Iris":
        """Loads a checkpoint, a backbone or a `random:` model; by default, `iris-small`.

        `settings` are those of docs/reference/settings.md, such as `store` (a folder that keeps vectors) and `device`.
        """
        checked = Settings.checked(**settings, **({} if model is None else {"model": os.fspath(model)}))
        return cls(load_from_settings(checked), checked)

    @property
    def reads(self) -> Reads:
        return template_of(self.model.spec).reads

    def system_one(
        self,
        state: Any,
        questions: Mapping[str, Mapping[str, Any]],
        *,
        assets: Mapping[str, Any] | None = None,
        crops: Mapping[str, Mapping[str, Any]] | None = None,
        effort: Effort | None = None,
        encoder: EncoderName | None = None,
    ) -> Reply:
        """Answers the questions, which have the form of the HTTP API's. Raises RequestError for a bad one.

        A `Path`, bytes or a Pillow image is a picture wherever it stands in content; a string is always text.
        `assets` maps placeholders to pictures, and there a string is a path. `crops` cuts more out of those.
        """
        started = time.perf_counter()
        body = {"state": state, "questions": questions, "crops": crops, "effort": effort, "encoder": encoder}
        request = parse_request(
            body,
            self.settings,
            pictures=asset_pictures(assets),
            cache=self._picture_cache,
            crop_margin=self.model.spec.crop_margin,
        )
        reply = self.answer(request, started)
        # A warm request must not pay for a look at each of thousands of options.
        reply.iris.warnings.extend(_paths_as_text(request, None if reply.iris.encoded else _WARM_OPTIONS_CHECKED))
        return reply

    def answer(self, request: Request, started: float, progress: EncodeProgress | None = None) -> Reply:
        """`system_one` for a request that is parsed already. Its timings count from `started`, a `perf_counter()`."""
        with self._lock:
            return run_sync(DecisionRun(request, self._info, self.workers, self.settings, progress).run(started))

    def rerank(
        self,
        query: Any,
        documents: Sequence[Any],
        *,
        top_n: int | None = None,
        rank_fields: Sequence[str] | None = None,
        max_tokens_per_doc: int | None = None,
        effort: Effort | None = None,
    ) -> RerankReply:
        """Ranks texts, pictures, or dicts with `text` and `image`, by their relevance to the query."""
        body = {"query": query, "documents": documents, "top_n": top_n, "rank_fields": rank_fields}
        body |= {"max_tokens_per_doc": max_tokens_per_doc, "effort": effort}
        started = time.perf_counter()
        reranking = parse_rerank(body, self.settings, cache=self._picture_cache)
        with self._lock:
            return run_sync(rerank(reranking, self._info, self.workers, self.settings, started))

    def cache_misses(self, digests: Sequence[bytes]) -> list[int]:
        """The indices of the pictures that a choice among them would have to decode."""
        with self._lock:
            space = self._info.image_space or self._info.vector_spaces["choice", "high"]
            return self.workers.memory.look_up(space, digests).missing

    def upsert(
        self,
        pool: str,
        items: Mapping[str, Mapping[str, Any]],
        *,
        assets: Mapping[str, Any] | None = None,
        crops: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> UpsertReply:
        """Adds or replaces items, each with `content` and perhaps `meta`. Creates the pool if need be."""
        parsed = parse_upsert(
            {"items": items, "crops": crops},
            self.settings,
            None,
            asset_pictures(assets),
            self._picture_cache,
            crop_margin=self.model.spec.crop_margin,
        )
        with self._lock:
            return run_sync(upsert(pool, *parsed, self._info, self.workers, self.settings))

    def pools(self) -> list[PoolInfo]:
        return self.workers.pool_manager.describe()

    def list_items(
        self, pool: str, *, filter: Filter | None = None, limit: int = PAGE_ITEMS, after: str | None = None
    ) -> ItemPage:
        """In the order of their ids. A page's `next` is the `after` of the one that follows."""
        query = parse_item_query({"filter": filter, "limit": limit, "after": after}, self.settings)
        return self.workers.pool_manager.list_items(pool, query)

    def count_items(self, pool: str, *, filter: Filter | None = None) -> int:
        return self.list_items(pool, filter=filter, limit=0).count

    def get_item(self, pool: str, id: str) -> StoredItem:
        return self.workers.pool_manager.get_item(pool, id)

    def get_picture(self, pool: str, digest: str) -> bytes:
        """The file of one of an item's `pictures`."""
        return self.workers.pool_manager.get_picture(pool, digest)

    def update_items(self, pool: str, items: Mapping[str, Mapping[str, Any]]) -> UpdateReply:
        """Changes the columns in each item's `meta`, and nothing else. None removes a column."""
        return self.workers.pool_manager.update_items(pool, parse_update({"items": items}, self.settings))

    def delete_items(
        self, pool: str, *, ids: Sequence[str] | None = None, filter: Filter | None = None
    ) -> DeleteItemsReply:
        """Give one of the two. An id that the pool lacks is no error."""
        return self.workers.pool_manager.delete_items(pool, parse_delete({"ids": ids, "filter": filter}, self.settings))

    def delete_item(self, pool: str, id: str) -> None:
        self.workers.pool_manager.remove_item(pool, id)

    def delete_pool(self, pool: str) -> None:
        self.workers.pool_manager.remove(pool)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model as a checkpoint, into a folder that is new or empty."""
        self.model.save(Path(folder))


def _paths_as_text(request: Request, limit: int | None) -> list[str]:
    options = (islice(question.options.values(), limit) for question in request.questions.values())
    if any(each.text.lower().endswith(SUFFIXES) and not each.pictures for each in chain([request.state], *options)):
        return ["A string that looks like a file name was read as text. Pass a pathlib.Path for a picture."]
    return []
