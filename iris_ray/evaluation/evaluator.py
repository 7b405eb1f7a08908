"""Evaluates rows under each model and effort of an evaluation, and times the efforts on equal terms."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from iris_ray.engine.questions import PreparedQuestion
from iris_ray.errors import RequestError
from iris_ray.evaluation.config import EvaluatedModel, EvaluationConfig, cause_of
from iris_ray.evaluation.metrics import (
    EvaluatedRecord,
    HardNegativeStats,
    RecordMetrics,
    SkippedRecord,
    other_orders,
    right_picks,
)
from iris_ray.evaluation.predictor import Predictor
from iris_ray.media.pictures import load_picture
from iris_ray.media.segments import Segment
from iris_ray.models.head import DecisionHead
from iris_ray.models.loading import Model, load_from_settings
from iris_ray.models.spec import split_readout_name
from iris_ray.protocol.records import QUESTION, Record, Row, parse_record
from iris_ray.protocol.requests import Request
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Effort

_THUMBNAIL_SIDE = 64


class Evaluator:
    def __init__(self, config: EvaluationConfig) -> None:
        if config.settings.threads:
            torch.set_num_threads(config.settings.threads)
        self._models = [_ModelEvaluator(each, config.orders, config.settings) for each in config.models]

    def evaluate(
        self, row: Row, prepared: Callable[[int], Record | None] = lambda _: None
    ) -> EvaluatedRecord | SkippedRecord:
        """A row that either model refuses is left out for both, so that their figures pair.

        `prepared` may give the row's record for a model, by its number.
        """
        metrics: list[dict[Effort, RecordMetrics]] = []
        warnings: list[str] = []
        try:
            for number, model in enumerate(self._models):
                if given := prepared(number):
                    record = given
                elif not metrics or model.crop_margin != self._models[0].crop_margin:
                    record = parse_record(row, model.settings, crop_margin=model.crop_margin)
                metrics.append(model.evaluate(record, warnings))
        except RequestError as error:
            return SkippedRecord(row.origin, "the baseline: " * bool(metrics) + cause_of(error))
        return EvaluatedRecord(row.line, record.group, record.question.type, metrics, tuple(dict.fromkeys(warnings)))


class _ModelEvaluator:
    """One model. Its efforts share the candidate memory, which is filled before any of them is timed."""

    def __init__(self, config: EvaluatedModel, orders: int, settings: Settings) -> None:
        self._model = model = load_from_settings(settings, config.source)
        self.settings, self.crop_margin = settings, model.spec.crop_margin
        self._config, self._orders, self._turn = config, orders, 0
        self._untimed = Predictor(model, settings)
        self._predictors = {effort: self._untimed.sharing_candidates() for effort in config.efforts}

    def evaluate(self, record: Record, warnings: list[str]) -> dict[Effort, RecordMetrics]:
        efforts = self._config.efforts
        started = time.perf_counter()
        # High comes first, as its pass over the candidates gives the low exit's vectors too.
        if efforts != ("low",):
            self._untimed.warm(self._request(record, "high"))
        if efforts != ("high",):
            self._untimed.warm(self._request(record, "low"))
        warming = _milliseconds_since(started)
        if not self._turn:  # A process's first pass pays for allocations and the choice of kernels.
            self._untimed.ask(self._request(record, efforts[-1]))
        first = self._turn % len(efforts)
        metrics = {effort: self._evaluate_at(record, effort, warnings) for effort in efforts[first:] + efforts[:first]}
        self._turn += 1
        return {effort: replace(metrics[effort], candidate_milliseconds=warming) for effort in efforts}

    def _evaluate_at(self, record: Record, effort: Effort, warnings: list[str]) -> RecordMetrics:
        predictor, request = self._predictors[effort], self._request(record, effort)
        started = time.perf_counter()
        replies = [predictor.ask(request)]
        milliseconds = _milliseconds_since(started)
        shortlisted = None if effort == "auto" else _is_shortlisted(record, predictor)
        hard_negative = None
        if effort == self._config.efforts[-1]:
            hard_negative = _hard_negative(record, predictor, self._model, self.settings.max_picture_pixels)
            replies += [predictor.ask_again(self._request(each, effort)) for each in other_orders(record, self._orders)]
        warnings += replies[0].iris.warnings
        answers = [reply.answers[QUESTION] for reply in replies]
        escalated = answers[0].effort == "high" if effort == "auto" and record.question.type != "text" else None
        metrics = RecordMetrics.of(answers, record.target)
        return replace(
            metrics,
            shortlisted=shortlisted,
            escalated=escalated,
            hard_negative=hard_negative,
            milliseconds=milliseconds,
        )

    def _request(self, record: Record, effort: Effort) -> Request:
        return replace(record.request, effort=effort, encoder=self._config.encoder)


def _is_shortlisted(record: Record, predictor: Predictor) -> bool | None:
    """Whether the cascade's second stage got a right option. None for a null, and where no cascade ran."""
    prediction = predictor.predictions[QUESTION]
    if not prediction.shortlists or not (right := _right_keys(record, prediction.question)):
        return None
    (shortlist,) = prediction.shortlists.values()
    return any(prediction.question.keys[place] in right for place in shortlist)


def _right_keys(record: Record, question: PreparedQuestion) -> set[bytes]:
    names = right_picks(record.target) if record.question.type == "choice" else ()
    return {
        question.keys[place] for name, place in zip(question.names, question.candidate_N, strict=True) if name in names
    }


def _milliseconds_since(started: float) -> float:
    return 1000 * (time.perf_counter() - started)


@torch.inference_mode()
def _hard_negative(record: Record, predictor: Predictor, model: Model, max_pixels: int) -> HardNegativeStats | None:
    """Of the set that a head has just read for `record`. None unless it held a right candidate and a wrong one."""
    if not predictor.last_set or not isinstance(module := model.heads.get(predictor.last_set[0]), DecisionHead):
        return None
    (head, options), prediction = predictor.last_set, predictor.predictions[QUESTION]
    read, right = prediction.question.candidates, _right_keys(record, prediction.question)
    if places := prediction.places(*split_readout_name(head)):
        read = [read[place] for place in places]
    ranked = np.argsort(-prediction.logits[head].logits_K, kind="stable").tolist()
    pair = [
        place for is_right in (True, False) for place in [p for p in ranked if (read[p].key in right) == is_right][:1]
    ]
    if len(pair) < 2:
        return None
    gold_D, rival_D = module.option_proj(options.rows()[pair])
    cosine = torch.cosine_similarity(gold_D, rival_D, dim=0).item()
    return HardNegativeStats(ranked[0] == pair[0], cosine, _pixel_distance([read[place] for place in pair], max_pixels))


def _pixel_distance(pair: Sequence[Segment], max_pixels: int) -> float | None:
    if not all(each.pictures for each in pair):
        return None
    gold, rival = (
        np.asarray(load_picture(each.pictures[0], max_pixels).resize((_THUMBNAIL_SIDE,) * 2)) / 255 for each in pair
    )
    return float(np.sqrt(np.mean((gold - rival) ** 2)))
