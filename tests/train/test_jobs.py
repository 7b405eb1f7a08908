"""Real `ray job submit`, Ray Data, Ray Train and DeepSpeed, against the same recipe in one process."""

import time

import pytest
import yaml

from iris_ray.train.checkpoints import CheckpointManager
from tests.clusters import finished, running_cluster
from tests.commands import run_command
from tests.train import colours

pytestmark = pytest.mark.cluster

MIXED = ("choice", "noul", "choice", "text", "score")
# 41 rows: each epoch ends on a step of one row, which leaves a worker with nothing.
RECIPE = {
    **colours.SMALL,
    "encoder": "cascade",
    "shortlist": 2,
    "low_exit": 0.5,
    "lora": {"rank": 4, "dropout": 0.1, "learning_rate": 1e-3},
    "head": {"shape": {"projection_dim": 16, "normalize_state": True}, "learning_rate": 1e-3, "whiten": True},
    "batch": 5,
    "micro_batch": 1,
    "save_every": 3,
    "weight_decay": 0.01,
    "keep": "last",
}


@pytest.fixture(scope="module")
def cluster():
    """DeepSpeed would choose CUDA here, as it does beside a GPU, and the workers must still run on the CPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DS_ACCELERATOR", "cuda")
        with running_cluster() as cluster:
            yield cluster


@pytest.fixture(scope="module")
def folder(tmp_path_factory, qwen_folder):
    folder = tmp_path_factory.mktemp("jobs")
    files = colours.write(folder, "train", 41, MIXED), colours.write(folder, "val", 10, MIXED)
    colours.run(folder, "alone", files[:1], files[1], qwen_folder, **RECIPE)
    (folder / "recipe.yaml").write_text(yaml.safe_dump({**RECIPE, "model": str(qwen_folder)}))
    return folder


def assert_same_as_alone(folder, checkpoint):
    alone, together = colours.weights(folder / "alone"), colours.weights(checkpoint)
    assert alone.keys() == together.keys()
    assert max(each.abs().max() for name, each in alone.items() if "lora_B" in name) > 2e-3
    # One row lost or repeated would move some weight by about the learning rate, which is 1e-3.
    assert max((alone[name] - together[name]).abs().max() for name in alone) < 5e-5
    run = colours.manifest(checkpoint)["run"]
    assert (run["workers"], run["rows"]) == (2, 41)
    return run


def train_arguments(folder, out):
    files = "--train", folder / "train.jsonl", "--val", folder / "val.jsonl"
    return folder / "recipe.yaml", *files, "--out", folder / out


def test_two_deepspeed_workers_give_the_weights_of_one_process_though_one_is_killed(cluster, folder):
    stages = {"first": {"recipe": "recipe.yaml", "train": ["train.jsonl"], "val": ["val.jsonl"]}}
    (folder / "chain.yaml").write_text(yaml.safe_dump({"stages": stages}))
    arguments = folder / "chain.yaml", "--data", folder, "--out", folder / "chain"

    job = cluster.submit("chain.py", *arguments, "--workers", 2)
    while not any(CheckpointManager(run).read("saved").step for run in folder.glob("chain/first.run/[!.]*")):
        assert job.poll() is None, job.communicate()[0]
        time.sleep(0.05)
    _, second = cluster.processes("RayTrainWorker")
    second.kill()
    assert "12 features were not in the store" in finished(job)
    assert assert_same_as_alone(folder, folder / "chain/first")["resumed_from"] in ([3], [6])

    written = (folder / "chain/first/iris.json").stat().st_mtime_ns
    assert "first is finished already" in run_command("chain", *arguments).err
    assert (folder / "chain/first/iris.json").stat().st_mtime_ns == written


def test_a_cluster_that_is_too_small_is_refused_at_once(cluster, folder):
    job = cluster.submit("train.py", *train_arguments(folder, "large"), "--workers", 3)
    assert "error: the cluster has room for 2 workers, not 3" in job.communicate()[0]
    assert job.returncode and not (folder / "large.run").exists()


def test_records_are_made_and_evaluated_as_jobs(cluster, folder):
    finished(cluster.submit("data.py", "counterfactual", 3, "--out", folder / "pairs.jsonl"))
    output = finished(cluster.submit("evaluate.py", folder / "pairs.jsonl", "--model", folder / "alone", "--orders", 1))
    assert "6 records in 3 groups" in output
