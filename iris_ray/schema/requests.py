"""From a request as it was sent to one that is checked and keyed by content. No picture is decoded here."""

import binascii
import codecs
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import orjson
from pydantic import ValidationError

from iris_ray.schema import wire
from iris_ray.schema.content import ContentReader
from iris_ray.schema.errors import Location, RequestError
from iris_ray.schema.held import held_picture
from iris_ray.schema.pictures import Picture, picture_from_bytes
from iris_ray.schema.pools import PoolChoice, check_name
from iris_ray.schema.segments import Part, Segment, segment
from iris_ray.schema.settings import Settings

_MAX_PLACEHOLDER_CHARS = 256
_CONTAINERS = (dict, list, tuple)


@dataclass(frozen=True)
class Question:
    type: wire.DecisionType
    instructions: Segment
    options: dict[str, Segment]
    """Name to candidate, as offered. A noul has those of "false" and "true" that it describes; levels are "0", …"""
    legend: dict[str, Any] = field(default_factory=dict)
    pool: PoolChoice | None = None


@dataclass(frozen=True)
class Request:
    model: str | None
    state: Segment
    questions: dict[str, Question]
    effort: wire.Effort
    encoder: wire.Encoder | None
    warnings: list[str]

    def fields(self) -> dict[Location, Segment]:
        fields: dict[Location, Segment] = {("state",): self.state}
        for name, question in self.questions.items():
            fields["questions", name, "instructions"] = question.instructions
            fields |= {("questions", name, "criteria", label): each for label, each in question.options.items()}
        return fields


