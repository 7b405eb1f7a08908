"""What every route that does work shares: the API key, admission, retries and refusals."""

import asyncio
import logging
import secrets
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Annotated, ParamSpec, TypeVar

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from iris_ray.errors import MissingPicturesError, ModelError, RequestError, StoreError
from iris_ray.media.cache import PictureCache
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve import bodies
from iris_ray.serve.executor import RequestExecutor
from iris_ray.serve.metrics import Metrics

RETRY_AFTER = {"Retry-After": "1"}
REQUEST_ID = "x-typesafe-request-id"
_SMALL_BODY_BYTES = 2**16
_TRIES = 3

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Handler = Callable[Arguments, Awaitable[BaseModel | Response]]

logger = logging.getLogger(__name__)


class UnavailableError(Exception):
    """A part of the application is restarting. The same request may succeed soon."""


class InterruptedWorkError(UnavailableError):
    """A replica was lost in the middle of this request. Another may be there already."""


class ModelMismatchError(ModelError):
    """A replica's answer to a gateway that was bound with another model."""

    def __init__(self, message: str = "the model is being changed") -> None:
        super().__init__(message)


class AdmissionControl:
    """Bounds the requests that one gateway runs at once, and drains them when it stops."""

    def __init__(self, settings: ServerSettings, metrics: Metrics) -> None:
        self._settings, self.metrics = settings, metrics
        self._picture_cache = PictureCache(settings.cache_bytes)
        self.executor = RequestExecutor(settings.max_requests)
        self._running: set[asyncio.Timeout] = set()
        self._deadline: float | None = None
        self.is_closing = False

    async def authorise(
        self, given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
    ) -> None:
        expected = self._settings.api_key.get_secret_value() if self._settings.api_key else ""
        sent = given.credentials if given else ""
        # Clients write a header in either encoding.
        matches = any(secrets.compare_digest(sent.encode(each), expected.encode()) for each in ("utf-8", "latin-1"))
        if expected and not matches:
            cause = "send the API key as Authorization: Bearer KEY"
            raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer", **request_id()})

    async def read_body(self, http: Request, parse: Callable[..., Result]) -> tuple[Result, float]:
        """Also gives the `time.perf_counter()` at which the body had arrived."""
        chunks = await bodies.receive(http, self._settings)
        started = time.perf_counter()

        def decode() -> Result:
            data = b"".join(chunks)
            chunks.clear()
            body, parts = bodies.decode(data, http.headers, self._settings)
            return parse(body, self._settings, parts, cache=self._picture_cache)

        is_small = sum(map(len, chunks)) <= _SMALL_BODY_BYTES and "content-encoding" not in http.headers
        is_light = is_small and b'"crops"' not in b"".join(chunks)
        return await (self.executor.call if is_light else self.executor.call_heavy)(decode), started

    def admitted(self, route: str) -> Callable[[Handler[Arguments]], Callable[Arguments, Awaitable[Response]]]:
        """Decorates a route's handler: admits or refuses each request, and turns errors into responses.

        `route` is its label in the metrics.
        """

        def decorate(handler: Handler[Arguments]) -> Callable[Arguments, Awaitable[Response]]:
            @wraps(handler)
            async def endpoint(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Response:
                response = await self._admit(partial(handler, *args, **kwargs), request_id())
                self.metrics.requests.labels(route, response.status_code).inc()
                return response

            return endpoint

        return decorate

    async def _admit(self, work: Handler[[]], headers: dict[str, str]) -> Response:
        if self.is_closing:
            return _error_response(503, "the server is stopping", headers | RETRY_AFTER)
        if (running := len(self._running)) >= self._settings.max_requests:
            return _error_response(429, f"{running} requests are running already (max_requests)", headers | RETRY_AFTER)
        self._running.add(timeout := asyncio.timeout_at(self._deadline))
        try:
            with self.metrics.queued("requests"):
                async with timeout:
                    reply = await work()
                if isinstance(reply, Response):
                    reply.headers.update(headers)
                    return reply
                body = await self.executor.call(reply.model_dump_json)
                return Response(body, media_type="application/json", headers=headers)
        except RequestError as error:
            return _error_response(
                error.status, error.message, headers | (RETRY_AFTER if error.status == 429 else {}), error.loc
            )
        except MissingPicturesError as error:
            return JSONResponse({"detail": str(error), "missing": [each.hex() for each in error.digests]}, 409, headers)
        except ClientDisconnect:
            return _error_response(400, "the client left before the body ended", headers)
        except (UnavailableError, StoreError) as error:
            return _error_response(503, str(error), headers | RETRY_AFTER)
        except Exception:
            if timeout.expired():
                cause = f"this replica is stopping, and gave the request {self._settings.drain_seconds:g} s"
                return _error_response(503, f"{cause} (drain_seconds); try again", headers | RETRY_AFTER)
            logger.exception("Request %s failed.", *headers.values())
            return _error_response(
                500, "the request failed; the server's log has the cause, under this request's id", headers
            )
        finally:
            self._running.remove(timeout)

    def start_draining(self) -> None:
        """Whatever still runs after `drain_seconds` gets 503. Else Serve would end it with a plain 500."""
        if self._deadline is None:
            self._deadline = asyncio.get_running_loop().time() + self._settings.drain_seconds
            for timeout in self._running:
                with suppress(RuntimeError):  # Its work is done, and its reply is being written.
                    timeout.reschedule(self._deadline)

    async def close(self) -> None:
        """Refuses new requests, and returns once each of those that are running has its response."""
        self.is_closing = True
        self.start_draining()
        while self._running:
            await asyncio.sleep(0.05)


async def with_retries(work: Callable[[], Awaitable[Result]]) -> Result:
    """For work that can safely be done twice."""
    for _ in range(_TRIES - 1):
        try:
            return await work()
        except InterruptedWorkError:
            await asyncio.sleep(0.1)
    return await work()


def request_id() -> dict[str, str]:
    return {REQUEST_ID: uuid.uuid4().hex}


def _error_response(status: int, message: str, headers: dict[str, str], loc: tuple[str | int, ...] = ()) -> Response:
    if status >= 429 or status == 404:
        return JSONResponse({"detail": message}, status, headers)
    problem = {"loc": ["body", *loc], "msg": message, "type": "too_large" if status == 413 else "invalid"}
    return JSONResponse({"detail": [problem]}, status, headers)
