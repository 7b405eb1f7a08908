"""The words around a decoder's state, questions and candidates, and the tree of token runs that they make."""

import copy
import string
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from iris_ray.errors import Location, RequestError
from iris_ray.media.segments import Segment
from iris_ray.models.backbone import ImageFeatures
from iris_ray.models.decoder.model import Decoder
from iris_ray.models.decoder.prefix_tree import KVPrefix
from iris_ray.models.decoder.tokens import Part, Tokens
from iris_ray.models.inputs import QuestionInput, StateInput, VectorType
from iris_ray.models.precision import to_tensor
from iris_ray.models.spec import ModelSpec
from iris_ray.protocol.wire import DecisionType

OPTION = "Option for {type}:"
"""It is part of the fingerprint of stored vectors."""
LETTERS = string.ascii_uppercase + string.ascii_lowercase
STATE = ()
"""The name of the state's branch. A question's is (name,), and a candidate's is (name, place)."""


class PromptBuilder:
    """Each method but `tokenize` gives the parts of one branch: the state, a question on it, or a candidate."""

    def __init__(self, decoder: Decoder, spec: ModelSpec, images: Mapping[bytes, ImageFeatures]) -> None:
        self._decoder, self.spec, self._images = decoder, spec, images

    def tokenize(self, parts: Sequence[Part], after: int = 0) -> Tokens:
        """Raises RequestError if they are too long to be read `after` that many tokens."""
        tokens, limit = self._decoder.tokenize(parts), min(self.spec.max_tokens, self._decoder.max_tokens)
        if (length := after + len(tokens)) > limit:
            raise RequestError(
                f"{length:,} tokens{' with the state' * bool(after)}; this model reads at most {limit:,}"
            )
        return tokens

    def state(self, state: Segment) -> list[Part]:
        return [*self._decoder.user_turn, "State:\n", *self._parts(state), "\n"]

    def question(self, type: DecisionType, instructions: Segment) -> list[Part]:
        return [f"Decision type: {type}\nQuestion: ", *self._parts(instructions), "\nDecision:"]

    def jeva_question(self, type: DecisionType, instructions: Segment, state: Segment) -> list[Part]:
        """A root of its own: with the question first, two questions cannot share a state."""
        return [f"Decision type: {type}\nQuestion: ", *self._parts(instructions), "\nState:\n", *self._parts(state)]

    def option(self, type: VectorType, option: Segment) -> list[Part]:
        return [OPTION.format(type=type), " ", *self._parts(option)]

    def conditioned_option(self, type: DecisionType, option: Segment) -> list[Part]:
        return ["\n", *self.option(type, option)]

    def verdict_question(self, instructions: Segment) -> list[Part]:
        return ["Question: ", *self._parts(instructions), "\nProposed answer:"]

    def verdict_option(self, option: Segment) -> list[Part]:
        return [" ", *self._parts(option), "\nIs this right? Yes or No.", *self._decoder.assistant_turn]

    def joint(self, instructions: Segment, options: Sequence[Segment], with_none: bool) -> list[Part]:
        parts = ["Question: ", *self._parts(instructions), "\n"]
        slots = [self._parts(option) for option in options]
        if with_none:
            slots.append(["None of these"])
        for letter, slot in zip(LETTERS, slots, strict=False):
            parts += [f"{letter}. ", *slot, "\n"]
        return [*parts, "Answer with the letter.", *self._decoder.assistant_turn, self.spec.letter_prefix]

    def text(self, instructions: Segment) -> list[Part]:
        return ["Question: ", *self._parts(instructions), "\nAnswer briefly.", *self._decoder.assistant_turn]

    def _parts(self, content: Segment) -> list[Part]:
        return [part if isinstance(part, str) else self._images[part.digest] for part in content.parts]


@dataclass(frozen=True)
class PromptBranch:
    tokens: Tokens
    parent: Hashable | None
    length: int
    """Its tokens and all its ancestors'."""
    keep: bool


