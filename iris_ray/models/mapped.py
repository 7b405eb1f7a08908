"""The default model's parts, mapped from their files without transformers, whose import is half of a start's time.

These modules have transformers' names, and only their leaves can run, which is all that `Tower` and `Bert` need.
They are known by their files' digests, so a test can hold each of them to what transformers loads.
"""

import string
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from safetensors.torch import load_file
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer
from torch import Tensor, nn

from iris_ray.models.backbone import PretrainedModel

_NO_PUNCTUATION = str.maketrans("▁", " ", string.punctuation)

_Attributes = Mapping[str, Mapping[str, Any]]
"""What every module of a name is given."""


def _minilm(folder: Path) -> PretrainedModel:
    attributes: _Attributes = {"self": {"num_attention_heads": 12}, "intermediate": {"intermediate_act_fn": nn.GELU()}}
    module = _module(load_file(folder / "model.safetensors"), 1e-12, attributes)
    for each in module, getattr(module, "bert", module):
        each.config = SimpleNamespace(model_type="bert", hidden_size=384, num_hidden_layers=6)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ends = {"cls_token_id": tokenizer.token_to_id("[CLS]"), "sep_token_id": tokenizer.token_to_id("[SEP]")}
    return PretrainedModel(module, SimpleNamespace(backend_tokenizer=tokenizer, **ends), folder)


def _siglip_base(folder: Path) -> PretrainedModel:
    tensors = load_file(folder / "model.safetensors")
    # Each tower's layers get a mapping of their own, whose pages are freed once all of them have been laid out anew.
    for tower in "text_model.encoder.", "vision_model.encoder.":
        tensors |= {name: each for name, each in load_file(folder / "model.safetensors").items() if tower in name}
    config = SimpleNamespace(
        hidden_act="gelu_pytorch_tanh", hidden_size=768, image_size=224, patch_size=16, max_position_embeddings=64
    )
    attributes: _Attributes = {
        "text_model": {"config": config},
        "vision_model": {"config": config},
        "self_attn": {"num_heads": 12},
        "attention": {"num_heads": 12, "head_dim": 64},
        "mlp": {"activation_fn": nn.GELU("tanh")},
    }
    module = _module(tensors, 1e-6, attributes)
    module.config = SimpleNamespace(text_config=config, vision_config=config)
    return PretrainedModel(module, _SiglipTokenizer(folder), folder)


MAPPED: Mapping[str, Callable[[Path], PretrainedModel]] = {
    "c0c6b15da74aa49b9279b3a3e616e1731de5fccd8f9f3f8e018cbad36db87ffa": _minilm,  # all-MiniLM-L6-v2
    "74b17aaab5cb8b2a1e18e49dc4b7198a6e00873e7e4e8acc515c784b0fcc994d": _minilm,  # ms-marco-MiniLM-L6-v2
    "736c0a6bad202fed4c9c009eec2c8a64819e54c37694676659adc2c70088420f": _siglip_base,
}
"""By the digest of a model's folder."""


class _SiglipTokenizer:
    eos_token_id = pad_token_id = 1

    def __init__(self, folder: Path) -> None:
        self._pieces = SentencePieceProcessor(model_file=str(folder / "spiece.model"))

    def encode(self, text: str, **_: bool) -> list[int]:
        return self._pieces.encode(" ".join(text.lower().translate(_NO_PUNCTUATION).split()))


class _Branch(nn.Module):
    @property
    def device(self) -> Any:
        return next(self.parameters()).device


def _module(tensors: Mapping[str, Tensor], epsilon: float, attributes: _Attributes) -> Any:
    if "weight" in tensors:
        return _leaf(tensors["weight"], tensors.get("bias"), epsilon)
    module: Any = _Branch()
    children: dict[str, dict[str, Tensor]] = {}
    for path, tensor in tensors.items():
        name, _, rest = path.partition(".")
        if rest:
            children.setdefault(name, {})[rest] = tensor
        else:
            setattr(module, name, nn.Parameter(tensor, requires_grad=False))
    build = partial(_module, epsilon=epsilon, attributes=attributes)
    if "0" in children:
        return nn.ModuleList(build(children[str(place)]) for place in range(len(children)))
    for name, below in children.items():
        module.add_module(name, child := build(below))
        for key, value in attributes.get(name, {}).items():
            setattr(child, key, value)
    return module


def _leaf(weight: Tensor, bias: Tensor | None, epsilon: float) -> nn.Module:
    if bias is None:
        return nn.Embedding.from_pretrained(weight)
    leaf: nn.Module
    match weight.shape:
        case (width,):
            leaf = nn.LayerNorm(width, epsilon)
        case (outputs, inputs):
            leaf = nn.Linear(inputs, outputs, device="meta")
        case (outputs, channels, side, _):
            leaf = nn.Conv2d(channels, outputs, side, side, device="meta")
    leaf.weight, leaf.bias = (nn.Parameter(each, requires_grad=False) for each in (weight, bias))
    return leaf
