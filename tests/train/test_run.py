import json
import re

import pytest
import torch

from iris_ray import Iris, IrisError
from iris_ray.models.decoder.training import DecoderTrainingEncoder
from iris_ray.progress import ProgressReporter
from iris_ray.train import strategy, trainer
from iris_ray.train.checkpoints import CheckpointManager
from iris_ray.train.run import load_chain, run_chain
from tests.support import TINY, choice, truncated_png
from tests.train import colours
from tests.train.colours import interrupt_at

pytestmark = pytest.mark.slow

QUICK = {"batch": 4, "head": {"learning_rate": 3e-3}}


@pytest.fixture
def files(tmp_path):
    return [colours.write(tmp_path, "train", 24)], colours.write(tmp_path, "val", 8)


def rows(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_frozen_work_is_done_once_for_all_epochs_and_stages(tmp_path, files, monkeypatch):
    from iris_ray.models.decoder import Decoder

    seen, real = [], Decoder.encode_images
    monkeypatch.setattr(Decoder, "encode_images", lambda self, pictures: seen.extend(pictures) or real(self, pictures))
    colours.run(tmp_path, "first", *files, **QUICK, epochs=2)
    colours.run(tmp_path, "second", *files, **QUICK, model=tmp_path / "first", lora={"rank": 2}, epoch_rows=4)
    assert len(seen) == len(list((tmp_path / "pictures").iterdir())) == 12

    monkeypatch.setattr(Decoder, "run", lambda *_, **__: pytest.fail("a head trains on stored vectors"))
    assert "0 features were not" in colours.run(tmp_path, "third", *files, **QUICK, seed=1)[0]


def test_training_encodes_no_picture_that_the_same_store_has_served(tmp_path, files, monkeypatch):
    from iris_ray.models.decoder import Decoder

    iris = Iris.load(TINY, store=tmp_path / "frozen-features", precision="fp32")
    iris.system_one("x", choice(sorted((tmp_path / "pictures").iterdir())))
    monkeypatch.setattr(Decoder, "encode_images", lambda *_: pytest.fail("the store has these"))
    colours.run(tmp_path, "out", *files, **QUICK, min_pixels=None, max_pixels=None, lora={"rank": 2}, epoch_rows=4)


def test_every_phase_shows_its_progress(tmp_path, files, qwen_folder, monkeypatch):
    phases, real = [], CheckpointManager.write
    monkeypatch.setattr(trainer, "_PROGRESS_SECONDS", 0)
    monkeypatch.setattr(CheckpointManager, "write", lambda *given: phases.append(given[2].phase) or real(*given))
    colours.run(tmp_path, "out", *files, batch=8, head={"whiten": True}, model=qwen_folder)
    assert {("Whitening", 20), ("Validating", 4), ("Calibrating", 4)} <= {each[:2] for each in phases if each}


def test_accumulation_and_checkpointing_change_no_weight(tmp_path, files):
    recipe = {**QUICK, "encoder": "conditioned", "lora": {"rank": 2}, "epoch_rows": 8, "keep": "last"}
    colours.run(tmp_path, "whole", *files, **recipe, micro_batch=4)
    colours.run(tmp_path, "cut", *files, **recipe, micro_batch=3, gradient_checkpointing=True)
    whole, cut = colours.weights(tmp_path / "whole"), colours.weights(tmp_path / "cut")
    for name, weight in whole.items():
        assert (cut[name] - weight).norm() <= 0.01 * weight.norm(), name


def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path, files, siglip_folder, monkeypatch):
    recipe = {**QUICK, "model": siglip_folder, "lora": {"dropout": 0.2}, "epochs": 2, "save_every": 4}
    recipe |= {"validate_every": 1}
    colours.run(tmp_path, "straight", *files, **recipe)
    interrupt_at(monkeypatch, 10)
    with pytest.raises(KeyboardInterrupt):
        colours.run(tmp_path, "resumed", *files, **recipe)
    assert not (tmp_path / "resumed").exists()

    assert "Resuming from step 8." in colours.run(tmp_path, "resumed", *files, **recipe)
    torch.testing.assert_close(*(colours.weights(tmp_path / out) for out in ("straight", "resumed")), rtol=0, atol=0)
    assert colours.manifest(tmp_path / "resumed")["run"]["rows"] == 48
    assert list(tmp_path.glob("resumed.run/*/events.out.tfevents.*")) and not list(tmp_path.glob("*.run/*/state-*"))


