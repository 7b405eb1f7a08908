"""Qwen3.5 and SmolVLM, run as one packed forward pass over a prefix tree of token runs. See docs/decoder.md."""

from iris_ray.models.decoder.model import Completion, Decoder
from iris_ray.models.decoder.prefix_tree import ForwardOutput, KVPrefix, Node
from iris_ray.models.decoder.qwen import QwenDecoder
from iris_ray.models.decoder.random_models import RANDOM_MODELS, random_qwen
from iris_ray.models.decoder.smolvlm import SmolVlmDecoder
from iris_ray.models.decoder.tokens import ControlToken, Part, Tokens

__all__ = [
    "RANDOM_MODELS",
    "Completion",
    "ControlToken",
    "Decoder",
    "ForwardOutput",
    "KVPrefix",
    "Node",
    "Part",
    "QwenDecoder",
    "SmolVlmDecoder",
    "Tokens",
    "random_qwen",
]
