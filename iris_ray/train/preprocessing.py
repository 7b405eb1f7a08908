"""Turns files of records into examples, and precomputes their frozen features into the store."""

import pickle
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from blake3 import blake3

from iris_ray.errors import IrisError, RequestError
from iris_ray.evaluation.config import cause_of
from iris_ray.models.inputs import PrecomputeTask, token_batches
from iris_ray.models.templates import template_of
from iris_ray.pipelines.executor import batched, map_chunks
from iris_ray.progress import Progress
from iris_ray.protocol.record_files import SkippedRows, read_rows
from iris_ray.protocol.records import Record, Row, parse_record
from iris_ray.runtime.workers import WorkerGroup
from iris_ray.train.context import WorkerContext
from iris_ray.train.examples import Example, ExampleFile, pack
from iris_ray.train.schedule import ExampleIndex

_ROWS_PER_CHUNK = 64
_TASKS_PER_CHUNK = (16, 256)
"""On a CPU and on a GPU."""
_LINE_COST = 1 / 64
"""Of a line through a hybrid's sentence encoder, against any other task."""


@dataclass(frozen=True)
class _ParsedChunk:
    """One chunk of one file."""

    file: int
    examples: list[tuple[bytes, str, bool]] = field(default_factory=list)
    """Each one packed, with its group and whether it is a null."""
    content: bytearray = field(default_factory=bytearray)
    tasks: dict[bytes, PrecomputeTask] = field(default_factory=dict)
    bad: list[tuple[str, str]] = field(default_factory=list)


class Preprocessor:
    """Examples and tasks are spooled to `scratch`, so only a few numbers a row stay in memory."""

    def __init__(self, context: WorkerContext, files: Sequence[Path], scratch: Path, progress: Progress) -> None:
        self._context, self._scratch, self._progress = context, scratch, progress
        self._files = [file.expanduser().absolute() for file in files]
        self._tasks_per_phase = [0, 0]
        self.skipped = [SkippedRows() for _ in files]
        self._rows_per_file = [0] * len(files)
        self.computed = 0
        """Features that the store did not hold."""

    def read(self, workers: WorkerGroup | None) -> None:
        """Parses every row, and lists the distinct tasks. Raises for a label that is not offered."""
        offsets, files, groups, nulls = array("q", [0]), array("h"), array("Q"), array("b")
        content, listed = blake3(), set[bytes]()
        parsers = workers and WorkerGroup(workers.size * workers.threads, threads=1, gpus=0)
        chunks = map_chunks([partial(_chunks, self._files)], partial(partial, _parse, self._context), parsers)
        with self._open("examples") as examples, self._open("0") as early, self._open("1") as late:
            for chunk in chunks:
                for packed, group, is_null in chunk.examples:
                    offsets.append(offsets[-1] + examples.write(packed))
                    files.append(chunk.file)
                    groups.append(int.from_bytes(blake3(group.encode()).digest(8)))
                    nulls.append(is_null)
                for task in (task for key, task in chunk.tasks.items() if key not in listed):
                    pickle.dump(task, late if task.phase else early)
                    self._tasks_per_phase[task.phase] += 1
                listed.update(chunk.tasks)
                for origin, cause in chunk.bad:
                    self.skipped[chunk.file].add(origin, cause)
                self._rows_per_file[chunk.file] += len(chunk.examples) + len(chunk.bad)
                content.update(bytes(chunk.content))
                self._progress("Reading records", sum(self._rows_per_file), None)
        self.examples = ExampleFile(self._scratch / "examples", np.array(offsets))
        self.file_N, self.group_N, self.is_null_N = np.array(files), np.array(groups), np.array(nulls, bool)
        self.is_good_N = np.ones(len(files), bool)
        self.digest = content.hexdigest()
        """Of every example's content and label, wherever its files lie."""

    def compute(self, workers: WorkerGroup | None) -> None:
        """Computes the features that the store lacks, and drops each example that needs one whose task failed."""
        size = _TASKS_PER_CHUNK[bool(workers.gpus) if workers else self._context.model.device.type == "cuda"]
        text_cost = _LINE_COST if self._context.spec.fuses_stages else 1
        failed: dict[bytes, str] = {}
        for phase, title in enumerate(("Encoding pictures and words", "Reading questions")):
            if not (total := self._tasks_per_phase[phase]):
                continue
            self._progress(title, done := 0, total)
            chunks = partial(_spooled, self._scratch / str(phase), size, text_cost)
            for asked, computed, errors in map_chunks([chunks], self._context.precompute_worker, workers):
                self.computed += computed
                failed |= errors
                self._progress(title, done := done + asked, total)
        for number in range(len(self.file_N)) if failed else ():
            (record,) = self.examples.read([number])
            needed = _tasks(self._context, Example.of(record, self._context.spec))
            if cause := next((failed[task.key] for task in needed if task.key in failed), None):
                self.skipped[self.file_N[number]].add(record.origin, cause)
                self.is_good_N[number] = False

    def check_skipped(self, max_bad_share: float) -> None:
        for skipped, total, file in zip(self.skipped, self._rows_per_file, self._files, strict=True):
            skipped.check(total, max_bad_share, file)

    def check_split(self, train_files: int) -> None:
        """No group of the first `train_files` files may be in the others, which are for validation."""
        in_train_N = self.file_N < train_files
        if len(shared := np.flatnonzero(~in_train_N & np.isin(self.group_N, self.group_N[in_train_N]))):
            (record,) = self.examples.read(shared[:1])
            raise IrisError(
                f"{record.origin}: the group {record.group!r} is in the training records too, as are those of "
                f"{len(shared) - 1:,} more validation rows; `iris-ray data --val-out` splits by group"
            )

    def index(self, files: Sequence[int]) -> ExampleIndex:
        """The good examples of the files that have these numbers."""
        numbers_N = np.flatnonzero(self.is_good_N & np.isin(self.file_N, files))
        return ExampleIndex(numbers_N, self.is_null_N[numbers_N])

    def _open(self, name: str) -> BinaryIO:
        return (self._scratch / name).open("wb")


