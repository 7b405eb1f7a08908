"""Reads content, which is a string, a picture or any JSON of them, into a segment's parts."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from iris_ray.schema.errors import RequestError
from iris_ray.schema.held import held_picture
from iris_ray.schema.pictures import Picture
from iris_ray.schema.segments import Part
from iris_ray.schema.settings import Settings


class ContentReader:
    """Turns one request's content into parts. An object or array reads as JSON with sorted keys."""

    def __init__(self, assets: Mapping[str, Picture], settings: Settings) -> None:
        self._assets = assets
        self._max_text_chars = settings.max_text_chars
        self._max_pictures = settings.max_content_pictures
        self.used: set[str] = set()
        # A pattern of thousands of placeholders takes longer to compile than a warm request takes to answer.
        self._lengths = sorted(set(map(len, assets)), reverse=True)
        self._opening = re.compile("|".join(map(re.escape, sorted({name[0] for name in assets}))) or "(?!)")

    def read(self, content: Any) -> tuple[Part, ...]:
        self._chars = 0
        if isinstance(content, str):
            return self.checked(tuple(self._split(content)))
        if picture := held_picture(content):
            return picture.parts
        return () if content is None else self.checked(tuple(self._render(content)))

    def checked(self, parts: tuple[Part, ...]) -> tuple[Part, ...]:
        limit = self._max_pictures
        if len(parts) > limit and (count := sum(not isinstance(part, str) for part in parts)) > limit:
            raise RequestError(f"{count:,} pictures; the limit is {limit:,} (max_content_pictures)", status=413)
        return parts

    def _split(self, text: str) -> Iterator[Part]:
        if text in self._assets:
            self.used.add(text)
            yield self._assets[text]
            return
        self._count(len(text))
        done = 0
        for opening in self._opening.finditer(text):
            at = opening.start()
            for length in self._lengths if at >= done else ():
                if (name := text[at : at + length]) in self._assets:
                    self.used.add(name)
                    yield from (text[done:at], self._assets[name])
                    done = at + len(name)
                    break
        yield text[done:]

    def _render(self, value: Any) -> Iterator[Part]:
        self._count(2)
        if isinstance(value, str):
            yield '"'
            for part in self._split(value):
                yield json.dumps(part, ensure_ascii=False)[1:-1] if isinstance(part, str) else part
            yield '"'
        elif picture := held_picture(value):
            yield from ('"', *picture.parts, '"')
        elif isinstance(value, Mapping):
            yield "{"
            for index, key in enumerate(sorted(value, key=str)):
                yield ", " if index else ""
                yield from self._render(str(key))
                yield ": "
                yield from self._render(value[key])
            yield "}"
        elif isinstance(value, (list, tuple)):
            yield "["
            for index, item in enumerate(value):
                yield ", " if index else ""
                yield from self._render(item)
            yield "]"
        elif value is None or isinstance(value, (bool, int, float)):
            yield json.dumps(value)
        else:
            raise RequestError(f"a {type(value).__name__} is neither text, JSON nor a picture")

    def _count(self, chars: int) -> None:
        self._chars += chars
        if self._chars > self._max_text_chars:
            raise RequestError(
                f"the text has more than {self._max_text_chars:,} characters (max_text_chars)", status=413
            )
