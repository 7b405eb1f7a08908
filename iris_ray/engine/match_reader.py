"""The work that depends on the state, on SigLIP."""

from collections.abc import Sequence

import torch

from iris_ray.engine.encoder import raise_for_any
from iris_ray.engine.messages import Job, Outcome
from iris_ray.engine.sets import Heads
from iris_ray.engine.tensors import Fetch
from iris_ray.engine.towers import Tower
from iris_ray.model.backbone import Prompt
from iris_ray.model.loading import Model
from iris_ray.model.spec import readout_name
from iris_ray.schema.errors import RequestError
from iris_ray.schema.segments import distinct_pictures
from iris_ray.schema.settings import Settings

_WINDOWED = "This model reads about 60 tokens at a time. Longer text was read in windows and averaged, which blurs it."


class MatchReader:
    def __init__(self, model: Model, settings: Settings, fetch: Fetch) -> None:
        self._backbone = model.backbone
        self._tower = Tower(model.backbone, settings.max_picture_pixels)
        self._heads = Heads(model, settings.cache_bytes, fetch)

    @torch.inference_mode()
    def read(self, jobs: Sequence[Job]) -> list[Outcome | RequestError]:
        """The jobs' states run as one batch. A bad one gets its error, and harms no other."""
        seen, unreadable = self._tower.see(distinct_pictures(task.query for job in jobs for task in job.tasks))
        prompts: dict[bytes, Prompt] = {}
        errors: dict[int, RequestError] = {}
        for index, job in enumerate(jobs):
            try:
                for key, query in {task.query.key: task.query for task in job.tasks}.items():
                    raise_for_any([picture.digest for picture in query.pictures], unreadable)
                    prompts[key] = self._backbone.prompt("choice", query, seen)
            except RequestError as error:
                errors[index] = error.at("state")
        vectors = self._backbone.encode("choice", list(prompts.values()), ["high"])["high"] if prompts else ()
        states = dict(zip(prompts, vectors, strict=True))
        return [errors.get(index) or self._answer(job, prompts, states) for index, job in enumerate(jobs)]

    def _answer(self, job: Job, prompts: dict[bytes, Prompt], states: dict[bytes, torch.Tensor]) -> Outcome:
        head = readout_name("independent", job.exit)
        outcome = Outcome(input_tokens=sum(prompts[key].tokens for key in {task.query.key for task in job.tasks}))
        for task in job.tasks:
            assert task.vectors
            prompt, stored = prompts[task.query.key], self._heads.stored(head, task.vectors)
            state_W = states[task.query.key]
            outcome.readings[task.name] = self._heads.read(head, state_W, prompt.kind, stored.options, task.counts_K)
            outcome.input_tokens += stored.tokens
            if prompt.windows > 1 or stored.is_windowed:
                outcome.warnings.append(_WINDOWED)
        return outcome
