"""What the two families have in common."""

import os
import shutil
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from iris_ray.media.pictures import Patches
from iris_ray.models.backbone import ImageFeatures
from iris_ray.models.decoder.kernels import Kernels
from iris_ray.models.decoder.layers import DecoderStack
from iris_ray.models.decoder.plain import PLAIN
from iris_ray.models.decoder.prefix_tree import ForwardOutput, KVPrefix, Node, even_batches
from iris_ray.models.decoder.tokens import ImageTokenFormat, Part, SafeTokenizer, Tokens
from iris_ray.models.decoder.transfer import is_fast_cuda, upload
from iris_ray.models.patchify import Patchifier

# The fewest rows at which the matrix products run at full rate. More would only take memory.
_CPU_TOKEN_BUDGET = 768
_GPU_TOKEN_BUDGET = 8192


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: int
    """How many tokens were generated, counting the one that ended the text."""
    finished: bool
    """False when the text was cut at the limit."""


class Decoder(ABC):
    """A vision-language model of transformers, already on its device, behind a packed forward pass."""

    user_turn: tuple[Part, ...]
    """What the chat template writes before a user's message."""
    assistant_turn: tuple[Part, ...]
    """What it writes after one, up to the first token of the answer."""
    preprocess: Patchifier
    preprocessing: dict[str, Any]
    """Everything that decides the pixels `preprocess` gives, as JSON."""
    square_side: int | None = None

    def __init__(
        self, model: Any, text_model: Any, tokenizer: Any, block: ImageTokenFormat, stops: Sequence[str]
    ) -> None:
        self.module = model
        self.width: int = text_model.config.hidden_size
        self.depth = len(text_model.layers)
        self.max_tokens: int = text_model.config.max_position_embeddings
        self.token_budget = _GPU_TOKEN_BUDGET if self.device.type == "cuda" else _CPU_TOKEN_BUDGET
        self.kernels = _fastest_kernels(self.device, self.dtype)
        """What runs while autograd is off. With it on, the plain kernels do."""
        self._stack = DecoderStack(text_model, spatial=block.spatial)
        self._tokenizer = SafeTokenizer(tokenizer, block)
        self._stop_ids = {self._tokenizer.control(text) for text in stops}
        self._frozen = False

    @property
    def device(self) -> torch.device:
        return self.module.lm_head.weight.device

    @property
    def dtype(self) -> torch.dtype:
        return self.module.lm_head.weight.dtype

    @abstractmethod
    def _vision_forward(self, pictures: Sequence[Patches], kernels: Kernels) -> Tensor:
        """The pictures' features, end to end."""

    def encode_images(self, pictures: Sequence[Patches], with_grad: bool = False) -> list[ImageFeatures]:
        """The features stay on the device, as views of their batch's output. Gradients flow only `with_grad`."""
        images, with_grad = [], with_grad and torch.is_grad_enabled()
        # A patch takes about half the memory of a language-model token.
        for batch in even_batches([len(picture.pixels) for picture in pictures], 2 * self.token_budget):
            with self._on_device(), torch.set_grad_enabled(with_grad):
                features_TW = self._vision_forward(pictures[batch], PLAIN if with_grad else self.kernels)
            features = features_TW.split([each.tokens for each in pictures[batch]])
            images += [
                ImageFeatures(rows, picture.grid) for rows, picture in zip(features, pictures[batch], strict=True)
            ]
        return images

    def tokenize(self, parts: Sequence[Part]) -> Tokens:
        """Thread-safe. Adjacent strings are joined first, and only a `ControlToken` gives a special token."""
        return self._tokenizer.tokenize(parts)

    def run(
        self, nodes: Sequence[Node], exits: Sequence[int], *, start: int = 0, keep_residuals: bool = False
    ) -> ForwardOutput:
        """Gives each node the result of running it after its ancestors, and runs each token once.

        `exits` and `start` count layers. The same nodes in the same order give the same bits. No input is written
        to. Until `freeze`, gradients flow wherever autograd is on, and the module's gradient checkpointing applies.
        """
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self._frozen), self._on_device():
            kernels = PLAIN if torch.is_grad_enabled() else self.kernels
            return self._stack.run(nodes, exits, start, keep_residuals, kernels, self.token_budget)

    def token_states(self, residual_TW: Tensor) -> Tensor:
        """What `pooled` is for the last token, for each."""
        return self.module.get_decoder().norm(residual_TW).float()

    def logits(self, pooled: Tensor, token_ids: Sequence[int]) -> Tensor:
        """fp32 [..., len(token_ids)], from only those rows of the output matrix."""
        (rows,) = upload([np.array(token_ids)], self.device)
        return F.linear(pooled.to(self.device, torch.float32), self.module.lm_head.weight[rows].float())

    @torch.no_grad()
    def complete(self, tokens: Tokens, max_new_tokens: int, parent: KVPrefix | None = None) -> Completion:
        """Greedy decoding, up to the end of the assistant's turn."""
        ids: list[int] = []
        room = self.max_tokens - len(tokens) - (len(parent) if parent else 0)
        while len(ids) < min(max_new_tokens, room):
            step = self.run([Node(tokens, parent, keep=True)], [self.depth])
            ids.append(int(self.module.lm_head(step.pooled[self.depth].to(self.dtype)).argmax()))
            if ids[-1] in self._stop_ids:
                return Completion(self._tokenizer.decode(ids[:-1]), len(ids), finished=True)
            tokens, parent = Tokens.of(ids[-1:]), step.prefixes[0]
        return Completion(self._tokenizer.decode(ids), len(ids), finished=False)

    def freeze(self) -> None:
        """For serving: no more gradients, and projections that share an input become one matrix product.

        Merge adapters and move the module first. An adapter left unmerged still counts, unfused.
        """
        self.module.eval().requires_grad_(False)
        for layer in self._stack.layers:
            layer.fuse()
        self._frozen = True

    def _on_device(self) -> AbstractContextManager[Any]:
        """Triton launches on the thread's current GPU, wherever its arguments are."""
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()


def _fastest_kernels(device: torch.device, dtype: torch.dtype) -> Kernels:
    if not is_fast_cuda(device) or dtype != torch.bfloat16 or torch.version.hip:
        return PLAIN
    # Triton builds its launchers with a C compiler.
    has_triton = find_spec("triton") and any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
    if not has_triton or torch.cuda.get_device_capability(device) < (8, 0):
        warnings.warn("the fast kernels need Triton, a C compiler and an Ampere or later GPU", stacklevel=4)
        return PLAIN
    from iris_ray.models.decoder.cuda import TRITON

    return TRITON
