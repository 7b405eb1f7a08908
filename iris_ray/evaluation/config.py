"""What an evaluation will run, and on which records, settled before any weights are loaded."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from iris_ray.engine.questions import choose_encoder
from iris_ray.errors import RequestError
from iris_ray.evaluation.metrics import EvaluatedRecord, SkippedRecord
from iris_ray.models.source import find_model
from iris_ray.progress import Progress, no_progress
from iris_ray.protocol.record_files import SkippedRows, read_rows
from iris_ray.protocol.records import QUESTION, Row, parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Effort, EncoderName
from iris_ray.storage.uri import AnyPath, locate, shown


@dataclass(frozen=True)
class EvaluatedModel:
    name: str
    source: str
    """The name, or the absolute path that a worker elsewhere can load."""
    efforts: tuple[Effort, ...]
    """Cheapest first. The last is the one that is asked in several orders."""
    encoder: EncoderName | None
    shortlist: int | None

    @classmethod
    def of(cls, name: str, effort: Effort | None = None, encoder: EncoderName | None = None) -> "EvaluatedModel":
        """A model with no low exit answers at high, whatever is asked."""
        spec = find_model(name).spec
        has_cascade = choose_encoder(spec, encoder, "high") == "cascade"
        efforts: tuple[Effort, ...] = ("high",)
        if "low" in spec.exits:
            efforts = (effort,) if effort else ("low", "auto", "high")
        source = str(folder.absolute()) if (folder := Path(name).expanduser()).is_dir() else name
        return cls(shown(name), source, efforts, encoder, spec.shortlist if has_cascade else None)


@dataclass(frozen=True)
class EvaluationConfig:
    models: list[EvaluatedModel]
    """The model, then the baseline if there is one."""
    orders: int
    """How many orders of its options each choice is asked in."""
    settings: Settings


class RecordFile:
    """A file of labelled records, and the rows of it that were skipped."""

    def __init__(self, path: str | AnyPath, max_bad_share: float = 0.05, progress: Progress = no_progress) -> None:
        self.path = locate(path)
        self.progress = progress
        self.skipped = SkippedRows()
        self.bad_lines: set[int] = set()
        """Those that `check` found."""
        self._max_bad_share, self._total = max_bad_share, 0

    @property
    def size(self) -> int:
        """How many rows passed `check`."""
        return self._total - len(self.bad_lines)

    def check(self, settings: Settings) -> None:
        """Raises for a label that is not offered, and for too many bad rows. Decodes no picture."""
        for row in read_rows(self.path):
            self._total += 1
            try:
                parse_record(row, settings, crop_margin=None)
            except RequestError as error:
                self.skipped.add(row.origin, error)
                self.bad_lines.add(row.line)
            self.progress("Checking", self._total, None)
        self.skipped.check(self._total, self._max_bad_share, self.path)

    def rows(self) -> Iterator[Row]:
        return rows_except(partial(read_rows, self.path), self.bad_lines)

    def skip(self, origin: str, cause: str) -> None:
        """Raises as soon as too many rows are bad."""
        self.skipped.add(origin, cause)
        self.skipped.check(self._total, self._max_bad_share, self.path)

    def collect(self, results: Iterable[EvaluatedRecord | SkippedRecord]) -> list[EvaluatedRecord]:
        """`results` has one for each of `rows`."""
        records = []
        self.progress("Asking", 0, self.size)
        for done, result in enumerate(results, 1):
            if isinstance(result, SkippedRecord):
                self.skip(result.origin, result.cause)
            else:
                records.append(result)
            self.progress("Asking", done, self.size)
        return records


def rows_except(read: Callable[[], Iterator[Row]], lines: Collection[int]) -> Iterator[Row]:
    return (row for row in read() if row.line not in lines)


def cause_of(error: RequestError) -> str:
    """Names the field as a record does, which has one "question" where a request has "questions"."""
    return str(error.at(QUESTION, *error.loc[2:]) if error.loc[:1] == ("questions",) else error)
