"""The stages that prepare a run: one parses records, one patchifies their pictures, and one runs the frozen layers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from blake3 import blake3

from iris_ray.errors import RequestError
from iris_ray.evaluation.config import cause_of
from iris_ray.media.pictures import Picture
from iris_ray.media.segments import Segment, distinct_pictures
from iris_ray.memory.blocks import KEY_BYTES
from iris_ray.models.inputs import PrecomputeTask
from iris_ray.pipelines.patches import PatchMaker, read_patches
from iris_ray.pipelines.rows import printable, rows_in
from iris_ray.protocol.records import Record, Row, parse_record
from iris_ray.train.context import WorkerContext
from iris_ray.train.examples import Example, ExampleFile
from iris_ray.train.tasks import KINDS, TASKS

_KEY = pa.binary(KEY_BYTES)
PARSED = pa.schema(
    {
        "source": pa.int16(),
        "line": pa.int64(),
        "error": pa.string(),
        "example": pa.large_binary(),
        "group": pa.uint64(),
        "is_null": pa.bool_(),
        "digest": _KEY,
        "tasks": TASKS,
        "shared_tokens": pa.float32(),
        "option_tokens": pa.float32(),
        "options": pa.int32(),
    }
)
"""The tokens are an estimate, and leave out the pictures'."""
WANTED = pa.schema({"example": pa.large_binary(), "pictures": pa.list_(_KEY), "others": pa.list_(_KEY)})
"""The keys of the tasks that are to be done for each example."""
_BYTES_PER_TOKEN = 4


def parse(context: WorkerContext, table: pa.Table) -> pa.Table:
    """From `ROWS` with the number of their `source` file. Raises for a label that is not offered."""
    parsed = []
    for source, row in zip(table["source"].to_pylist(), rows_in(table), strict=True):
        try:
            cells = _parsed(context, source, row)
        except RequestError as error:
            cells = {"error": printable(cause_of(error))}
        parsed.append({"source": source, "line": row.line, **cells})
    return pa.Table.from_pylist(parsed, PARSED)


def _parsed(context: WorkerContext, source: int, row: Row) -> dict[str, Any]:
    record = parse_record(row, context.settings, crop_margin=context.spec.crop_margin)
    example, options = Example.of(record, context.spec), list(record.question.options.values())
    in_options = {picture.digest for picture in distinct_pictures(options)}
    tasks = {task.key: KINDS.index(task.kind) for task in context.tasks(example)}
    keys = b"".join(each.key for each in (record.request.state, *example.inputs.segments[1:], *options))
    return {
        "example": ExampleFile.pack(source, row, record),
        "group": int.from_bytes(blake3(record.group.encode()).digest(8)),
        "is_null": record.target.null_probability > 0.5,
        "digest": blake3(_label_text(record, example).encode() + keys).digest(),
        "tasks": [(key, kind, key in in_options) for key, kind in tasks.items()],
        "shared_tokens": _text_tokens([record.request.state, record.question.instructions]),
        "option_tokens": _text_tokens(options),
        "options": len(options) if record.question.type == "choice" else 0,
    }


def _label_text(record: Record, example: Example) -> str:
    """Its digest names the run's folder: if a character of it changes, no interrupted run is found again."""
    target = record.target
    fields = (
        f"shares={target.probabilities!r}, any_of={target.any_of!r}, allow_null={target.allow_null!r}, "
        f"text={target.text!r}, utilities={target.utilities!r}"
    )
    return f"({record.group!r}, Target({fields}), {example.question.type!r}, {example.question.names!r})"


def _text_tokens(segments: list[Segment]) -> float:
    return sum(1 + len(each.text.encode()) / _BYTES_PER_TOKEN for each in segments)


def read_wanted(examples: ExampleFile, tasks_T: np.ndarray) -> Iterator[pa.Table]:
    """`examples` has those that these tasks of a `TaskFile` name, in order."""
    rows = []
    groups = np.split(tasks_T, np.flatnonzero(np.diff(tasks_T["example"])) + 1)
    for packed, group_T in zip(examples.read_packed(range(len(groups))), groups, strict=True):
        keys_T, is_picture_T = group_T["key"].view(f"V{KEY_BYTES}"), group_T["kind"] == KINDS.index("picture")
        rows.append(
            {"example": packed, "pictures": keys_T[is_picture_T].tolist(), "others": keys_T[~is_picture_T].tolist()}
        )
    yield pa.Table.from_pylist(rows, WANTED)


def patchify(context: WorkerContext, examples: ExampleFile, make_patches: PatchMaker, table: pa.Table) -> pa.Table:
    """Reads a record's files and cuts its crops again, which costs less than to keep every crop's pixels."""
    pictures, errors = [], []
    for packed, wanted in zip(table["example"].to_pylist(), table["pictures"].to_pylist(), strict=True):
        found, (row, _), error = {}, examples.unpack(packed), "a picture changed while it was being read"
        try:
            if wanted:
                record = parse_record(row, context.settings, crop_margin=context.spec.crop_margin)
                found = {picture.digest: picture for picture in record.pictures}
        except RequestError as refusal:
            error = printable(cause_of(refusal))
        pictures.append([found[digest] for digest in wanted if digest in found])
        errors.append(error if len(pictures[-1]) < len(wanted) else None)
    return table.append_column("patches", make_patches(pictures)).append_column("error", pa.array(errors, pa.utf8()))


def encode(context: WorkerContext, examples: ExampleFile, table: pa.Table) -> pa.Table:
    """From what `patchify` gives to `FEATURES`."""
    from iris_ray.train.features import precompute

    patches, errors = read_patches(table["patches"])
    tasks = [PrecomputeTask(digest, "picture", Picture(digest, None, "", each)) for digest, each in patches.items()]
    for row in table.drop_columns("patches").to_pylist():
        errors |= {digest: row["error"] for digest in row["pictures"] if digest not in patches and digest not in errors}
        if row["others"]:
            needed = {
                task.key: task for task in context.tasks(Example.of(examples.record(row["example"]), context.spec))
            }
            tasks += [needed[key] for key in row["others"]]
    return precompute(context.encoder, context.image_loader, tasks, errors)
