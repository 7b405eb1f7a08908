"""A tiny Qwen3.5 goes through every built-in recipe, each with the encoder and the exits that the recipe names."""

import random

import pytest
import torch
import yaml

from iris_ray import Iris
from iris_ray.models.source import find_model
from iris_ray.serve.local import local_server
from iris_ray.train.recipe import RECIPES, load_recipe
from tests.commands import run_command
from tests.support import TINY
from tests.train import colours

pytestmark = pytest.mark.cluster

# For each recipe, the stage that it continues and how many rows it trains on.
STAGES = {
    "head": (None, 48),
    "lora": ("head", 48),
    "iris-stage1": ("lora", 48),
    "iris-stage2": ("iris-stage1", 48),
    "iris-release": ("iris-stage2", 48),
    "iris-stage2-conditioned": ("iris-release", 48),
    "iris-abstention": ("iris-stage2-conditioned", 16),
    "cascade": ("iris-abstention", 128),
    "default-encoder": (None, 8),
    "default-reranker": ("default-encoder", 8),
    "default-head": ("default-reranker", 8),
    "iris-stage2-joint": (None, 8),
    "apus-starter": (None, 16),
    "apus": ("apus-starter", 48),
    "dcrl": ("apus", 8),
    "dcrl-sampled": ("dcrl", 8),
    "apus-full-depth": ("apus-starter", 8),
    "apus-9b": (None, 8),
}
SMALL = colours.SMALL | {"shortlist": 2, "epochs": 1, "batch": 8, "micro_batch": 8, "gradient_checkpointing": False}
HEAD = {"projection_dim": 32, "normalize_state": True}
UNSEEN_SHADES = range(4, 9)


def chain_entry(name):
    """Only sizes, rates and the starting model are changed."""
    recipe, (after, rows) = load_recipe(name), STAGES[name]
    # A tiny model cannot learn to find an option's letter, but it can learn the letter slots of a noul.
    task = "nouls" if recipe.encoder == "joint" else "picks"
    rate = {"learning_rate": 1e-4 if recipe.dcrl else 1e-3}  # Sampled rewards are too noisy for large steps.
    changes = SMALL | {"model": TINY, "epoch_rows": rows, "head": {"shape": HEAD} | rate}
    if recipe.lora:
        changes["lora"] = {"rank": 4, "alpha": 16, "dropout": 0} | rate
    files = [f"{each}={'words' if 'type' in each else task}.jsonl" for each in recipe.mixture or ["all"]]
    return {"recipe": name, "after": after, "train": files, "val": [f"val-{task}.jsonl"], "set": changes}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a checkpoint for each stage."""
    folder = tmp_path_factory.mktemp("stages")
    colours.write(folder, "picks", 128)
    colours.write(folder, "val-picks", 16)
    colours.write(folder, "nouls", 64, ["noul"])
    colours.write(folder, "val-nouls", 8, ["noul"])
    colours.write(folder, "words", 8, ["text"])
    stages = {name: chain_entry(name) for name in STAGES}
    (folder / "chain.yaml").write_text(yaml.safe_dump({"stages": stages}, sort_keys=False))
    ran = run_command("chain", folder / "chain.yaml", "--data", folder, "--out", folder)
    assert not ran.status, ran.err
    return folder


def ask(folder, row, effort, model):
    """`model` is an `Iris` or a `Client`."""
    pictures = {name: (folder / path).read_bytes() for name, path in row["assets"].items()}
    return model.system_one(row["state"], {"q": row["question"]}, assets=pictures, effort=effort).answers["q"]


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_each_built_in_recipe_trains_the_encoder_that_it_names(folder, name):
    recipe, spec, (after, _) = load_recipe(name), find_model(str(folder / name)).spec, STAGES[name]
    assert spec.encoders[-1] == recipe.encoder and (spec.head is None) == (recipe.encoder == "joint")
    if "low_exit" in recipe.model_fields_set:
        assert spec.low_exit == (4 if recipe.low_exit else None)

    weights, before = colours.weights(folder / name), colours.weights(folder / after) if after else {}
    # An adapter's second matrices start at zero.
    trained = [
        key for key in weights if ("lora_B" if recipe.lora else "_proj" if recipe.head.projections else "tau") in key
    ]
    assert any(not torch.equal(weights[key], before.get(key, 0 * weights[key])) for key in trained)


@pytest.mark.parametrize("effort", ["low", "high"])
def test_the_letter_slots_learn_a_picture_task_at_both_exits(folder, effort):
    iris, rng = Iris.load(str(folder / "dcrl-sampled"), store=None), random.Random(0)
    rows = [colours.other(folder, rng, UNSEEN_SHADES, "noul") for _ in range(20)]
    red, others = (
        [ask(folder, row, effort, iris).noul for row in rows if row["expected"] == expected]
        for expected in ("yes", "no")
    )
    assert min(red) > max(others) + 0.1


def test_the_cascade_learns_a_picture_task_and_is_served(folder):
    rng = random.Random(0)
    with local_server(str(folder / "cascade")) as server:
        for effort in ("low", "high"):
            right = 0
            for row in (colours.pick(folder, rng, UNSEEN_SHADES) for _ in range(30)):
                answer = ask(folder, row, effort, server.client)
                right += (None if answer.abstained else answer.choice) == row["expected"]
            assert right >= 27, effort  # Chance is one in four.