def test_the_best_checkpoint_is_the_one_kept(tmp_path, files, siglip_folder, monkeypatch):
    recipe = {**QUICK, "model": siglip_folder, "decay": "none", "warm_up": 0}
    colours.run(tmp_path, "two", *files, **recipe, epochs=2, keep="last")
    results = iter([(1.0, 0.5), (2.0, 0.75), (3.0, 0.75), (0.1, 0.7)])
    monkeypatch.setattr(trainer.Validator, "measure", lambda _: next(results))
    colours.run(tmp_path, "best", *files, **recipe, epochs=4)
    torch.testing.assert_close(colours.weights(tmp_path / "best"), colours.weights(tmp_path / "two"), rtol=0, atol=0)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(
    tmp_path, files, siglip_folder, monkeypatch
):
    real, steps = strategy.SingleProcessStrategy.step, []

    def overshooting(self, gradients, rate):
        steps.append(real(self, gradients, rate if len(steps) < 5 else 1e38))

    monkeypatch.setattr(strategy.SingleProcessStrategy, "step", overshooting)
    with pytest.raises(IrisError, match=r"not finite at step \d.*checkpoint-4$") as caught:
        colours.run(tmp_path, "out", *files, **QUICK, model=siglip_folder, save_every=2)
    good = Iris.load(str(caught.value).rpartition(" ")[2])
    assert good.system_one("red", {"q": {"type": "choice", "criteria": {"red": None}}}).answers["q"].choice == "red"
    assert not (tmp_path / "out").exists()


def test_a_cascade_that_diverges_just_before_validation_says_so(tmp_path, files, monkeypatch):
    real = strategy.SingleProcessStrategy.step
    monkeypatch.setattr(strategy.SingleProcessStrategy, "step", lambda self, gradients, _: real(self, gradients, 1e38))
    with pytest.raises(IrisError, match="not finite at step"):
        colours.run(tmp_path, "out", *files, **QUICK, encoder="cascade", shortlist=2, epoch_rows=2)


def test_what_a_frozen_run_stored_does_not_spare_a_record_the_check_of_its_length(tmp_path, files, monkeypatch):
    colours.run(tmp_path, "frozen", *files, **QUICK, encoder="conditioned", epoch_rows=2)
    checked, real = [], DecoderTrainingEncoder.precompute
    monkeypatch.setattr(
        DecoderTrainingEncoder, "precompute", lambda self, tasks: checked.extend(tasks) or real(self, tasks)
    )
    colours.run(tmp_path, "adapted", *files, **QUICK, encoder="conditioned", epoch_rows=2, lora={"rank": 2})
    assert {task.kind for task in checked} == {"question"}


