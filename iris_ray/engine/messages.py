"""What the gateway, the encoders and the heads say to each other. Imports no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np

from iris_ray.errors import RequestError
from iris_ray.media.segments import Segment, distinct_pictures
from iris_ray.memory.blocks import Block, BlockRefs
from iris_ray.models.inputs import QuestionInput, Residuals, StateInput, VectorType
from iris_ray.pools.manager import PoolManager
from iris_ray.pools.snapshot import PoolSnapshot, SnapshotRef
from iris_ray.protocol.wire import Exit

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

Fetch = Callable[[list[Any]], Sequence[Any]]
"""Turns handles, such as those of `BlockRefs`, into what they stand for: `ray.get` in a cluster, and else `list`."""


@dataclass(frozen=True)
class EncodeBatch:
    """Work for an encoder: vectors of candidates, or with no `type`, the image features of single pictures."""

    type: VectorType | None
    spaces: dict[Exit, str]
    """Where each exit's result goes. The first is the one that the request needs."""
    segments: Sequence[Segment]
    cost: int
    """Its share of a forward pass. Batches of several requests run together while their costs fit in one."""
    images: BlockRefs | None = None
    """For `distinct_pictures(segments)`, where the model caches image features."""

    @property
    def space(self) -> str:
        return next(iter(self.spaces.values()))

    @property
    def keys(self) -> list[bytes]:
        return [each.key for each in self.segments]

    def only(self, places: Sequence[int]) -> "EncodeBatch":
        segments = [self.segments[place] for place in places]
        if self.images is None:
            return replace(self, segments=segments)
        row = {picture.digest: index for index, picture in enumerate(distinct_pictures(self.segments))}
        images = self.images.select([row[picture.digest] for picture in distinct_pictures(segments)])
        return replace(self, segments=segments, images=images)


@dataclass
class EncoderOutput:
    blocks: dict[str, Block] = field(default_factory=dict)
    """By space. Empty when nothing could be encoded."""
    errors: dict[bytes, RequestError] = field(default_factory=dict)


@dataclass(frozen=True)
class EncodeResult:
    """An `EncodeBatch` once its output is in the memory."""

    refs: BlockRefs
    """For the batch's segments. Those in `errors` are missing."""
    encoded: list[bytes]
    """The keys that this batch encoded, and did not find done or under way."""
    errors: dict[bytes, RequestError]


@dataclass(frozen=True)
class PoolVectors:
    snapshot_ref: SnapshotRef
    exit: Exit
    chosen_K: np.ndarray | None
    """The candidates that a filter left, in order; None for all."""
    listed: int
    """How many of the best the answer shows, or the cascade reads again."""

    def select(self, places: Sequence[int]) -> "PoolVectors":
        return replace(self, chosen_K=np.array(places) if self.chosen_K is None else self.chosen_K[places])


@dataclass(frozen=True, kw_only=True)
class ScoreTask(QuestionInput):
    counts_K: np.ndarray
    """How many options each distinct candidate stands for."""
    vectors: BlockRefs | PoolVectors | None = None
    """For the independent readout, in place of `candidates`. Where the stages are fused, the second has both."""


@dataclass(frozen=True)
class ScoreRequest(StateInput):
    """Work for a head: the backbone's input, and where the memory has the rest."""

    questions: Sequence[ScoreTask]
    images: BlockRefs | None = None
    """For the distinct pictures of the questions' candidates."""
    check_only: bool = False
    """Asks only whether the state and the questions can be read. The result is empty."""
    replica: str | None = None
    """The head that kept the keys and values of an earlier pass."""


@dataclass(frozen=True)
class Logits:
    """`Scores`, on the host."""

    logits_K: np.ndarray
    coverage: float


@dataclass
class ScoreResult:
    logits: dict[str, Logits] = field(default_factory=dict)
    """By question."""
    texts: dict[str, str] = field(default_factory=dict)
    input_tokens: int = 0
    output_tokens: int = 0
    warnings: list[str] = field(default_factory=list)
    residuals: Residuals | None = None
    repeated_state: bool = False
    replica: str | None = None
    """The head that ran it, where there may be several."""


class Workers(Protocol):
    """The memory, the encoders and the heads: objects in this process, or Serve deployments."""

    batches_in_flight: int

    async def look_up(self, space: str, keys: Sequence[bytes]) -> BlockRefs: ...

    async def encode(self, batches: Sequence[EncodeBatch]) -> Sequence[EncodeResult]: ...

    async def score(self, request: ScoreRequest) -> ScoreResult: ...

    async def on_pools(
        self,
        method: Callable[Concatenate[PoolManager, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Calls a method of the one `PoolManager`, wherever that is."""

    async def snapshot(self, snapshot_ref: SnapshotRef) -> PoolSnapshot: ...
