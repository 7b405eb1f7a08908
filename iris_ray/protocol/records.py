"""A record is a request of one question, with its label. See docs/reference/records.md."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from iris_ray.errors import IrisError, RequestError
from iris_ray.media.pictures import Picture
from iris_ray.media.remote import pictures_at
from iris_ray.media.segments import distinct_pictures
from iris_ray.protocol.requests import Question, Request, parse_request
from iris_ray.protocol.settings import Settings
from iris_ray.storage.uri import AnyPath, beside

QUESTION = "question"
_NOUL_NAMES = {"yes": "true", "true": "true", "no": "false", "false": "false"}
_ROUNDING = 1e-3
_LARGEST = sys.float_info.max


class LabelError(IrisError):
    """A label that its question does not offer. It means that the file was made wrongly, so it is never skipped."""


@dataclass(frozen=True)
class Row:
    """A record as its file holds it."""

    file: AnyPath
    line: int
    fields: Mapping[str, Any] | None
    """None where the line could not be read. `error` then says why."""
    error: str = ""

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Target:
    """A record's label."""

    probabilities: dict[str, float] = field(default_factory=dict)
    """By option name: "true" and "false" for a noul, "0", "1", … for a score. What is short of 1 is null's."""
    any_of: bool = False
    """The names are alternatives: each is right, and they share one summed probability."""
    allow_null: bool = False
    text: str | None = None
    utilities: dict[str, float] | None = None

    @property
    def null_probability(self) -> float:
        left = 1 - sum(self.probabilities.values())
        return left if self.allow_null and left > 1e-9 else 0.0


@dataclass(frozen=True)
class Record:
    id: str
    group: str
    request: Request
    target: Target
    origin: str

    @property
    def question(self) -> Question:
        return self.request.questions[QUESTION]

    @property
    def pictures(self) -> list[Picture]:
        return distinct_pictures([self.request.state, self.question.instructions, *self.question.options.values()])

    def with_options(self, names: list[str]) -> "Record":
        """A choice with only these options, in this order. A right answer that is left out becomes null."""
        question = replace(self.question, options={name: self.question.options[name] for name in names})
        probabilities = {name: p for name, p in self.target.probabilities.items() if name in question.options}
        utilities = self.target.utilities and {n: u for n, u in self.target.utilities.items() if n in question.options}
        if self.target.any_of:
            probabilities = {name: 1 / len(probabilities) for name in probabilities}
        target = replace(
            self.target,
            probabilities=probabilities,
            utilities=utilities,
            allow_null=self.target.allow_null or sum(probabilities.values()) < 1 - 1e-9,
        )
        return replace(self, request=replace(self.request, questions={QUESTION: question}), target=target)


def parse_record(row: Row, settings: Settings, *, crop_margin: float | None) -> Record:
    """Hashes the pictures, and decodes only those that crops are cut from.

    `crop_margin` is as `parse_request`'s. Raises RequestError for a row to skip, and LabelError.
    """
    if (fields := row.fields) is None:
        raise RequestError(row.error)
    for name in (QUESTION, "expected"):
        if name not in fields:
            raise RequestError("missing", [name])
    return _record(row, fields, asset_pictures(row), settings, crop_margin)


def placeholders(row: Row, record: Record) -> dict[str, Picture]:
    """What each of the record's stands for. A screenshot that only its crops show is left out."""
    crops, shown = record.request.crops, {each.digest for each in record.pictures}
    assets = {name: p for name, p in asset_pictures(row).items() if p.digest in shown or name not in crops.screenshots}
    return assets | {name: picture for name, picture in crops.pictures.items() if picture}


def record_with(row: Row, pictures: dict[str, Picture], settings: Settings) -> Record:
    """A row that has been parsed once, with its `placeholders`. No file is opened, and no crop is cut."""
    assert row.fields is not None
    return _record(row, {**row.fields, "crops": None}, pictures, settings, None)


def asset_pictures(row: Row, only: Collection[str] | None = None) -> dict[str, Picture]:
    assets = (row.fields or {}).get("assets") or {}
    if not isinstance(assets, dict) or not all(isinstance(path, str) for path in assets.values()):
        raise RequestError("give an object of placeholders and paths", ["assets"])
    names = [name for name in assets if only is None or name in only]
    return dict(zip(names, pictures_at([beside(row.file, assets[name]) for name in names]), strict=True))


