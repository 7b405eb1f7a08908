"""The reply, the same over HTTP, in Python and from `decide --json`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from iris_ray.protocol.wire import Exit


class ListedItem(BaseModel):
    text: str
    meta: dict[str, Any] = Field(description="Its columns.")


class ChoiceAnswer(BaseModel):
    type: Literal["choice"] = "choice"
    choice: str = Field(
        description="The likeliest option. An offered name also when `abstained`, unless no item of a pool is left."
    )
    probabilities: dict[str, float] = Field(
        description="Given that some option applies. Best first. A pool lists its top k."
    )
    confidence: float
    null_probability: float = Field(description="The probability that none of the options applies.")
    abstained: bool
    ties: list[str] = Field(description="The other names whose content is identical to the winner's.")
    remaining_probability: float | None = Field(
        default=None,
        description="For a pool: the share of the items that are not listed.",
        exclude_if=lambda p: p is None,
    )
    items: dict[str, ListedItem] | None = Field(
        default=None, description="For a pool: those in `probabilities`.", exclude_if=lambda items: items is None
    )
    effort: Exit


class NoulAnswer(BaseModel):
    type: Literal["noul"] = "noul"
    noul: float = Field(description="The probability of yes.")
    effort: Exit


class ScoreAnswer(BaseModel):
    type: Literal["score"] = "score"
    score: float = Field(description="The expected level.")
    legend: dict[str, Any]
    probabilities: dict[str, float]
    confidence: float
    effort: Exit


class TextAnswer(BaseModel):
    type: Literal["text"] = "text"
    text: str
    effort: Exit


Answer = ChoiceAnswer | NoulAnswer | ScoreAnswer | TextAnswer


class Usage(BaseModel):
    input_tokens: int = Field(description="Tokens of the state and the distinct candidates, encoded or reused.")
    output_tokens: int


class Details(BaseModel):
    encoded: int = Field(description="Distinct candidates that this request encoded.")
    reused: int = Field(description="Distinct candidates found in memory.")
    timings_ms: dict[str, float]
    warnings: list[str]
    recording: str | None = Field(
        default=None, description="Where the server records: the id for feedback.", exclude_if=lambda id: id is None
    )


class Reply(BaseModel):
    model: str
    answers: dict[str, Annotated[Answer, Field(discriminator="type")]]
    usage: Usage
    iris: Details
