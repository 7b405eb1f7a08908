"""How a request reaches a server: its address and key, retries, and pictures that are sent only on demand."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

import httpx
import orjson

from iris_ray.client.steps import StepsTo
from iris_ray.client.uploads import Uploads
from iris_ray.errors import IrisError, RequestError
from iris_ray.media.cache import PictureCache
from iris_ray.protocol.json_text import dumps

# Each round may reach another gateway, which lacks other pictures. The last one sends them all.
_UPLOAD_ROUNDS = 4
_PNG_CACHE_BYTES = 2**28
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Connection:
    """Requests as steps, which a subclass runs by blocking or by awaiting."""

    _http_class: ClassVar[Callable[..., Any]]
    _sleep: ClassVar[Callable[..., Any]]

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        timeout: float = 600,
        max_retries: int = 3,
        always_upload: bool = False,
    ) -> None:
        """The key is IRIS_RAY_API_KEY by default. `timeout` is in seconds, and must allow for new pictures.

        A 429 or 503 is retried `max_retries` times. `always_upload` sends every picture's bytes each time, as the
        official SDK does, which saves a round trip where most pictures are new.
        """
        self._tries, self._rounds = 1 + max(0, max_retries), 1 if always_upload else _UPLOAD_ROUNDS
        key = api_key or os.environ.get("IRIS_RAY_API_KEY")
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise IrisError(f"{url!r} is not a server's address: {error}") from None
        self._http = type(self)._http_class(
            base_url=address,
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
            timeout=timeout,
            trust_env=address.host not in _LOOPBACK,  # A proxy's loopback is not ours.
        )
        self._png_cache = PictureCache(_PNG_CACHE_BYTES)

    def _request(
        self, method: str, path: str, body: Any = None, params: Mapping[str, Any] | None = None
    ) -> StepsTo[bytes]:
        """The body of the reply. `params` that are None are left out."""
        arguments = {} if body is None else _body_arguments(body, {})
        query = {name: value for name, value in (params or {}).items() if value is not None}
        return _content((yield from self._send(method, path, params=query or None, **arguments)))

    def _request_with_pictures(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any],
        assets: Mapping[str, Any] | None = None,
        crops: Mapping[str, Any] | None = None,
    ) -> StepsTo[bytes]:
        """As `_request`, for a body in which pictures may stand anywhere."""
        uploads = Uploads(assets, self._png_cache)
        packed = uploads.pack(body) | {"crops": crops}
        wanted: set[str] = set()
        for left in reversed(range(self._rounds)):
            described, files = uploads.contents(wanted if left else None)
            response = yield from self._send(method, path, **_body_arguments(packed | {"assets": described}, files))
            if response.status_code != 409:
                break
            wanted.update(response.json()["missing"])
        try:
            return uploads.without_placeholders(_content(response))
        except RequestError as error:
            raise RequestError(uploads.with_labels(error.message), error.loc, error.status) from None

    def _send(self, method: str, path: str, **arguments: Any) -> StepsTo[httpx.Response]:
        request = self._http.build_request(method, path, **arguments)
        request.read()  # Else httpx writes to the socket three times for each picture.
        for left in reversed(range(self._tries)):
            try:
                response = yield partial(self._http.send, request)
            except httpx.TransportError as error:
                cause = str(error) or type(error).__name__
                raise IrisError(
                    f"no answer from {self._http.base_url}: {cause}; is `iris-ray serve` running?"
                ) from None
            if response.status_code not in (429, 503) or not left:
                break
            yield partial(self._sleep, 2.0 ** (self._tries - left - 1))
        return response


def as_json(value: Any) -> bytes:
    try:
        return dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise RequestError(f"the request is not text, JSON and pictures: {error}") from None


def _body_arguments(body: Any, files: Mapping[str, bytes]) -> dict[str, Any]:
    data = as_json(body)
    if files:
        return {"files": {"request": data, **files}}
    return {"content": data, "headers": {"Content-Type": "application/json"}}


def _content(response: httpx.Response) -> bytes:
    if response.is_success:
        return response.content
    message, loc = response.reason_phrase, []
    with suppress(ValueError, LookupError, TypeError):  # A proxy may answer in its own way.
        detail = response.json()["detail"]
        message, loc = (detail, []) if isinstance(detail, str) else (detail[0]["msg"], detail[0]["loc"][1:])
    if response.is_client_error:
        raise RequestError(message, loc, response.status_code)
    raise IrisError(f"the server answered {response.status_code}: {message}")
