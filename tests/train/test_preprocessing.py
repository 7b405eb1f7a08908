from iris_ray.models.source import find_model
from iris_ray.progress import no_progress
from iris_ray.protocol.settings import Settings
from iris_ray.train.context import WorkerContext
from iris_ray.train.preprocessing import Preprocessor
from iris_ray.train.recipe import Recipe, trained_spec
from tests.support import TINY
from tests.train import colours


def test_the_digest_by_which_an_interrupted_run_is_found_never_changes(tmp_path):
    file, recipe = colours.write(tmp_path, "train", 8, ("choice", "noul", "score", "text")), Recipe(lora={})
    context = WorkerContext(recipe, trained_spec(recipe, find_model(TINY)), Settings())
    (data := Preprocessor(context, [file], tmp_path, tmp_path, no_progress)).read(None)
    assert data.digest.startswith("1f71708652a94382")
