"""The part of the backbone contract that needs no weights: how each kind of model is asked. Imports no torch.

The gateway and the workers that parse records use a model's template without loading the model.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, ClassVar

from iris_ray.errors import IrisError, RequestError
from iris_ray.media.segments import Segment, distinct_pictures, segment
from iris_ray.models.inputs import PrecomputeTask, StateInput, candidate_key, caption_key, question_key
from iris_ray.models.spec import BackboneSpec, HeadSpec, ModelSpec, TemplateName
from iris_ray.protocol.requests import Question
from iris_ray.protocol.wire import EncoderName, Reads

TEXT, PICTURE, BOTH = range(3)
"""The kinds of content that a dual encoder tells apart."""

_NAMED_JSON = re.compile(r"([^\[{\n]*: |)([\[{].*[\]}])", re.DOTALL)
_JSON_SPACE = re.compile(r"(\\\\)|\\[nrt]")


class Template(ABC):
    can_write: ClassVar[bool] = False
    """Whether it answers questions of type text."""
    reads: ClassVar[Reads] = "both"
    averages_pictures: ClassVar[bool] = False
    """Whether a candidate's pictures are encoded apart, and then count by their mean."""

    @abstractmethod
    def bare_spec(self, backbone: BackboneSpec, width: int | None) -> ModelSpec:
        """The encoders and exits of a backbone with no checkpoint. `width` is its family's."""

    @abstractmethod
    def phrase(
        self, name: str, question: Question, state: Segment, warnings: list[str]
    ) -> tuple[Segment, dict[str, Segment]]:
        """The query and the options that the model reads. Raises RequestError where it can make nothing of them."""

    @abstractmethod
    def precompute_tasks(self, inputs: StateInput, spec: ModelSpec, adapts: bool) -> list[PrecomputeTask]:
        """What training needs in the store for one question. `adapts` says whether the backbone trains."""

    @abstractmethod
    def for_training(self, encoder: EncoderName, has_head: bool, vision_layers: int) -> TemplateName:
        """The template of the model that a recipe makes of this one. Raises IrisError if it cannot be made."""

    def shared_state(self, state: Segment) -> Segment:
        """What the model reads once, before all of a request's queries."""
        return state

    def kind(self, content: Segment) -> int:
        """The head has a scale and an offset for each pairing of a query's kind with a candidate's."""
        return 0


class MatchTemplate(Template):
    """A dual encoder matches bare words and pictures. Words about the task, such as "Which one?", blur the match."""

    reads: ClassVar[Reads] = "pixels"
    averages_pictures = True

    def bare_spec(self, backbone: BackboneSpec, width: int | None) -> ModelSpec:
        assert width
        head = HeadSpec(projection_dim=width, kinds=3)
        return ModelSpec(backbone=backbone, template="match", encoders=("independent",), head=head, max_tokens=8192)

    def phrase(
        self, name: str, question: Question, state: Segment, warnings: list[str]
    ) -> tuple[Segment, dict[str, Segment]]:
        instructions, options = question.instructions, question.options
        has_state = bool(state.pictures or state.text.strip())
        if question.type == "noul" and "true" not in options and has_state and instructions.parts:
            query, options = state, {**options, "true": instructions}
        else:
            query = segment(*state.parts, *instructions.pictures) if has_state else instructions
        if not query.parts:
            raise RequestError("this model needs a state or instructions to match the options against", ["state"])
        if not (options or question.pool):
            cause = "this model needs both a state and instructions or criteria to match"
            raise RequestError(cause, ["questions", name])
        if question.type != "choice" and not any(each.pictures for each in (query, *options.values())):
            limit = "This model matches pictures and words; it cannot reason over text."
            warnings.append(f"{name!r} has no picture. {limit}")
        return query, options

    def precompute_tasks(self, inputs: StateInput, spec: ModelSpec, adapts: bool) -> list[PrecomputeTask]:
        texts = (text for text in map(text_half, inputs.segments[1:]) if text is not None)
        return [*_picture_tasks(inputs), *(PrecomputeTask(text.key, "text", text) for text in texts)]

    def for_training(self, encoder: EncoderName, has_head: bool, vision_layers: int) -> TemplateName:
        if encoder != "independent":
            raise IrisError(
                f"a dual encoder cannot train the {encoder} encoder; give a Qwen3.5 or SmolVLM with --model"
            )
        if vision_layers:
            raise IrisError("on a dual encoder, lora.layers adapts both towers already; leave out lora.vision_layers")
        return "match"

    def shared_state(self, state: Segment) -> Segment:
        return segment()

    def kind(self, content: Segment) -> int:
        return TEXT if not content.pictures else PICTURE if words(content) is None else BOTH


