"""Answers a request over local files, as `iris-ray decide` does. Imports torch only once the request is sound."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from platformdirs import user_cache_path

from iris_ray.errors import IrisError, RequestError
from iris_ray.media.cache import PictureCache, file_segment
from iris_ray.media.pictures import Picture, count_pixels, find_pictures, load_picture, picture_from_path
from iris_ray.media.pixels import FORMAT_NAMES
from iris_ray.pools.folder import PoolFolder
from iris_ray.progress import Progress
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.requests import parse_json, parse_request
from iris_ray.protocol.settings import Settings

QUESTION = "choice"
"""The name of the one question of a choice among files."""


@dataclass
class FileRequest:
    body: dict[str, Any]
    assets: dict[str, Picture] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    """The options of a choice among files. `body` holds this same dict."""
    warnings: list[str] = field(default_factory=list)
    pool: str | None = None

    @classmethod
    def choice_among(cls, paths: Sequence[Path], text: str, images: Sequence[Path]) -> Self:
        """`paths` are pictures or folders of them. `text` and `images` are the state."""
        request = cls({"state": [text, *images] if images else text})
        for path in paths:
            found, others = find_pictures(path) if path.is_dir() else ([path], [])
            if not found:
                raise IrisError(f"{path} holds no {FORMAT_NAMES} picture")
            if others:
                warning = f"Left out {len(others)} files of {path} that are not pictures, such as {others[0]}."
                request.warnings.append(warning)
            request.files |= {_printable(str(file)): file for file in found}
        request.body["questions"] = {QUESTION: {"type": "choice", "criteria": request.files}}
        return request

    @classmethod
    def choice_from(
        cls, pool: str, filter: str | None, top_k: int, offset: int, text: str, images: Sequence[Path]
    ) -> Self:
        """`filter` is JSON."""
        given = None if filter is None else parse_json(filter.encode(errors="surrogateescape"), "--filter")
        criteria = {"$pool": {"name": pool, "filter": given, "top_k": top_k, "offset": offset}}
        state = [text, *images] if images else text
        return cls({"state": state, "questions": {QUESTION: {"type": "choice", "criteria": criteria}}}, pool=pool)

    @classmethod
    def from_json(cls, path: Path) -> Self:
        """As the HTTP body, except that an asset may also be a path, relative to the file."""
        try:
            body = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        except OSError as error:
            raise IrisError(f"{path} cannot be read: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise IrisError(f"{path} is not valid JSON: {error}") from None
        if not isinstance(body, dict):
            raise IrisError(f"{path} must hold one JSON object")
        assets = body["assets"] if isinstance(body.get("assets"), dict) else {}
        paths = {name: assets.pop(name) for name, asset in list(assets.items()) if isinstance(asset, str)}
        return cls(body, {name: picture_from_path(path.parent / file) for name, file in paths.items()})

    @property
    def asks_pool(self) -> bool:
        with suppress(AttributeError, TypeError):  # Parsing will name the fault.
            return any("$pool" in (each.get("criteria") or ()) for each in self.body.get("questions", {}).values())
        return False

    def answer(self, settings: Settings, skip_bad: bool, progress: Progress) -> Reply:
        """Loads the model of `settings`. With `skip_bad`, a file that cannot be read gives only a warning."""
        try:
            return self._answer(settings, skip_bad, progress)
        except RequestError as error:
            if self.files or self.pool:  # The user wrote no request, so the path to its field would mean nothing.
                raise IrisError(error.message) from None
            raise

    def _answer(self, settings: Settings, skip_bad: bool, progress: Progress) -> Reply:
        max_pixels, cache = settings.max_picture_pixels, PictureCache(settings.cache_bytes)
        parse = partial(parse_request, self.body, settings, pictures=self.assets, cache=cache)
        # What can be refused without the model is refused before its seconds of loading.
        self._drop_bad_files(list(self.files), lambda picture: count_pixels(picture, max_pixels), skip_bad)
        parse(crop_margin=None)
        if self.pool:
            PoolFolder.in_store(settings, self.pool).check_exists()
        from iris_ray.engine.library import Iris

        iris = Iris.load(**settings.model_dump())
        while True:
            started = time.perf_counter()
            request = parse(crop_margin=iris.model.spec.crop_margin)
            request.warnings.extend(map(_printable, self.warnings))
            try:
                return iris.answer(request, started, partial(progress, "Encoding"))
            except RequestError as error:
                if not (skip_bad and self.files and "criteria" in error.loc):
                    raise
                # A file can fail behind a sound header. Find all such files now, and not one for each attempt.
                names, options = zip(*request.questions[QUESTION].options.items(), strict=True)
                uncached = [names[place] for place in iris.cache_misses([option.key for option in options])]
                if not self._drop_bad_files(uncached, lambda picture: load_picture(picture, max_pixels), True):
                    raise

    def _drop_bad_files(self, names: list[str], check: Callable[[Picture], object], skip_bad: bool) -> int:
        """Leaves out the files that fail the check, and counts them. Raises unless they may go and some file stays."""

        def error_of(name: str) -> RequestError | None:
            try:
                check(file_segment(str(self.files[name])).pictures[0])
            except RequestError as error:
                if not skip_bad:
                    raise
                return RequestError(error.message)  # Without the traceback, which holds the pixels.
            return None

        with ThreadPoolExecutor() as threads:
            errors = {name: error for name, error in zip(names, threads.map(error_of, names), strict=True) if error}
        for name, error in errors.items():
            if len(self.files) == 1:
                raise error
            del self.files[name]
            self.warnings.append(f"Skipped: {error.message}")
        return len(errors)


def local_settings(values: dict[str, Any], no_store: bool, asks_pool: bool = False) -> Settings:
    """The limits on a whole request protect a server. Here they would only refuse a folder of the user's own photos."""
    settings = Settings.checked(**values)
    limits = {"max_options", "max_request_pixels", "max_json_values"}
    lifted = dict.fromkeys(limits - settings.model_fields_set, sys.maxsize)
    # Without a store, pools lie in `pool_store`.
    store = None if no_store else settings.store or (None if asks_pool else str(user_cache_path("iris-ray") / "store"))
    return settings.model_copy(update={**lifted, "store": store})


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object repeats the key {key!r}")
    return members


def _printable(text: str) -> str:
    """With the bytes of a file name that are not UTF-8 as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
