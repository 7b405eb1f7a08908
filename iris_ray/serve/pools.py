"""The routes that read and change pools."""

import mimetypes
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from iris_ray.engine.messages import Workers
from iris_ray.engine.pools import upsert
from iris_ray.errors import RequestError, at
from iris_ray.media.pictures import suffix_of
from iris_ray.models.spec import ModelInfo
from iris_ray.pools.manager import PoolManager
from iris_ray.protocol.pool_requests import parse_delete, parse_item_query, parse_update, parse_upsert
from iris_ray.protocol.pools import (
    PAGE_ITEMS,
    DeleteItemsReply,
    DeleteReply,
    ItemPage,
    PoolList,
    StoredItem,
    UpdateReply,
    UpsertReply,
)
from iris_ray.protocol.requests import parse_json
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve import openapi
from iris_ray.serve.admission import AdmissionControl, with_retries

# An SVG can hold a script, which must not run as this server's page.
_PICTURE_HEADERS = {
    "Cache-Control": "private, max-age=31536000, immutable",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox",
    "X-Content-Type-Options": "nosniff",
}


def pool_routes(info: ModelInfo, workers: Workers, settings: ServerSettings, admission: AdmissionControl) -> APIRouter:
    routes = APIRouter(prefix="/v1/pools", dependencies=[Depends(admission.authorise)])
    errors = openapi.error_responses(401, 404, 422, 429, 503)

    @routes.get("", responses=openapi.error_responses(401, 429, 503))
    @admission.admitted("pools")
    async def list_pools() -> PoolList:
        """The pools in the store."""
        return PoolList(pools=await with_retries(lambda: workers.on_pools(PoolManager.describe)))

    @routes.put("/{name}/items", **openapi.UPSERT)
    @admission.admitted("upsert")
    async def upsert_items(name: str, http: Request) -> UpsertReply:
        """Adds or replaces all of the items or none, and creates the pool if need be. 200 means stored."""
        (items, warnings), _ = await admission.read_body(http, partial(parse_upsert, crop_margin=info.spec.crop_margin))
        change = partial(upsert, name, items, warnings, info, settings=settings)
        done = await with_retries(partial(admission.executor.run_coroutine, change, workers))
        admission.metrics.count_candidates(done.iris)
        return done

    @routes.get("/{name}/items", responses=openapi.error_responses(400, 401, 404, 413, 422, 429, 503))
    @admission.admitted("items")
    async def list_items(
        name: str,
        http: Request,
        limit: Annotated[int, Query(ge=0)] = PAGE_ITEMS,
        after: Annotated[str, Query(description="The `next` of the page before.")] = "",
        filter: Annotated[str, Query(description="A filter, as JSON.")] = "",
    ) -> ItemPage:
        """A page of the items that pass the filter, and their count."""
        if unknown := sorted(http.query_params.keys() - {"limit", "after", "filter"}):
            raise RequestError(f"there is no parameter {unknown[0][:100]!r}; use limit, after and filter")
        with at("filter"):
            given = parse_json(filter.encode(), "the filter") if filter else None
        query = parse_item_query({"limit": limit, "after": after, "filter": given}, settings)
        return await with_retries(lambda: workers.on_pools(PoolManager.list_items, name, query))

    @routes.get("/{name}/items/{id:path}", responses=errors)
    @admission.admitted("items")
    async def get_item(name: str, id: str) -> StoredItem:
        """One item."""
        return await with_retries(lambda: workers.on_pools(PoolManager.get_item, name, id))

    @routes.get("/{name}/pictures/{digest}", response_class=Response, responses=errors | openapi.PICTURE)
    @admission.admitted("pictures")
    async def get_picture(name: str, digest: str) -> Response:
        """The file of one of an item's `pictures`."""
        data = await with_retries(lambda: workers.on_pools(PoolManager.get_picture, name, digest))
        suffix = await admission.executor.call(partial(suffix_of, data, settings.max_picture_pixels))
        media_type = mimetypes.types_map.get(suffix) or f"image/{suffix[1:]}"
        return Response(data, media_type=media_type, headers=_PICTURE_HEADERS)

    @routes.patch("/{name}/items", **openapi.UPDATE)
    @admission.admitted("update")
    async def update_items(name: str, http: Request) -> UpdateReply:
        """Changes some columns of all of the items or of none. It encodes nothing."""
        changes, _ = await admission.read_body(http, lambda body, *_, **__: parse_update(body, settings))
        return await with_retries(lambda: workers.on_pools(PoolManager.update_items, name, changes))

    @routes.post("/{name}/delete", **openapi.DELETE)
    @admission.admitted("delete")
    async def delete_items(name: str, http: Request) -> DeleteItemsReply:
        """Removes the items that have these ids, or that pass a filter."""
        request, _ = await admission.read_body(http, lambda body, *_, **__: parse_delete(body, settings))
        return await workers.on_pools(PoolManager.delete_items, name, request)

    @routes.delete("/{name}/items/{id:path}", responses=errors)
    @admission.admitted("delete")
    async def delete_item(name: str, id: str) -> DeleteReply:
        """Removes one item."""
        await workers.on_pools(PoolManager.remove_item, name, id)
        return DeleteReply(deleted=id)

    @routes.delete("/{name}", responses=errors)
    @admission.admitted("delete")
    async def delete_pool(name: str) -> DeleteReply:
        """Removes a pool with its pictures and vectors."""
        await workers.on_pools(PoolManager.remove, name)
        return DeleteReply(deleted=name)

    return routes
