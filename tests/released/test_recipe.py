import json
from pathlib import Path

from iris_ray.train.recipe import Recipe


def test_a_released_recipe_is_described_to_the_letter_so_that_its_interrupted_run_is_found():
    spec = json.loads((Path(__file__).with_name("b4bd673") / "checkpoint/iris.json").read_text())
    described = spec["manifest"]["recipe"]
    assert json.dumps(Recipe.model_validate(described).described()) == json.dumps(described)
