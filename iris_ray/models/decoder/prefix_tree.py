"""A tree of token runs that share their prefixes: how it is cut into forward passes, and packed into rows."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

import numpy as np
from torch import Tensor

from iris_ray.models.decoder.tokens import Ints, Tokens

Name = TypeVar("Name")
LayerState = tuple[Tensor, Tensor]
"""What a layer remembers: keys and values, or the convolution's last inputs and the delta rule's matrix."""

_SHORTEST_OPENING = 3


@dataclass(frozen=True, eq=False, repr=False)
class KVSegment:
    """The keys and values of one node's own tokens, by attention layer."""

    length: int
    states: dict[int, LayerState]


@dataclass(frozen=True, eq=False, repr=False)
class KVPrefix:
    """The state at the end of a kept node. It is only ever read, so any number of later calls may continue it."""

    segments: tuple[KVSegment, ...]
    """One for each node from the root down. Prefixes with a common ancestor share its segment."""
    recurrent: dict[int, LayerState]
    position: int
    layers: range
    """The layers that the node ran through, and so the only ones its children can."""

    def __len__(self) -> int:
        return sum(segment.length for segment in self.segments)


def stack_prefixes(lower: Mapping[Name, KVPrefix], upper: Mapping[Name, KVPrefix]) -> dict[Name, KVPrefix]:
    """From two passes over the same nodes, of which `upper` began where `lower` stopped: what one pass would keep."""
    pairs = {low: high for name in upper for low, high in zip(lower[name].segments, upper[name].segments, strict=True)}
    whole = {low: KVSegment(low.length, low.states | high.states) for low, high in pairs.items()}
    return {
        name: KVPrefix(
            tuple(whole[segment] for segment in lower[name].segments),
            lower[name].recurrent | high.recurrent,
            high.position,
            range(high.layers.stop),
        )
        for name, high in upper.items()
    }


@dataclass(frozen=True, eq=False)
class Node:
    """A run of tokens that reads its ancestors and itself, and nothing else."""

    tokens: Tokens
    parent: int | KVPrefix | None = None
    """The index of an earlier node of the same call, or a node kept by an earlier call."""
    keep: bool = False
    residual: Tensor | None = None
    """[tokens, width], where the call starts above the first layer."""


@dataclass(frozen=True, eq=False)
class ForwardOutput:
    pooled: dict[int, Tensor]
    """By exit: fp32 [nodes, width], each node's last token after that many layers and the final norm."""
    prefixes: dict[int, KVPrefix]
    """By node index, for the nodes with `keep`."""
    residuals: list[Tensor] | None
    """By node: [tokens, width] at the deepest exit, before the final norm."""


def check_nodes(nodes: Sequence[Node], layers: range) -> None:
    """Raises ValueError unless `nodes` is a prefix tree that can run through `layers`."""
    for index, node in enumerate(nodes):
        if not len(node.tokens):
            raise ValueError(f"node {index} has no tokens")
        if isinstance(node.parent, KVPrefix):
            cached = node.parent.layers
            if layers.start < cached.start or layers.stop > cached.stop:
                raise ValueError(f"node {index} needs layers {layers} of a prefix that holds {cached}")
        elif node.parent is not None and not 0 <= node.parent < index:
            raise ValueError(f"the parent of node {index} is {node.parent}, which is not an earlier node")
        if layers.start and (node.residual is None or len(node.residual) != len(node.tokens)):
            raise ValueError(f"node {index} needs a residual for each of its tokens to start at layer {layers.start}")


def share_prefixes(nodes: Sequence[Node]) -> list[Node]:
    """Moves the text that all of a parent's children begin with, such as a template's, into a node between them.

    The given nodes keep their indices, and the new ones follow.
    """
    families: dict[int | KVPrefix, list[int]] = {}
    for index, node in enumerate(nodes):
        if node.parent is not None:
            families.setdefault(node.parent, []).append(index)
    shared = list(nodes)
    for parent, family in families.items():
        if len(family) < 2 or (count := _common_text([nodes[i].tokens for i in family])) < _SHORTEST_OPENING:
            continue
        for index in family:
            node = nodes[index]
            rest = None if node.residual is None else node.residual[count:]
            shared[index] = replace(node, tokens=node.tokens.after(count), parent=len(shared), residual=rest)
        eldest = nodes[family[0]]
        residual = None if eldest.residual is None else eldest.residual[:count]
        shared.append(Node(Tokens.of(eldest.tokens.ids[:count]), parent, residual=residual))
    return shared