def _chunks(files: Sequence[Path]) -> Iterator[tuple[int, list[Row]]]:
    for number, file in enumerate(files):
        yield from ((number, rows) for rows in batched(read_rows(file), _ROWS_PER_CHUNK))


def _label_text(record: Record, example: Example) -> str:
    """Its digest names the run's folder: if a character of it changes, no interrupted run is found again."""
    target = record.target
    fields = (
        f"shares={target.probabilities!r}, any_of={target.any_of!r}, allow_null={target.allow_null!r}, "
        f"text={target.text!r}, utilities={target.utilities!r}"
    )
    return f"({record.group!r}, Target({fields}), {example.question.type!r}, {example.question.names!r})"


def _parse(context: WorkerContext, chunk: tuple[int, list[Row]]) -> _ParsedChunk:
    parsed = _ParsedChunk(chunk[0])
    for row in chunk[1]:
        try:
            record = parse_record(row, context.settings, crop_margin=context.spec.crop_margin)
            example = Example.of(record, context.spec)
            parsed.tasks.update((task.key, task) for task in _tasks(context, example))
        except RequestError as error:
            parsed.bad.append((row.origin, cause_of(error)))
            continue
        parsed.examples.append((pack(record), record.group, record.target.null_probability > 0.5))
        label = _label_text(record, example).encode()
        keys = (
            each.key for each in (record.request.state, *example.inputs.segments[1:], *record.question.options.values())
        )
        parsed.content.extend(blake3(label + b"".join(keys)).digest())
    return parsed


def _tasks(context: WorkerContext, example: Example) -> list[PrecomputeTask]:
    spec, adapts = context.spec, bool(context.recipe.lora)
    return [
        task for each in example.passes(spec) for task in template_of(spec).precompute_tasks(each.inputs, spec, adapts)
    ]


def _spooled(path: Path, size: int, text_cost: float) -> Iterator[list[PrecomputeTask]]:
    with path.open("rb") as file:
        tasks = (pickle.load(file) for _ in iter(lambda: file.peek(1), b""))
        yield from token_batches(((task, text_cost if task.kind == "text" else 1) for task in tasks), size)
