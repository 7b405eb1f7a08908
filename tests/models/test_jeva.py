import json
import shutil

import pytest
import torch
import yaml
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText, AutoTokenizer

from iris_ray import Iris, RequestError
from iris_ray.errors import ModelError
from iris_ray.models.head import DecisionHead
from iris_ray.models.spec import HeadSpec
from tests.models.mirror import COMMIT, NAME
from tests.models.plain_head import plain_head, shaken
from tests.support import choice, png
from tests.train import colours

TARGETS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
STATE = {"z": "Zoë's order", "a": [1, None]}


@pytest.fixture(scope="module")
def jeva(qwen_folder, tmp_path_factory):
    """A checkpoint in Jeva's layout with every head option off its default, and Jeva's way of answering from it."""
    folder = tmp_path_factory.mktemp("jeva")
    torch.manual_seed(0)
    text_model = AutoModelForImageTextToText.from_pretrained(qwen_folder).model.language_model
    adapted = get_peft_model(text_model, LoraConfig(r=4, lora_alpha=2, target_modules=TARGETS, init_lora_weights=False))
    adapted.save_pretrained(folder / "backbone_adapter")
    (tokenizer := AutoTokenizer.from_pretrained(qwen_folder)).save_pretrained(folder / "tokenizer")

    spec = HeadSpec(projection_dim=16, depth=2, num_heads=4, ffn_ratio=2, min_temperature=0.3, final_norm=True)
    tensors = {n: t for n, t in shaken(DecisionHead(spec, 64)).state_dict().items() if "pairing" not in n}
    stored = {name: {"weight": tensors[f"{name}.weight"]} for name in ("context_proj", "option_proj")}
    core = {name: tensor for name, tensor in tensors.items() if name.partition(".")[0] not in stored}
    torch.save({"decision_arch": "matrix_stack", **stored, "core": core}, folder / "head.pt")
    model = {"backbone": str(qwen_folder), "projection_dim": 16, "decision_depth": 2, "decision_num_heads": 4}
    model |= {"decision_ffn_ratio": 2, "min_temperature": 0.3, "normalize_state": True, "decision_final_norm": True}
    config = {"model": {**model, "lora": {"r": 4}, "torch_dtype": "bfloat16"}, "data": {"max_state_length": 300}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))

    @torch.no_grad()
    def reference(type, question, options):
        state = json.dumps(STATE, sort_keys=True, ensure_ascii=False)
        texts = [f"Decision type: {type}\nQuestion: {question}\nState:\n{state}"]
        texts += [f"Option for {type}: {option}" for option in options]
        pooled = [adapted.eval()(**tokenizer(text, return_tensors="pt")).last_hidden_state[0, -1] for text in texts]
        q, none = plain_head(tensors, pooled[0], pooled[1:], heads=4, floor=0.3, normalize_state=True)
        return q.tolist(), none.item()

    return folder, reference


def test_an_imported_checkpoint_answers_as_jeva_does(jeva):
    folder, reference = jeva
    assert next(iter(load_file(folder / "backbone_adapter/adapter_model.safetensors"))).startswith(
        "base_model.model.layers."
    )
    questions = {
        **choice({"refund": "money back", "swap": "another size", "keep": None}),
        "n": {"type": "noul", "instructions": "Late?"},
        "s": {"type": "score", "instructions": "How bad?", "criteria": ["fine", "bad"]},
    }
    answers = Iris.load(folder).system_one(STATE, questions).answers
    q, none = reference("choice", "Which one?", ["refund: money back", "swap: another size", "keep"])
    assert [answers["q"].probabilities[name] for name in ("refund", "swap", "keep")] == pytest.approx(q, abs=1e-4)
    assert answers["q"].null_probability == pytest.approx(none, abs=1e-4)
    assert answers["n"].noul == pytest.approx(reference("noul", "Late?", ["false", "true"])[0][1], abs=1e-4)
    assert answers["s"].score == pytest.approx(reference("score", "How bad?", ["fine", "bad"])[0][1], abs=1e-4)


