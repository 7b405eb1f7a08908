"""bf16 against fp32. They run on every CPU: where bf16 is not native, PyTorch emulates it."""

import io

import pytest
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from torch.profiler import profile
from transformers import SiglipModel

from iris_ray import Iris
from iris_ray.bench.workloads import SAMPLES, sample
from iris_ray.models.adapter import Adapter
from iris_ray.models.dual_encoder.tower import PrepackedLayer
from iris_ray.models.loading import load_model
from iris_ray.models.precision import resolve_precision, runs_on_onednn
from tests.support import SIGLIP, TINY, choice, distance, noise, pictures, png

CPU = torch.device("cpu")


@pytest.fixture
def cpu_has(monkeypatch):
    def pretend(limit="", **features):
        monkeypatch.delenv("DNNL_MAX_CPU_ISA", raising=False)
        monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)

    return pretend


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ({"avx2": True, "avx512_bf16": False}, "fp32"),
        ({"avx512_vnni": True, "avx512_bf16": False}, "fp32"),
        ({"avx512_bf16": True}, "bf16"),
        ({"avx512_bf16": True, "amx_bf16": True}, "bf16"),
        ({"avx512_bf16": True, "limit": "avx2"}, "fp32"),
        ({"avx512_bf16": True, "limit": "AVX512_CORE_BF16"}, "bf16"),
        ({"architecture": "arm64", "bf16": True}, "fp32"),
    ],
)
def test_auto_is_bf16_where_the_cpu_has_it_and_a_named_precision_stands(cpu_has, features, expected):
    cpu_has(**features)
    resolved = [resolve_precision(CPU, each) for each in ("auto", "fp32", "bf16", "int8")]
    assert resolved == [expected, "fp32", "bf16", "int8"]


