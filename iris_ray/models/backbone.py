"""The contract between a family of models and the rest of Iris Ray.

A family subclasses `Backbone`, usually through `DualEncoder` or `DecoderBackbone`, and takes one line in
`source.FAMILIES`. What the gateway must know without torch is in `templates.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

import torch
from torch import Tensor, nn

from iris_ray.errors import RequestError, StoreError
from iris_ray.media.pictures import Patches
from iris_ray.media.segments import Segment
from iris_ray.models.head import DecisionHead, Head
from iris_ray.models.inputs import PrecomputeTask, Residuals, StateInput, VectorType
from iris_ray.models.patchify import Patchifier
from iris_ray.models.spec import Calibration, HeadSpec, ModelSpec
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Exit

if TYPE_CHECKING:
    from iris_ray.models.loading import Model

T = TypeVar("T")
ByExit = dict[Exit, Tensor]
"""Fp32 vectors from before the head's projection, with a row for each thing that was asked for."""


@dataclass(frozen=True)
class PretrainedModel:
    """What transformers loaded."""

    module: Any
    tokenizer: Any
    folder: Path | None
    """None for random weights."""
    parts: Mapping[str, "PretrainedModel"] = field(default_factory=dict)
    """Of a backbone that is made of several, by role. It then has no module or tokenizer of its own."""


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    """A picture after a frozen vision tower, as the memory keeps. Training's store keeps all its rows so."""

    features: Tensor
    """[tokens, width]"""
    grid: tuple[int, int] = (0, 0)
    """Its rows and columns of tokens, where a backbone needs them."""


@dataclass(frozen=True)
class TokenizedCandidate:
    inputs: Any
    """Its tokens, with its pictures' features in place."""
    tokens: int
    kind: int = 0
    """Of its content, as `Template.kind` gives it."""
    windows: int = 1
    """In how many pieces its text was read."""

    @property
    def tags(self) -> tuple[int, int, int]:
        """What the memory keeps beside its vector."""
        return self.tokens, self.kind, self.windows


@dataclass(frozen=True)
class QuestionFeatures:
    query_W: Tensor
    kind: int = 0
    windows: int = 1
    conditioned_KW: Tensor | None = None
    """For the conditioned readout: each candidate's vector after the state and the question."""
    token_states: Sequence[Tensor] = ()
    """Each of those candidates' [tokens, width], if the head reads them."""


@dataclass
class StateOutput:
    questions: dict[str, QuestionFeatures] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    """The answers to questions of type text."""
    input_tokens: int = 0
    output_tokens: int = 0
    warnings: list[str] = field(default_factory=list)
    residuals: Residuals | None = None
    repeated_state: bool = False
    """Whether it had to read the state again, as what an earlier pass kept was not here."""


class StateEncoder(ABC):
    """Does all the work that depends on a state. It may cache between calls, and is not thread-safe."""

    @abstractmethod
    def check(self, inputs: StateInput) -> None:
        """Raises RequestError for a state or a question that is too long. No layer of the text model runs."""

    @abstractmethod
    def encode(
        self, batch: Sequence[StateInput], images: Mapping[bytes, ImageFeatures]
    ) -> Sequence[StateOutput | RequestError]:
        """The inputs run together, and a bad one harms no other. `images` has the candidates' pictures, by digest."""

    def free_abandoned(self) -> None:  # noqa: B027 - most families keep nothing
        """Drops what a pass kept for a later one that has not come. Any thread may call this."""


class MissingFeaturesError(StoreError):
    """While records are prepared, this means that one of a record's pictures could not be read."""


class FeatureStore(Protocol):
    """Where training keeps what the frozen layers computed. The methods raise MissingFeaturesError."""

    def get(self, space: str, keys: Sequence[bytes]) -> list[ImageFeatures]: ...

    def grids(self, space: str, keys: Sequence[bytes]) -> list[tuple[int, int]]:
        """Unlike `get`, it leaves no features in RAM."""


class TrainingBatch(ABC):
    """The forward pass over one micro-batch, at every exit. Gradients flow to the adapter, if there is one."""

    @abstractmethod
    def questions(self) -> ByExit: ...

    @abstractmethod
    def candidates(self, candidates: Sequence[tuple[VectorType, Segment]]) -> ByExit:
        """Each on its own."""

    def conditioned(self, picks: Sequence[tuple[int, int]]) -> tuple[ByExit, dict[Exit, list[Tensor]]]:
        """Each candidate after its question, and its token states if the head reads them. Call `questions` first.

        A pick is a question's place in the batch, and a candidate's place in that question.
        """
        raise NotImplementedError

    def text_losses(self, answers: Sequence[str]) -> list[Tensor]:
        """For questions of type text: each answer's mean cross-entropy a token, at full depth."""
        raise NotImplementedError


class TrainingEncoder(ABC):
    """A backbone cut in two for training: frozen work that is stored once, and the forward pass from there."""

    image_space: str
    """The fingerprint under which the results of `encode_images` are stored, and those of "caption" tasks."""
    space: str
    """That of `precompute`."""

    @abstractmethod
    def encode_images(self, preprocessed: Sequence[Patches]) -> Sequence[ImageFeatures]:
        """The work of tasks of the kind "picture"."""

    @abstractmethod
    def precompute(self, tasks: Sequence[PrecomputeTask]) -> tuple[dict[bytes, Tensor], dict[bytes, str]]:
        """For tasks of any one other kind: the rows to store, and why any task cannot be done."""

    @abstractmethod
    def batch(self, inputs: Sequence[StateInput]) -> TrainingBatch:
        """Each has one question, whose tasks are done."""