def parse_json(data: bytes) -> Any:
    try:
        return orjson.loads(data.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise RequestError(f"the body is not valid JSON: {error}", status=400) from None


def parse_request(
    body: Any,
    settings: Settings,
    parts: Mapping[str, bytes] | None = None,
    pictures: Mapping[str, Picture] | None = None,
) -> Request:
    """`parts` are a multipart body's files. `pictures` are assets that a Python caller holds already."""
    sent = _validate(body, settings)
    assets = read_assets(sent.assets, parts, pictures)
    media = {
        f"<image:{index + 1}>": _inline(medium if isinstance(medium, str) else medium.data, ("media", index))
        for index, medium in enumerate(sent.media or ())
    }
    reader = ContentReader(assets | media, settings)
    with at("state"):
        state = () if isinstance(sent.state, (dict, list)) and not sent.state else reader.read(sent.state)
    questions = {
        name: _question(asked, reader, ("questions", name), settings) for name, asked in sent.questions.items()
    }

    added = [_inline(image, ("images", index)) for index, image in enumerate(sent.images or ())]
    added += [picture for name, picture in media.items() if name not in reader.used]
    warnings = [f"Ignored the unknown field {name!r}." for name in _unknown_fields(sent)]
    warnings += unused_assets(assets, reader)
    with at("state"):
        whole_state = segment(*reader.checked((*state, *added)))
    return Request(sent.model, whole_state, questions, sent.effort or "high", sent.encoder, warnings)


def read_assets(
    sent: Mapping[str, wire.Asset] | None, parts: Mapping[str, bytes] | None, held: Mapping[str, Picture] | None
) -> dict[str, Picture]:
    assets = {**(held or {}), **dict(_assets(sent or {}, parts or {}))}
    try:
        misnamed = any(not str.strip(name) or len(name) > _MAX_PLACEHOLDER_CHARS for name in assets)
    except TypeError:
        raise RequestError("a placeholder must be a string", ["assets"]) from None
    if misnamed:
        raise RequestError(f"a placeholder needs 1 to {_MAX_PLACEHOLDER_CHARS} characters, not all blank", ["assets"])
    return assets


def unused_assets(assets: Mapping[str, Picture], reader: ContentReader) -> list[str]:
    unused = sorted(assets.keys() - reader.used)
    return [f"{len(unused)} of the assets occur nowhere in the request, such as {unused[0]!r}."] if unused else []


def check_shape(body: Any, settings: Settings) -> None:
    """Runs before validation, so that an oversized body costs next to nothing."""
    if not isinstance(body, dict):
        raise RequestError("the request must be a JSON object")
    check_size([body.get(name) for name in ("assets", "images", "media")], "pictures", "max_assets", "assets", settings)
    _check_depth(body, settings, settings.max_json_depth, 1)
    if "crops" in body:
        raise RequestError("this release does not cut crops; send each crop as a picture", ["crops"])


def check_size(values: Sequence[Any], what: str, setting: str, field: str, settings: Settings) -> None:
    count = sum(len(value) for value in values if isinstance(value, _CONTAINERS))
    if count > (limit := getattr(settings, setting)):
        raise RequestError(f"{count:,} {what}; the limit is {limit:,} ({setting})", [field], 413)


def _validate(body: Any, settings: Settings) -> wire.SystemOneRequest:
    if isinstance(body, dict) and isinstance(questions := body.get("questions"), dict):
        check_size([questions], "questions", "max_questions", "questions", settings)
        criteria = [asked.get("criteria") for asked in questions.values() if isinstance(asked, dict)]
        check_size(criteria, "options in all", "max_options", "questions", settings)
    check_shape(body, settings)
    try:
        sent = wire.SystemOneRequest.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        loc = first["loc"]
        if first["type"].startswith("union_tag"):
            cause = f"{first['ctx']['tag']!r} is not supported" if "tag" in first["ctx"] else "missing"
            raise RequestError(f"{cause}; use choice, noul, score or text", (*loc, "type")) from None
        # Pydantic puts a question's type into the path, where the request has no such level.
        raise RequestError(first["msg"], loc[:2] + loc[3:] if loc[:1] == ("questions",) else loc) from None
    if not sent.questions:
        raise RequestError("ask at least one question", ["questions"])
    return sent


def check_values(count: int, settings: Settings) -> None:
    if count > (limit := settings.max_json_values):
        raise RequestError(f"the request has more than {limit:,} JSON values (max_json_values)", status=413)


def _check_depth(container: Any, settings: Settings, left: int, count: int) -> int:
    """Also bounds the count of values, and returns it with this container's added."""
    if not left:
        raise RequestError(f"the request is nested more than {settings.max_json_depth} deep (max_json_depth)")
    check_values(count := count + len(container), settings)
    values = container.values() if isinstance(container, dict) else container
    nested = any(issubclass(kind, _CONTAINERS) for kind in set(map(type, values)))
    for value in values if nested else ():
        if isinstance(value, _CONTAINERS):
            count = _check_depth(value, settings, left - 1, count)
    return count


def _assets(sent: Mapping[str, wire.Asset], parts: Mapping[str, bytes]) -> Iterator[tuple[str, Picture]]:
    for name, asset in sent.items():
        if asset.data_base64 is not None and asset.part is None:
            yield name, _inline(asset.data_base64, ("assets", name))
        elif asset.part is None or asset.data_base64 is not None:
            raise RequestError("give exactly one of data_base64 and part", ("assets", name))
        elif asset.part in parts:
            yield name, picture_from_bytes(parts[asset.part], f"assets.{name}")
        else:
            raise RequestError(f"the body has no part named {asset.part!r}", ("assets", name, "part"))


def _inline(text: str, loc: Location) -> Picture:
    if text.startswith("data:"):
        text = text.partition(",")[2]
    try:
        data = binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError:
        raise RequestError(
            "not valid base64; send the picture itself, as URLs and paths are never opened", loc
        ) from None
    return picture_from_bytes(data, ".".join(map(str, loc)))


def _question(asked: wire.WireQuestion, reader: ContentReader, loc: Location, settings: Settings) -> Question:
    with at(*loc, "instructions"):
        instructions = segment(*reader.read(asked.instructions))
    if isinstance(asked, wire.TextQuestion):
        return Question("text", instructions, {})
    loc = (*loc, "criteria")
    if isinstance(asked, wire.NoulQuestion):
        sides = ((name, content) for name, content in asked.criteria or () if content is not None)
        described = {name: content for name, content in sides if not isinstance(content, str) or content}
        return Question("noul", instructions, _options(described, reader, loc, use_names=False))
    if not asked.criteria:
        raise RequestError("offer at least one option", loc)
    if isinstance(asked, wire.ChoiceQuestion):
        if "$pool" in asked.criteria:
            return Question("choice", instructions, {}, pool=_pool(asked.criteria, (*loc, "$pool"), settings))
        return Question("choice", instructions, _options(asked.criteria, reader, loc, asked.use_names))
    levels = {str(number): level for number, level in enumerate(asked.criteria)}
    options = _options(levels, reader, loc, use_names=False)
    return Question("score", instructions, options, {name: _legend(level, name) for name, level in levels.items()})


def _pool(criteria: Mapping[str, Any], loc: Location, settings: Settings) -> PoolChoice:
    if len(criteria) > 1:
        raise RequestError("a question offers either a pool or options, not both", loc)
    try:
        pool = PoolChoice.model_validate(criteria["$pool"])
    except ValidationError as error:
        first = error.errors()[0]
        is_value = first["loc"][:1] == ("filter",) and len(first["loc"]) > 1
        cause = "give a string, number or boolean, or a list of them" if is_value else first["msg"]
        raise RequestError(
            cause if first["loc"] else 'give an object, such as {"name": "shop"}', (*loc, *first["loc"][:2])
        ) from None
    with at(*loc, "name"):
        check_name(pool.name)
    if pool.top_k > settings.max_options:
        raise RequestError(f"the limit is {settings.max_options:,} (max_options)", (*loc, "top_k"))
    return pool


def _options(criteria: Mapping[str, Any], reader: ContentReader, loc: Location, use_names: bool) -> dict[str, Segment]:
    options = {}
    for name, content in criteria.items():
        try:  # Not `at`: a context manager would double the cost of a warm candidate.
            options[name] = held_picture(content) or _option(name, content, reader, use_names)
        except RequestError as error:
            raise error.at(*loc, name) from None
    return options


def _option(name: str, content: Any, reader: ContentReader, use_names: bool) -> Segment:
    parts: tuple[Part, ...] = reader.read(content)
    if not any(parts):
        parts = reader.read(name)
    elif use_names and Picture not in map(type, parts):
        parts = (*reader.read(name), ": ", *parts)
    return segment(*parts)


def _legend(level: Any, name: str) -> Any:
    """A level as the reply repeats it. The SDK takes a string, object or array there, and a picture is none."""
    if isinstance(level, _CONTAINERS):
        return _as_json(level)
    return str(level) if isinstance(level, (str, int, float)) else name


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_json(each) for each in value]
    return value if value is None or isinstance(value, (str, int, float)) else "<picture>"


def _unknown_fields(sent: wire.SystemOneRequest) -> list[str]:
    in_questions = (f"questions.{name}.{key}" for name, q in sent.questions.items() for key in q.model_extra or ())
    return [*(sent.model_extra or ()), *in_questions][:8]


@contextmanager
def at(*loc: str | int) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        raise error.at(*loc) from None
