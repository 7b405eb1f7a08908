"""The quality of answers: `accuracy` beside plain SigLIP, and `peer` for transformers' decision pipeline."""

import random
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import torch

from iris_ray.bench.measure import BenchReport, ResultTable
from iris_ray.bench.peers import SMOLVLM, DecisionPipeline, TransformersSiglip, load_pipeline
from iris_ray.bench.workloads import SAMPLES, sample
from iris_ray.engine.library import Iris
from iris_ray.errors import IrisError, RequestError
from iris_ray.evaluation.config import EvaluatedModel, EvaluationConfig, RecordFile
from iris_ray.evaluation.metrics import METRICS, EvaluatedRecord, RecordMetrics, SkippedRecord, other_orders
from iris_ray.evaluation.results import Estimate, summarise
from iris_ray.media.pictures import find_pictures, load_picture
from iris_ray.media.segments import Segment
from iris_ray.models.loading import quiet_transformers
from iris_ray.protocol.records import QUESTION, Record, Row, Target, parse_record
from iris_ray.protocol.replies import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from iris_ray.protocol.settings import DEFAULT_MODEL, Settings

K = 16
NONE = "none of these"

States = list[tuple[str, Any]]
"""Each state, after the name that answers it."""


def bench_accuracy(
    model: str = DEFAULT_MODEL, *, repeats: int = 5, data: Path | None = None, photos: Path | None = None
) -> BenchReport:
    """Choices among 16 real pictures: accuracy, order and "none of these".

    For each state, `repeats` sets of options are drawn with its answer, and as many without. A set counts once.
    """
    if data:
        pictures = {_words(path.stem): path.read_bytes() for path in find_pictures(data)[0]}
    else:
        pictures = {description: sample(name) for name, description in SAMPLES.items()}
    if len(pictures) <= K:
        raise IrisError(f"{data} needs more than {K} pictures with different names, and has {len(pictures)}")
    found = find_pictures(photos)[0] if photos else []
    queries = [(name, path.read_bytes()) for path in found if (name := _words(path.parent.name)) in pictures]
    if photos and not queries:
        raise IrisError(f"no picture in {photos} lies in a folder that is named as a picture of --data is")

    plain, iris = TransformersSiglip(model), Iris.load(model, store=None, max_questions=10**6, max_options=10**6)
    features = dict(zip(pictures, plain.pictures(list(pictures.values())), strict=True))
    forms: dict[str, Mapping[str, Any]] = {
        "picture": pictures,
        "picture and name": {name: [name, picture] for name, picture in pictures.items()},
        "half text, half pictures": {
            name: f"a picture of {name}" if index % 2 else picture
            for index, (name, picture) in enumerate(pictures.items())
        },
    }
    rows = []
    kinds: dict[str, States] = {"text": [(name, name) for name in pictures], "photo": queries}
    for kind, states in kinds.items():
        if not states:
            continue
        draws = [draw_option_sets(name, list(pictures), repeats, seed) for seed, (name, _) in enumerate(states)]
        states_NW = (plain.texts if kind == "text" else plain.pictures)([state for _, state in states])
        peer = mean(
            offered[int((torch.stack([features[each] for each in offered]) @ state_W).argmax())] == name
            for (name, _), state_W, sets in zip(states, states_NW, draws, strict=True)
            for offered in sets
            if name in offered
        )
        for form, trials in _ask_in_five_orders(iris, states, draws, forms).items():
            rows.append(_accuracy_row(f"{kind} → {form}", trials, peer if form == "picture" else None))
    note = f"{len(pictures)} pictures, K = {K}. No state meets a set twice. Each question is asked in five orders."
    passed = not any(row["flips %"] for row in rows)
    return BenchReport("accuracy", model, [ResultTable("Choices", rows, note)], passed)


def _words(name: str) -> str:
    return re.sub(r"[-_]+", " ", name)


def draw_option_sets(name: str, names: list[str], repeats: int, seed: int) -> list[list[str]]:
    """Distinct sets: K + 1 pictures have only one without the answer, and asking it again would measure nothing."""
    generator, others = random.Random(seed), [other for other in names if other != name]
    drawn = []
    for _ in range(repeats):
        drawn += [generator.sample([name, *generator.sample(others, K - 1)], K), generator.sample(others, K)]
    return list({frozenset(offered): offered for offered in drawn}.values())


def _orders(offered: list[str]) -> list[list[str]]:
    """The paper's five: as drawn, reversed, and three seeded shuffles."""
    return [offered, offered[::-1], *(random.Random(seed).sample(offered, K) for seed in range(3))]


def _ask_in_five_orders(
    iris: Iris, states: States, draws: list[list[list[str]]], forms: Mapping[str, Mapping[str, Any]]
) -> dict[str, list[RecordMetrics]]:
    """All questions on a state go in one request, so that the state is encoded once."""
    trials: dict[str, list[RecordMetrics]] = {form: [] for form in forms}
    for (name, state), sets in zip(states, draws, strict=True):
        asked = [(form, offered) for form in forms for offered in sets]
        questions = {
            f"{index}.{turn}": {"type": "choice", "use_names": False, "criteria": {n: forms[form][n] for n in order}}
            for index, (form, offered) in enumerate(asked)
            for turn, order in enumerate(_orders(offered))
        }
        answers = [a for a in iris.system_one(state, questions).answers.values() if isinstance(a, ChoiceAnswer)]
        for index, (form, offered) in enumerate(asked):
            target = Target({name: 1.0} if name in offered else {}, allow_null=True)
            trials[form].append(RecordMetrics.of(answers[5 * index : 5 * index + 5], target))
    return trials


