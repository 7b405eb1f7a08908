"""Fits a model's calibration on labelled records. docs/evaluation.md gives the method."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence

from iris_ray.evaluation.composing import compose, covered
from iris_ray.evaluation.fitting import Sample, fit_gate, fit_temperature
from iris_ray.evaluation.observations import Observation, Observer
from iris_ray.evaluation.thresholds import auto_case, fit_auto_threshold, fit_margin, margin_case
from iris_ray.model.spec import Calibration, ModelSpec, ReadoutCalibration
from iris_ray.schema.records import Record

_COPIES = 2


def fit_calibration(
    records: Sequence[Record], observations: Sequence[Observation], observe_copies: Observer | None, spec: ModelSpec
) -> Calibration:
    """`spec.calibration` stays for whatever the records cannot tell. None of them is a text question."""
    gated = [each.label.none for each in observations if each.label.gated]
    # Without nulls, the cascade's second stage would still see some: answers that missed the shortlist.
    tells_gate = any(none > 1e-9 for none in gated) and any(none < 1 - 1e-9 for none in gated)
    weighted = _with_copies(records, observations, observe_copies if tells_gate else None)
    readouts = dict(spec.calibration.readouts)
    for name in sorted({name for each in observations for name in each.readings}):
        present = readouts.get(name) or ReadoutCalibration()
        if tells_gate:
            present = fit_gate([_sample(o, name, weight) for o, weight in weighted if name in o.readings], present)
        temperatures = dict(present.temperatures)
        for type in sorted({each.ballot.type for each in observations}):
            samples = [_sample(o, name) for o in observations if name in o.readings and o.ballot.type == type]
            temperatures[type] = fit_temperature(samples, temperatures.get(type, 1.0))
        readouts[name] = present.model_copy(update={"temperatures": temperatures})

    pairs = [(each, record.target) for each, record in zip(observations, records, strict=True)]
    spec = _with(spec, readouts=readouts)
    cases = [case for each, target in pairs if (case := margin_case(compose(each, spec, "high"), target))]
    spec = _with(spec, margin=fit_margin(cases, spec.calibration.margin))
    if "low" in spec.exits:
        cases = [auto_case(compose(each, spec, "low"), compose(each, spec, "high"), target) for each, target in pairs]
        spec = _with(spec, auto_threshold=fit_auto_threshold(cases, spec.calibration.auto_threshold))
    return spec.calibration


def smaller_copies(record: Record) -> Iterator[Record]:
    """A choice with fewer wrong options, so a positive stays one and so does a null. Their sizes span log K."""
    if record.question.type != "choice" or not record.target.allow_null:
        return
    options, generator = record.question.options, random.Random(f"fewer options:{record.id}")
    wrong = sorted(options.keys() - record.target.shares.keys())
    kept = len(options) - len(wrong)
    if (fewest := max(2, kept + 1)) >= len(options):
        return
    for band in range(_COPIES):
        size = math.floor(fewest * (len(options) / fewest) ** ((band + generator.random()) / _COPIES))
        offered = {*record.target.shares, *generator.sample(wrong, size - kept)}
        yield record.offering([name for name in options if name in offered])


def _with_copies(
    records: Sequence[Record], observations: Sequence[Observation], observe: Observer | None
) -> list[tuple[Observation, float]]:
    """A record that has copies gives them half of its weight."""
    copies = [(place, copy) for place, record in enumerate(records) if observe for copy in smaller_copies(record)]
    seen = observe([copy for _, copy in copies]) if observe and copies else []
    counts = Counter(place for place, _ in copies)
    weighted = [(each, 0.5 if counts[place] else 1.0) for place, each in enumerate(observations)]
    return weighted + [(each, 0.5 / counts[place]) for (place, _), each in zip(copies, seen, strict=True)]


def _sample(observation: Observation, readout: str, weight: float = 1.0) -> Sample:
    return Sample(observation.readings[readout], *covered(observation, readout), weight)


def _with(spec: ModelSpec, **values: object) -> ModelSpec:
    return spec.model_copy(update={"calibration": spec.calibration.model_copy(update=values)})
