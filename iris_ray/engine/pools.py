"""A request's dealings with stored pools: opening them for a question, and upserts. Imports no torch."""

import time
from collections.abc import Sequence
from dataclasses import replace

from iris_ray.engine.candidates import CandidateResolver
from iris_ray.engine.messages import Workers
from iris_ray.errors import Location, MissingPicturesError, RequestError, StoreError
from iris_ray.media.segments import Segment, digests_without_source
from iris_ray.memory.blocks import BlockRefs
from iris_ray.models.spec import ModelInfo
from iris_ray.pools.folder import PoolModel
from iris_ray.pools.manager import PoolManager
from iris_ray.pools.resident import MissingVectorsError
from iris_ray.pools.snapshot import PoolSelection, SnapshotRef
from iris_ray.pools.views import views_of
from iris_ray.protocol.pools import PoolItem, UpsertReply, check_name
from iris_ray.protocol.replies import Details
from iris_ray.protocol.requests import Request
from iris_ray.protocol.settings import Settings

_TRIES = 4


async def open_pools(
    request: Request, info: ModelInfo, workers: Workers, resolver: CandidateResolver
) -> dict[str, tuple[SnapshotRef, PoolSelection]]:
    """By question. All of a request's questions on one pool see one version of it."""
    refs: dict[str, SnapshotRef] = {}
    offers = {}
    for name, question in request.questions.items():
        if pool := question.pool:
            loc = ("questions", name, "criteria", "$pool")
            try:
                ref = refs[pool.name] = refs.get(pool.name) or await _open(pool.name, info, workers, resolver)
            except RequestError as error:
                raise RequestError(error.message, (*loc, "name")) from None
            try:
                offers[name] = ref, (await workers.snapshot(ref)).select(pool.filter)
            except RequestError as error:
                raise error.at(*loc, *error.loc) from None
    return offers


async def _open(name: str, info: ModelInfo, workers: Workers, resolver: CandidateResolver) -> SnapshotRef:
    model = PoolModel.of(info)
    resolver.pools.append(name)
    for _ in range(_TRIES):
        try:
            return await workers.on_pools(PoolManager.open, name, model)
        except MissingVectorsError as missing:
            try:
                vectors = await _vectors(missing.candidates, missing.model, resolver)
            except RequestError as error:
                cause = f"an item of the pool {name!r} cannot be encoded by this model: {error.message}"
                raise RequestError(f"{cause}; `iris-ray pool rebuild` names it") from None
            await workers.on_pools(PoolManager.put_vectors, name, vectors)
    raise StoreError(f"another model is changing the pool {name!r} faster than this one can follow")


async def _vectors(
    candidates: Sequence[Segment], model: PoolModel, resolver: CandidateResolver
) -> dict[str, BlockRefs]:
    """By space. The pass to full depth gives the low exit too."""
    exits = [exit for exit, _ in model.spaces]
    return {
        space: await resolver.vectors(model.type, exits[place:], candidates)
        for place, (_, space) in enumerate(model.spaces)
    }


async def pool_items(workers: Workers, name: str, ids: Sequence[str]) -> dict[str, Segment]:
    """Those that the pool has, with their pictures' files."""
    return await with_pool_files(workers, name, await workers.on_pools(PoolManager.items, name, ids))


async def with_pool_files(workers: Workers, name: str, items: dict[str, Segment]) -> dict[str, Segment]:
    files = await workers.on_pools(PoolManager.pictures, [name], digests_without_source(items.values()))
    return {id: each.with_sources(files) for id, each in items.items()}


async def upsert(
    name: str, items: Sequence[PoolItem], warnings: list[str], info: ModelInfo, workers: Workers, settings: Settings
) -> UpsertReply:
    """All of the items or none."""
    started, model = time.perf_counter(), PoolModel.of(info)

    def fields() -> dict[Location, Segment]:
        return {("items", item.id, "content"): item.content for item in items}

    model = await workers.on_pools(
        PoolManager.check_upsert, check_name(name), model, [item for item in items if item.is_id_only]
    )
    if digests := digests_without_source(item.content for item in items):  # A pool keeps its own pictures.
        files = await workers.on_pools(PoolManager.pictures, [name], digests)
        if missing := set(digests) - files.keys():
            raise MissingPicturesError(missing)
        items = [replace(item, content=item.content.with_sources(files)) for item in items]
    resolver = CandidateResolver(fields, info, workers, settings)
    views = (view for item in items for view in (views_of(item.content) if model.has_views else [item.content]))
    candidates = [each for _, each in sorted({view.key: view for view in views}.items())]
    if not (vectors := await _vectors(candidates, model, resolver)):
        await resolver.images(candidates)  # So that a picture that does not decode is refused now.
    await workers.on_pools(PoolManager.put, name, model, items, vectors)
    new_pictures = resolver.encoded_pictures
    encoded = (
        len(resolver.encoded_vectors)
        if vectors
        else sum(any(p.digest in new_pictures for p in c.pictures) for c in candidates)
    )
    timings = {"total": 1000 * (time.perf_counter() - started)}
    details = Details(
        encoded=encoded, reused=len(candidates) - encoded, timings_ms=timings, warnings=[*info.warnings, *warnings]
    )
    return UpsertReply(name=name, upserted=len(items), iris=details)
