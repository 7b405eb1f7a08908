"""A served request in the form that a recording keeps, and the training record that feedback on it makes."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from blake3 import blake3
from pydantic import BaseModel, ConfigDict, Field

from iris_ray.errors import RequestError
from iris_ray.media.pictures import Picture
from iris_ray.media.segments import PackedParts, Segment, segment, unpack_parts
from iris_ray.protocol.assets import ResolvedCrops, crop_label
from iris_ray.protocol.records import check_record
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.requests import Question, Request
from iris_ray.protocol.settings import Settings


class Feedback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    recording: str = Field(description="The reply's `iris.recording`.")
    question: str | None = Field(None, description="Its name. Needed if the request had several.")
    expected: Any = Field(description="The right answer, as in a record. Null for none of the options.")
    group: str | None = Field(None, max_length=1024, description="Records of one group stay in one split.")


class FeedbackReply(BaseModel):
    recording: str
    question: str


@dataclass
class RecordedRequest:
    id: str
    time: float
    group: str
    """The same for a request that is asked again, at any effort and in any order, until feedback names one."""
    request: dict[str, Any]
    """As the HTTP API takes it, but each asset is the hex of its picture's digest."""
    reply: dict[str, Any]
    labels: dict[str, Any] = field(default_factory=dict)
    """By question: what was expected."""
    listed: dict[str, dict[str, PackedParts]] = field(default_factory=dict)
    """By question and id: the items that a pool's answer listed, as they were then. Some or all may be lacking."""
    item_keys: dict[str, dict[str, str]] = field(default_factory=dict)
    """By question and id: the hex of a listed item's key, even if it is not in `listed`. Some or all may be lacking."""

    def question_named(self, name: str | None) -> str:
        names = list(self.request["questions"])
        if name in names or (name is None and len(names) == 1):
            return names[0] if name is None else name
        raise RequestError(f"name one of the request's questions: {', '.join(map(repr, names))}", ["question"])

    def pool_of(self, question: str) -> str | None:
        criteria = self.request["questions"][question].get("criteria")
        return criteria["$pool"]["name"] if isinstance(criteria, dict) and "$pool" in criteria else None

    def listed_items(self, question: str) -> dict[str, Segment]:
        """Their pictures have no source."""
        return {id: segment(*unpack_parts(parts, id)) for id, parts in self.listed.get(question, {}).items()}

    def has_changed(self, question: str, id: str, content: Segment) -> bool:
        """Whether the item is known to have had other content when it was listed."""
        return self.item_keys.get(question, {}).get(id) not in (None, content.key.hex())

    def question_picture(self) -> str | None:
        """The digest of the first picture in the state or the instructions. For a crop, its screenshot's."""
        text = self.request["state"] + "".join(each["instructions"] for each in self.request["questions"].values())
        names = (f"<{tail.partition('>')[0]}>" for tail in text.split("<")[1:])
        crops, assets = self.request["crops"], self.request["assets"]
        return next(filter(None, (assets.get(crops[each]["asset"] if each in crops else each) for each in names)), None)


def item_digests(item: PackedParts) -> set[str]:
    return {part["picture"] for part in item if isinstance(part, dict)}


def answer_confidence(answer: Mapping[str, Any]) -> float | None:
    """The probability of the answer that was given. None for a text, and where a pool offered nothing."""
    if answer["type"] == "noul":
        return max(answer["noul"], 1 - answer["noul"])
    if not answer.get("probabilities"):
        return None
    if answer["type"] == "score":
        return max(answer["probabilities"].values())
    none = answer["null_probability"]
    # A page that starts at an offset does not list the choice.
    best = answer["probabilities"].get(answer["choice"], answer["confidence"])
    return none if answer["abstained"] else (1 - none) * best


def answer_text(answer: Mapping[str, Any]) -> str:
    match answer["type"]:
        case "choice":
            return "None of these" if answer["abstained"] else answer["choice"]
        case "noul":
            return "Yes" if answer["noul"] >= 0.5 else "No"
        case "score":
            return f"Score {answer['score']:.2f}"
    return answer["text"]


