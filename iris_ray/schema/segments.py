"""A segment is text with pictures in it: a state, an instruction or a candidate. Its key is its content."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from blake3 import blake3
from PIL import Image

from iris_ray.schema.errors import RequestError
from iris_ray.schema.pictures import Picture, picture_from_bytes, picture_from_image, picture_from_path
from iris_ray.schema.settings import Settings

Part = str | Picture


class Segment(NamedTuple):
    key: bytes
    parts: tuple[Part, ...]
    """No text is empty, and no two texts are adjacent."""

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if not isinstance(part, str)]

    @property
    def text(self) -> str:
        return " ".join(part for part in self.parts if isinstance(part, str))

    def without_sources(self) -> "Segment":
        """For a reader that gets the pictures' features from memory, and so needs none of their bytes."""
        parts = (part if isinstance(part, str) else part._replace(source=None) for part in self.parts)
        return Segment(self.key, tuple(parts))


def segment(*parts: Part) -> Segment:
    if len(parts) == 1 and not isinstance(parts[0], str):
        return Segment(parts[0].digest, parts)
    joined = tuple(_join_texts(parts))
    if len(joined) == 1 and not isinstance(joined[0], str):
        return segment(*joined)
    hasher = blake3(b"segment ")
    for part in joined:
        if isinstance(part, str):
            try:
                text = part.encode()
            except UnicodeEncodeError:
                raise RequestError("the text holds a lone surrogate, which is not valid Unicode") from None
            hasher.update(b"text %d %b" % (len(text), text))
        else:
            hasher.update(b"picture " + part.digest)
    return Segment(hasher.digest(), joined)


def _join_texts(parts: Iterable[Any]) -> Iterator[Part]:
    for is_text, run in groupby(filter(None, parts), key=lambda part: isinstance(part, str)):
        if is_text:
            yield "".join(run)
        else:
            yield from run


def as_picture(value: object, label: str = "picture") -> Picture | None:
    """The picture that a Python value stands for. A string is always text."""
    if isinstance(value, os.PathLike):
        return picture_from_path(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return picture_from_bytes(bytes(value), label)
    if isinstance(value, Image.Image):
        return picture_from_image(value, label)
    return value if isinstance(value, Picture) else None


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
        if picture := as_picture(content):
            return (picture,)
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
        elif picture := as_picture(value):
            yield from ('"', picture, '"')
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


def distinct_pictures(segments: Iterable[Segment]) -> list[Picture]:
    """Sorted by digest."""
    pictures = {picture.digest: picture for each in segments for picture in each.pictures}
    return [pictures[digest] for digest in sorted(pictures)]
