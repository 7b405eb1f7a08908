"""The driver's side of preparing a run: it turns files of records into examples, and stores their frozen features."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from blake3 import blake3

from iris_ray.errors import IrisError
from iris_ray.memory.blocks import KEY_BYTES
from iris_ray.memory.budget import SpacePins
from iris_ray.memory.index import KEYS, StoredIndex
from iris_ray.memory.store import Store
from iris_ray.models.inputs import is_in_image_space, reads_pictures, token_batches
from iris_ray.pipelines.executor import Part, Stage, constant, run_once, run_stages
from iris_ray.pipelines.features import errors_in, write_stage
from iris_ray.pipelines.patches import PatchMaker
from iris_ray.pipelines.rows import row_parts
from iris_ray.progress import Progress
from iris_ray.protocol.record_files import SkippedRows, read_rows, split_rows
from iris_ray.runtime.workers import WorkerGroup
from iris_ray.storage.uri import AnyPath, locate
from iris_ray.train import stages
from iris_ray.train.context import FrozenWork, WorkerContext
from iris_ray.train.examples import ExampleFile
from iris_ray.train.schedule import ExampleIndex, ExampleSizes
from iris_ray.train.tasks import KINDS, TaskFile

_ROWS_PER_CHUNK = 64
_TASKS_PER_CHUNK = (32, 512)
"""On a CPU and on a GPU."""
_LINE_COST = 1 / 64
"""Of a line through a hybrid's sentence encoder, against any other task."""
_KEPT = ("source", "line", "group", "is_null", "shared_tokens", "option_tokens", "options")
_IS_IN_IMAGE_SPACE, _READS_PICTURES = (np.array([*map(test, KINDS)]) for test in (is_in_image_space, reads_pictures))


