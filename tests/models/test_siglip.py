import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from transformers import SiglipModel

from iris_ray import Iris, IrisError, RequestError
from iris_ray.bench.peers import TransformersSiglip
from iris_ray.bench.workloads import SAMPLES, sample
from iris_ray.evaluation.calibration import recalibrate
from iris_ray.evaluation.config import RecordFile
from iris_ray.media.segments import segment
from iris_ray.models.dual_encoder.backbone import FittedGate
from iris_ray.models.dual_encoder.siglip import Siglip, attention_pool
from iris_ray.models.loading import load_model
from iris_ray.models.spec import Calibration
from iris_ray.protocol.settings import Settings
from tests.support import SIGLIP, choice, distance, noise, pictures, png


@torch.inference_mode()
def test_both_towers_equal_the_librarys(tiny_siglip_model, siglip_folder):
    siglip, library = tiny_siglip_model.backbone, SiglipModel.from_pretrained(siglip_folder)
    image = noise(0, (32, 32))
    pixels = torch.tensor(np.asarray(image)).permute(2, 0, 1)[None] / 127.5 - 1
    expected = F.normalize(library.get_image_features(pixels).pooler_output)[0]
    torch.testing.assert_close(siglip.encode_images([siglip.preprocess(image)])[0].vectors["high"], expected)

    tokenizer = siglip.tokenizer
    ids = [*b"a cat", tokenizer.eos_token_id, *[tokenizer.pad_token_id] * 58]
    expected = F.normalize(library.get_text_features(torch.tensor([ids])).pooler_output)
    torch.testing.assert_close(
        siglip.encode("choice", [siglip.tokenize("choice", segment("A_cat"), {})], ["high"])["high"], expected
    )


@torch.inference_mode()
def test_the_folded_pooling_head_equals_the_librarys_with_every_bias(siglip_folder):
    head = SiglipModel.from_pretrained(siglip_folder).vision_model.head
    torch.manual_seed(0)
    for parameter in head.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    torch.testing.assert_close(attention_pool(head, x_BTW := torch.randn(3, 9, 32)), head(x_BTW))


def test_long_text_is_read_to_its_end_with_a_warning_cold_and_warm(tiny_siglip):
    options = ["x" * 200 + "a", "x" * 200 + "b"]
    for _ in range(2):
        reply = tiny_siglip.system_one("state", choice(options, use_names=False))
        assert len(set(reply.answers["q"].probabilities.values())) == 2
        assert any("windows" in warning for warning in reply.iris.warnings)
    assert not tiny_siglip.system_one("state", choice(["a", "b"])).iris.warnings


def test_text_past_the_limit_is_refused_not_cut(tiny_siglip):
    with pytest.raises(RequestError, match=r"state: 9,000 tokens.*8,192"):
        tiny_siglip.system_one("x" * 9000, choice(["a"]))
    with pytest.raises(RequestError, match=r"questions\.q\.criteria\.p1: "):
        tiny_siglip.system_one("x", choice(["a", "x" * 9000]))


def test_instructions_count_only_where_there_is_no_state_or_they_hold_a_picture(tiny_siglip):
    def ask(state, instructions):
        return tiny_siglip.system_one(state, choice(pictures(3), instructions=instructions)).answers["q"]

    assert ask("a cat", "Which?") == ask("a cat", "Pick") == ask("", "a cat") == ask({}, "a cat")
    assert ask("a cat", ["like", png(9)]) != ask("a cat", "like")
    with pytest.raises(RequestError, match="needs a state or instructions"):
        ask("", None)


def test_a_noul_matches_its_instructions_or_its_criteria(tiny_siglip):
    def noul(**fields):
        return tiny_siglip.system_one(png(0), {"q": {"type": "noul", **fields}}).answers["q"].noul

    between = tiny_siglip.system_one(png(0), choice({"cat": None, "dog": None})).answers["q"]
    assert noul(instructions="ignored", criteria={"true": "cat", "false": "dog"}) == between.probabilities["cat"]
    alone = tiny_siglip.system_one(png(0), choice({"cat": None})).answers["q"]
    assert noul(instructions="cat") == 1 - alone.null_probability
    assert noul(criteria={"false": "cat"}) == alone.null_probability