def _common_text(runs: Sequence[Tokens]) -> int:
    """How many tokens all the runs begin with, short of any picture and of any run's last token."""
    most = min(run.pictures[0][0] if run.pictures else len(run) - 1 for run in runs)
    ids = np.stack([run.ids[:most] for run in runs])
    return int((ids == ids[0]).all(axis=0).cumprod().sum())


def depth_first(nodes: Sequence[Node]) -> list[int]:
    """An order in which each subtree ends before the next begins, so few parents are waiting at any time."""
    children: dict[int | None, list[int]] = {}
    for index, node in enumerate(nodes):
        children.setdefault(None if isinstance(node.parent, KVPrefix) else node.parent, []).append(index)
    order, stack = [], children.get(None, [])[::-1]
    while stack:
        order.append(stack.pop())
        stack += children.get(order[-1], [])[::-1]
    return order


def even_batches(sizes: Sequence[int], budget: int) -> Iterator[slice]:
    """Consecutive items whose sizes add up to at most `budget`. A larger item goes alone.

    The batches are about equal, as a small last one would read all the weights for a few rows.
    """
    start, left = 0, sum(sizes)
    while start < len(sizes):
        share = left / math.ceil(left / budget)
        stop, total = start + 1, sizes[start]
        while total < share and total + sizes[stop] <= budget:
            total += sizes[stop]
            stop += 1
        yield slice(start, stop)
        start, left = stop, left - total


ROOT = -1

Ranges = tuple[tuple[int, int], ...]

_LONG_NODE = 256


@dataclass(frozen=True)
class QueryGroup:
    """Consecutive queries that all read the keys in the half-open ranges of `shared`."""

    start: int
    stop: int
    shared: Ranges = ()


@dataclass(frozen=True)
class AttentionMetadata:
    """Query i reads its group's shared keys, and keys `first[i]` to `last[i]` inclusive. Neither array decreases."""

    groups: list[QueryGroup]
    first: Ints
    last: Ints
    head_size: int

    @classmethod
    def blocks(cls, sizes: Sequence[int], head_size: int) -> "AttentionMetadata":
        """Every token reads the whole of its own block, as in a vision tower."""
        stops = np.cumsum(sizes)
        groups = [QueryGroup(stop - size, stop) for size, stop in zip(sizes, stops.tolist(), strict=True)]
        return cls(groups, np.repeat(stops - sizes, sizes), np.repeat(stops - 1, sizes), head_size)


