"""A segment is text with pictures in it: a state, an instruction or a candidate. Its key is its content."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from blake3 import blake3

from iris_ray.errors import RequestError
from iris_ray.media.pictures import Picture

Part = str | Picture
PackedParts = list[str | dict[str, str]]
"""A pool item as pools and recordings save it: texts, and `{"picture": digest}`."""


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

    def with_sources(self, files: Mapping[bytes, bytes]) -> "Segment":
        """Raises RequestError for a picture that has no source, and is not among `files`."""
        for picture in (each for each in self.pictures if each.source is None and each.digest not in files):
            raise RequestError(f"{picture.label} is damaged or no longer in its pool; upsert or build the item again")
        parts = (
            p if isinstance(p, str) or p.source is not None else p._replace(source=files[p.digest]) for p in self.parts
        )
        return Segment(self.key, tuple(parts))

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


def pack_parts(content: Segment) -> PackedParts:
    return [part if isinstance(part, str) else {"picture": part.digest.hex()} for part in content.parts]


def unpack_parts(packed: PackedParts, id: str) -> tuple[Part, ...]:
    """Of the item with this id. Its pictures have no source."""
    label = f"the picture of the item {id!r}"
    return tuple(p if isinstance(p, str) else Picture(bytes.fromhex(p["picture"]), None, label) for p in packed)


def digests_without_source(segments: Iterable[Segment]) -> list[bytes]:
    """The sorted digests of the pictures that have no source."""
    return sorted({picture.digest for each in segments for picture in each.pictures if picture.source is None})


def distinct_pictures(segments: Iterable[Segment]) -> list[Picture]:
    """Sorted by digest."""
    pictures = {picture.digest: picture for each in segments for picture in each.pictures}
    return [pictures[digest] for digest in sorted(pictures)]
