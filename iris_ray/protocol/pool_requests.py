"""Parses the requests that read or change a pool's items."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from iris_ray.errors import RequestError, at
from iris_ray.media.cache import PictureCache
from iris_ray.media.pictures import Picture
from iris_ray.media.segments import segment
from iris_ray.protocol.assets import AssetReader, asset_warnings, read_crops
from iris_ray.protocol.content import ContentReader
from iris_ray.protocol.filters import Filter, check_filter
from iris_ray.protocol.pools import (
    ColumnChange,
    DeleteRequest,
    ItemQuery,
    Meta,
    PoolItem,
    UpdateRequest,
    UpsertRequest,
    as_typed_meta,
    check_id,
)
from iris_ray.protocol.requests import check_count, check_filter_values, check_shape, none_if_empty, request_error
from iris_ray.protocol.settings import Settings

MAX_LISTED_VALUES = 1000

Body = TypeVar("Body", bound=BaseModel)


def parse_upsert(
    body: Any,
    settings: Settings,
    parts: Mapping[str, bytes] | None = None,
    pictures: Mapping[str, Picture] | None = None,
    cache: PictureCache | None = None,
    *,
    crop_margin: float | None,
) -> tuple[list[PoolItem], list[str]]:
    """The items, and warnings. The arguments are as `parse_request`'s."""
    raw, cache = _validate(UpsertRequest, body, settings), cache or PictureCache(0)
    assets = AssetReader(parts, settings, cache).read(raw.assets, pictures)
    crops = read_crops(raw.crops, assets, settings, cache, crop_margin)
    reader = ContentReader({**assets, **crops.pictures}, settings)
    items = []
    for id, item in raw.items.items():
        with at("items", id[:100]):
            content, meta = segment(*reader.read(none_if_empty(item.content))), _meta(item.meta, settings)
            is_id_only = not content.parts
            items.append(PoolItem(check_id(id), segment(id) if is_id_only else content, meta, is_id_only))
    return items, asset_warnings(assets, crops, reader.used)


def parse_update(body: Any, settings: Settings) -> dict[str, ColumnChange]:
    changes = {}
    for id, item in _validate(UpdateRequest, body, settings).items.items():
        with at("items", id[:100]):
            changes[check_id(id)] = ColumnChange(frozenset(item.meta), _meta(item.meta, settings))
    return changes


def parse_delete(body: Any, settings: Settings) -> DeleteRequest:
    request = _validate(DeleteRequest, body, settings)
    if (request.ids is None) == (request.filter is None):
        raise RequestError("give either ids or a filter")
    if request.ids is not None:
        with at("ids"):
            return DeleteRequest(ids=[*map(check_id, request.ids)], filter=None)
    if not request.filter:
        raise RequestError("an empty filter would delete every item; to do that, delete the pool", ["filter"])
    return DeleteRequest(filter=_checked_filter(request.filter, settings))


def parse_item_query(query: Mapping[str, Any], settings: Settings) -> ItemQuery:
    parsed = _validate(ItemQuery, {name: each for name, each in query.items() if each is not None}, settings)
    if parsed.limit > settings.max_options:
        raise RequestError(f"the limit is {settings.max_options:,} (max_options)", ["limit"])
    with at("after"):
        after = check_id(parsed.after) if parsed.after else None
    return ItemQuery(limit=parsed.limit, after=after, filter=_checked_filter(parsed.filter or {}, settings))


def _meta(columns: Mapping[str, Any] | None, settings: Settings) -> Meta:
    """Every answer that lists the item repeats its columns."""
    if (count := sum(len(each) for each in (columns or {}).values() if isinstance(each, list))) > MAX_LISTED_VALUES:
        raise RequestError(f"{count:,} values in lists; an item may have {MAX_LISTED_VALUES:,}", status=413)
    meta = as_typed_meta(columns)
    if sum(len(name) + len(text) for name, text, _ in meta) > (limit := settings.max_text_chars):
        raise RequestError(f"the columns have more than {limit:,} characters (max_text_chars)", status=413)
    return meta


def _checked_filter(filter: Filter, settings: Settings) -> Filter:
    check_filter_values([filter], "filter", settings)
    return check_filter(filter)


def _validate(model: type[Body], body: Any, settings: Settings) -> Body:
    for field in ("items", "ids") if isinstance(body, dict) else ():
        check_count([body.get(field)], field, "max_options", field, settings)
    check_shape(body, settings)
    try:
        return model.model_validate(body)
    except ValidationError as error:
        raise request_error(error) from None
