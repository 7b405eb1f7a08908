"""The engine as an `Observer`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from iris_ray.engine.ballots import Ballot, draw_up
from iris_ray.engine.library import LocalWorkers
from iris_ray.engine.messages import Reading
from iris_ray.evaluation.asking import Asker
from iris_ray.evaluation.observations import Label, Observation
from iris_ray.model.loading import Model
from iris_ray.model.spec import readout_name
from iris_ray.schema.errors import RequestError
from iris_ray.schema.records import Record
from iris_ray.schema.requests import Request
from iris_ray.schema.settings import Settings
from iris_ray.schema.wire import Encoder, Exit

_QUESTIONS_AT_ONCE = 4


class EngineObserver:
    """Raises RequestError for a record that the model cannot answer. Neighbours with one state share its pass."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self._spec = model.card.spec
        self._asker = Asker(model, settings, LocalWorkers(model, settings))

    def __call__(self, records: Sequence[Record]) -> list[Observation]:
        runs = [list(run) for _, run in groupby(records, lambda record: record.request.state.key)]
        batches = (run[at : at + _QUESTIONS_AT_ONCE] for run in runs for at in range(0, len(run), _QUESTIONS_AT_ONCE))
        return [observation for batch in batches for observation in self._observe(batch)]

    def _observe(self, records: Sequence[Record]) -> list[Observation]:
        questions = {str(place): record.question for place, record in enumerate(records)}
        request = replace(records[0].request, questions=questions, encoder=None)
        observed = {
            ballot.name: Observation(ballot, Label.of(ballot, record.target), {})
            for ballot, record in zip(draw_up(request, self._spec, []), records, strict=True)
        }
        # High comes first, as its pass over the candidates gives the low exit's vectors too.
        for exit in reversed(self._spec.exits):
            asked: dict[Encoder, list[str]] = defaultdict(list)
            for name, observation in observed.items():
                for encoder in self._encoders(request, observation.ballot):
                    asked[encoder].append(name)
            for encoder, names in asked.items():
                some = {name: questions[name] for name in names}
                self._asker.ask(replace(request, questions=some, effort=exit, encoder=encoder))
                self._note(observed, exit)
        return list(observed.values())

    def _encoders(self, request: Request, ballot: Ballot) -> list[Encoder]:
        """Those that between them give each readout once."""
        spec = self._spec
        is_cascaded = "cascade" in spec.encoders and ballot.type == "choice" and len(ballot.keys) > spec.shortlist
        left_out = {"independent", "conditioned"} if is_cascaded else {"cascade"}
        if "joint" in spec.encoders:
            try:
                draw_up(replace(request, questions={ballot.name: ballot.question}, encoder="joint"), spec, [])
            except RequestError:
                left_out.add("joint")  # It has too few letters.
        return [encoder for encoder in spec.encoders if encoder not in left_out]

    def _note(self, observed: dict[str, Observation], exit: Exit) -> None:
        for job, outcome in self._asker.reads:
            for task in job.tasks:
                if not task.readout:
                    continue
                observation, reading = observed[task.name], outcome.readings[task.name]
                if task.candidates:
                    place = {key: index for index, key in enumerate(observation.ballot.keys)}
                    places = [place[each.key] for each in task.candidates]
                    # Letter slots keep the offered order, which need not be the ballot's.
                    in_order = sorted(range(len(places)), key=places.__getitem__)
                    reading = Reading(reading.logits_K[in_order], reading.coverage)
                    if len(places) < len(place):
                        observation.shortlists[exit] = sorted(places)
                observation.readings[readout_name(task.readout, exit)] = reading
