"""A client of the HTTP API that sends a picture's bytes only when the server lacks them."""

import os
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx
import orjson
from PIL import Image

from iris_ray.errors import IrisError, RequestError
from iris_ray.media.cache import PictureCache, asset_pictures, picture_segment
from iris_ray.media.pictures import Picture, file_bytes, picture_from_bytes
from iris_ray.protocol.json_text import dumps
from iris_ray.protocol.pools import PoolInfo, PoolList, UpsertReply, check_id, check_name
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.wire import Effort, EncoderName, Reads

_MAX_DEPTH = 200
# Each round may reach another gateway, which lacks other pictures. The last one sends them all.
_UPLOAD_ROUNDS = 4
_PNG_CACHE_BYTES = 2**28
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class _Uploads:
    """The pictures of one request, by placeholder."""

    def __init__(self, assets: Mapping[str, Any] | None, png_cache: PictureCache) -> None:
        """`png_cache` keeps the PNG of each Pillow image, which takes longer to make than a request to answer."""
        self._png_cache, self._tag = png_cache, os.urandom(4).hex()
        self._pictures = {name: self._as_file(each) for name, each in asset_pictures(assets).items()}

    def pack(self, value: Any, depth: int = 0) -> Any:
        """As JSON, with a placeholder for each picture."""
        if picture := picture_segment(value):
            name = f"<{self._tag}:{len(self._pictures)}>"
            self._pictures[name] = self._as_file(picture.pictures[0])
            return name
        if depth > _MAX_DEPTH:
            raise RequestError(f"the request is nested more than {_MAX_DEPTH} deep")
        if isinstance(value, Mapping):
            return {str(key): self.pack(each, depth + 1) for key, each in value.items()}
        return [self.pack(each, depth + 1) for each in value] if isinstance(value, (list, tuple)) else value

    def contents(self, wanted: Collection[str] | None) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The request's `assets`, and by part, the files of the digests that are wanted. None wants all."""
        assets: dict[str, Any] = {}
        files = {}
        for name, picture in self._pictures.items():
            digest = picture.digest.hex()
            if wanted is None or digest in wanted:
                assets[name] = {"part": digest}
                if digest not in files:
                    files[digest] = file_bytes(picture)
            else:
                assets[name] = {"digest": digest}
        return assets, files

    def with_labels(self, message: str) -> str:
        """The server knows a picture by a placeholder that the caller never saw."""
        return re.sub(f"assets\\.(<{self._tag}:\\d+>)", lambda found: self._pictures[found[1]].label, message)

    def without_placeholders(self, reply: bytes) -> bytes:
        """A score's legend repeats its levels."""
        tag = f"<{self._tag}:".encode()
        return re.sub(tag + rb"\d+>", b"<picture>", reply) if tag in reply else reply

    def _as_file(self, picture: Picture) -> Picture:
        if not isinstance(picture.source, Image.Image):
            return picture
        if not isinstance(file := self._png_cache.get(picture.digest), Picture):
            self._png_cache.put(picture.digest, file := picture_from_bytes(file_bytes(picture)))
        return file


class Client:
    """Has the methods of `Iris`, answered by a server. Threads may share it.

    A request that the server refuses raises RequestError, and any other failure IrisError.
    """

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
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
            timeout=timeout,
            trust_env=address.host not in _LOOPBACK,  # A proxy's loopback is not ours.
        )
        self._png_cache = PictureCache(_PNG_CACHE_BYTES)
        self._served: dict[str, Any] | None = None

    @property
    def reads(self) -> Reads:
        """Asks the server once, and again after a reply from another model."""
        served = self._served = self._served or orjson.loads(_content(self._send("GET", "v1/models")))["models"][0]
        return served.get("reads", "both")

    def system_one(
        self,
        state: Any,
        questions: Mapping[str, Mapping[str, Any]],
        *,
        assets: Mapping[str, Any] | None = None,
        crops: Mapping[str, Mapping[str, Any]] | None = None,
        effort: Effort | None = None,
        encoder: EncoderName | None = None,
    ) -> Reply:
        """A `Path`, bytes or a Pillow image is a picture wherever it stands in content; a string is always text."""
        uploads = _Uploads(assets, self._png_cache)
        body = uploads.pack({"state": state, "questions": questions, "effort": effort, "encoder": encoder})
        reply = self._send_with_pictures("POST", "v1/systemone", body | {"crops": crops}, uploads)
        parsed = Reply.model_validate_json(uploads.without_placeholders(reply))
        if (served := self._served) and served["name"] != parsed.model:
            self._served = None
        return parsed

    def feedback(
        self, reply: Reply | str, expected: Any, *, question: str | None = None, group: str | None = None
    ) -> None:
        """Attaches the right answer to a reply, or to its `iris.recording`. None means none of the options."""
        if not (id := reply if isinstance(reply, str) else reply.iris.recording):
            raise IrisError("this reply was not recorded; see its warnings, or start the server with --record DIR")
        body = {"recording": id, "question": question, "expected": expected, "group": group}
        _content(self._send("POST", "v1/feedback", **_body_arguments(body, {})))

    def upsert(
        self,
        pool: str,
        items: Mapping[str, Mapping[str, Any]],
        *,
        assets: Mapping[str, Any] | None = None,
        crops: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> UpsertReply:
        """Adds or replaces items, each with `content` and perhaps `meta`. Creates the pool if need be."""
        uploads = _Uploads(assets, self._png_cache)
        body = {"items": uploads.pack(items), "crops": crops}
        return UpsertReply.model_validate_json(
            self._send_with_pictures("PUT", f"v1/pools/{check_name(pool)}/items", body, uploads)
        )

    def delete_item(self, pool: str, id: str) -> None:
        # An id such as ".." must not be read as a step in the path.
        path = f"v1/pools/{check_name(pool)}/items/{quote(check_id(id), '').replace('.', '%2E')}"
        _content(self._send("DELETE", path))

    def delete_pool(self, pool: str) -> None:
        _content(self._send("DELETE", f"v1/pools/{check_name(pool)}"))

    def pools(self) -> list[PoolInfo]:
        return PoolList.model_validate_json(_content(self._send("GET", "v1/pools"))).pools

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send_with_pictures(self, method: str, path: str, body: dict[str, Any], uploads: _Uploads) -> bytes:
        wanted: set[str] = set()
        for left in reversed(range(self._rounds)):
            assets, files = uploads.contents(wanted if left else None)
            if (
                response := self._send(method, path, **_body_arguments(body | {"assets": assets}, files))
            ).status_code != 409:
                break
            wanted.update(response.json()["missing"])
        try:
            return _content(response)
        except RequestError as error:
            raise RequestError(uploads.with_labels(error.message), error.loc, error.status) from None

    def _send(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        request = self._http.build_request(method, path, **arguments)
        request.read()  # Else httpx writes to the socket three times for each picture.
        for left in reversed(range(self._tries)):
            try:
                response = self._http.send(request)
            except httpx.TransportError as error:
                raise IrisError(
                    f"no answer from {self._http.base_url}: {error}; is `iris-ray serve` running?"
                ) from None
            if response.status_code not in (429, 503) or not left:
                break
            time.sleep(2.0 ** (self._tries - left - 1))
        return response


def _body_arguments(body: Any, files: Mapping[str, bytes]) -> dict[str, Any]:
    try:
        data = dumps(body, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise RequestError(f"the request is not text, JSON and pictures: {error}") from None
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
