"""A file of records that is checked whole before any model work, and then streamed."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from iris_ray.evaluation.grades import Graded, Ungraded
from iris_ray.schema.errors import RequestError
from iris_ray.schema.record_files import Skipped, read_rows
from iris_ray.schema.records import QUESTION, Row, parse_record
from iris_ray.schema.settings import Settings

Progress = Callable[[str, int, int | None], None]
"""Called with a stage's name, how many of its steps are done, and how many there are if that is known."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    """For callers that show none."""


class RecordFile:
    def __init__(self, path: Path, max_bad_share: float, progress: Progress = no_progress) -> None:
        self.path = path.expanduser().absolute()
        self.progress = progress
        self.skipped = Skipped()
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
                parse_record(row, settings)
            except RequestError as error:
                self.skipped.add(row.origin, error)
                self.bad_lines.add(row.line)
            self.progress("Checking", self._total, None)
        self.skipped.check(self._total, self._max_bad_share, self.path)

    def rows(self) -> Iterator[Row]:
        return rows_except(self.path, self.bad_lines)

    def skip(self, origin: str, cause: str) -> None:
        """Raises as soon as too many rows are bad."""
        self.skipped.add(origin, cause)
        self.skipped.check(self._total, self._max_bad_share, self.path)

    def collect(self, results: Iterable[Graded | Ungraded]) -> list[Graded]:
        """`results` has one for each of `rows`."""
        graded = []
        self.progress("Asking", 0, self.size)
        for done, result in enumerate(results, 1):
            if isinstance(result, Ungraded):
                self.skip(result.origin, result.cause)
            else:
                graded.append(result)
            self.progress("Asking", done, self.size)
        return graded


def rows_except(path: Path, lines: Collection[int]) -> Iterator[Row]:
    return (row for row in read_rows(path) if row.line not in lines)


def cause_of(error: RequestError) -> str:
    """Names the field as a record does, which has one "question" where a request has "questions"."""
    return str(error.at(QUESTION, *error.loc[2:]) if error.loc[:1] == ("questions",) else error)