def test_it_takes_pictures_keeps_its_limit_and_converts_to_our_layout(jeva, tmp_path):
    iris = Iris.load(jeva[0])
    iris.save(tmp_path / "ours")
    first, second = (each.system_one(png(0), choice([png(1), "x"])) for each in (iris, Iris.load(tmp_path / "ours")))
    assert first.answers == second.answers
    with pytest.raises(RequestError, match=r"state: .* at most 300"):
        iris.system_one("x" * 300, choice(["a"]))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pooling": "mean"}, "pooling"),
        ({"tune_mode": "full"}, "tune_mode"),
        ({"decision_gating": True}, "decision_gating"),
        ({"decision_depth": 3}, r"head.pt .* lacks the tensor .*blocks.2"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(jeva, tmp_path, changes, cause):
    folder = shutil.copytree(jeva[0], tmp_path / "jeva")
    config = yaml.safe_load((folder / "config.yaml").read_text())
    (folder / "config.yaml").write_text(yaml.safe_dump({"model": config["model"] | changes}))
    with pytest.raises(ModelError, match=cause):
        Iris.load(folder)


def test_an_adapter_that_lacks_a_tensor_is_never_half_loaded(jeva, tmp_path):
    path = shutil.copytree(jeva[0], tmp_path / "jeva") / "backbone_adapter/adapter_model.safetensors"
    save_file(dict(list(load_file(path).items())[1:]), path)
    with pytest.raises(ModelError, match=r"backbone_adapter .* lacks the tensor"):
        Iris.load(tmp_path / "jeva")


@pytest.mark.parametrize("targets", [TARGETS, r"language_model\..*\.([qkvo]|gate|up|down)_proj"])
def test_an_adapter_that_was_made_around_the_vision_tower_answers_alike(jeva, tmp_path, targets):
    adapter = shutil.copytree(jeva[0], tmp_path / "jeva") / "backbone_adapter"
    tensors = load_file(path := adapter / "adapter_model.safetensors")
    save_file({name.replace(".layers.", ".language_model.layers."): t.clone() for name, t in tensors.items()}, path)
    config = json.loads((path := adapter / "adapter_config.json").read_text())
    path.write_text(json.dumps(config | {"target_modules": targets}))
    first, second = (Iris.load(each).system_one(STATE, choice(["a", "b"])) for each in (jeva[0], adapter.parent))
    assert first.answers == second.answers


@pytest.mark.parametrize("names_the_cache", [False, True], ids=["now", "b4bd673"])
def test_what_is_made_from_a_hub_checkpoint_that_bundles_its_backbone_loads_on_another_machine(
    jeva, qwen_folder, mirror, tmp_path, names_the_cache
):
    mirror.folder = shutil.copytree(jeva[0], tmp_path / "hub")
    shutil.copytree(qwen_folder, mirror.folder / "backbone")
    config = yaml.safe_load((path := mirror.folder / "config.yaml").read_text())
    path.write_text(yaml.safe_dump(config | {"model": config["model"] | {"backbone": "backbone"}}))
    (iris := Iris.load(NAME)).save(tmp_path / "ours")
    spec = json.loads((path := tmp_path / "ours/iris.json").read_text())
    digest = spec["backbone"].pop("digest")
    assert spec["backbone"] == {"id": NAME, "revision": COMMIT, "subfolder": "backbone"}
    if names_the_cache:
        there = f"/home/trainer/.cache/huggingface/hub/models--owner--model/snapshots/{COMMIT}/backbone"
        path.write_text(json.dumps(spec | {"backbone": {"id": there, "revision": None, "digest": digest}}))
    expected = iris.system_one(STATE, choice(["a", "b"])).answers
    shutil.rmtree(tmp_path / "cache")
    assert Iris.load(tmp_path / "ours").system_one(STATE, choice(["a", "b"])).answers == expected


def test_an_adapter_of_the_language_model_alone_may_name_its_modules_by_a_pattern(jeva, tmp_path):
    path = shutil.copytree(jeva[0], tmp_path / "jeva") / "backbone_adapter/adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"target_modules": r"^.*\.([qkvo]|gate|up|down)_proj"}))
    first, second = (Iris.load(each).system_one(STATE, choice(["a", "b"])) for each in (jeva[0], tmp_path / "jeva"))
    assert first.answers == second.answers


@pytest.mark.parametrize("subfolder", ["../other", "/models/other"])
def test_a_backbones_subfolder_stays_within_its_repository(tiny, tmp_path, subfolder):
    tiny.save(tmp_path / "ours")
    spec = json.loads((path := tmp_path / "ours/iris.json").read_text())
    path.write_text(json.dumps(spec | {"backbone": {"id": NAME, "subfolder": subfolder}}))
    with pytest.raises(ModelError, match=r"subfolder: .* within the repository"):
        Iris.load(path.parent)


def test_training_continues_its_adapter_and_head(jeva, tmp_path):
    files = [colours.write(tmp_path, "train", 4)], colours.write(tmp_path, "val", 4)
    Iris.load(jeva[0]).save(tmp_path / "start")
    colours.run(tmp_path, "out", *files, jeva[0], lora={"learning_rate": 1e-3}, head={"learning_rate": 1e-3})
    before, after = colours.weights(tmp_path / "start"), colours.weights(tmp_path / "out")
    moved = {name: (before[name] - after[name]).abs().max() for name in before}
    assert max(moved.values()) < 1.1e-3  # One step.
    assert all(any(moved[name] for name in moved if part in name) for part in ("lora_A", "option_proj"))
