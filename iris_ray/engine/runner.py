"""The work that depends on the state: the backbone reads it, and the heads score the candidates against it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from iris_ray.engine.candidate_sets import CandidateSetCache
from iris_ray.engine.encoder import read_images
from iris_ray.engine.messages import Fetch, Logits, PoolVectors, ScoreRequest, ScoreResult
from iris_ray.engine.narrow import NarrowSet, PoolQuestion, score_together
from iris_ray.errors import ModelError, RequestError
from iris_ray.media.segments import distinct_pictures
from iris_ray.models.backbone import ImageFeatures, StateOutput
from iris_ray.models.loading import Model
from iris_ray.models.losses import Scores
from iris_ray.models.scoring import CandidateSet, Query, Scorer
from iris_ray.models.spec import readout_name
from iris_ray.protocol.settings import Settings

_WINDOWED = "This model reads about {} tokens at a time. Longer text was read in windows and averaged, which blurs it."
_QUESTIONS_A_PASS = 8

_Waiting = dict[int, list[tuple[PoolQuestion, ScoreResult, str]]]
"""The questions on each large pool, with the result and the name that each one's logits go to."""


class ModelRunner:
    """Not thread-safe. `on_score` is shown each set that is scored, with the name of its readout."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        fetch: Fetch = list,
        on_score: Callable[[str, CandidateSet], None] | None = None,
    ) -> None:
        self._state_encoder = model.backbone.state_encoder(settings)
        self._scorer = Scorer(model.backbone, model.spec, model.heads, fold=True)
        self._sets = CandidateSetCache(model, self._scorer.folded, settings.cache_bytes, fetch)
        self._spec, self._fetch, self._on_score = model.spec, fetch, on_score
        self._windowed_warning = _WINDOWED.format((model.backbone.text_window or 0) // 10 * 10)

    @torch.inference_mode()
    def score(self, requests: Sequence[ScoreRequest]) -> list[ScoreResult | RequestError]:
        """Their states run as one batch. A bad one gets its error, and harms no other."""
        batch = [request for request in requests if not request.check_only]
        images: dict[bytes, ImageFeatures] = {}
        for request in (each for each in batch if each.images):
            candidates = (each for task in request.questions for each in task.candidates)
            images |= read_images(distinct_pictures(candidates), request.images, self._fetch)
        outputs = iter(self._state_encoder.encode(batch, images))
        waiting: _Waiting = defaultdict(list)
        results = [self._check(r) if r.check_only else self._score(r, next(outputs), waiting) for r in requests]
        for on_one_pool in waiting.values():
            for start in range(0, len(on_one_pool), _QUESTIONS_A_PASS):
                together = on_one_pool[start : start + _QUESTIONS_A_PASS]
                scores = score_together([question for question, _, _ in together])
                for (_, result, name), each in zip(together, scores, strict=True):
                    result.logits[name] = to_logits(each)
        return results

    def free_abandoned(self) -> None:
        """Any thread may call this."""
        self._state_encoder.free_abandoned()

    def _check(self, request: ScoreRequest) -> ScoreResult | RequestError:
        try:
            self._state_encoder.check(request)
        except RequestError as error:
            return error
        return ScoreResult()

    def _score(
        self, request: ScoreRequest, output: StateOutput | RequestError, waiting: _Waiting
    ) -> ScoreResult | RequestError:
        if isinstance(output, RequestError):
            return output
        result = ScoreResult(
            {}, output.texts, output.input_tokens, output.output_tokens, output.warnings, output.residuals
        )
        result.repeated_state = output.repeated_state
        for task in request.questions:
            if not task.readout or task.readout == "text":
                continue
            name, features, candidates = readout_name(task.readout, request.exit), output.questions[task.name], None
            if task.vectors:
                stored = self._sets.get(self._spec.head_name(task.readout, request.exit), task.vectors)
                candidates = replace(stored.candidates, pairs_KF=features.conditioned_KW)
                result.input_tokens += stored.tokens
                if features.windows > 1 or stored.is_windowed:
                    result.warnings.append(self._windowed_warning)
            elif features.conditioned_KW is not None:
                candidates = CandidateSet.conditioned(features.conditioned_KW, features.token_states)
            if self._on_score and candidates:
                self._on_score(name, candidates)
            query = Query(features.query_W, features.kind, task.counts_K)
            head = self._scorer.serving_head(task.readout, request.exit)
            if head and isinstance(candidates, NarrowSet) and isinstance(task.vectors, PoolVectors):
                question = PoolQuestion(head, query, candidates, task.vectors.listed)
                waiting[id(candidates.shards)].append((question, result, task.name))
            else:
                result.logits[task.name] = to_logits(*self._scorer(task.readout, request.exit, [query], candidates))
        return result


def to_logits(scores: Scores) -> Logits:
    values = torch.cat([scores.logits_K, scores.coverage[None]]).detach().cpu().numpy()
    if not np.isfinite(values).all():
        raise ModelError("the model gave a score that is not finite; its weights may be damaged")
    return Logits(values[:-1], float(values[-1]))
