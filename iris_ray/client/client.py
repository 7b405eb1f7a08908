"""The clients of the HTTP API. Each route is written once, in `_Routes`, for both."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload
from urllib.parse import quote

import httpx
import orjson

from iris_ray.client.connection import Connection, as_json
from iris_ray.client.steps import StepsTo, run_async, run_sync
from iris_ray.errors import IrisError
from iris_ray.protocol.filters import Filter
from iris_ray.protocol.pools import (
    PAGE_ITEMS,
    DeleteItemsReply,
    ItemPage,
    PoolInfo,
    PoolList,
    StoredItem,
    UpdateReply,
    UpsertReply,
    check_digest,
    check_id,
    check_name,
)
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.rerank import RerankReply
from iris_ray.protocol.wire import Effort, EncoderName, Reads

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _route(Generic[Arguments, Result]):
    """Makes a method's steps a plain method of `Client` and a coroutine method of `AsyncClient`."""

    def __init__(self, steps: Callable[Concatenate[Any, Arguments], StepsTo[Result]]) -> None:
        @wraps(steps)
        def blocking(client: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            return run_sync(steps(client, *args, **kwargs))

        @wraps(steps)
        async def awaited(client: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            return await run_async(steps(client, *args, **kwargs), client._worker)

        self._blocking, self._awaited = blocking, awaited

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[Arguments, Result]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return (self._awaited if issubclass(owner, AsyncClient) else self._blocking).__get__(client, owner)


class _Routes(Connection):
    _served: dict[str, Any] | None = None

    @_route
    def _reads(self) -> StepsTo[Reads]:
        served = self._served or orjson.loads((yield from self._request("GET", "v1/models")))["models"][0]
        self._served = served
        return served.get("reads", "both")

    @_route
    def system_one(
        self,
        state: Any,
        questions: Mapping[str, Mapping[str, Any]],
        *,
        assets: Mapping[str, Any] | None = None,
        crops: Mapping[str, Mapping[str, Any]] | None = None,
        effort: Effort | None = None,
        encoder: EncoderName | None = None,
    ) -> StepsTo[Reply]:
        """A `Path`, bytes or a Pillow image is a picture wherever it stands in content; a string is always text."""
        body = {"state": state, "questions": questions, "effort": effort, "encoder": encoder}
        content = yield from self._request_with_pictures("POST", "v1/systemone", body, assets, crops)
        reply = Reply.model_validate_json(content)
        if (served := self._served) and served["name"] != reply.model:
            self._served = None
        return reply

    @_route
    def rerank(
        self,
        query: Any,
        documents: Sequence[Any],
        *,
        top_n: int | None = None,
        rank_fields: Sequence[str] | None = None,
        max_tokens_per_doc: int | None = None,
        effort: Effort | None = None,
    ) -> StepsTo[RerankReply]:
        """Ranks texts, pictures, or dicts with `text` and `image`, by their relevance to the query."""
        body = {"query": query, "documents": documents, "top_n": top_n, "rank_fields": rank_fields}
        body |= {"max_tokens_per_doc": max_tokens_per_doc, "effort": effort}
        return RerankReply.model_validate_json((yield from self._request_with_pictures("POST", "v1/rerank", body)))

    @_route
    def feedback(
        self, reply: Reply | str, expected: Any, *, question: str | None = None, group: str | None = None
    ) -> StepsTo[None]:
        """Attaches the right answer to a reply, or to its `iris.recording`. None means none of the options."""
        body = {"recording": _recording_id(reply), "question": question, "expected": expected, "group": group}
        yield from self._request("POST", "v1/feedback", body)

    @_route
    def withdraw_feedback(self, reply: Reply | str, *, question: str | None = None) -> StepsTo[None]:
        path = f"v1/feedback/{_path_segment(_recording_id(reply))}"
        yield from self._request("DELETE", path, params={"question": question})

    @_route
    def upsert(
        self,
        pool: str,
        items: Mapping[str, Mapping[str, Any]],
        *,
        assets: Mapping[str, Any] | None = None,
        crops: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> StepsTo[UpsertReply]:
        """Adds or replaces items, each with `content` and perhaps `meta`. Creates the pool if need be."""
        path = f"v1/pools/{check_name(pool)}/items"
        content = yield from self._request_with_pictures("PUT", path, {"items": items}, assets, crops)
        return UpsertReply.model_validate_json(content)

    @_route
    def list_items(
        self, pool: str, *, filter: Filter | None = None, limit: int = PAGE_ITEMS, after: str | None = None
    ) -> StepsTo[ItemPage]:
        """In the order of their ids. A page's `next` is the `after` of the one that follows."""
        return (yield from self._page(pool, filter, limit, after))

    @_route
    def count_items(self, pool: str, *, filter: Filter | None = None) -> StepsTo[int]:
        return (yield from self._page(pool, filter, 0, None)).count

    def _page(self, pool: str, filter: Filter | None, limit: int, after: str | None) -> StepsTo[ItemPage]:
        params = {"limit": limit, "after": after, "filter": None if filter is None else as_json(filter).decode()}
        content = yield from self._request("GET", f"v1/pools/{check_name(pool)}/items", params=params)
        return ItemPage.model_validate_json(content)

    @_route
    def get_item(self, pool: str, id: str) -> StepsTo[StoredItem]:
        return StoredItem.model_validate_json((yield from self._request("GET", _item_path(pool, id))))

    @_route
    def get_picture(self, pool: str, digest: str) -> StepsTo[bytes]:
        """The file of one of an item's `pictures`."""
        return (yield from self._request("GET", f"v1/pools/{check_name(pool)}/pictures/{check_digest(digest)}"))

    @_route
    def update_items(self, pool: str, items: Mapping[str, Mapping[str, Any]]) -> StepsTo[UpdateReply]:
        """Changes the columns in each item's `meta`, and nothing else. None removes a column."""
        content = yield from self._request("PATCH", f"v1/pools/{check_name(pool)}/items", {"items": items})
        return UpdateReply.model_validate_json(content)

    @_route
    def delete_items(
        self, pool: str, *, ids: Sequence[str] | None = None, filter: Filter | None = None
    ) -> StepsTo[DeleteItemsReply]:
        """Give one of the two. An id that the pool lacks is no error."""
        content = yield from self._request(
            "POST", f"v1/pools/{check_name(pool)}/delete", {"ids": ids, "filter": filter}
        )
        return DeleteItemsReply.model_validate_json(content)

    @_route
    def delete_item(self, pool: str, id: str) -> StepsTo[None]:
        yield from self._request("DELETE", _item_path(pool, id))

    @_route
    def delete_pool(self, pool: str) -> StepsTo[None]:
        yield from self._request("DELETE", f"v1/pools/{check_name(pool)}")

    @_route
    def pools(self) -> StepsTo[list[PoolInfo]]:
        return PoolList.model_validate_json((yield from self._request("GET", "v1/pools"))).pools


class Client(_Routes):
    """Has the methods of `Iris`, answered by a server. Threads may share it.

    A request that the server refuses raises RequestError, and any other failure IrisError.
    """

    _http_class, _sleep = httpx.Client, staticmethod(time.sleep)

    @property
    def reads(self) -> Reads:
        """Asks the server once, and again after a reply from another model."""
        return self._reads()

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Routes):
    """`Client` for asyncio: await each method, and `reads`. The tasks of one event loop may share it."""

    _http_class, _sleep = httpx.AsyncClient, staticmethod(asyncio.sleep)

    @cached_property
    def _worker(self) -> ThreadPoolExecutor:
        """Reads and hashes pictures off the event loop. One thread, as two cannot load one Pillow image at once."""
        return ThreadPoolExecutor(1)

    @property
    def reads(self) -> Coroutine[Any, Any, Reads]:
        return self._reads()

    async def close(self) -> None:
        await self._http.aclose()
        self._worker.shutdown(wait=False)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _recording_id(reply: Reply | str) -> str:
    if not (id := reply if isinstance(reply, str) else reply.iris.recording):
        raise IrisError("this reply was not recorded; see its warnings, or start the server with --record DIR")
    return id


def _item_path(pool: str, id: str) -> str:
    return f"v1/pools/{check_name(pool)}/items/{_path_segment(check_id(id))}"


def _path_segment(id: str) -> str:
    """An id such as ".." must not be read as a step in the path."""
    return quote(id, "").replace(".", "%2E")