def _record(
    row: Row, fields: Mapping[str, Any], pictures: dict[str, Picture], settings: Settings, crop_margin: float | None
) -> Record:
    request = _record_request(fields, pictures, settings, crop_margin)
    for name, cause in request.crops.errors.items():
        raise RequestError(f"the box {cause}", ["crops", name])
    try:
        target = _target(fields, request.questions[QUESTION])
    except LabelError as error:
        raise LabelError(f"{row.origin}: {error}") from None
    id = str(fields["id"]) if fields.get("id") is not None else f"{row.file.name}:{row.line}"
    group = next(str(each) for each in (fields.get("group"), fields.get("id"), row.origin) if each is not None)
    return Record(id, group, request, target, row.origin)


def check_record(fields: Mapping[str, Any], settings: Settings) -> None:
    """For a record that is yet to be written: opens no picture, and raises RequestError for a bad label too."""
    pictures = {
        name: Picture(name.encode(), None, name) for name in (*fields.get("assets", ()), *fields.get("crops", ()))
    }
    try:
        _target(fields, _record_request({**fields, "crops": None}, pictures, settings, None).questions[QUESTION])
    except LabelError as error:
        raise RequestError(str(error)) from None


def _record_request(
    fields: Mapping[str, Any], pictures: dict[str, Picture], settings: Settings, crop_margin: float | None
) -> Request:
    if isinstance(question := fields[QUESTION], dict) and isinstance(kind := question.get("type"), str):
        question = question | {"type": kind.strip().lower()}
    body = {
        "state": fields.get("state"),
        "questions": {QUESTION: question},
        "crops": fields.get("crops") or None,
    }
    try:
        request = parse_request(body, settings, pictures=pictures, crop_margin=crop_margin)
    except RequestError as error:
        raise error.at(*error.loc[error.loc[:1] == ("questions",) :]) from None
    if request.questions[QUESTION].pool:
        raise RequestError("a record lists its options; it cannot name a pool", [QUESTION, "criteria"])
    return request


def _target(fields: Mapping[str, Any], question: Question) -> Target:
    expected, allow_null = fields["expected"], fields.get("allow_null")
    if question.type == "text":
        if not isinstance(expected, str):
            raise RequestError("a text question expects a string", ["expected"])
        return Target(text=expected)
    if not isinstance(allow_null, bool | None):
        raise RequestError("give true or false", ["allow_null"])
    if isinstance(expected, dict):
        probabilities = _numbers_by_option(expected, question, "expected")
    elif isinstance(expected, list):
        names = dict.fromkeys(_option_name(label, question) for label in expected)
        probabilities = {name: 1 / len(names) for name in names}
    elif question.type == "score" and isinstance(expected, float) and 0 <= expected <= len(question.options) - 1:
        probabilities = {str(int(expected)): 1 - expected % 1, str(int(expected) + 1): expected % 1}
    else:
        probabilities = {} if expected is None else {_option_name(expected, question): 1.0}
    total = sum(probabilities.values())
    if total > 1 + _ROUNDING or min(probabilities.values(), default=0) < 0:
        raise RequestError("probabilities must not be negative, nor sum to more than 1", ["expected"])
    sums_to_one = total >= 1 - _ROUNDING
    if allow_null is None:
        allow_null = question.type == "choice" or not sums_to_one
    if not sums_to_one and not allow_null:
        raise LabelError("the label gives null a share, and allow_null is false")
    probabilities = {name: p / (total if sums_to_one else 1) for name, p in probabilities.items() if p}
    if (utilities := fields.get("utilities")) is not None:
        utilities = _numbers_by_option(utilities, question, "utilities")
    return Target(probabilities, isinstance(expected, list), allow_null, None, utilities)


def _numbers_by_option(given: Any, question: Question, where: str) -> dict[str, float]:
    if not isinstance(given, dict) or not all(
        isinstance(n, int | float) and abs(n) <= _LARGEST for n in given.values()
    ):
        raise RequestError("give an object of names and finite numbers", [where])
    numbers = {_option_name(label, question): float(number) for label, number in given.items()}
    if len(numbers) < len(given):
        raise RequestError("two of the names mean the same answer", [where])
    return numbers


def _option_name(label: Any, question: Question) -> str:
    name = str(label)
    if question.type == "noul":
        if name.lower() not in _NOUL_NAMES:
            raise LabelError(f"the label {label!r} is neither yes nor no")
        return _NOUL_NAMES[name.lower()]
    if name not in question.options:
        offered = ", ".join(map(repr, list(question.options)[:5])) + ", …" * (len(question.options) > 5)
        raise LabelError(f"the label {label!r} is not offered; the options are {offered}")
    return name