def _accuracy_row(title: str, trials: list[RecordMetrics], peer: float | None) -> dict[str, Any]:
    def percent(metric: str, records: list[RecordMetrics]) -> float | None:
        share = METRICS[metric].of(records)
        return share and 100.0 * share

    absent, offered = ([each for each in trials if each.answer.is_null == is_null] for is_null in (True, False))
    return {
        "state → options": title,
        "questions": len(trials),
        "without the answer": len(absent),
        "accuracy %": percent("first_choice_accuracy", trials),
        "plain SigLIP %": peer and 100.0 * peer,
        "flips %": percent("flip_rate", trials),
        "null AUROC": METRICS["null_auroc"].of(trials),
        "abstains if absent %": percent("abstention_rate", absent),
        "if offered %": percent("abstention_rate", offered),
    }


def bench_peer(model: str = SMOLVLM, *, data: Path | None = None, repeats: int = 1) -> BenchReport:
    """Scores the pipeline as `iris-ray eval` scores a model. Each choice is asked in `repeats` orders."""
    if data is None:
        raise IrisError("the peer benchmark needs --data, a file of records")
    settings, file = Settings.checked(), RecordFile(data)
    file.check(settings)
    with quiet_transformers():
        pipeline = load_pipeline(model, settings)
        evaluated = file.collect(evaluate_row(row, pipeline, repeats, settings) for row in file.rows())
    config = EvaluationConfig([EvaluatedModel(model, model, ("high",), None, None)], repeats, settings)
    results = summarise(evaluated, config, file)
    note = f'Each choice that allows null has "{NONE}" as its last option. Intervals are 95%, over groups.'
    tables = [
        ResultTable(
            f"{subset.capitalize()} questions", [_metric_row(n, each) for n, each in figures.items() if each], note
        )
        for subset, figures in results.model.efforts["high"].metrics.items()
    ]
    tables = tables if len(tables) > 2 else tables[:1]
    if results.skipped:
        tables.append(ResultTable("Skipped", [{"row": line} for line in results.skipped]))
    return BenchReport("peer", model, tables)


def evaluate_row(
    row: Row, pipeline: DecisionPipeline, orders: int, settings: Settings
) -> EvaluatedRecord | SkippedRecord:
    try:
        record = parse_record(row, settings, crop_margin=None)
        started = time.perf_counter()
        answers = [_ask_pipeline(pipeline, record, settings)]
        milliseconds = 1000 * (time.perf_counter() - started)
        answers += [_ask_pipeline(pipeline, each, settings) for each in other_orders(record, orders)]
    except RequestError as error:
        return SkippedRecord(row.origin, str(error))
    result = replace(RecordMetrics.of(answers, record.target), milliseconds=milliseconds)
    return EvaluatedRecord(row.line, record.group, record.question.type, [{"high": result}])


def _ask_pipeline(pipeline: DecisionPipeline, record: Record, settings: Settings) -> Answer:
    question, assets = record.question, {}

    def content(segment: Segment) -> str:
        placeholders = {picture.digest: f"<picture-{picture.digest.hex()[:16]}>" for picture in segment.pictures}
        assets.update({placeholders[p.digest]: load_picture(p, settings.max_picture_pixels) for p in segment.pictures})
        return "".join(part if isinstance(part, str) else placeholders[part.digest] for part in segment.parts)

    criteria: dict[str, str | None] = {}
    for name, option in question.options.items():
        # The pipeline puts each name before its description itself.
        described = content(option).removeprefix(f"{name}: ")
        criteria[name] = None if question.type == "choice" and described == name else described
    none = None
    if question.type == "choice" and record.target.allow_null:
        none = NONE
        while none in criteria:
            none += " either"
        criteria[none] = None
    asked: dict[str, Any] = {"type": question.type, "instructions": content(question.instructions)}
    if criteria:
        asked["criteria"] = list(criteria.values()) if question.type == "score" else criteria
    request = {"state": content(record.request.state), "questions": {QUESTION: asked}}
    try:
        return _answer(pipeline(request | ({"assets": assets} if assets else {}))[QUESTION], none)
    except ValueError as error:
        raise RequestError(f"the pipeline refused it: {' '.join(str(error).split())}") from None


def _answer(given: dict[str, Any], none_name: str | None) -> Answer:
    if given["type"] == "noul":
        return NoulAnswer(noul=given["noul"], effort="high")
    if given["type"] == "score":
        return ScoreAnswer(**given, effort="high")
    offered = {name: p for name, p in given["probabilities"].items() if name != none_name}
    total = sum(offered.values())
    return ChoiceAnswer(
        choice=max(offered, key=offered.__getitem__),
        probabilities={name: p / total if total else 1 / len(offered) for name, p in offered.items()},
        confidence=given["confidence"],
        null_probability=given["probabilities"].get(none_name, 0.0),
        abstained=given["choice"] == none_name,
        ties=[],
        effort="high",
    )


def _metric_row(name: str, estimate: Estimate) -> dict[str, Any]:
    metric = METRICS[name]
    scale, suffix = (100, " %") if metric.unit == "share" else (1, "")
    low, high = [scale * end for end in estimate.interval] if estimate.interval else (None, None)
    value = scale * estimate.value
    return {"metric": metric.title + suffix, "value": value, "from": low, "to": high, "records": estimate.records}
