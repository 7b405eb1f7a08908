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

from blake3 import blake3
from pydantic import TypeAdapter

from iris_ray.bench.measure import BenchReport, ResultTable, milliseconds, seconds
from iris_ray.bench.peers import SMOLVLM
from iris_ray.engine.library import Iris
from iris_ray.errors import IrisError
from iris_ray.evaluation.config import EvaluatedModel, EvaluationConfig, RecordFile
from iris_ray.evaluation.evaluator import Evaluator
from iris_ray.evaluation.metrics import METRICS, EvaluatedRecord, Unit
from iris_ray.evaluation.results import ALL, Estimate, EvaluationResults, cell, headline, summarise
from iris_ray.models.loading import load_from_settings
from iris_ray.models.source import file_digest
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Effort, EncoderName
from iris_ray.storage.atomic import write_atomically

ROWS: dict[str, tuple[str, Effort | None, EncoderName | None]] = {
    "independent": ("cascade", "high", "independent"),
    "conditioned": ("cascade", "high", "conditioned"),
    "cascade": ("cascade", None, None),
    "conditioned, by verdict": ("verdict", "high", "conditioned"),
    "joint": ("joint", "high", "joint"),
}
"""The stage of the chain `encoders` whose checkpoint runs each, its effort and its encoder.

The cascade runs as it is served by default, at all three efforts.
"""
_COLUMNS = ("accuracy", "first_choice_accuracy", "flip_rate", "null_auroc")
_ORDERS = 5
_RECORDS = TypeAdapter(list[EvaluatedRecord])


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
    """Stages and rows that are finished in `out` are not run again. `repeats` records are timed."""
    if not (data and out and (data / "test.jsonl").is_file()):
        raise IrisError(
            "give --data, a folder with train.jsonl, val.jsonl and test.jsonl, and --out for the checkpoints"
        )
    comparison = EncoderComparison(out, data / "test.jsonl")
    flags = {"--model": model, "--data": data, "--out": out, "--workers": workers, "--address": address}
    given = [str(part) for flag in flags.items() if flag[1] for part in flag]
    given += [f"--set={change}" for change in changes]
    if subprocess.run([sys.executable, "-m", "iris_ray", "chain", "encoders", *given], stdout=sys.stderr).returncode:
        raise IrisError("`iris-ray chain` failed")

    results = {name: comparison.against_independent(name) for name in ROWS}
    rows = [{"encoder": name} | _row(each) | comparison.times(name, repeats) for name, each in results.items()]
    rows[0]["against independent"] = None
    note = (
        f"{headline(results['independent'])}, each in {_ORDERS} orders. Brackets hold 95% intervals. "
        f"Times are medians of {repeats} records: cold with an empty memory, and warm when asked again."
    )
    return BenchReport("encoders", model, [ResultTable("Encoders", rows, note), _effort_table(results["cascade"])])


class EncoderComparison:
    """Measures the `ROWS` of a trained chain on one file. A row can take an hour, so it is kept beside the chain."""

    def __init__(self, chain: Path, records: Path) -> None:
        self._chain, self._file = chain, RecordFile(records)
        self._settings = Settings.checked(store=chain.absolute() / "frozen-features")
        self._file.check(self._settings)

    def against_independent(self, name: str) -> EvaluationResults:
        """Paired on the records that both answered."""
        baseline = {record.line: record.metrics for record in self.evaluate("independent")}
        both = (record for record in self.evaluate(name) if record.line in baseline)
        paired = [replace(record, metrics=record.metrics + baseline[record.line]) for record in both]
        return summarise(paired, self._config(name, "independent"), self._file)

    def evaluate(self, name: str) -> list[EvaluatedRecord]:
        config = self._config(name)
        inputs = Path(config.models[0].source) / "iris.json", self._file.path
        digest = blake3(" ".join([*map(file_digest, inputs), config.settings.precision]).encode())
        if not (
            kept := self._chain / "evaluated" / f"{ROWS[name][2] or 'default'}-{digest.hexdigest(8)}.json"
        ).exists():
            print(f"Evaluating {name}", file=sys.stderr)
            records = self._file.collect(map(Evaluator(config).evaluate, self._file.rows()))
            write_atomically(kept, _RECORDS.dump_json(records))
        return _RECORDS.validate_json(kept.read_bytes())

    def times(self, name: str, count: int) -> dict[str, float]:
        settings, (evaluated,) = Settings.checked(store=None), self._config(name).models
        model, times = load_from_settings(settings, evaluated.source), []
        for row in islice(self._file.rows(), count):
            request = parse_record(row, settings, crop_margin=model.spec.crop_margin).request
            request = replace(request, encoder=evaluated.encoder, effort="high")
            ask = partial(Iris(model, settings).answer, request, 0)
            times.append((seconds(ask), seconds(ask)))
        cold, warm = (milliseconds(median(each)) for each in zip(*times, strict=True))
        return {"cold ms": cold, "warm ms": warm}

    def _config(self, *names: str) -> EvaluationConfig:
        rows = (ROWS[name] for name in names)
        models = [EvaluatedModel.of(str(self._chain / stage), effort, encoder) for stage, effort, encoder in rows]
        return EvaluationConfig(models, _ORDERS, self._settings)


def _row(results: EvaluationResults) -> dict[str, Any]:
    assert results.differences
    figures, gain = results.model.efforts["high"].metrics[ALL], results.differences["high"][ALL]["accuracy"]
    columns = {METRICS[name].title: _shown(figures[name], METRICS[name].unit) for name in _COLUMNS}
    return columns | {"against independent": _shown(gain, "share", signed=True)}


def _effort_table(results: EvaluationResults) -> ResultTable:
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