class _ContentWriter:
    """Writes segments as content that reads back to the same keys."""

    def __init__(self, tag: str, crops: ResolvedCrops) -> None:
        self._tag = tag
        self._cuts = {crop_label(name): cut for name, cut in crops.requests.items()}
        self._names: dict[object, str] = {}
        self.assets: dict[str, str] = {}
        self.crops: dict[str, Any] = {}
        self.pictures: dict[bytes, Picture] = {}

    def content(self, content: Segment) -> str:
        return "".join(part if isinstance(part, str) else self._placeholder(part) for part in content.parts)

    def question(self, question: Question) -> dict[str, Any]:
        fields: dict[str, Any] = {"type": question.type, "instructions": self.content(question.instructions)}
        options = {name: self.content(each) for name, each in question.options.items()}
        if question.pool:
            return fields | {"criteria": {"$pool": question.pool.model_dump(exclude_none=True)}}
        if question.type == "choice":  # Any name that counts is in the content by now.
            return fields | {"criteria": options, "use_names": False}
        return fields | ({"criteria": [*options.values()] if question.type == "score" else options} if options else {})

    def _placeholder(self, picture: Picture) -> str:
        cut = self._cuts.get(picture.label)
        if (key := picture.label if cut else picture.digest) not in self._names:
            name = self._names[key] = f"<{self._tag}:{len(self._names)}>"
            if cut:
                self.crops[name] = cut.crop.model_dump(exclude_none=True) | {"asset": self._placeholder(cut.screenshot)}
            else:
                self.assets[name] = picture.digest.hex()
        if not cut and (picture.source or picture.digest not in self.pictures):
            self.pictures[picture.digest] = picture
        return self._names[key]


def to_recorded_request(request: Request, reply: Reply) -> tuple[RecordedRequest, list[Picture]]:
    """Also gives the files that it needs. A crop is kept as its box and its screenshot."""
    id = uuid.uuid4().hex
    writer = _ContentWriter(id[:8], request.crops)
    body = {
        "state": writer.content(request.state),
        "questions": {name: writer.question(question) for name, question in request.questions.items()},
        "effort": request.effort,
        "encoder": request.encoder,
        "assets": writer.assets,
        "crops": writer.crops,
    }
    group = blake3(b"".join(sorted(each.key for each in request.fields().values()))).hexdigest(8)
    return RecordedRequest(id, time.time(), group, body, reply.model_dump()), list(writer.pictures.values())


def expected_names(expected: Any) -> list[str]:
    """The options that a label names."""
    return [] if expected is None else list(map(str, expected if isinstance(expected, (list, dict)) else [expected]))


def to_training_record(
    entry: RecordedRequest, name: str, feedback: Feedback, items: Mapping[str, Segment], settings: Settings
) -> dict[str, Any]:
    """Its assets are digests. `items` stand in for a pool. Raises RequestError for a bad label."""
    question, writer = entry.request["questions"][name], _ContentWriter(entry.id[8:16], ResolvedCrops())
    if entry.pool_of(name):
        if not items:
            raise RequestError("the pool offered no item, so a record needs the id of the right one", ["expected"])
        question = question | {"criteria": {id: writer.content(each) for id, each in items.items()}, "use_names": False}
    criteria = question.get("criteria", ())
    texts = [
        entry.request["state"],
        question["instructions"],
        *(criteria.values() if isinstance(criteria, dict) else criteria),
    ]
    used = {f"<{tail.partition('>')[0]}>" for text in texts for tail in text.split("<")[1:]}
    crops = {each: crop for each, crop in entry.request["crops"].items() if each in used}
    used |= {crop["asset"] for crop in crops.values()}
    record = {
        "id": f"{entry.id}/{name}",
        "group": feedback.group or entry.group,
        "state": entry.request["state"],
        "question": question,
        "assets": {each: digest for each, digest in (entry.request["assets"] | writer.assets).items() if each in used},
        "crops": crops,
        "expected": feedback.expected,
    }
    try:
        check_record(record, settings)
    except RequestError as error:
        raise error.at("expected") from None
    return record