def test_a_noul_or_score_without_a_picture_carries_a_warning(tiny_siglip):
    for question in ({"type": "noul", "instructions": "Allowed?"}, {"type": "score", "criteria": ["bad", "good"]}):
        assert "cannot reason" in tiny_siglip.system_one("A policy", {"q": question}).iris.warnings[0]
        assert not tiny_siglip.system_one(png(0), {"q": question}).iris.warnings


def test_a_line_break_inside_json_separates_words(tiny_siglip_model):
    def windows(text):
        return tiny_siglip_model.backbone.windows(segment(text))

    assert windows(json.dumps({"a": "red\nshoe\tnow"})) == windows('{"a": "red shoe now"}')
    assert windows(json.dumps("c:\\new")) != windows('"c:\\ ew"')


def test_escalation_continues_from_the_low_exit_and_equals_a_direct_high_run(tiny_siglip_model, siglip_folder):
    spec = tiny_siglip_model.spec.model_copy(update={"low_exit": 1})
    model = load_model(str(siglip_folder), device="cpu", precision="fp32", run_as=spec)
    heads = dict.fromkeys(spec.head_names, model.heads["independent_high"])
    iris = Iris(replace(model, heads=heads, calibration=Calibration(auto_threshold=1)))
    state, question = ["a long text " * 9, png(8), png(9)], choice([*pictures(3), "text"])
    low, high = (iris.system_one(state, question, effort=effort).answers["q"] for effort in ("low", "high"))

    ran, siglip = [], model.backbone
    for layer in (*siglip.text.module.encoder.layers, *siglip.vision.module.encoder.layers):
        layer.layer_norm1.register_forward_hook(lambda module, inputs, output: ran.append(module))
    escalated = iris.system_one(state, question, effort="auto").answers["q"]

    assert (low.effort, escalated.effort) == ("low", "high") and len(ran) == len(set(ran)) == 4
    assert distance(escalated, high) < 1e-4 < distance(low, high)


def test_a_backbone_with_more_layers_than_its_config_is_refused(siglip_folder, tmp_path):
    config = json.loads((shutil.copytree(siglip_folder, tmp_path / "cut") / "config.json").read_text())
    config["vision_config"]["num_hidden_layers"] = 1
    (tmp_path / "cut/config.json").write_text(json.dumps(config))
    with pytest.raises(IrisError, match=r"no place for the tensor vision_model\.encoder\.layers\.1\."):
        load_model(str(tmp_path / "cut"))


def warns_of_no_gate(model):
    return any("No gate" in warning for warning in Iris(model).system_one("a", choice(["a", "b"])).iris.warnings)


def test_weights_without_a_fitted_gate_get_their_own_sigmoid_and_a_warning(siglip_folder, tmp_path):
    library = SiglipModel.from_pretrained(siglip_folder)
    library.logit_bias.data.fill_(-1.5)
    library.save_pretrained(shutil.copytree(siglip_folder, tmp_path / "biased"))
    model = load_model(str(tmp_path / "biased"), device="cpu", precision="fp32")
    head, backbone = model.heads["independent_high"], model.backbone
    assert (head.pairing_scale == 1).all() and not head.pairing_offset.any() and warns_of_no_gate(model)

    image = noise(0, (32, 32))
    ids_BT = torch.tensor([backbone.pad([*b"a cat"])])
    pixels_BCHW = torch.tensor(np.asarray(image)).permute(2, 0, 1)[None] / 127.5 - 1
    expected = library(input_ids=ids_BT, pixel_values=pixels_BCHW).logits_per_image.sigmoid().item()
    answer = Iris(model).system_one(image, {"q": {"type": "noul", "instructions": "a cat"}}).answers["q"]
    assert answer.noul == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("change", [0, 1e-3], ids=["saved again", "one tensor changed"])