@pytest.mark.parametrize(("capability", "expected"), [((7, 5), "fp32"), ((8, 0), "bf16")])
def test_auto_is_bf16_from_ampere_on_and_fp32_may_be_asked_for(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert [resolve_precision(torch.device("cuda", 0), each) for each in ("auto", "fp32")] == [expected, "fp32"]


@pytest.fixture(params=["siglip", "decoder"])
def name(request, siglip_folder):
    return str(siglip_folder) if request.param == "siglip" else TINY


def test_by_default_the_backbone_narrows_and_neither_the_heads_nor_the_fingerprints_change(name, cpu_has):
    wide = load_model(name, device="cpu", precision="fp32")
    cpu_has(avx512_bf16=True)
    narrow = load_model(name, device="cpu")
    assert (wide.backbone.dtype, narrow.backbone.dtype) == (torch.float32, torch.bfloat16)
    assert narrow.info == wide.info
    torch.testing.assert_close(
        *(torch.nn.ModuleDict(each.heads).state_dict() for each in (narrow, wide)), atol=0, rtol=0
    )


@pytest.mark.parametrize(("first", "second"), [("fp32", "bf16"), ("bf16", "fp32")])
def test_what_one_precision_stored_serves_the_other(name, first, second, tmp_path):
    writer, reader = (Iris.load(name, device="cpu", precision=each, store=tmp_path) for each in (first, second))
    for turn, encoder in enumerate(["independent", "conditioned"] if name == TINY else ["independent"]):
        options = pictures(5, first=5 * turn)
        writer.system_one("x", choice(options[:3]), encoder=encoder)
        mixed = Iris(reader.model, store=tmp_path).system_one("x", choice(options), encoder=encoder)
        expected = writer.system_one("x", choice(options), encoder=encoder).answers["q"]
        assert (mixed.iris.reused, mixed.iris.encoded) == (3, 2)
        assert 0 < distance(mixed.answers["q"], expected) < 0.05


@pytest.mark.slow
def test_in_bf16_the_order_changes_no_bit_cold_or_warm(name):
    model = load_model(name, device="cpu", precision="bf16")
    options = {f"p{place}": each for place, each in enumerate([*pictures(18), "text", ["both", png(30)]])}
    answers = []
    for offered in (options, dict(reversed(options.items()))):
        iris = Iris(model)
        answers += [iris.system_one(["x", png(31)], choice(offered), effort="auto").answers["q"] for _ in range(2)]
    assert all(answer == answers[0] for answer in answers)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
@pytest.mark.parametrize("activation", ["gelu_pytorch_tanh", "relu"])
@torch.inference_mode()
def test_the_prepacked_layer_is_the_librarys_with_every_bias(siglip_folder, dtype, tolerance, activation):
    if not runs_on_onednn(CPU, dtype):
        pytest.skip("oneDNN has no such products here")
    model = SiglipModel.from_pretrained(siglip_folder)
    model.config.text_config.hidden_act = activation
    torch.manual_seed(0)
    layer, x_BTW = type(model.text_model.encoder.layers[0])(model.config.text_config), torch.randn(3, 9, 32)
    for parameter in layer.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    expected, ours = layer(x_BTW, None), PrepackedLayer(layer, activation, dtype, rows=64)
    given = x_BTW.to(dtype, copy=True)
    for only_last, wanted in ((False, expected), (True, expected[:, -1:])):
        assert (ours(given, only_last) - wanted).norm() < tolerance * wanted.norm()
    assert torch.equal(given, x_BTW.to(dtype))


@pytest.mark.skipif(not runs_on_onednn(CPU, torch.bfloat16), reason="oneDNN has no bf16 here")
@torch.inference_mode()
def test_a_bf16_layer_is_four_products_two_norms_and_attention_with_no_cast(siglip_folder):
    siglip = load_model(str(siglip_folder), device="cpu", precision="bf16").backbone
    x_BTW = siglip.embed_images([siglip.preprocess(noise(seed)) for seed in range(2)])
    siglip.vision.run(x_BTW, 0, [1])
    with profile() as trace:
        siglip.vision.module.encoder.layers[0](x_BTW, False)
    views = {"aten::unflatten", "aten::permute", "aten::unbind", "aten::transpose", "aten::flatten"}
    product, norm = "mkldnn::_linear_pointwise", "aten::layer_norm"
    ran = [event.name for event in trace.events() if not event.cpu_parent and event.name not in views]
    assert ran == [norm, product, "aten::scaled_dot_product_attention", product, norm, product, product]


@pytest.mark.parametrize("options", [{}, {"use_rslora": True}, {"alpha_pattern": {"0": 2}}])
def test_a_merge_in_fp32_is_pefts_own_whatever_the_options(options):
    def base():
        torch.manual_seed(0)
        return torch.nn.Sequential(torch.nn.Linear(12, 8), torch.nn.Linear(8, 8), torch.nn.Linear(8, 4))

    adapted = get_peft_model(base(), LoraConfig(r=4, lora_alpha=6, target_modules="0|2", **options))
    for name, parameter in adapted.named_parameters():
        parameter.data += torch.randn_like(parameter) * ("lora_B" in name)
    (adapter := Adapter.of(adapted)).merge_into(ours := base())
    assert adapter._is_plain == (not options)
    torch.testing.assert_close(ours.state_dict(), adapted.merge_and_unload().state_dict(), atol=0, rtol=0)


def test_an_adapter_that_is_finer_than_bf16_survives_merging_and_merges_the_same_way_twice():
    def base():
        torch.manual_seed(0)
        return torch.nn.Sequential(torch.nn.Linear(512, 512, bias=False)).bfloat16()

    adapted = get_peft_model(base(), LoraConfig(r=1, lora_alpha=1, target_modules=["0"]))
    layer = adapted.base_model.model[0]
    layer.lora_B["default"].weight.data.normal_(std=5e-4)
    change, adapter = layer.get_delta_weight("default"), Adapter.of(adapted)

    def kept(weight):
        return float(((weight.float() - base()[0].weight.float()) * change).sum() / change.square().sum())

    merged = [base(), base()]
    for each in merged:
        adapter.merge_into(each)
    first, second = (each[0].weight.detach() for each in merged)
    assert first.dtype == torch.bfloat16 and torch.equal(first, second)
    with torch.no_grad():
        assert kept(first) == pytest.approx(1, abs=0.05) and kept((base()[0].weight + change).bfloat16()) < 0.7


@pytest.mark.weights
def test_real_siglip_in_bf16_has_nearly_fp32s_vectors_and_its_picks():
    names = ["chelsea.png", "coffee.png"]
    models = [load_model(SIGLIP, device="cpu", precision=each) for each in ("fp32", "bf16")]
    with torch.inference_mode():
        image = Image.open(io.BytesIO(sample(names[0])))
        vectors = [each.backbone.encode_images([each.backbone.preprocess(image)])[0].vectors["high"] for each in models]
    assert vectors[0] @ vectors[1] > 0.9995
    question = choice({name: sample(name) for name in names})
    wide, narrow = (Iris(each).system_one(SAMPLES[names[1]], question).answers["q"] for each in models)
    assert wide.choice == narrow.choice == names[1] and distance(wide, narrow) < 0.02
