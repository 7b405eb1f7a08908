"""A run that is ready for its first step, with every trained weight shaken so that none is at a neutral start."""

import json
from typing import NamedTuple

import torch

from iris_ray.models.source import find_model
from iris_ray.protocol.record_files import read_rows
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.train.context import WorkerContext
from iris_ray.train.examples import Example
from iris_ray.train.forward import ForwardPass
from iris_ray.train.model import TrainableModel
from iris_ray.train.preprocessing import Preprocessor
from iris_ray.train.recipe import Recipe, trained_spec
from tests.train import colours


class ShakenRun(NamedTuple):
    model: TrainableModel
    forward: ForwardPass
    examples: list[Example]


def shaken_run(folder, model, types=("choice", "noul", "choice", "score"), **fields):
    file = colours.write(folder, "train", 6, types)
    odd = {"a": "<p>", "twin": "<p>", "b": ["dark", "<p>"], "c": "words " * 15, "d": None}
    row = {"state": ["red", "<p>"], "question": {"type": "choice", "criteria": odd}, "expected": ["a", "c"]}
    with file.open("a") as lines:
        for each in row, {**row, "state": "dark words"}:
            print(json.dumps({**each, "assets": {"<p>": colours.swatch(folder, "red", 0)}}), file=lines)
    recipe = Recipe.model_validate(colours.SMALL | {"low_exit": 0.5, "shortlist": 2} | fields)
    settings = Settings(model=str(model), store=folder / "store", device="cpu")
    context = WorkerContext(recipe, trained_spec(recipe, find_model(str(model))), settings)
    (preprocessor := Preprocessor(context, [file], folder, folder, lambda *_: None)).read(None)
    preprocessor.compute(None)
    torch.manual_seed(0)
    for parameter in context.model.parameters:
        parameter.data += 0.01 * torch.randn_like(parameter)
    records = [parse_record(row, settings, crop_margin=None) for row in read_rows(file)]
    return ShakenRun(
        context.model,
        ForwardPass(context.model, context.encoder),
        [Example.of(record, context.spec) for record in records],
    )
