"""A decoder's inputs: text and image features as one run of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from iris_ray.models.backbone import ImageFeatures

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class ControlToken:
    """A special token, such as `<|im_start|>`. The same characters in a string stay plain text."""

    text: str


Part = str | ControlToken | ImageFeatures


@dataclass(frozen=True, eq=False)
class Tokens:
    """One run of tokens. It can follow any other run, as its positions count from its own start."""

    ids: Ints
    positions: Ints
    """[3, tokens]: time, row and column. They differ only inside a picture, and only under M-RoPE."""
    span: int
    """The position of whatever follows."""
    pictures: tuple[tuple[int, ImageFeatures], ...] = ()
    """Each picture, with the index of the token that its first feature replaces."""

    @classmethod
    def of(cls, ids: Sequence[int] | Ints) -> "Tokens":
        """A run with no picture."""
        return cls(np.asarray(ids, dtype=np.int64), np.tile(np.arange(len(ids)), (3, 1)), len(ids))

    def __len__(self) -> int:
        return len(self.ids)

    def after(self, count: int) -> "Tokens":
        """This run without its first `count` tokens, which must come before any picture's features."""
        if not 0 <= count <= (self.pictures[0][0] if self.pictures else len(self)):
            raise ValueError(f"the run does not start with {count} text tokens")
        pictures = tuple((index - count, image) for index, image in self.pictures)
        return Tokens(self.ids[count:], self.positions[:, count:] - count, self.span - count, pictures)


@dataclass(frozen=True)
class ImageTokenFormat:
    """How a family writes a picture: `opening`, one `filler` a feature, `closing`."""

    opening: tuple[str, ...]
    filler: str
    closing: tuple[str, ...]
    spatial: bool
    """Whether features take their row and column as positions (M-RoPE)."""


class SafeTokenizer:
    """A transformers tokenizer, reduced to what is safe to call from many threads on untrusted text."""

    def __init__(self, tokenizer: Any, block: ImageTokenFormat) -> None:
        self._full = tokenizer.backend_tokenizer
        self._controls = {token.content: id_ for id_, token in self._full.get_added_tokens_decoder().items()}
        # `split_special_tokens` would still match added tokens that are not flagged special, such as <think>.
        self._text = Tokenizer(self._full.model)
        self._text.normalizer = self._full.normalizer
        self._text.pre_tokenizer = self._full.pre_tokenizer
        self._opening = [self.control(text) for text in block.opening]
        self._filler = self.control(block.filler)
        self._closing = [self.control(text) for text in block.closing]
        self._spatial = block.spatial

    def control(self, text: str) -> int:
        if text not in self._controls:
            raise ValueError(f"the tokenizer has no control token {text!r}")
        return self._controls[text]

    def encode(self, text: str) -> list[int]:
        # A lone surrogate is a valid Python string, but not valid UTF-8.
        return self._text.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._full.decode(list(ids), skip_special_tokens=True)

    def tokenize(self, parts: Sequence[Part]) -> Tokens:
        ids: list[int] = []
        pictures = []
        for part in _join_strings(parts):
            if isinstance(part, str):
                ids += self.encode(part)
            elif isinstance(part, ControlToken):
                ids.append(self.control(part.text))
            else:
                pictures.append((len(ids) + len(self._opening), part))
                ids += self._opening + [self._filler] * len(part.features) + self._closing

        positions, span = np.tile(np.arange(len(ids)), (3, 1)), len(ids)
        for index, image in pictures if self._spatial else ():
            rows, columns = image.grid
            stop, saved = index + rows * columns, rows * columns - max(rows, columns)
            positions[:, index:stop] = positions[0, index] + np.indices((1, rows, columns)).reshape(3, -1)
            positions[:, stop:] -= saved
            span -= saved
        return Tokens(np.array(ids, dtype=np.int64), positions, span, tuple(pictures))


def _join_strings(parts: Sequence[Part]) -> list[Part]:
    joined: list[Part] = []
    for is_text, group in groupby(parts, key=lambda part: isinstance(part, str)):
        run = list(group)
        joined += ["".join(map(str, run))] if is_text else run
    return joined


def embed_patches(pixels: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A convolution [out, RGB, height, width] whose stride is its size, as one matrix product over `cut` patches.

    Both families scale bytes to [-1, 1].
    """
    scaled = pixels.float().div_(127.5).sub_(1.0).to(weight.dtype)
    return F.linear(scaled, weight.permute(0, 2, 3, 1).flatten(1), bias)
