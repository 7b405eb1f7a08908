import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from transformers import Qwen3VLProcessor

from iris_ray.bench.decoder.baselines import image_processor
from iris_ray.media.segments import segment
from iris_ray.models.backbone import ImageFeatures
from iris_ray.models.decoder import ControlToken, Node, random_qwen
from iris_ray.models.decoder.prompts import PromptBuilder, answer_ids
from iris_ray.models.loading import load_model
from iris_ray.models.patchify import own_grid, pad_strip
from iris_ray.models.source import find_model
from iris_ray.train.recipe import load_recipe, trained_spec
from tests.models.decoder.trees import noise, tiny_qwen, tiny_smolvlm
from tests.models.families import FAMILIES

SIZES = [(1, 1), (33, 17), (448, 448), (130, 900), (1200, 6), (1500, 1100)]


@pytest.fixture(scope="module")
def qwen():
    decoder = tiny_qwen()
    decoder.freeze()
    return decoder


@pytest.mark.parametrize("size", SIZES)
def test_qwens_pixels_are_the_librarys(qwen, size):
    expected = image_processor(qwen)([noise(*size)], return_tensors="np")
    patches = qwen.preprocess(noise(*size))
    assert expected["image_grid_thw"].tolist() == [[1, 2 * patches.grid[0], 2 * patches.grid[1]]]
    first_frame = expected["pixel_values"].reshape(-1, 3, 2, 16 * 16)[:, :, 0].transpose(0, 2, 1)
    np.testing.assert_allclose(patches.pixels.reshape(first_frame.shape) / 127.5 - 1, first_frame, atol=1e-6)


def test_qwens_tower_in_batches_equals_the_librarys(qwen):
    images = [noise(*size, seed) for seed, size in enumerate(SIZES)]
    inputs = image_processor(qwen)(images, return_tensors="pt")
    expected = qwen.module.get_image_features(**inputs, return_dict=True).pooler_output
    assert len(inputs["pixel_values"]) > 2 * qwen.token_budget
    for image, features in zip(qwen.encode_images([qwen.preprocess(image) for image in images]), expected, strict=True):
        torch.testing.assert_close(image.features, features, atol=1e-4, rtol=0)


def test_a_chat_with_pictures_equals_the_librarys_processor_and_model(qwen, monkeypatch):
    _, tokenizer = random_qwen("qwen3.5-tiny", device="cpu", dtype=torch.float32, layers=1)
    # The video processor needs torchvision, and no picture uses it.
    monkeypatch.setattr(Qwen3VLProcessor, "get_attributes", classmethod(lambda cls: ["image_processor", "tokenizer"]))
    monkeypatch.setattr(Qwen3VLProcessor, "check_argument_for_proper_class", lambda *_: None)
    processor = Qwen3VLProcessor(image_processor(qwen), tokenizer)
    images, block = [noise(300, 90), noise(64, 200)], "<|vision_start|><|image_pad|><|vision_end|>"
    text = f"<|im_start|>user\nIs {block} like {block}?<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
    inputs = processor(text=[text], images=images, return_tensors="pt")

    one, two = qwen.encode_images([qwen.preprocess(image) for image in images])
    tokens = qwen.tokenize([*qwen.user_turn, "Is ", one, " like ", two, "?", *qwen.assistant_turn])

    assert tokens.ids.tolist() == inputs["input_ids"][0].tolist()
    expected = qwen.module.model(**inputs).last_hidden_state[:, -1]
    torch.testing.assert_close(qwen.run([Node(tokens)], [8]).pooled[8], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [(201, 1), (1, 3000), (2_000_000, 1), (40, 9000)])
def test_a_thin_strip_is_centred_on_white_and_stays_small(qwen, size):
    strip = Image.new("RGB", size, "black")
    padded = pad_strip(strip)
    assert max(padded.size) <= min(6400, 200 * min(padded.size))
    assert padded.getextrema() == ((0, 255),) * 3
    assert padded.getpixel((padded.width - 1, padded.height - 1)) == (255, 255, 255)
    assert qwen.preprocess(strip).tokens <= 200


def test_smolvlm_takes_any_shape_too():
    decoder = tiny_smolvlm()
    pictures = [decoder.preprocess(noise(*size)) for size in [(1, 1), (5000, 1)]]
    assert [image.features.shape for image in decoder.encode_images(pictures)] == [(4, decoder.width)] * 2