class HybridTemplate(MatchTemplate):
    """It is asked as a dual encoder is. Its text models count where words meet words."""

    reads = "words"

    def bare_spec(self, backbone: BackboneSpec, width: int | None) -> ModelSpec:
        encoders: tuple[EncoderName, ...] = ("independent", "conditioned", "cascade")
        return ModelSpec(backbone=backbone, template="hybrid", encoders=encoders, head=HeadSpec(), max_tokens=8192)

    def precompute_tasks(self, inputs: StateInput, spec: ModelSpec, adapts: bool) -> list[PrecomputeTask]:
        (question,) = inputs.questions
        query, candidates = question.query, question.candidates
        captioned = [query, *candidates] if query.pictures else [query] * question.offers_pictures
        captions = (text for text in map(caption, captioned) if text is not None)
        lines = [
            " ".join(plain_text(query).split()),
            *(line for each in candidates for line in split_lines(plain_text(each))),
        ]
        if adapts and "conditioned" not in spec.encoders:
            lines = []
        return [
            *_picture_tasks(inputs),
            *(PrecomputeTask(caption_key(text), "caption", text) for text in captions),
            *(PrecomputeTask(text.key, "text", text) for text in map(segment, filter(None, lines))),
        ]

    def for_training(self, encoder: EncoderName, has_head: bool, vision_layers: int) -> TemplateName:
        if encoder not in ("independent", "cascade") or not has_head:
            raise IrisError(
                "a hybrid trains with encoder: independent or cascade; give a Qwen3.5 or SmolVLM with --model"
            )
        if vision_layers:
            raise IrisError("a hybrid's vision tower stays as it is; to adapt one, give a SigLIP with --model")
        return "hybrid"

    def kind(self, content: Segment) -> int:
        return TEXT if not content.pictures else BOTH if plain_text(content) else PICTURE


class ChatTemplate(Template):
    """A decoder reads the state, then a question, then a candidate. `decoder/prompts.py` has the words between."""

    can_write = True

    def bare_spec(self, backbone: BackboneSpec, width: int | None) -> ModelSpec:
        return ModelSpec(backbone=backbone, template="iris", encoders=("conditioned", "joint"))

    def phrase(
        self, name: str, question: Question, state: Segment, warnings: list[str]
    ) -> tuple[Segment, dict[str, Segment]]:
        options = question.options
        if question.type == "noul":
            options = {
                side: segment(side, ": ", *options[side].parts) if side in options else segment(side)
                for side in ("false", "true")
            }
        return question.instructions, options

    def precompute_tasks(self, inputs: StateInput, spec: ModelSpec, adapts: bool) -> list[PrecomputeTask]:
        tasks, inputs = _picture_tasks(inputs), inputs.without_sources()
        (question,) = inputs.questions
        if question.type == "text" and not adapts:
            cause = "a text question trains the backbone, and this recipe has no lora"
            raise RequestError(cause, ["question", "type"])
        for each in question.candidates if "independent" in spec.encoders else ():
            tasks.append(PrecomputeTask(candidate_key(question.type, each), "candidate", (question.type, each)))
        in_context = [each.key for each in question.candidates if question.readout != "independent"]
        return [*tasks, PrecomputeTask(question_key(inputs, b"all", *in_context), "question", inputs)]

    def for_training(self, encoder: EncoderName, has_head: bool, vision_layers: int) -> TemplateName:
        return "iris"


class JevaTemplate(ChatTemplate):
    """Jeva's puts the question before the state, and has no words for an answer that the model itself writes."""

    can_write = False

    def for_training(self, encoder: EncoderName, has_head: bool, vision_layers: int) -> TemplateName:
        return "jeva" if has_head else "iris"


TEMPLATES: dict[TemplateName, Template] = {
    "match": MatchTemplate(),
    "hybrid": HybridTemplate(),
    "iris": ChatTemplate(),
    "jeva": JevaTemplate(),
}


def template_of(spec: ModelSpec) -> Template:
    return TEMPLATES[spec.template]


def words(content: Segment) -> str | None:
    """What a dual encoder's text tower reads of a segment. None where the pictures say it all."""
    text = content.text
    # SigLIP's tokenizer drops punctuation, which would glue together the words of sour_cream, or of JSON's "a\nb".
    if '"' in text:
        text = _JSON_SPACE.sub(lambda match: match[1] or " ", text)
    text = text.replace("_", " ").lower()
    return text if any(map(str.isalnum, text)) or not content.pictures else None


def plain_text(content: Segment) -> str:
    """What a hybrid's text models read of a segment. A list's members are lines, and an object is one line."""
    text = content.text.strip()
    if '"' in text and (found := _NAMED_JSON.fullmatch(text)):  # Without a string, as in [1], the brackets matter.
        with suppress(ValueError, RecursionError):
            text = found[1] + _flattened(json.loads(found[2], parse_float=str, parse_int=str), "\n")
    return "" if content.pictures and not text.strip(" \n,;.|") else text


def _flattened(value: Any, between: str) -> str:
    if isinstance(value, dict):
        return " | ".join(f"{key}: {text}" for key, each in value.items() if (text := _flattened(each, ", ")))
    if isinstance(value, list):
        return between.join(filter(None, (_flattened(each, ", ") for each in value)))
    return value.strip() if isinstance(value, str) else json.dumps(value)


def caption(content: Segment) -> Segment | None:
    """What a hybrid's dual encoder reads of a segment's text."""
    return segment(content.text) if plain_text(content) or not content.pictures else None


def have_words(candidates: Iterable[Segment]) -> bool:
    return any(isinstance(part, str) and plain_text(each) for each in candidates for part in each.parts)


def split_lines(text: str) -> tuple[str, str]:
    """A hybrid takes the first line for what a candidate is, and the others, as one, for its context."""
    first, _, others = text.strip().partition("\n")
    return " ".join(first.split()), " ".join(others.split())


def text_half(content: Segment) -> Segment | None:
    return None if words(content) is None else segment(content.text)


def _picture_tasks(inputs: StateInput) -> list[PrecomputeTask]:
    return [PrecomputeTask(picture.digest, "picture", picture) for picture in distinct_pictures(inputs.segments)]
