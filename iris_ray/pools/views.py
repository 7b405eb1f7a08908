"""A product with several photos is stored as one vector for each: its text with that photo, which is called a view.

A model that averages a candidate's pictures would otherwise blur the photo that fits with those that do not.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.media.segments import Segment, segment
from iris_ray.pools.log import (
    PICTURE_PART,
    SCHEMA,
    by_key_and_id,
    contents,
    key_column,
    keys_of,
    pack,
    with_ids,
    without_ids,
)

_COLUMNS = ["id", "key", "content"]
_VIEWS = pa.schema([*map(SCHEMA.field, _COLUMNS), ("item_key", SCHEMA.field("key").type)])
_ROWS_AT_ONCE = 10_000

FindMissing = Callable[[np.ndarray], np.ndarray]
"""Says which of some sorted keys have no stored vector."""


def views_of(content: Segment) -> list[Segment]:
    """Each is the content that the item would have, had it come with that photo alone."""
    parts = content.parts
    places = [place for place, part in enumerate(parts) if not isinstance(part, str)]
    if len(places) < 2:
        return [content]
    texts = {
        place: part
        for place, part in enumerate(parts)
        if isinstance(part, str) and (any(map(str.isalnum, part)) or not places[0] < place < places[-1])
    }
    views = (segment(*(parts[place] for place in sorted([*texts, shown]))) for shown in places)
    return list({view.key: view for view in views}.values())


def view_rows(
    items: pa.Table, known: pa.Table | None = None, find_missing: FindMissing | None = None
) -> pa.Table | None:
    """The `id`, `key` and `content` of each view, with its item's `row` and `item_key`, in a log's order.

    None if no item has several photos. It reuses the `known` result for an earlier version. With `find_missing`, an
    item that has a vector as a whole and lacks a view's stays whole, as a format 1 pool has only the former.
    """
    if not (has_several_N := _have_several_photos(items).to_numpy()).any():
        return None
    whole = items.select(_COLUMNS).append_column("item_key", items["key"])
    several, views = whole.filter(has_several_N), _VIEWS.empty_table()
    if known:
        views = known.filter(pc.not_equal(known["key"], known["item_key"])).select(_VIEWS.names)
        item_V = pc.index_in(views["id"], several["id"].combine_chunks())
        views = views.filter(pc.equal(views["item_key"], several["key"].take(item_V)))
    fresh = pa.concat_tables([_VIEWS.empty_table(), *_split(without_ids(several, views["id"]))])
    if find_missing and len(fresh):
        lacking = fresh.filter(are_missing(fresh, find_missing))
        unsplit = with_ids(several, lacking["id"])
        fresh = without_ids(fresh, unsplit.filter(~are_missing(unsplit, find_missing))["id"])
    views = pa.concat_tables([views, fresh])
    views = by_key_and_id(pa.concat_tables([without_ids(whole, views["id"]).cast(_VIEWS), views]))
    return views.append_column("row", pc.index_in(views["id"], items["id"].combine_chunks())).combine_chunks()


def all_keys(rows: pa.Table) -> np.ndarray:
    """Those that any model may have stored for these rows, distinct and sorted."""
    several = rows.filter(_have_several_photos(rows))
    return keys_of(pa.concat_tables([each.select(["key"]) for each in (rows, *_split(several))]))


def count_unsplit(views: pa.Table) -> int:
    """The items that `view_rows` left whole."""
    return pc.sum(_have_several_photos(views)).as_py()


def _split(items: pa.Table) -> Iterator[pa.Table]:
    for rows in (items.slice(start, _ROWS_AT_ONCE) for start in range(0, len(items), _ROWS_AT_ONCE)):
        views = [
            {"id": id, "key": view.key, "content": pack(view), "item_key": content.key}
            for id, content in zip(rows["id"].to_pylist(), contents(rows), strict=True)
            for view in views_of(content)
        ]
        yield pa.Table.from_pylist(views, _VIEWS)


def _have_several_photos(rows: pa.Table) -> pa.ChunkedArray:
    return pc.greater(pc.count_substring(rows["content"], PICTURE_PART), 1)


def are_missing(rows: pa.Table, find_missing: FindMissing) -> np.ndarray:
    keys_K, key_N = np.unique(key_column(rows), return_inverse=True)
    return find_missing(keys_K)[key_N]