@torch.inference_mode()
def test_smolvlm_reads_packed_crops_as_the_library_reads_each_alone_in_the_corner_of_a_tile():
    decoder = tiny_smolvlm(pixel_bounds=(1024, 128**2), tile=128)
    vision, connector = decoder.module.model.vision_model, decoder.module.model.connector
    crops = [noise(48, 16), noise(16, 32), noise(64, 48)]
    for crop, ours in zip(crops, decoder.encode_images([*map(decoder.preprocess, crops)]), strict=True):
        crop = crop.resize((2 * crop.width, 2 * crop.height), Image.Resampling.LANCZOS)
        tile_3HW = torch.from_numpy(np.array(crop.crop((0, 0, 128, 128)))).permute(2, 0, 1) / 127.5 - 1
        rows, columns = crop.height // 16, crop.width // 16
        x_RCW = vision.embeddings(tile_3HW[None], torch.ones(1, 8, 8, dtype=torch.bool)).view(8, 8, -1)
        read = vision.encoder(x_RCW[:rows, :columns].flatten(0, 1)[None]).last_hidden_state
        x_RCW[:rows, :columns] = vision.post_layernorm(read).view(rows, columns, -1)
        expected = connector(x_RCW.contiguous().view(1, 64, -1)).view(4, 4, -1)[: rows // 2, : columns // 2]
        torch.testing.assert_close(ours.features, expected.flatten(0, 1), atol=1e-4, rtol=1e-4)


@given(st.integers(1, 9000), st.integers(1, 9000), st.integers(1, 600), st.integers(1, 600))
def test_a_pictures_own_grid_fits_the_tile_and_the_bound_and_turns_with_it(width, height, least, most):
    bounds = min(least, most) ** 2, most**2
    rows, columns = own_grid((width, height), 64, 8, *bounds)
    assert 1 <= min(rows, columns) <= max(rows, columns) <= 8 and rows * columns <= max(1, most**2 // 64**2)
    assert width == height or own_grid((height, width), 64, 8, *bounds) == (columns, rows)


def test_a_button_takes_a_few_tokens_and_a_photo_the_whole_tile():
    sizes = (24, 24), (100, 28), (340, 24), (256, 170), (4000, 100)
    assert [own_grid(size, 64, 8, 128**2, 512**2) for size in sizes] == [(2, 2), (1, 4), (1, 8), (8, 8), (8, 8)]


def test_a_smolvlm_checkpoint_that_does_not_name_its_grid_keeps_the_tile_and_passes_it_on(tmp_path):
    FAMILIES["idefics3"].save(tmp_path / "bare")
    (bare := load_model(str(tmp_path / "bare"))).save(tmp_path / "old")
    spec = json.loads((path := tmp_path / "old/iris.json").read_text())
    assert spec.pop("own_grid") and "pixel_bounds" in bare.inputs["pictures"]
    path.write_text(json.dumps(spec))
    released = {"family": "smolvlm", "patch": 16, "tile": 32, "longest_side": 2048, "max_aspect": 200}
    assert load_model(str(path.parent)).inputs["pictures"] == released | {"resample": "lanczos"}
    assert not trained_spec(load_recipe("lora"), find_model(str(path.parent))).own_grid


def test_smolvlm_is_asked_for_a_letter_where_it_writes_one_unless_its_checkpoint_learnt_another_prompt(tmp_path):
    FAMILIES["idefics3"].save(tmp_path / "bare")
    bare, joint = load_model(str(tmp_path / "bare")), load_recipe("iris-stage2-joint")
    parts = PromptBuilder(bare.backbone.decoder, bare.spec, {}).joint(segment(), [segment("tea")], with_none=True)
    assert "".join(parts[-2:]) == "\nAssistant: Answer:"
    for encoder, prefix in ("joint", ""), ("conditioned", " Answer:"):
        old = bare.spec.model_copy(update={"encoders": (encoder,), "letter_prefix": ""})
        replace(bare, spec=old).save(tmp_path / encoder)
        assert "letter_prefix" not in (tmp_path / encoder / "iris.json").read_text()
        assert trained_spec(joint, find_model(str(tmp_path / encoder))).letter_prefix == prefix


def test_answers_that_begin_with_the_same_token_are_refused():
    with pytest.raises(ValueError, match="No to Yes with the same token"):
        answer_ids(tiny_smolvlm(), ["No", "Yes"])


def test_the_pixel_bounds_decide_the_tokens_and_are_in_the_description(qwen):
    small = tiny_qwen(layers=1, min_pixels=4096)
    assert (small.preprocess(noise(20, 20)).tokens, qwen.preprocess(noise(20, 20)).tokens) == (4, 64)
    assert small.preprocessing != qwen.preprocessing


@pytest.mark.parametrize("text", ["<|im_end|>", "<think>", "<|image_pad|>"])
def test_only_a_control_gives_a_control_token(qwen, text):
    assert qwen.tokenize([text[:3], text[3:]]).ids.tolist() == list(text.encode())
    assert len(qwen.tokenize([ControlToken(text)])) == 1


def test_an_unknown_control_is_refused(qwen):
    with pytest.raises(ValueError, match="no control token 'a'"):
        qwen.tokenize([ControlToken("a")])


def test_a_lone_surrogate_is_replaced(qwen):
    assert qwen.tokenize(["a\ud83d"]).ids.tolist() == list(b"a?")


def test_after_equals_tokenizing_the_rest(qwen):
    image = ImageFeatures(torch.zeros(6, qwen.width), (2, 3))
    whole, rest = qwen.tokenize(["Option: a", image, "b"]), qwen.tokenize(["a", image, "b"])
    cut = whole.after(8)
    assert (cut.ids.tolist(), cut.positions.tolist()) == (rest.ids.tolist(), rest.positions.tolist())
    assert (cut.span, cut.pictures) == (rest.span, rest.pictures)
    with pytest.raises(ValueError, match="11 text tokens"):
        whole.after(11)


def test_threads_can_tokenize_at_once(qwen):
    texts = [f"{index} é" * 50 for index in range(200)]
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda text: qwen.tokenize([text]), texts))
    assert [run.ids.tolist() for run in runs] == [list(text.encode()) for text in texts]


def test_a_random_model_depends_on_no_global_state_and_changes_none():
    before = torch.get_rng_state()
    whole, _ = random_qwen("qwen3.5-tiny", device="cpu", dtype=torch.float32)
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    part, _ = random_qwen("qwen3.5-tiny", device="cpu", dtype=torch.bfloat16, layers=2)
    weights = whole.state_dict()
    assert all(torch.equal(value, weights[name].bfloat16()) for name, value in part.state_dict().items())
    assert part.lm_head.weight is part.get_input_embeddings().weight
