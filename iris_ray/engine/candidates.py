"""Brings one request's candidates into memory: looks them up, and has the misses encoded."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from iris_ray.engine.messages import EncodeBatch, ScoreRequest, Workers
from iris_ray.errors import Location, MissingPicturesError, RequestError
from iris_ray.media.pictures import count_pixels
from iris_ray.media.segments import Segment, digests_without_source, distinct_pictures, segment
from iris_ray.memory.blocks import BlockRefs
from iris_ray.models.inputs import VectorType, token_batches
from iris_ray.models.spec import ModelInfo
from iris_ray.pools.manager import PoolManager
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Exit

EncodeProgress = Callable[[int, int], None]
"""Called with how many of the misses are encoded, and how many there are."""
Fields = Callable[[], Mapping[Location, Segment]]
"""The request's content by where it stands, to name the field at fault."""

_PICTURE_COST = 4


def batch_cost(info: ModelInfo) -> int:
    return info.batch_pictures * _PICTURE_COST


class CandidateResolver:
    def __init__(
        self,
        fields: Fields,
        info: ModelInfo,
        workers: Workers,
        settings: Settings,
        progress: EncodeProgress | None = None,
    ) -> None:
        self._fields, self._info, self._workers, self._settings = fields, info, workers, settings
        self.pools: list[str] = []
        """Where the pictures are that have no source."""
        self._progress = progress or (lambda done, total: None)
        self._pixels: dict[bytes, int] = {}
        self.encoded_vectors: set[bytes] = set()
        self.encoded_pictures: set[bytes] = set()
        self.state_check: ScoreRequest | None = None
        """Goes to a head before the first miss is encoded, so that a state it refuses costs no model work."""

    def check_pictures(self, segments: Iterable[Segment]) -> None:
        """Reads the headers of pictures that are about to be decoded, so that a bad one costs no model work."""
        for picture in distinct_pictures(segments):
            if picture.source is not None and picture.digest not in self._pixels:
                try:
                    self._pixels[picture.digest] = count_pixels(picture, self._settings.max_picture_pixels)
                except RequestError as error:
                    raise error.at(*self._locate(picture.digest)) from None
        if (pixels := sum(self._pixels.values())) > (limit := self._settings.max_request_pixels):
            cause = f"{pixels:,} pixels to decode; the limit is {limit:,} (max_request_pixels)"
            raise RequestError(cause, ["assets"], 413)

    async def vectors(self, type: VectorType, exits: Sequence[Exit], segments: Sequence[Segment]) -> BlockRefs:
        """At the first of `exits`. Misses are encoded for the others too."""
        spaces = {exit: self._info.vector_spaces[type, exit] for exit in exits}
        return await self._resolve(EncodeBatch(type, spaces, segments, 0), self.encoded_vectors, self._progress)

    async def images(self, segments: Iterable[Segment], report: bool = True) -> BlockRefs | None:
        """For `distinct_pictures(segments)`."""
        if not self._info.image_space or not (pictures := distinct_pictures(segments)):
            return None
        wanted = EncodeBatch(None, {"high": self._info.image_space}, [segment(picture) for picture in pictures], 0)
        return await self._resolve(
            wanted, self.encoded_pictures, self._progress if report else lambda done, total: None
        )

    async def _resolve(self, wanted: EncodeBatch, encoded: set[bytes], progress: EncodeProgress) -> BlockRefs:
        refs = await self._workers.look_up(wanted.space, wanted.keys)
        if not (missing := refs.missing):
            return refs
        wanted = await self._with_sources(wanted, missing)
        self.check_pictures(wanted.segments[place] for place in missing)
        if check := self.state_check:
            self.state_check = None
            await self._workers.score(check)
        costs = {place: _PICTURE_COST * len(wanted.segments[place].pictures) or 1 for place in missing}
        groups = list(token_batches(costs.items(), batch_cost(self._info)))
        found: list[tuple[Sequence[int], BlockRefs]] = []
        progress(0, len(missing))
        for start in range(0, len(groups), self._workers.batches_in_flight):
            wave = groups[start : start + self._workers.batches_in_flight]
            whole = await self._with_images(wanted.only([place for places in wave for place in places]))
            batches, taken = [], 0
            for places in wave:
                # Only the last batch leaves room in its forward pass. So no two of one request ever run together, and a
                # request that runs alone gets the same batches, and the same bits, every time.
                cost = sum(map(costs.__getitem__, places)) if places is groups[-1] else batch_cost(self._info)
                batches.append(replace(whole.only(range(taken, taken := taken + len(places))), cost=cost))
            for places, result in zip(wave, await self._workers.encode(batches), strict=True):
                for key, error in result.errors.items():
                    raise error.at(*self._locate(key))
                encoded.update(result.encoded)
                found.append((places, result.refs))
            progress(sum(len(places) for places, _ in found), len(missing))
        if (refs := refs.filled(found)).missing:
            raise RuntimeError("the memory lost entries that it had just been given")
        return refs

    async def _with_sources(self, batch: EncodeBatch, places: Sequence[int]) -> EncodeBatch:
        segments = list(batch.segments)
        digests = digests_without_source(segments[place] for place in places)
        if not digests or (batch.type and self._info.image_space):  # Vectors are then made from image features.
            return batch
        files = await self._workers.on_pools(PoolManager.pictures, self.pools, digests) if self.pools else {}
        if missing := (set(digests) - files.keys()).intersection(digests_without_source(self._fields().values())):
            raise MissingPicturesError(missing)
        for place in places:
            segments[place] = segments[place].with_sources(files)
        return replace(batch, segments=segments)

    async def _with_images(self, batch: EncodeBatch) -> EncodeBatch:
        if batch.type and (images := await self.images(batch.segments, report=False)):
            return replace(batch, segments=[each.without_sources() for each in batch.segments], images=images)
        return batch

    def _locate(self, key: bytes) -> Location:
        """The field that holds the candidate or picture with this key."""
        holders = (loc for loc, each in self._fields().items() if key in (each.key, *(p.digest for p in each.pictures)))
        return next(holders, ("questions",))
