"""A job reads a source in parts and turns each row into results. It runs the same with Ray and without."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import orjson
from blake3 import blake3
from pydantic import ValidationError

from iris_ray.data.pool import batched
from iris_ray.schema.errors import RequestError
from iris_ray.schema.records import Row


@dataclass(frozen=True)
class Part:
    """What one task reads."""

    file: Path
    row_group: int = 0
    first_line: int = 1


@dataclass(frozen=True)
class Outcome:
    origin: str
    results: Sequence[Any] = ()
    fault: str = ""


class Figures:
    """What a format prints about its records. It stays in the driver, and sees each record in order."""

    def __init__(self, *lines: str) -> None:
        self._lines = list(lines)

    def add(self, record: dict[str, Any]) -> None:
        """Fixed lines need no record."""

    def lines(self) -> list[str]:
        return self._lines


class Job(ABC):
    """A copy goes to every worker. A row's results may depend on the row and the job alone."""

    parts: list[Part]
    chunk_rows: ClassVar[int] = 256
    wants_gpu = False
    split: str | None = None

    @abstractmethod
    def read(self, part: Part) -> Iterator[Row]: ...

    @abstractmethod
    def convert(self, fields: Any, row: Row) -> Sequence[Any]:
        """Raises RequestError or pydantic's ValidationError for a bad row."""

    def chunks(self, part: Part) -> Iterator[list[Row]]:
        return batched(self.read(part), self.chunk_rows)

    def outcomes(self, chunk: list[Row]) -> list[Outcome]:
        return [self._outcome(row) for row in chunk]

    def _outcome(self, row: Row) -> Outcome:
        if row.fields is None:
            return Outcome(row.origin, fault=row.fault)
        try:
            return Outcome(row.origin, self.convert(row.fields, row))
        except RequestError as error:
            return Outcome(row.origin, fault=str(error))
        except ValidationError as error:
            first = error.errors()[0]
            cause = "missing" if first["type"] == "missing" else first["msg"]
            return Outcome(row.origin, fault=str(RequestError(cause, first["loc"])))

    def figures(self) -> Figures:
        return Figures()


def seeded(*keys: object) -> random.Random:
    """A generator for one row, so that no draw depends on which worker has the row, or on the rows before it."""
    return random.Random(" ".join(map(str, keys)))


def content_group(*content: Any) -> str:
    """A group's name, for rows that belong together because they share this JSON."""
    return blake3(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest(8)