def test_bad_rows_are_skipped_and_listed_and_too_many_fail(tmp_path, files):
    (train,), val = files
    good = rows(train)
    (tmp_path / "cut.png").write_bytes(truncated_png())
    with_picture = [{**good[0], "state": "<s>", "assets": {**good[0]["assets"], "<s>": n}} for n in ("cut.png", "no")]
    colours.write_rows(train, [*good, *with_picture, {**good[0], "state": "x" * 40_000}, {"state": "no question"}])
    train.write_text(train.read_text() + "{broken\n")

    with pytest.raises(IrisError, match=r"3 of the 29 rows of .*train\.jsonl are bad, and 5% may be"):
        colours.run(tmp_path, "strict", *files, **QUICK)
    logged = colours.run(tmp_path, "lenient", [train], val, max_bad_share=0.2, **QUICK)

    causes = dict(re.findall(r"skipped .*train\.jsonl:(\d+): (.*)", "\n".join(logged)))
    expected = {"25": "cannot be decoded", "26": "cannot be read", "27": "tokens", "28": "missing", "29": "JSON"}
    assert causes.keys() == expected.keys() and all(cause in causes[line] for line, cause in expected.items())
    assert colours.manifest(tmp_path / "lenient")["run"]["rows"] == 24


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"expected": "o9"}, r"val\.jsonl:3: the label 'o9' is not offered"),
        ({"group": "train5"}, r"val\.jsonl:3: the group 'train5' is in the training records too"),
    ],
)
@pytest.mark.parametrize("later", [False, True], ids=["alone", "later in a chain"])
def test_a_wrong_label_or_a_shared_group_is_reported_before_the_model_loads(
    tmp_path, files, change, message, later, monkeypatch
):
    monkeypatch.setattr("iris_ray.train.model.load_model", lambda *_, **__: pytest.fail("too late"))
    colours.write_rows(files[1], [row | change if place == 2 else row for place, row in enumerate(rows(files[1]))])
    first = {"recipe": "head", "train": ["train.jsonl"], "val": [colours.write(tmp_path, "good", 8).name]}
    stages = {"first": first, "second": first | {"after": "first", "val": ["val.jsonl"]}}
    (tmp_path / "chain.yaml").write_text(json.dumps({"stages": stages}))
    chain = load_chain(str(tmp_path / "chain.yaml"), tmp_path, tmp_path, [], None)
    with pytest.raises(IrisError, match=message):
        if later:
            run_chain(chain, {"model": TINY}, None, 0.05, ProgressReporter(lambda *_: None, print))
        else:
            colours.run(tmp_path, "out", *files)


def test_a_number_beyond_64_bits_is_trained_on_as_it_is_served(tmp_path, files):
    colours.write_rows(files[0][0], [row | {"state": {"order": 10**25}} for row in rows(files[0][0])[:4]])
    assert not any("skipped" in line for line in colours.run(tmp_path, "out", *files, **QUICK))


def test_a_state_that_is_replaced_while_it_is_read_is_read_again(tmp_path, monkeypatch):
    reads = iter([b'{"step": 2}}', b'{"step": 3', b'{"step": 4}'])
    monkeypatch.setattr(type(tmp_path), "read_bytes", lambda _: next(reads))
    assert CheckpointManager(tmp_path).read("now").step == 4


def test_what_cannot_work_is_refused_by_name(tmp_path, files, siglip_folder):
    for out, recipe, message in [
        ("pictures", {}, "not an empty folder"),
        ("out", {"model": siglip_folder, "encoder": "cascade"}, "a dual encoder cannot train the cascade"),
        ("out", {"low_exit": 8}, "exits at layer 8, and random:qwen3.5-tiny has 8"),
        ("out", {"mixture": {"a": {}, "b": {}}}, "mixes a, b, and the training files are train"),
        ("out", {"mixture": {"train": {"repeat": 0}}}, "no rows to train on"),
    ]:
        with pytest.raises(IrisError, match=message):
            colours.run(tmp_path, out, *files, **recipe)


def test_a_checkpoint_keeps_what_the_recipe_leaves_out(tmp_path, files):
    colours.run(tmp_path, "first", *files, encoder="cascade", low_exit=0.5, shortlist=2, epoch_rows=4)
    colours.run(tmp_path, "second", *files, model=tmp_path / "first", epoch_rows=4)
    first, second = (json.loads((tmp_path / name / "iris.json").read_text()) for name in ("first", "second"))
    assert all(first[key] == second[key] for key in ("encoders", "low_exit", "shortlist"))


def test_dcrl_moves_the_letter_slots_of_both_exits(tmp_path, files):
    recipe = {"encoder": "joint", "low_exit": 0.5, "lora": {"rank": 2}, "dcrl": {"samples": 2}, "epoch_rows": 8}
    colours.run(tmp_path, "out", *files, **recipe, batch=4)
    assert all(each.any() for name, each in colours.weights(tmp_path / "out").items() if "mlp.up_proj.lora_B" in name)
    assert colours.manifest(tmp_path / "out")["calibration"]["after"].keys() == {"low", "high"}
