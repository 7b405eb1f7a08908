"""Runs an evaluation: here, or on Ray Data, where CPU actors crop and patchify for those that hold the models."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import pyarrow as pa
from PIL import Image

from iris_ray.errors import RequestError
from iris_ray.evaluation.config import EvaluationConfig, RecordFile, rows_except
from iris_ray.evaluation.metrics import EvaluatedRecord, SkippedRecord
from iris_ray.evaluation.results import EvaluationResults, summarise
from iris_ray.media.pictures import Picture
from iris_ray.memory.blocks import KEY_BYTES
from iris_ray.memory.store import Store
from iris_ray.models.patchify import Patchifier
from iris_ray.pipelines.executor import Stage, Transform, run_once, run_stages
from iris_ray.pipelines.patches import PatchMaker, read_patches
from iris_ray.pipelines.rows import pack, row_parts, rows_in, unpack
from iris_ray.protocol.record_files import split_rows
from iris_ray.protocol.records import Record, Row, asset_pictures, parse_record, placeholders, record_with
from iris_ray.runtime.cluster import batch_cluster
from iris_ray.runtime.shared import check_shared
from iris_ray.runtime.workers import WorkerGroup, for_workers
from iris_ray.storage.files import absolute
from iris_ray.storage.lru import LRUCache

_CHUNK_ROWS = 16
_MOST_PATCHIFIED = 512
"""For each model and chunk, which must fit in the object store. The device decodes any others."""
_PICTURES_REMEMBERED = 100_000
_PLACEHOLDERS = pa.large_list(
    pa.struct(
        {
            "name": pa.string(),
            "digest": pa.binary(KEY_BYTES),
            "label": pa.string(),
            "size": pa.list_(pa.int32()),
            "rgb": pa.large_binary(),
        }
    )
)
"""A crop has its pixels here, and a file only its name. Null for a row that does not parse."""

_PictureSettings = tuple[Patchifier, float | None]
"""A model's, with its crop margin."""


def run_evaluation(
    file: RecordFile, config: EvaluationConfig, address: str | None, workers: int | None, cpu_workers: int | None = None
) -> tuple[EvaluationResults, list[EvaluatedRecord]]:
    """In this process, and without Ray, unless `address` or `workers` is given."""
    file.progress("Loading", 0, None)
    if address or workers:
        with batch_cluster(address):
            group = WorkerGroup.on_this_cluster(workers, cpu_workers, config.settings.device)
            evaluated = file.collect(_evaluate_on_cluster(file, config, group))
    else:
        from iris_ray.evaluation.evaluator import Evaluator

        evaluated = file.collect(map(Evaluator(config).evaluate, file.rows()))
    return summarise(evaluated, config, file), evaluated


def _evaluate_on_cluster(
    file: RecordFile, config: EvaluationConfig, workers: WorkerGroup
) -> Iterator[EvaluatedRecord | SkippedRecord]:
    """In the file's order."""
    if store := config.settings.store and absolute(config.settings.store):
        Store(store)
    check_shared(file.path, *filter(None, [store]))
    config = replace(config, settings=for_workers(config.settings, store, workers))
    size = min(_CHUNK_ROWS, math.ceil(file.size / workers.size))
    parts = row_parts((partial(rows_except, read, file.bad_lines) for read in split_rows(file.path)), size)
    stages = [
        Stage("Patchify", "cpu", partial(_PicturePreparer, config, run_once(partial(_describe, config), workers))),
        Stage("Evaluate", "device", partial(_start_evaluating, config)),
    ]
    for table in run_stages(parts, stages, workers):
        yield from map(unpack, table["result"].to_pylist())


def _describe(config: EvaluationConfig) -> list[_PictureSettings]:
    from iris_ray.models.loading import load_from_settings

    models = (load_from_settings(config.settings, each.source) for each in config.models)
    return [(model.backbone.preprocess, model.spec.crop_margin) for model in models]


class _PicturePreparer:
    """Adds two columns for each model. A picture is patchified the first time only: later the memory has it."""

    def __init__(self, config: EvaluationConfig, models: list[_PictureSettings]) -> None:
        self._settings, self._models = config.settings, models
        self._seen: LRUCache[bool] = LRUCache(_PICTURES_REMEMBERED)

    def __call__(self, table: pa.Table) -> pa.Table:
        rows = rows_in(table)
        for number, (patchifier, margin) in enumerate(self._models):
            named = [self._placeholders(row, margin) for row in rows]
            new, room = [], _MOST_PATCHIFIED
            for pictures in named:
                new.append(list(islice((p for p in (pictures or {}).values() if self._is_new(number, p)), room)))
                room -= len(new[-1])
            cells = [None if each is None else [_cell(*item) for item in each.items()] for each in named]
            patches = PatchMaker(patchifier, self._settings.max_picture_pixels, threads=1)(new)
            table = table.append_column(f"placeholders {number}", pa.array(cells, _PLACEHOLDERS))
            table = table.append_column(f"patches {number}", patches)
        return table

    def _placeholders(self, row: Row, margin: float | None) -> dict[str, Picture] | None:
        try:
            return placeholders(row, parse_record(row, self._settings, crop_margin=margin))
        except RequestError:
            return None

    def _is_new(self, model: int, picture: Picture) -> bool:
        return not self._seen.get(key := (model, picture.digest)) and self._seen.put(key, True)


def _cell(name: str, picture: Picture) -> dict[str, object]:
    if not isinstance(crop := picture.source, Image.Image):
        return {"name": name}
    return {"name": name, "digest": picture.digest, "label": picture.label, "size": crop.size, "rgb": crop.tobytes()}


def _start_evaluating(config: EvaluationConfig) -> Transform:
    from iris_ray.evaluation.evaluator import Evaluator

    evaluator = Evaluator(config)

    def evaluate(table: pa.Table) -> pa.Table:
        results = []
        for place, row in enumerate(rows_in(table)):
            results.append(pack(evaluator.evaluate(row, partial(_prepared_record, config, table.slice(place, 1), row))))
        return pa.table({"result": pa.array(results, pa.large_binary())})

    return evaluate


def _prepared_record(config: EvaluationConfig, table: pa.Table, row: Row, model: int) -> Record | None:
    """A picture that did not decode has no patches, so the model meets the fault and names the field."""
    if (cells := table[f"placeholders {model}"][0].as_py()) is None:
        return None
    pictures = asset_pictures(row, only={each["name"] for each in cells})
    for crop in (each for each in cells if each["rgb"]):
        pictures[crop["name"]] = Picture(
            crop["digest"], Image.frombytes("RGB", crop["size"], crop["rgb"]), crop["label"]
        )
    patches, _ = read_patches(table[f"patches {model}"])
    return record_with(
        row, {n: p._replace(patches=patches.get(p.digest)) for n, p in pictures.items()}, config.settings
    )
