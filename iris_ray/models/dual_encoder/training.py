"""A dual encoder in training. The store holds whole vectors, or under an adapter, the residuals below it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from iris_ray.media.pictures import Patches
from iris_ray.media.segments import Segment, distinct_pictures
from iris_ray.models.backbone import ByExit, FeatureStore, ImageFeatures, TrainingBatch, TrainingEncoder, try_each
from iris_ray.models.dual_encoder.backbone import DualEncoder, TowerOutput, Window, blend
from iris_ray.models.dual_encoder.tower import Tower
from iris_ray.models.inputs import PrecomputeTask, StateInput, VectorType, token_batches
from iris_ray.models.templates import text_half
from iris_ray.storage.lru import LRUCache

if TYPE_CHECKING:
    from iris_ray.models.loading import Model

_TEXTS_REMEMBERED = 100_000


class DualTrainingEncoder(TrainingEncoder):
    def __init__(self, backbone: DualEncoder, model: "Model", store: FeatureStore) -> None:
        self._backbone, self._store, self._exits = backbone, store, model.spec.exits
        self._stored_depths = _frozen_depths(backbone)
        """By tower. Empty where nothing in the backbone trains."""
        depths = dict.fromkeys(self._stored_depths.values())
        self.space = self.image_space = model.fingerprint("residuals", *depths) if depths else model.exits_space
        self._windows: LRUCache[list[Window]] = LRUCache(_TEXTS_REMEMBERED)

    def encode_images(self, preprocessed: Sequence[Patches]) -> list[ImageFeatures]:
        return [ImageFeatures(rows) for rows in self._run_frozen(self._backbone.embed_images(preprocessed))]

    def precompute(self, tasks: Sequence[PrecomputeTask]) -> tuple[dict[bytes, Tensor], dict[bytes, str]]:
        backbone = self._backbone
        windows, errors = try_each(tasks, backbone.windows)
        batches = backbone.window_batches([window for each in windows.values() for window in each])
        rows = (each for batch in batches for each in self._run_frozen(backbone.embed_windows(batch), batch))
        return {key: torch.cat([next(rows) for _ in each]) for key, each in windows.items()}, errors

    def batch(self, inputs: Sequence[StateInput]) -> TrainingBatch:
        return _DualBatch(self, [each.questions[0].query for each in inputs])

    def encode(self, segments: Sequence[Segment]) -> ByExit:
        text_halves = list(map(text_half, segments))
        texts = self._texts({text.key: text for text in text_halves if text})
        pictures = self._pictures([picture.digest for picture in distinct_pictures(segments)])
        halves = [
            (texts[text.key] if text else [], [pictures[picture.digest] for picture in each.pictures])
            for text, each in zip(text_halves, segments, strict=True)
        ]
        return {exit: torch.stack([blend(*each, exit) for each in halves]) for exit in self._exits}

    def _run_frozen(self, x_BTW: Tensor, windows: Sequence[Window] | None = None) -> list[Tensor]:
        backbone = self._backbone
        if (depth := self._stored_depths.get(tower := backbone.tower(windows))) is not None:
            return list(tower.run(x_BTW, 0, [depth], keep=True)[depth])
        return [torch.stack(list(each.vectors.values())) for each in backbone.run_tower(x_BTW, 0, self._exits, windows)]

    def _pictures(self, digests: Sequence[bytes]) -> dict[bytes, TowerOutput]:
        return dict(zip(digests, self._run_trained(self._read(digests)), strict=True))

    def _texts(self, texts: dict[bytes, Segment]) -> dict[bytes, list[TowerOutput]]:
        cache = self._windows
        windows = {key: cache.get(key) or cache.put(key, self._backbone.windows(text)) for key, text in texts.items()}
        stored = zip(self._read(list(texts)), windows.values(), strict=True)
        rows = [x_TW for rows_TW, each in stored for x_TW in rows_TW.chunk(len(each))]
        outputs = iter(self._run_trained(rows, [window for each in windows.values() for window in each]))
        return {key: [next(outputs) for _ in each] for key, each in windows.items()}

    def _read(self, keys: Sequence[bytes]) -> list[Tensor]:
        return [each.features.to(self._backbone.device) for each in self._store.get(self.space, keys)]

    def _run_trained(self, stored: Sequence[Tensor], windows: Sequence[Window] | None = None) -> list[TowerOutput]:
        """The counterpart of `_run_frozen`."""
        if (depth := self._stored_depths.get(self._backbone.tower(windows))) is None:
            return [TowerOutput(dict(zip(self._exits, x_EW, strict=True))) for x_EW in stored]
        outputs = []
        for places in token_batches(enumerate(map(len, stored)), self._backbone.token_budget):
            x_BTW, read = torch.stack([stored[p] for p in places]), windows and [windows[p] for p in places]
            outputs += self._backbone.run_tower(x_BTW, depth, self._exits, read)
        return outputs


class _DualBatch(TrainingBatch):
    def __init__(self, encoder: DualTrainingEncoder, queries: Sequence[Segment]) -> None:
        self._encoder, self._queries = encoder, queries

    def questions(self) -> ByExit:
        return self._encoder.encode(self._queries)

    def candidates(self, candidates: Sequence[tuple[VectorType, Segment]]) -> ByExit:
        return self._encoder.encode([candidate for _, candidate in candidates])


def _frozen_depths(backbone: DualEncoder) -> dict[Tower, int]:
    """How many layers of each tower lie below both its adapter and its low exit."""
    if not any(parameter.requires_grad for parameter in backbone.module.parameters()):
        return {}
    depths = {}
    for tower in backbone.text, backbone.vision:
        trains = [any(each.requires_grad for each in layer.parameters()) for layer in tower.module.encoder.layers]
        depths[tower] = min([*trains, True].index(True), (backbone.low_exit(tower) or tower.depth) - 1)
    return depths
