"""Qwen3.5 and SmolVLM, run as one packed forward pass over a forest of token runs. See docs/decoder.md."""

from iris_ray.model.decoder.base import Completion, Decoder
from iris_ray.model.decoder.forest import Node, Pass, Prefix
from iris_ray.model.decoder.pictures import Patches
from iris_ray.model.decoder.qwen import QwenDecoder
from iris_ray.model.decoder.random_models import RANDOM_MODELS, random_qwen
from iris_ray.model.decoder.smolvlm import SmolVlmDecoder
from iris_ray.model.decoder.tokens import Control, Part, Seen, Tokens

__all__ = [
    "RANDOM_MODELS",
    "Completion",
    "Control",
    "Decoder",
    "Node",
    "Part",
    "Pass",
    "Patches",
    "Prefix",
    "QwenDecoder",
    "Seen",
    "SmolVlmDecoder",
    "Tokens",
    "random_qwen",
]