class Backbone(ABC):
    """A family's model, on its device. It is ready once an adapter is in place and one of `prepare_for_…` has run."""

    auto_class: ClassVar[str]
    """The class of transformers that loads it."""
    part_classes: ClassVar[Mapping[str, str]] = {}
    """Or those that load its parts, by role."""
    loads_in_fp32: ClassVar[bool] = False
    """Whether it casts its own layers to `dtype`, when it is prepared."""
    has_int8: ClassVar[bool] = False
    caches_image_features: ClassVar[bool] = False
    """Whether `encode_images` gives `ImageFeatures` that serve every exit and encoder, and so are worth keeping."""
    reads_decision_type: ClassVar[bool] = False
    """Whether a candidate's vector depends on the type of its question."""

    second_stage_modules: ClassVar[str | None] = None
    """A pattern for the modules that no stored vector passes through."""

    module: Any
    """The part of transformers' model that an adapter applies to."""
    dtype: torch.dtype
    width: int
    depth: int
    token_budget: int
    """Tokens per forward pass that suit the device."""
    preprocess: Patchifier
    preprocessing: dict[str, Any]
    """All that decides its inputs, as JSON. It goes into the fingerprints of stored features."""
    inherits: tuple[str, int] | None = None
    """The role and the width of a part whose own vectors it can also make and score, so that the part's pools go on."""
    square_side: int | None = None
    """Where it makes every picture a square: by stretching it, or by cutting out its centre."""
    crops_centre = False
    keeps_quality_in_int8 = False
    """Whether `auto` may choose int8, whose vectors then stand beside those of fp32."""
    text_window: int | None = None
    """Where it reads longer text in windows."""

    @abstractmethod
    def __init__(self, pretrained: PretrainedModel, spec: ModelSpec, dtype: torch.dtype) -> None: ...

    @abstractmethod
    def prepare_for_inference(self, int8: bool = False) -> None:
        """Freezes the weights, and lays them out for speed."""

    @abstractmethod
    def prepare_for_training(self) -> None: ...

    @abstractmethod
    def encode_images(self, preprocessed: Sequence[Patches], exits: Sequence[Exit] = ("high",)) -> Sequence[Any]:
        """Runs the vision tower, as far as those exits need."""

    @abstractmethod
    def tokenize(self, type: VectorType, candidate: Segment, images: Mapping[bytes, Any]) -> TokenizedCandidate:
        """`images` has what `encode_images` gave for each digest. Raises RequestError for one that is too long."""

    @abstractmethod
    def encode(self, type: VectorType, candidates: Sequence[TokenizedCandidate], exits: Sequence[Exit]) -> ByExit:
        """Each candidate on its own."""

    @abstractmethod
    def state_encoder(self, settings: Settings) -> StateEncoder: ...

    @abstractmethod
    def lora_targets(self, layers: int | None) -> str:
        """A pattern for the names of the modules to adapt: in the last `layers`, or in the family's usual number."""

    def vision_lora_targets(self, layers: int) -> str:
        """The same for a vision tower that `lora_targets` leaves out."""
        raise NotImplementedError

    def checkpoint_activations(self) -> None:
        self.module.activation_checkpointing_enable({"use_reentrant": False})
        self.module.disable_input_require_grads()

    def frozen_modules(self) -> Sequence[nn.Module]:
        """Those whose part of the adapter stays as it is, in a run for this spec."""
        return ()

    @abstractmethod
    def training_encoder(self, model: "Model", store: FeatureStore) -> TrainingEncoder:
        """Call it once the adapter that trains, if any, is in place."""

    def new_head(self, spec: ModelSpec, name: str) -> Head:
        assert spec.head
        return DecisionHead(spec.head, self.width, spec.variant_of(name))

    def untrained_head(self, spec: HeadSpec) -> tuple[Head, Calibration] | None:
        """For a backbone that ranks candidates as it comes."""
        return None

    def caveats(self, spec: ModelSpec) -> list[str]:
        """Warnings for every reply."""
        return []

    def letter_logits(self, query_W: Tensor, count: int) -> Tensor:
        """For the joint encoder: the logits of its first `count` letters."""
        raise NotImplementedError

    def verdict_logits(self, conditioned_KW: Tensor) -> Tensor:
        """For the conditioned encoder with no head: the log-odds of "Yes" after each candidate."""
        raise NotImplementedError


def last_layers(count: int, depth: int) -> str:
    """For `lora_targets`: a pattern for the numbers of the last `count` of `depth` layers."""
    return "|".join(map(str, range(depth)[-count:]))


def try_each(tasks: Sequence[PrecomputeTask], work: Callable[[Any], T]) -> tuple[dict[bytes, T], dict[bytes, str]]:
    """By key: what `work` makes of each task's content, and why it refuses the others."""
    results, errors = {}, {}
    for task in tasks:
        try:
            results[task.key] = work(task.content)
        except RequestError as error:
            errors[task.key] = error.message
        except MissingFeaturesError as error:
            errors[task.key] = str(error)
    return results, errors
