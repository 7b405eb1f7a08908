"""A BERT encoder over packed sequences. The reference is transformers' own forward pass."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain, groupby
from typing import Any

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from iris_ray.models.inputs import token_batches
from iris_ray.models.int8 import Int8Linear
from iris_ray.models.linear import linear

_TEXTS_REMEMBERED, _LONGEST_REMEMBERED = 4096, 2000

Tokens = tuple[int, ...]
"""Without special tokens."""
Runs = Sequence[tuple[int, int]]
"""Of neighbouring sequences that are equally long: how many, and how long."""


class Bert:
    """Nothing is padded. In int8, padding's effect on a last bit would make a vector depend on the others' lengths."""

    def __init__(self, module: Any, tokenizer: Any) -> None:
        self.module, self.width, self.depth = module, module.config.hidden_size, module.config.num_hidden_layers
        self._start, self._end = tokenizer.cls_token_id, tokenizer.sep_token_id
        self._token_budget = 1024 if module.device.type == "cpu" else 65_536
        self._to_quantise: list[tuple[nn.Module, str, nn.Linear]] = []
        self.recomputes = False
        """Whether the backward pass runs each batch again, so that none keeps its activations."""
        plain = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        plain.no_padding()
        plain.no_truncation()
        plain.encode_special_tokens = True  # A "[SEP]" that a page shows stays text.
        self._tokenize = lru_cache(_TEXTS_REMEMBERED)(lambda text: (*plain.encode(text, add_special_tokens=False).ids,))

    def quantise(self) -> None:
        """The layers' products go to int8 when they first run, which in an encoder the reranker's never do."""
        self._to_quantise = [
            (parent, name, child)
            for parent in self.module.encoder.modules()
            for name, child in parent.named_children()
            if isinstance(child, nn.Linear)
        ]

    def tokenize(self, text: str) -> Tokens:
        return (self._tokenize if len(text) <= _LONGEST_REMEMBERED else self._tokenize.__wrapped__)(text)

    def embed(self, texts: Sequence[Tokens]) -> Tensor:
        """Fp32 [texts, width]: the mean over each text's tokens."""
        return self._run([(text,) for text in texts], first_only=False)

    def read_pairs(self, pairs: Sequence[tuple[Tokens, Tokens]]) -> Tensor:
        """Fp32 [pairs, width]: the state of each pair's first token."""
        return self._run(pairs, first_only=True)

    def _run(self, sequences: Sequence[Sequence[Tokens]], first_only: bool) -> Tensor:
        for parent, name, child in self._to_quantise:
            setattr(parent, name, Int8Linear(child))
        self._to_quantise = []
        lengths = [1 + sum(len(text) + 1 for text in each) for each in sequences]
        order = sorted(range(len(sequences)), key=lengths.__getitem__)
        batches = token_batches(((sequences[place], lengths[place]) for place in order), self._token_budget)
        forward = partial(checkpoint, self._forward, use_reentrant=False) if self.recomputes else self._forward
        pooled_BW = torch.cat([forward(batch, first_only) for batch in batches])
        return pooled_BW[torch.tensor(order, device=pooled_BW.device).argsort()]

    def _forward(self, sequences: Sequence[Sequence[Tokens]], first_only: bool) -> Tensor:
        device, embeddings, layers = self.module.device, self.module.embeddings, self.module.encoder.layer
        ids = [[self._start, *chain.from_iterable((*text, self._end) for text in each)] for each in sequences]
        types = [
            int(place > len(each[0]) + 1) for each, row in zip(sequences, ids, strict=True) for place in range(len(row))
        ]
        positions = [place for row in ids for place in range(len(row))]
        id_T, type_T, position_T = torch.tensor([[*chain.from_iterable(ids)], types, positions], device=device)
        x_TW = embeddings.LayerNorm(
            embeddings.word_embeddings(id_T)
            + embeddings.token_type_embeddings(type_T)
            + embeddings.position_embeddings(position_T)
        )
        runs = [(len([*alike]), length) for length, alike in groupby(ids, len)]
        for layer in layers:
            x_TW = _layer(layer, x_TW, runs, first_only and layer is layers[-1])
        if first_only:
            return x_TW.float()
        return torch.cat([x_BLW.mean(dim=1) for x_BLW in _by_run(x_TW.float(), runs)])


def _by_run(x_TW: Tensor, runs: Runs) -> list[Tensor]:
    parts = x_TW.split([count * length for count, length in runs])
    return [part.unflatten(0, run) for part, run in zip(parts, runs, strict=True)]


def _layer(layer: Any, x_TW: Tensor, runs: Runs, first_only: bool) -> Tensor:
    """With `first_only`, the output has a row for each sequence's first token alone."""
    attention, attended = layer.attention.self, layer.attention.output

    def by_head(projection: nn.Module, x_TW: Tensor, runs: Runs) -> list[Tensor]:
        x_THE = linear(projection, x_TW).unflatten(-1, (attention.num_attention_heads, -1))
        return [x_BLHE.transpose(1, 2) for x_BLHE in _by_run(x_THE, runs)]

    keys, values = by_head(attention.key, x_TW, runs), by_head(attention.value, x_TW, runs)
    if first_only:
        x_TW, runs = torch.cat([x_BLW[:, 0] for x_BLW in _by_run(x_TW, runs)]), [(count, 1) for count, _ in runs]
    mixed = map(F.scaled_dot_product_attention, by_head(attention.query, x_TW, runs), keys, values)
    mixed_TW = torch.cat([each.transpose(1, 2).reshape(-1, x_TW.shape[1]) for each in mixed])
    x_TW = attended.LayerNorm(x_TW + linear(attended.dense, mixed_TW))
    hidden_TD = layer.intermediate.intermediate_act_fn(linear(layer.intermediate.dense, x_TW))
    return layer.output.LayerNorm(x_TW + linear(layer.output.dense, hidden_TD))
