"""Parses the body of a request into one that is checked and keyed by content."""

import codecs
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from iris_ray.errors import Location, RequestError, at, invalid_field
from iris_ray.media.cache import PictureCache, picture_segment
from iris_ray.media.pictures import Picture
from iris_ray.media.segments import Part, Segment, segment
from iris_ray.protocol import wire
from iris_ray.protocol.assets import AssetReader, ResolvedCrops, asset_warnings, read_crops
from iris_ray.protocol.content import ContentReader
from iris_ray.protocol.filters import NOT_A_VALUE, check_filter, count_values
from iris_ray.protocol.json_text import loads
from iris_ray.protocol.pools import PoolChoice, check_name
from iris_ray.protocol.settings import Settings

_CROPS = TypeAdapter(dict[str, wire.Crop] | None)
_CONTAINERS = (dict, list, tuple)

Model = TypeVar("Model", bound=BaseModel)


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
    encoder: wire.EncoderName | None
    warnings: list[str]
    crops: ResolvedCrops = field(default_factory=ResolvedCrops)

    def fields(self) -> dict[Location, Segment]:
        """All of its content, by its path in the body."""
        fields: dict[Location, Segment] = {("state",): self.state}
        for name, question in self.questions.items():
            fields["questions", name, "instructions"] = question.instructions
            fields |= {("questions", name, "criteria", label): each for label, each in question.options.items()}
        return fields


