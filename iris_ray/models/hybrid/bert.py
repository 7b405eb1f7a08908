"""A BERT encoder over packed sequences. The reference is transformers' own forward pass."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain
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


class Bert:
    """Only attention sees padding: labels differ several times in length, and the products are most of the work."""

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
        lengths_B = torch.tensor([len(each) for each in ids], device=device)
        is_token_BL = torch.arange(max(map(len, ids)), device=device) < lengths_B[:, None]
        row_T, position_T = is_token_BL.nonzero(as_tuple=True)
        second_start_B = torch.tensor([len(each[0]) + 2 for each in sequences], device=device)
        x_TW = embeddings.LayerNorm(
            embeddings.word_embeddings(torch.tensor([*chain.from_iterable(ids)], device=device))
            + embeddings.token_type_embeddings((position_T >= second_start_B[row_T]).long())
            + embeddings.position_embeddings(position_T)
        )
        slot_T = row_T * is_token_BL.shape[1] + position_T
        for layer in layers:
            x_TW = _layer(layer, x_TW, is_token_BL, slot_T, first_only and layer is layers[-1])
        if first_only:
            return x_TW.float()
        return _padded(x_TW.float(), is_token_BL, slot_T).sum(dim=1) / lengths_B[:, None]


def _padded(x_TW: Tensor, is_token_BL: Tensor, slot_T: Tensor) -> Tensor:
    padded = x_TW.new_zeros(is_token_BL.numel(), x_TW.shape[1]).index_copy_(0, slot_T, x_TW)
    return padded.unflatten(0, is_token_BL.shape)


def _layer(layer: Any, x_TW: Tensor, is_token_BL: Tensor, slot_T: Tensor, first_only: bool) -> Tensor:
    """With `first_only`, the output has a row for each sequence's first token alone."""
    attention, attended = layer.attention.self, layer.attention.output
    k_BLW, v_BLW = (_padded(linear(each, x_TW), is_token_BL, slot_T) for each in (attention.key, attention.value))
    if first_only:
        x_TW = x_TW[slot_T % is_token_BL.shape[1] == 0]
    q_TW = linear(attention.query, x_TW)
    q_BLW = q_TW[:, None] if first_only else _padded(q_TW, is_token_BL, slot_T)
    by_head = (x.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2) for x in (q_BLW, k_BLW, v_BLW))
    q_BHLE, k_BHLE, v_BHLE = by_head
    mixed_BHLE = F.scaled_dot_product_attention(q_BHLE, k_BHLE, v_BHLE, is_token_BL[:, None, None])
    mixed_TW = mixed_BHLE.transpose(1, 2).reshape(-1, x_TW.shape[1])
    x_TW = attended.LayerNorm(
        x_TW + linear(attended.dense, mixed_TW if first_only else mixed_TW.index_select(0, slot_T))
    )
    hidden_TD = layer.intermediate.intermediate_act_fn(linear(layer.intermediate.dense, x_TW))
    return layer.output.LayerNorm(x_TW + linear(layer.output.dense, hidden_TD))
