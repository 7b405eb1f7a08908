"""The HTTP API over any `Workers`. Imports neither torch nor Ray."""

import asyncio
import logging
import secrets
import time
import uuid
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from iris_ray.engine.decision import MODEL_ALIAS, Decision
from iris_ray.engine.messages import Workers
from iris_ray.model.spec import ModelCard
from iris_ray.schema.errors import RequestError
from iris_ray.schema.replies import Reply
from iris_ray.schema.requests import parse_request
from iris_ray.schema.settings import ServerSettings
from iris_ray.serve import bodies, openapi

_RETRY = {"Retry-After": "1"}
_RELEASE_DATE = "2026-12-25"
# Below this, parsing takes less time than handing it to a thread.
_LARGE_BODY_BYTES = 2**16

logger = logging.getLogger(__name__)


class UnavailableError(Exception):
    """A part of the application is restarting. The same request may succeed soon."""


def make_api(
    card: ModelCard, workers: Workers, settings: ServerSettings, check_health: Callable[[], Awaitable[None]]
) -> FastAPI:
    api = FastAPI(title="Iris Ray", version=version("iris-ray"), summary="Typed decisions over pictures")
    running = 0

    async def authorise(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        expected = settings.api_key.get_secret_value() if settings.api_key else ""
        if expected and not secrets.compare_digest((given.credentials if given else "").encode(), expected.encode()):
            cause = "send the API key as Authorization: Bearer KEY"
            raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer", **_request_id()})

    async def decide(http: Request) -> Reply:
        data = await bodies.receive(http, settings)
        started = time.perf_counter()

        def parse() -> Any:
            body, parts = bodies.decode(data, http.headers, settings)
            return parse_request(body, settings, parts)

        is_large = len(data) > _LARGE_BODY_BYTES or "content-encoding" in http.headers
        request = await asyncio.to_thread(parse) if is_large else parse()
        return await Decision(request, card, workers, settings).run(started)

    @api.post("/v1/systemone", dependencies=[Depends(authorise)], response_model=Reply, **openapi.SYSTEM_ONE)
    async def system_one(http: Request) -> Response:
        """Answers typed questions about a state."""
        nonlocal running
        headers = _request_id()
        if running >= settings.max_requests:
            return _refusal(429, f"{running} requests are running already (max_requests)", headers | _RETRY)
        running += 1
        try:
            return Response((await decide(http)).model_dump_json(), media_type="application/json", headers=headers)
        except RequestError as error:
            return _refusal(error.status, error.message, headers, error.loc)
        except ClientDisconnect:
            return _refusal(400, "the client left before the body ended", headers)
        except UnavailableError as error:
            return _refusal(503, str(error), headers | _RETRY)
        except Exception:
            logger.exception("Request %s failed.", *headers.values())
            return _refusal(
                500, "the decision failed; the server's log has the cause, under this request's id", headers
            )
        finally:
            running -= 1

    @api.get("/v1/models", dependencies=[Depends(authorise)], responses=openapi.refusals(401))
    async def models(response: Response) -> openapi.Models:
        """The model that is served, and the alias that the official SDKs send by default."""
        response.headers.update(_request_id())
        spec = card.spec
        about = f"Encoders: {', '.join(spec.encoders)}. Exits: {', '.join(spec.exits)}."
        named = {card.name: about, MODEL_ALIAS: f"An alias of {card.name}."}
        return openapi.Models(
            models=[openapi.Model(name=n, description=d, release_date=_RELEASE_DATE) for n, d in named.items()]
        )

    @api.get("/health", responses=openapi.refusals(503))
    async def health() -> dict[str, str]:
        """200 once a request would be answered."""
        try:
            await check_health()
        except UnavailableError as error:
            raise HTTPException(503, str(error), _RETRY) from None
        return {"status": "ok"}

    openapi.add_request_schemas(api)
    return api


def _request_id() -> dict[str, str]:
    return {"x-typesafe-request-id": uuid.uuid4().hex}


def _refusal(status: int, message: str, headers: dict[str, str], loc: tuple[str | int, ...] = ()) -> Response:
    if status >= 429:
        return JSONResponse({"detail": message}, status, headers)
    problem = {"loc": ["body", *loc], "msg": message, "type": "too_large" if status == 413 else "invalid"}
    return JSONResponse({"detail": [problem]}, status, headers)