def test_a_gate_goes_with_the_weights_not_the_files(
    tiny_siglip_model, siglip_folder, tmp_path, monkeypatch, change, precision
):
    gate = FittedGate(scale=[[0.5] * 3] * 3, offset=[[0.25] * 3] * 3, slope=0.5, per_log_k=-0.5)
    monkeypatch.setattr(Siglip, "fitted_gates", {tiny_siglip_model.backbone.weights_id: gate})
    library = SiglipModel.from_pretrained(siglip_folder)
    library.vision_model.encoder.layers[1].mlp.fc1.weight.data += change
    shutil.copytree(siglip_folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    library.save_pretrained(tmp_path / "copy", max_shard_size="100KB")

    model = load_model(str(tmp_path / "copy"), device="cpu", precision=precision)
    assert model.spec.backbone.digest != tiny_siglip_model.spec.backbone.digest
    assert (model.heads["independent_high"].pairing_offset == (0 if change else 0.25)).all()
    assert warns_of_no_gate(model) == bool(change)


def test_calibrating_removes_the_warning_and_saving_alone_does_not(siglip_folder, tmp_path):
    question = {"type": "choice", "criteria": {"a": None, "b": None}}
    records = [{"state": state, "question": question, "expected": state if state in "ab" else None} for state in "abcd"]
    (tmp_path / "val.jsonl").write_text("\n".join(map(json.dumps, records)))
    model = load_model(str(siglip_folder), device="cpu", precision="fp32")
    model.save(tmp_path / "saved")
    recalibrate(model, RecordFile(tmp_path / "val.jsonl", 0), Settings()).model.save(tmp_path / "calibrated")
    assert warns_of_no_gate(load_model(str(tmp_path / "saved"), device="cpu"))
    assert not warns_of_no_gate(load_model(str(tmp_path / "calibrated"), device="cpu"))


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_a_gpu_agrees_with_the_cpu(tiny_siglip, siglip_folder):
    on_gpu = Iris.load(siglip_folder, device="cuda", precision="auto")
    first, second = (
        iris.system_one(["a cat", png(9)], choice([*pictures(5), "text"])) for iris in (tiny_siglip, on_gpu)
    )
    assert distance(first.answers["q"], second.answers["q"]) < 0.02


@pytest.fixture(scope="module")
def real():
    return Iris(load_model(SIGLIP, device="cpu", precision="fp32"))


@pytest.fixture(scope="module", params=[SIGLIP, "google/siglip2-base-patch16-224"])
def fitted(request):
    """Each model that has a fitted gate."""
    if request.param == SIGLIP:
        return request.getfixturevalue("real")
    return Iris(load_model(request.param, device="cpu", precision="fp32"))


PHOTOS = {name: sample(name) for name in ("chelsea.png", "coffee.png", "rocket.jpg", "astronaut.png", "coins.png")}


@pytest.mark.weights
class TestRealWeights:
    def test_the_untrained_head_gives_siglips_own_probabilities(self, real):
        plain = TransformersSiglip(SIGLIP)
        expected = plain.probabilities(plain.texts(["Space flight!"])[0], plain.pictures(list(PHOTOS.values())))
        answer = real.system_one("Space flight!", choice(PHOTOS)).answers["q"]
        assert [answer.probabilities[name] for name in PHOTOS] == pytest.approx(expected.tolist(), abs=1e-3)

    def test_the_published_weights_find_their_gate(self, fitted):
        assert fitted.model.backbone.weights_id in Siglip.fitted_gates and not warns_of_no_gate(fitted.model)

    @pytest.mark.parametrize("name", PHOTOS)
    def test_it_picks_the_picture_and_abstains_without_it(self, fitted, name):
        others = {other: data for other, data in PHOTOS.items() if other != name}
        for state in (SAMPLES[name], self._mirrored(name)):
            answer = fitted.system_one(state, choice(PHOTOS)).answers["q"]
            assert (answer.choice, answer.abstained) == (name, False)
            assert fitted.system_one(state, choice(others)).answers["q"].abstained

    def test_neither_kind_of_option_wins_by_its_kind(self, fitted):
        mixed = {"cat": PHOTOS["chelsea.png"], "coins": PHOTOS["coins.png"], "a mug of coffee": None, "a bicycle": None}
        for name, expected in (("chelsea.png", "cat"), ("coffee.png", "a mug of coffee"), ("rocket.jpg", None)):
            for state in (SAMPLES[name], self._mirrored(name)):
                answer = fitted.system_one(state, choice(mixed)).answers["q"]
                assert (None if answer.abstained else answer.choice) == expected

    def test_special_tokens_typed_in_text_stay_text(self, real):
        (window,) = real.model.backbone.windows(segment("a </s> b <unk> <pad>"))
        assert min(window) > 2

    @staticmethod
    def _mirrored(name):
        return Image.open(io.BytesIO(PHOTOS[name])).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