class Preprocessor:
    """Examples go to `shared`, which the workers can read, and tasks to `scratch`. Memory holds a few numbers a row."""

    def __init__(
        self, context: WorkerContext, files: Sequence[AnyPath], shared: AnyPath, scratch: Path, progress: Progress
    ) -> None:
        self._context, self._shared, self._tasks, self._progress = (
            context,
            shared,
            TaskFile(scratch / "tasks"),
            progress,
        )
        self._files = list(map(locate, files))
        self.skipped = [SkippedRows() for _ in files]
        self._rows_per_file = np.zeros(len(files), int)
        self.computed = 0
        """Features that the store did not hold."""

    def read(self, workers: WorkerGroup | None) -> None:
        """Parses every row, and lists its tasks. Raises for a label that is not offered."""
        parts = [
            partial(_numbered, part, number)
            for number, file in enumerate(self._files)
            for part in row_parts(split_rows(file) if workers else [partial(read_rows, file)], _ROWS_PER_CHUNK)
        ]
        parser, content = Stage("Parse", "cpu", constant(partial(stages.parse, self._context))), blake3()
        kept, lengths = [stages.PARSED.empty_table().select(_KEPT)], [0]
        self._tasks.path.touch()
        with (path := self._shared / "examples").open("wb") as examples:
            for table in run_stages(parts, [parser], workers):
                np.add.at(self._rows_per_file, table["source"].to_numpy(), 1)
                for bad in table.filter(table["error"].is_valid()).to_pylist():
                    self.skipped[bad["source"]].add(f"{self._files[bad['source']]}:{bad['line']}", bad["error"])
                good = table.filter(table["error"].is_null())
                self._tasks.append(good["tasks"].combine_chunks(), first_example=len(lengths) - 1)
                examples.write(b"".join(packed := good["example"].to_pylist()))
                lengths += map(len, packed)
                content.update(b"".join(good["digest"].to_pylist()))
                # A copy, as a view would keep all of the table.
                kept.append(good.select(_KEPT).take(np.arange(len(good))))
                self._progress("Reading records", int(self._rows_per_file.sum()), None)
        columns = pa.concat_tables(kept)
        self._columns = {name: columns[name].to_numpy() for name in _KEPT}
        offsets_N1 = np.cumsum(lengths)
        self.examples = ExampleFile(path, self._files, self._context.settings, offsets_N1[:-1], offsets_N1[1:])
        self.is_good_N = np.ones(len(lengths) - 1, bool)
        self.digest = content.hexdigest()
        """Of every example's content and label, wherever its files lie."""

    def compute(self, workers: WorkerGroup | None) -> None:
        """Computes the features that the store lacks, and drops each example that needs one whose task failed."""
        self._progress("Loading the model", 0, None)
        work, store = run_once(self._context.describe, workers), self._context.store()
        for space in (work.image_space, work.space):
            SpacePins(store.files).pin(space)
        pictures, others = StoredIndex(store, work.image_space), StoredIndex(store, work.space)

        def is_missing(phase: int, tasks_T: np.ndarray) -> np.ndarray:
            keys_T, kinds_T = tasks_T["key"], tasks_T["kind"]
            is_stored_T = np.where(_IS_IN_IMAGE_SPACE[kinds_T], pictures.has(keys_T), others.has(keys_T))
            return (_READS_PICTURES[kinds_T] == phase) & ~is_stored_T

        failed: dict[bytes, str] = {}
        for phase, title in enumerate(("Encoding pictures and words", "Reading questions")):
            if len(tasks_T := self._tasks.distinct(partial(is_missing, phase))):
                failed |= self._run(title, tasks_T, work, store, workers)
        self._drop(failed)
        self.sizes = self._sizes(StoredIndex(store, work.image_space, pictures))

    def _run(
        self, title: str, tasks_T: np.ndarray, work: FrozenWork, store: Store, workers: WorkerGroup | None
    ) -> dict[bytes, str]:
        context, examples = self._context, self.examples.only([])
        is_line_T = (tasks_T["kind"] == KINDS.index("text")) & context.spec.fuses_stages
        chunks = token_batches(enumerate(np.where(is_line_T, _LINE_COST, 1)), _TASKS_PER_CHUNK[work.is_on_gpu])
        parts: list[Part] = [
            partial(stages.read_wanted, self.examples.only(np.unique(chunk_T["example"])), chunk_T)
            for chunk_T in (tasks_T[places[0] : places[-1] + 1] for places in chunks)
        ]
        make_patches = PatchMaker.for_workers(work.patchifier, context.settings.max_picture_pixels, workers)
        pipeline = [
            Stage("Patchify", "cpu", constant(partial(stages.patchify, context, examples, make_patches))),
            Stage("Encode", "device", constant(partial(stages.encode, context, examples))),
            write_stage(context.store if workers else lambda: store),
        ]
        failed: dict[bytes, str] = {}
        self._progress(title, done := 0, len(tasks_T))
        for reports in run_stages(parts, pipeline, workers and workers.at_most(len(parts))):
            self.computed += sum(reports["is_stored"].to_pylist())
            failed |= errors_in(reports)
            self._progress(title, done := done + len(reports), len(tasks_T))
        return failed

    def _drop(self, failed: dict[bytes, str]) -> None:
        for tasks_T in self._tasks if failed else ():
            for number, key, *_ in tasks_T[np.isin(tasks_T["key"], np.array(list(failed), KEYS))].tolist():
                if self.is_good_N[number]:
                    self.is_good_N[number] = False
                    file, line = (self._columns[name][number] for name in ("source", "line"))
                    self.skipped[file].add(f"{self._files[file]}:{line}", failed[key.ljust(KEY_BYTES, b"\0")])

    def _sizes(self, pictures: StoredIndex) -> ExampleSizes:
        tokens_2N = np.stack([self._columns["shared_tokens"], self._columns["option_tokens"]])
        for tasks_T in self._tasks:
            tasks_T = tasks_T[(tasks_T["kind"] == KINDS.index("picture")) & pictures.has(tasks_T["key"])]
            places = tasks_T["in_options"].astype(int), tasks_T["example"]
            np.add.at(tokens_2N, places, pictures.tags_NG[pictures.find(tasks_T["key"]), 0])
        return ExampleSizes(tokens_2N[0], tokens_2N[1], self._columns["options"])

    def check_skipped(self, max_bad_share: float) -> None:
        for skipped, total, file in zip(self.skipped, self._rows_per_file, self._files, strict=True):
            skipped.check(total, max_bad_share, file)

    def check_split(self, train_files: int) -> None:
        """No group of the first `train_files` files may be in the others, which are for validation."""
        in_train_N, group_N = self._columns["source"] < train_files, self._columns["group"]
        if len(shared := np.flatnonzero(~in_train_N & np.isin(group_N, group_N[in_train_N]))):
            (record,) = self.examples.read(shared[:1])
            raise IrisError(
                f"{record.origin}: the group {record.group!r} is in the training records too, as are those of "
                f"{len(shared) - 1:,} more validation rows; `iris-ray data --val-out` splits by group"
            )

    def index(self, files: Sequence[int]) -> ExampleIndex:
        """The good examples of the files that have these numbers."""
        numbers_N = np.flatnonzero(self.is_good_N & np.isin(self._columns["source"], files))
        return ExampleIndex(numbers_N, self._columns["is_null"][numbers_N])


def _numbered(part: Part, source: int) -> Iterator[pa.Table]:
    return (table.append_column("source", pa.array([source] * len(table), pa.int16())) for table in part())
