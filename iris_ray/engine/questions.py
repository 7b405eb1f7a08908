"""A request's questions in the form that a model answers them in: what is asked, and of which distinct candidates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from iris_ray.errors import RequestError
from iris_ray.media.segments import Segment, segment
from iris_ray.models.inputs import VectorType
from iris_ray.models.spec import ModelSpec
from iris_ray.models.templates import have_words, plain_text, template_of
from iris_ray.pools.part_numbers import part_number_in
from iris_ray.pools.snapshot import PoolSelection, SnapshotRef
from iris_ray.protocol.requests import Question, Request
from iris_ray.protocol.wire import DecisionType, EncoderName, Exit

JOINT_SLOTS = 52
_INHERITED = (
    "The pool {0!r} was built by this model's picture model alone, which therefore answers alone. "
    "After `iris-ray pool rebuild {0}`, the text models read its words too."
)
_UNSPLIT = (
    "{1:,} items of the pool {0!r} are matched by the mean of their photos. "
    "After `iris-ray pool rebuild {0}`, each is matched by its best one."
)
_BEST_FIRST: tuple[EncoderName, ...] = ("cascade", "conditioned", "independent", "joint")


@dataclass(frozen=True)
class PreparedQuestion:
    name: str
    asked: Question
    query: Segment
    names: list[str]
    """Of the options, as offered."""
    keys: list[bytes]
    """Distinct, and sorted before any arithmetic, since sums of floats depend on their order."""
    candidates: Sequence[Segment]
    candidate_N: np.ndarray
    """Each name's place in `candidates`."""
    pool: tuple[SnapshotRef, PoolSelection] | None = None
    """Its selection is then the candidates, and there are no names or keys."""

    @property
    def type(self) -> DecisionType:
        return self.asked.type

    @property
    def has_inherited_pool(self) -> bool:
        return bool(self.pool and self.pool[0].is_inherited)

    @cached_property
    def counts_K(self) -> np.ndarray:
        """How many options each distinct candidate stands for."""
        return self.pool[1].counts_K if self.pool else np.bincount(self.candidate_N, minlength=len(self.candidates))

    @cached_property
    def offers_pictures(self) -> bool:
        """Or has only a dual encoder's vectors, which comes to the same for the query."""
        if self.pool:
            return self.has_inherited_pool or self.pool[1].has_pictures
        return any(each.pictures for each in self.candidates)

    @cached_property
    def is_in_words(self) -> bool:
        """Whether a query of words alone meets any words among the candidates."""
        if self.query.pictures or self.has_inherited_pool:
            return False
        return self.pool[1].has_words if self.pool else have_words(self.candidates)

    def vector_type(self, spec: ModelSpec) -> VectorType:
        return "words" if spec.fuses_stages and self.is_in_words else self.type

    def among(self, selection: PoolSelection) -> "PreparedQuestion":
        """The same choice among fewer of its pool's candidates."""
        assert self.pool
        return replace(self, candidates=selection, pool=(self.pool[0], selection))

    def by_part_number(self, state: Segment) -> "tuple[PreparedQuestion, bool] | None":
        """The same choice among the items that have the part number in the query, and whether it has no other words."""
        text = state.text if state.text.strip() else self.asked.instructions.text
        if not (self.pool and (number := part_number_in(text))):
            return None
        if (has_N := self.pool[1].items.with_part_number(number)) is None:
            return None
        question = self.among(self.pool[1].among(has_N))
        if not number.is_alone:  # All of them have it, and the model would favour those that have it in their text.
            parts = (each.replace(number.written, "") if isinstance(each, str) else each for each in self.query.parts)
            question = replace(question, query=segment(*parts))
        return question, number.is_alone

    def without_pictures(self) -> "PreparedQuestion | None":
        """The same choice by the options' words alone. None if it has no pictures, or an option has nothing else."""
        if self.pool or self.type != "choice" or not (self.is_in_words and self.offers_pictures):
            return None
        if not all(have_words([each]) for each in self.candidates if each.pictures):
            return None
        texts = [segment(plain_text(each)) if each.pictures else each for each in self.candidates]
        return replace(self, **_distinct([texts[place] for place in self.candidate_N], keep_order=False))


def choose_encoder(spec: ModelSpec, asked: EncoderName | None, exit: Exit) -> EncoderName:
    if asked and asked not in spec.encoders:
        raise RequestError(f"this model cannot run {asked}; it can run {', '.join(spec.encoders)}", ["encoder"])
    if exit == "low" and not asked and "independent" in spec.encoders:
        return "independent"
    return asked or next(encoder for encoder in _BEST_FIRST if encoder in spec.encoders)


def joint_slots(type: DecisionType) -> int:
    """A choice gives one letter to "none of these"."""
    return JOINT_SLOTS - (type == "choice")


def prepare_questions(
    request: Request,
    spec: ModelSpec,
    warnings: list[str],
    pools: Mapping[str, tuple[SnapshotRef, PoolSelection]] | None = None,
) -> list[PreparedQuestion]:
    """Refuses a question that the model cannot answer, before any work is done for the others."""
    template, is_joint = template_of(spec), choose_encoder(spec, request.encoder, "high") == "joint"
    prepared = []
    for name, question in request.questions.items():
        if question.type == "text" and not template.can_write:
            cause = "this model cannot write; it answers choice, noul and score"
            raise RequestError(cause, ["questions", name, "type"])
        query, options = template.phrase(name, question, request.state, warnings)
        # Letter slots are the baseline that depends on order, so they keep the order that they were given.
        distinct = _distinct(options.values(), keep_order=is_joint)
        pool = pools.get(name) if pools else None
        if is_joint and (count := len(pool[1] if pool else distinct["keys"])) > joint_slots(question.type):
            others = ", ".join(encoder for encoder in spec.encoders if encoder != "joint")
            cause = f"the joint encoder has letters for {joint_slots(question.type)} options, not {count:,}"
            raise RequestError(f"{cause}; use {others}" if others else cause, ["questions", name, "criteria"])
        if pool and pool[0].is_inherited:
            warnings.append(_INHERITED.format(pool[0].name))
        if pool and pool[0].unsplit:
            warnings.append(_UNSPLIT.format(pool[0].name, pool[0].unsplit))
        if pool:
            prepared.append(PreparedQuestion(name, question, query, [], [], pool[1], np.empty(0, np.intp), pool))
            continue
        prepared.append(PreparedQuestion(name, question, query, list(options), **distinct))
    return prepared


def _distinct(options: Collection[Segment], keep_order: bool) -> dict[str, Any]:
    """The `keys`, `candidates` and `candidate_N` of a question."""
    offered = [option.key for option in options]
    by_key = dict(zip(offered, options, strict=True))
    keys = list(by_key) if keep_order else sorted(by_key)
    place = dict(zip(keys, range(len(keys)), strict=True))
    candidate_N = np.fromiter(map(place.get, offered), np.intp, len(offered))
    return {"keys": keys, "candidates": [by_key[key] for key in keys], "candidate_N": candidate_N}