class PackedLayout:
    """The nodes of one pass, packed level by level with siblings side by side and ordered by length.

    A parent is named by its slot: first come the prefixes inherited from earlier passes, then the packed nodes.
    The key buffer likewise holds each inherited segment once, then the packed rows.
    """

    def __init__(
        self, nodes: Sequence[Node], members: Sequence[int], earlier: Mapping[int, KVPrefix], save: Container[int]
    ) -> None:
        """`members` indexes `nodes`, parents first. `earlier` has their parents from other passes."""
        parents: dict[int, int | KVPrefix | None] = {}
        levels: dict[int, int] = {}
        for index in members:
            parent = nodes[index].parent
            if parent is not None and not isinstance(parent, KVPrefix) and parent not in levels:
                parent = earlier[parent]
            parents[index] = parent
            levels[index] = 0 if parent is None or isinstance(parent, KVPrefix) else levels[parent] + 1
        families = {parent: rank for rank, parent in enumerate(dict.fromkeys(parents.values()))}

        self.order = sorted(members, key=lambda i: (levels[i], families[parents[i]], len(nodes[i].tokens)))
        self.nodes = [nodes[index] for index in self.order]
        self.levels = [levels[index] for index in self.order]
        self.inherited = [parent for parent in families if isinstance(parent, KVPrefix)]
        slots = {parent: slot for slot, parent in enumerate([None, *self.inherited, *self.order], ROOT)}
        self.parents = [slots[parents[index]] for index in self.order]
        self.saved = [place for place, index in enumerate(self.order) if index in save]
        """The packed nodes whose state outlives the pass."""
        self.stateful = [place for place, index in enumerate(self.order) if index in save or index in families]
        """The packed nodes whose final state anyone reads."""
        keyed = set(self.saved)
        for place in reversed(self.stateful):
            if place in keyed and self.levels[place]:
                keyed.add(self.parents[place] - len(self.inherited))
        self.keyed = sorted(keyed)
        """The packed nodes whose keys outlive the pass: the saved ones and their ancestors."""

        self.lengths = np.array([len(node.tokens) for node in self.nodes])
        self.stops = np.cumsum(self.lengths)
        self.starts = self.stops - self.lengths
        self.rows = int(self.stops[-1])

        self.segments = list(dict.fromkeys(segment for prefix in self.inherited for segment in prefix.segments))
        self.first_key = sum(segment.length for segment in self.segments)
        self._ends = {ROOT: 0} | {slot: prefix.position for slot, prefix in enumerate(self.inherited)}
        for place, node in enumerate(self.nodes):
            self._ends[self.slot(place)] = self._ends[self.parents[place]] + node.tokens.span

    def slot(self, place: int) -> int:
        return len(self.inherited) + place

    def end_position(self, place: int) -> int:
        return self._ends[self.slot(place)]

    def positions(self) -> Ints:
        """[3, rows]"""
        offsets = np.repeat([self._ends[parent] for parent in self.parents], self.lengths)
        return np.concatenate([node.tokens.positions for node in self.nodes], axis=1) + offsets

    def attention_metadata(self, head_size: int, *, pooled: bool) -> AttentionMetadata:
        """What attention may read, from every row or from the last row of each node."""
        lineages = self._lineages()
        counts = np.ones_like(self.lengths) if pooled else self.lengths
        bounds = [0, *np.cumsum(counts).tolist()]
        # A long node gains nothing from sharing a tile with its siblings, and alone it can use a causal kernel.
        kinds = [(parent, i if self.lengths[i] >= _LONG_NODE else None) for i, parent in enumerate(self.parents)]
        groups, place = [], 0
        for (parent, _), run in groupby(kinds):
            size = len(list(run))
            groups.append(QueryGroup(bounds[place], bounds[place + size], lineages[parent]))
            place += size
        last = self.stops - 1 if pooled else np.arange(self.rows)
        return AttentionMetadata(
            groups, np.repeat(self.starts, counts) + self.first_key, last + self.first_key, head_size
        )

    def history(self, reach: int) -> tuple[Ints, Ints]:
        """The `reach` rows that lead up to each row, and the last `reach` rows of each saved node's lineage.

        A negative row counts from the end of a second array: the inherited prefixes' last rows, then one of zeros.
        """
        tails = {ROOT: [-1] * reach}
        for slot in range(len(self.inherited)):
            first = (slot - len(self.inherited)) * reach - 1
            tails[slot] = list(range(first, first + reach))
        for place in self.stateful:
            own = range(self.starts[place], self.stops[place])
            tails[self.slot(place)] = [*tails[self.parents[place]], *own[-reach:]][-reach:]

        before = np.arange(self.rows)[:, None] + np.arange(-reach, 0)
        inherited = np.array([tails[parent] for parent in self.parents])
        for offset in range(reach):
            reached = self.lengths > offset
            before[self.starts[reached] + offset, : reach - offset] = inherited[reached, offset:]
        saved = np.array([tails[self.slot(place)] for place in self.saved], dtype=np.int64).reshape(-1, reach)
        return before, saved

    def _lineages(self) -> dict[int, Ranges]:
        """By slot: the keys of a parent and of all its ancestors."""
        starts: dict[KVSegment, int] = {}
        key = 0
        for segment in self.segments:
            starts[segment] = key
            key += segment.length
        lineages: dict[int, Ranges] = {ROOT: ()}
        for slot, prefix in enumerate(self.inherited):
            lineages[slot] = ()
            for segment in prefix.segments:
                lineages[slot] = _extend(lineages[slot], starts[segment], segment.length)
        for place in self.stateful:
            start, length = key + int(self.starts[place]), int(self.lengths[place])
            lineages[self.slot(place)] = _extend(lineages[self.parents[place]], start, length)
        return lineages


def _extend(ranges: Ranges, start: int, length: int) -> Ranges:
    if ranges and ranges[-1][1] == start:
        return (*ranges[:-1], (ranges[-1][0], start + length))
    return (*ranges, (start, start + length))
