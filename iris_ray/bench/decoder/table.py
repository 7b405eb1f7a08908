"""`iris-ray bench encoders`: the Iris paper's table. It trains a decoder's four encoders, and compares them."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from iris_ray.bench.measure import BenchReport, ResultTable, milliseconds, seconds
from iris_ray.bench.peers import SMOLVLM
from iris_ray.engine.library import Iris
from iris_ray.errors import IrisError
from iris_ray.evaluation.config import EvaluatedModel, EvaluationConfig, RecordFile
from iris_ray.evaluation.metrics import METRICS, Unit
from iris_ray.evaluation.results import ALL, Estimate, EvaluationResults, cell, summarise
from iris_ray.models.loading import load_from_settings
from iris_ray.pipelines.evaluate import run_evaluation
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import EncoderName

ROWS: dict[str, tuple[str, EncoderName]] = {
    "independent": ("cascade", "independent"),
    "conditioned": ("cascade", "conditioned"),
    "cascade": ("cascade", "cascade"),
    "conditioned, by verdict": ("verdict", "conditioned"),
    "joint": ("joint", "joint"),
}
"""The stage of the chain `encoders` whose checkpoint runs each, and its encoder."""
_COLUMNS = ("accuracy", "first_choice_accuracy", "flip_rate", "null_auroc")
_ORDERS = 5


def bench_encoders(
    model: str = SMOLVLM,
    *,
    data: Path | None = None,
    out: Path | None = None,
    repeats: int = 20,
    changes: Sequence[str] = (),
    workers: int | None = None,
    address: str | None = None,
) -> BenchReport:
    """Stages that are finished in `out` are not trained again. `repeats` records are timed."""
    if not (data and out and (data / "test.jsonl").is_file()):
        raise IrisError(
            "give --data, a folder with train.jsonl, val.jsonl and test.jsonl, and --out for the checkpoints"
        )
    settings = Settings.checked(store=out.absolute() / "frozen-features")
    (file := RecordFile(data / "test.jsonl")).check(settings)
    flags = {"--model": model, "--data": data, "--out": out, "--workers": workers, "--address": address}
    given = [str(part) for flag in flags.items() if flag[1] for part in flag]
    given += [f"--set={change}" for change in changes]
    if subprocess.run([sys.executable, "-m", "iris_ray", "chain", "encoders", *given], stdout=sys.stderr).returncode:
        raise IrisError("`iris-ray chain` failed")

    models = [EvaluatedModel.of(str(out / stage), "high", encoder) for stage, encoder in ROWS.values()]
    config = EvaluationConfig(models, _ORDERS, settings)
    _, evaluated = run_evaluation(file, config, address, workers)
    rows = []
    for place, (name, each) in enumerate(zip(ROWS, models, strict=True)):
        paired = [replace(record, metrics=[record.metrics[place], record.metrics[0]]) for record in evaluated]
        results = summarise(paired, replace(config, models=[each, models[0]]), file)
        rows.append({"encoder": name} | _row(results, is_first=not place) | _times(each, file, repeats))
    note = (
        f"{results.records:,} records in {results.groups:,} groups, each in {_ORDERS} orders. Brackets hold 95% "
        f"intervals. Times are medians of {repeats} records: cold with an empty memory, and warm when asked again."
    )
    return BenchReport("encoders", model, [ResultTable("Encoders", rows, note), _effort_table(out, file, settings)])


def _row(results: EvaluationResults, is_first: bool) -> dict[str, Any]:
    assert results.differences
    figures, gain = results.model.efforts["high"].metrics[ALL], results.differences["high"][ALL]["accuracy"]
    columns = {METRICS[name].title: _shown(figures[name], METRICS[name].unit) for name in _COLUMNS}
    return columns | {"against independent": None if is_first else _shown(gain, "share", signed=True)}


def _times(evaluated: EvaluatedModel, file: RecordFile, count: int) -> dict[str, float]:
    settings = Settings.checked(store=None)
    model, times = load_from_settings(settings, evaluated.source), []
    for row in islice(file.rows(), count):
        request = parse_record(row, settings, crop_margin=model.spec.crop_margin).request
        ask = partial(Iris(model, settings).answer, replace(request, encoder=evaluated.encoder), 0)
        times.append((seconds(ask), seconds(ask)))
    cold, warm = (milliseconds(median(each)) for each in zip(*times, strict=True))
    return {"cold ms": cold, "warm ms": warm}


def _effort_table(out: Path, file: RecordFile, settings: Settings) -> ResultTable:
    """In this process, so that nothing else runs while the efforts are timed."""
    model = EvaluatedModel.of(str(out / "cascade"))
    results, _ = run_evaluation(file, EvaluationConfig([model], 1, settings), None, None)
    rows = [
        {
            "effort": effort,
            "accuracy": _shown(each.metrics[ALL]["accuracy"], "share"),
            "escalated": _shown(each.metrics[ALL]["escalated"], "share"),
            "against high": each.against_high and _shown(each.against_high.accuracy_difference, "share", signed=True),
            "cost": each.against_high and _shown(each.against_high.cost_ratio, "number"),
        }
        for effort, each in results.model.efforts.items()
    ]
    return ResultTable("Effort", rows, "Of the cascade, with the candidates in memory.")


def _shown(estimate: Estimate | None, unit: Unit, signed: bool = False) -> str:
    shown = cell(estimate, unit, signed)
    return f"{shown.value} ({shown.interval})" if shown.interval else shown.value
