"""Small models and seeded trees for the decoder tests."""

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from transformers import Idefics3Config, Idefics3ForConditionalGeneration, PreTrainedTokenizerFast

from iris_ray.models.backbone import ImageFeatures
from iris_ray.models.decoder import Node, QwenDecoder, SmolVlmDecoder, random_qwen

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def tiny_qwen(device="cpu", dtype=torch.float32, layers=None, **pixels):
    return QwenDecoder(*random_qwen("qwen3.5-tiny", device=device, dtype=dtype, layers=layers), **pixels)


def tiny_smolvlm(device="cpu", dtype=torch.float32, pixel_bounds=None, tile=64):
    _, qwen_tokenizer = random_qwen("qwen3.5-tiny", device="cpu", dtype=torch.float32, layers=1)
    backend = Tokenizer.from_str(qwen_tokenizer.backend_tokenizer.to_str())
    backend.add_special_tokens(["<fake_token_around_image>", "<global-img>", "<image>", "<end_of_utterance>"])
    sizes = {"hidden_size": 48, "intermediate_size": 96, "num_attention_heads": 3, "initializer_range": 0.15}
    config = Idefics3Config(
        text_config={
            "model_type": "llama",
            "vocab_size": 272,
            "num_hidden_layers": 4,
            "num_key_value_heads": 1,
            **sizes,
        },
        vision_config={"image_size": tile, "patch_size": 16, "num_hidden_layers": 1, **sizes},
        image_token_id=backend.token_to_id("<image>"),
        pad_token_id=None,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = Idefics3ForConditionalGeneration(config)
        for name, parameter in model.named_parameters():
            if "norm.weight" in name:
                parameter.data.uniform_(0.7, 1.3)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    return SmolVlmDecoder(model.to(device, dtype).eval(), tokenizer, pixel_bounds)


def noise(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8))


def tree(decoder, shapes, seed=0):
    """One node for each (parent, characters of text, grid of a picture in the middle of it or None)."""
    rng = np.random.default_rng(seed)
    nodes = []
    for parent, length, grid in shapes:
        text = rng.integers(97, 123, length, dtype=np.uint8).tobytes().decode()
        parts = [text]
        if grid:
            features = torch.from_numpy(rng.normal(0, 0.3, (grid[0] * grid[1], decoder.width))).float()
            parts = [text[: length // 2], ImageFeatures(features, grid), text[length // 2 :]]
        nodes.append(Node(decoder.tokenize(parts), parent))
    return nodes


# Two requests. The first has two questions, and candidates that are shorter than the convolution, equal to a chunk,
# just past one, and several long.
REQUESTS = [
    (None, 270, (3, 5)),
    (0, 9, None),
    (0, 1, None),
    (1, 1, None),
    (1, 12, None),
    (1, 11, (4, 2)),
    (1, 13, None),
    (2, 2, None),
    (2, 64, None),
    (2, 65, None),
    (2, 150, (2, 2)),
    (2, 140, None),
    (None, 2, None),
    (12, 5, (1, 3)),
    (7, 1, None),
    (None, 30, None),
]


def templated(decoder):
    """Two questions with the same opening, each with options that share theirs, one of them all of it."""
    features = torch.randn(6, decoder.width, generator=torch.Generator().manual_seed(0))
    picture = ImageFeatures(0.3 * features, (2, 3))
    runs = [
        (None, ["A state"]),
        (0, ["Question: one"]),
        (0, ["Question: two"]),
        (1, ["Option: ", picture]),
        (1, ["Option: ", picture, " again"]),
        (2, ["Option: a"]),
        (2, ["Option: a longer one"]),
        (2, ["Option: a"]),
    ]
    return [Node(decoder.tokenize(parts), parent) for parent, parts in runs]


def assert_same(actual, expected, tolerance=1e-4):
    assert actual.keys() == expected.keys()
    for depth in expected:
        torch.testing.assert_close(actual[depth], expected[depth], atol=tolerance, rtol=0)