def parse_json(data: bytes, what: str = "the body") -> Any:
    try:
        return loads(data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            raise RequestError("the request is nested too deep (max_json_depth)") from None
        if b'"crops"' in data:  # Python writes a box that is not finite as NaN or Infinity. It deserves its name.
            with suppress(ValueError, RecursionError, AttributeError):
                _check_crops(json.loads(data).get("crops"))
        raise RequestError(f"{what} is not valid JSON: {error}", status=400) from None


def parse_request(
    body: Any,
    settings: Settings,
    parts: Mapping[str, bytes] | None = None,
    pictures: Mapping[str, Picture] | None = None,
    cache: PictureCache | None = None,
    *,
    crop_margin: float | None,
) -> Request:
    """`parts` are a multipart body's files. `pictures` are assets that a Python caller holds already.

    `crop_margin` is the model's `spec.crop_margin`, for the crops that give none. It has no default, since a model
    must see crops as it did in training.
    """
    raw, cache = _validate_request(body, settings), cache or PictureCache(0)
    uploads = AssetReader(parts, settings, cache)
    assets = uploads.read(raw.assets, pictures)
    media = {
        f"<image:{index + 1}>": uploads.from_base64(each if isinstance(each, str) else each.data, ("media", index))
        for index, each in enumerate(raw.media or ())
    }
    crops = read_crops(raw.crops, assets | media, settings, cache, crop_margin)
    reader = ContentReader({**assets, **media, **crops.pictures}, settings)
    with at("state"):
        state = reader.read(none_if_empty(raw.state))
    questions = {name: _question(each, reader, ("questions", name), settings) for name, each in raw.questions.items()}
    questions = {name: replace(q, instructions=cache.with_files(q.instructions)) for name, q in questions.items()}

    appended = [uploads.from_base64(image, ("images", index)) for index, image in enumerate(raw.images or ())]
    placed = reader.used | crops.screenshots if media else set()
    appended += [picture for name, picture in media.items() if name not in placed]
    with at("state"):
        whole_state = cache.with_files(segment(*reader.checked((*state, *appended))))
    warnings = _unknown_field_warnings(raw) + asset_warnings(assets, crops, reader.used)
    return Request(raw.model, whole_state, questions, raw.effort or "high", raw.encoder, warnings, crops)


def check_shape(body: Any, settings: Settings) -> None:
    """Runs before validation, so that an oversized body costs next to nothing."""
    if not isinstance(body, dict):
        raise RequestError("the request must be a JSON object")
    pictures = [body.get(name) for name in ("assets", "crops", "images", "media")]
    check_count(pictures, "pictures", "max_assets", "assets", settings)
    _check_depth(body, settings, settings.max_json_depth, 1)


def validated(model: type[Model], value: Any) -> Model:
    """Raises RequestError for the first field that is refused."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise invalid_field(error) from None


def check_values(count: int, settings: Settings) -> None:
    if count > (limit := settings.max_json_values):
        raise RequestError(f"the request has more than {limit:,} JSON values (max_json_values)", status=413)


def check_filter_values(filters: Sequence[Any], field: str, settings: Settings) -> None:
    _check_limit(
        sum(map(count_values, filter(None, filters))), "values in filters", "max_filter_values", field, settings
    )


def check_count(containers: Sequence[Any], what: str, setting: str, field: str, settings: Settings) -> None:
    _check_limit(sum(len(each) for each in containers if isinstance(each, _CONTAINERS)), what, setting, field, settings)


def _check_limit(count: int, what: str, setting: str, field: str, settings: Settings) -> None:
    if count > (limit := getattr(settings, setting)):
        raise RequestError(f"{count:,} {what}; the limit is {limit:,} ({setting})", [field], 413)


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


def _validate_request(body: Any, settings: Settings) -> wire.SystemOneRequest:
    criteria = []
    if isinstance(body, dict) and isinstance(questions := body.get("questions"), dict):
        check_count([questions], "questions", "max_questions", "questions", settings)
        criteria = [each.get("criteria") for each in questions.values() if isinstance(each, dict)]
        check_count(criteria, "options in all", "max_options", "questions", settings)
    check_shape(body, settings)
    pools = (each.get("$pool") for each in criteria if isinstance(each, dict))
    check_filter_values([each.get("filter") for each in pools if isinstance(each, dict)], "questions", settings)
    try:
        raw = wire.SystemOneRequest.model_validate(body)
    except ValidationError as error:
        loc = (first := error.errors()[0])["loc"]
        if first["type"].startswith("union_tag"):
            cause = f"{first['ctx']['tag']!r} is not supported" if "tag" in first["ctx"] else "missing"
            raise RequestError(f"{cause}; use choice, noul, score or text", (*loc, "type")) from None
        # Pydantic puts a question's type into the path, where the request has no such level.
        raise request_error(error).at(*(loc[:2] + loc[3:] if loc[:1] == ("questions",) else loc)) from None
    if not raw.questions:
        raise RequestError("ask at least one question", ["questions"])
    return raw


def _check_crops(crops: Any) -> None:
    try:
        _CROPS.validate_python(crops)
    except ValidationError as error:
        raise request_error(error, "crops") from None


def request_error(error: ValidationError, *parent: str | int) -> RequestError:
    """Of a box or a union, pydantic tells only what is wrong with one member."""
    found = invalid_field(error, *parent)
    match found.loc:
        case ("crops", _, "box", *_):
            return RequestError("give four finite numbers: x, y, width and height", found.loc)
        case ("items", _, "meta", _, *_):
            return RequestError(NOT_A_VALUE, found.loc[:4])
        case ("filter",) | ("questions", _, "criteria", "$pool", "filter"):
            return RequestError('a filter is an object, such as {"price": {"$lt": 3}}', found.loc)
        case ("questions", _, "criteria", "$pool"):
            return RequestError('give an object, such as {"name": "shop"}', found.loc)
    return found


def _unknown_field_warnings(raw: wire.SystemOneRequest) -> list[str]:
    in_questions = (f"questions.{name}.{key}" for name, q in raw.questions.items() for key in q.model_extra or ())
    return [f"Ignored the unknown field {name!r}." for name in [*(raw.model_extra or ()), *in_questions][:8]]


def none_if_empty(content: Any) -> Any:
    """An empty object or array would otherwise read as its brackets."""
    return None if isinstance(content, (dict, list)) and not content else content


def _question(raw: wire.WireQuestion, reader: ContentReader, loc: Location, settings: Settings) -> Question:
    with at(*loc, "instructions"):
        instructions = segment(*reader.read(raw.instructions))
    if isinstance(raw, wire.TextQuestion):
        return Question("text", instructions, {})
    loc = (*loc, "criteria")
    if isinstance(raw, wire.NoulQuestion):
        sides = ((name, content) for name, content in raw.criteria or () if content is not None)
        described = {name: content for name, content in sides if not isinstance(content, str) or content}
        return Question("noul", instructions, _options(described, reader, loc, use_names=False))
    if not raw.criteria:
        raise RequestError("offer at least one option", loc)
    if isinstance(raw, wire.ChoiceQuestion):
        if "$pool" in raw.criteria:
            return Question("choice", instructions, {}, pool=_pool(raw.criteria, (*loc, "$pool"), settings))
        return Question("choice", instructions, _options(raw.criteria, reader, loc, raw.use_names))
    levels = {str(number): level for number, level in enumerate(raw.criteria)}
    options = _options(levels, reader, loc, use_names=False)
    return Question("score", instructions, options, {name: _legend(level, name) for name, level in levels.items()})


def _pool(criteria: Mapping[str, Any], loc: Location, settings: Settings) -> PoolChoice:
    if len(criteria) > 1:
        raise RequestError("a question offers either a pool or options, not both", loc)
    try:
        pool = PoolChoice.model_validate(criteria["$pool"])
    except ValidationError as error:
        raise request_error(error, *loc) from None
    with at(*loc, "name"):
        check_name(pool.name)
    if pool.top_k > settings.max_options:
        raise RequestError(f"the limit is {settings.max_options:,} (max_options)", (*loc, "top_k"))
    if pool.offset + pool.top_k > settings.max_options:
        raise RequestError(f"with top_k, the limit is {settings.max_options:,} (max_options)", (*loc, "offset"))
    return pool.model_copy(update={"filter": check_filter(pool.filter, (*loc, "filter"))}) if pool.filter else pool


def _options(criteria: Mapping[str, Any], reader: ContentReader, loc: Location, use_names: bool) -> dict[str, Segment]:
    options = {}
    for name, content in criteria.items():
        try:  # Not `at`: a context manager would double the cost of a warm candidate.
            options[name] = picture_segment(content) or _option(name, content, reader, use_names)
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