@dataclass
class BranchOutputs:
    """What the model made of some branches, by their names."""

    pooled: dict[Hashable, Tensor] = field(default_factory=dict)
    prefixes: dict[Hashable, KVPrefix] = field(default_factory=dict)
    residuals: dict[Hashable, Tensor] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        segments = {segment for prefix in self.prefixes.values() for segment in prefix.segments}
        layers = [*(each.states for each in segments), *(each.recurrent for each in self.prefixes.values())]
        kept = (tensor for states in layers for state in states.values() for tensor in state)
        return sum(tensor.nbytes for tensor in (*kept, *self.residuals.values()))


class PromptTree:
    """Raises RequestError for a path that is longer than the model reads."""

    def __init__(self, inputs: StateInput, prompts: PromptBuilder) -> None:
        self.inputs, self._prompts = inputs, prompts
        self.prefix: dict[Hashable, PromptBranch] = {}
        """The state and the questions, which both passes of the cascade share."""
        self.leaves: dict[Hashable, PromptBranch] = {}
        """The candidates that read them."""
        self.to_complete: dict[str, Tokens] = {}
        self.output = BranchOutputs()
        self.repeats_state = False
        """Whether an earlier pass should have left the state's keys and values here, and has not."""
        self.resumed = {name: to_tensor(each) for name, each in (inputs.residuals or {}).items()}
        """The branches' hidden states at the low exit, if the pass starts there."""
        if prompts.spec.template != "jeva":
            writes = any(question.type == "text" for question in inputs.questions)
            self.prefix[STATE] = self._branch(prompts.state(inputs.state), None, ("state",), keep=writes)
        for question in inputs.questions:
            self._add(question)

    @property
    def uncached(self) -> dict[Hashable, PromptBranch]:
        return self.leaves if self.inputs.kv_cache == "reuse" else self.prefix | self.leaves

    def above_the_low_exit(self) -> "PromptTree":
        """Of a low pass that has run: the same branches, for the layers that are left."""
        upper = copy.copy(self)
        upper.inputs = replace(self.inputs, exit="high", kv_cache="keep")
        upper.output, upper.resumed = BranchOutputs(), self.output.residuals
        return upper

    def _add(self, question: QuestionInput) -> None:
        prompts, name, type, query = self._prompts, question.name, question.type, question.query
        loc: Location = ("questions", name)
        if type == "text":
            if question.readout:
                self.to_complete[name] = self._branch(prompts.text(query), STATE, loc).tokens
            return
        by_verdict = prompts.spec.head is None
        if question.readout == "joint":
            parts = prompts.joint(query, question.candidates, with_none=type == "choice")
        elif prompts.spec.template == "jeva":
            parts, loc = prompts.jeva_question(type, query, self.inputs.state), ("state",)
        else:
            parts = prompts.verdict_question(query) if by_verdict else prompts.question(type, query)
        parent = STATE if STATE in self.prefix else None
        self.prefix[name,] = self._branch(parts, parent, loc, keep=self.inputs.kv_cache is not None)
        for place, candidate in enumerate(question.candidates if question.readout == "conditioned" else ()):
            parts = prompts.verdict_option(candidate) if by_verdict else prompts.conditioned_option(type, candidate)
            self.leaves[name, place] = self._branch(parts, (name,), ("questions", name, "criteria"))

    def _branch(self, parts: list[Part], parent: Hashable | None, loc: Location, keep: bool = False) -> PromptBranch:
        before = 0 if parent is None else self.prefix[parent].length
        try:
            tokens = self._prompts.tokenize(parts, before)
        except RequestError as error:
            raise error.at(*loc) from None
        return PromptBranch(tokens, parent, before + len(tokens), keep)


def answer_ids(decoder: Decoder, words: Sequence[str]) -> list[int]:
    """The token with which the assistant would begin each word. Raises ValueError if that cannot tell two apart."""
    ids = [int(decoder.tokenize([_lead(decoder) + word]).ids[0]) for word in words]
    if len(set(ids)) < len(ids):
        raise ValueError(f"its tokenizer begins several of the answers {words[0]} to {words[-1]} with the same token")
    return ids


def answer_tokens(decoder: Decoder, text: str) -> list[int]:
    """What the assistant would write, with the token that ends its turn."""
    return decoder.tokenize([_lead(decoder) + text, decoder.assistant_turn[0]]).ids.tolist()


def _lead(decoder: Decoder) -> str:
    ending = decoder.assistant_turn[-1]
    return " " if isinstance(ending, str) and not ending[-1].isspace() else ""
