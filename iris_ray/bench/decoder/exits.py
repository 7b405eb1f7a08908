"""`iris-ray bench exits`: the layer at which a decoder's last token knows what it has read, so where to exit early."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from iris_ray.bench.decoder.workloads import read_records
from iris_ray.bench.measure import BenchReport, ResultTable
from iris_ray.bench.peers import SMOLVLM
from iris_ray.errors import IrisError
from iris_ray.models.decoder import Node
from iris_ray.models.decoder.backbone import DecoderBackbone
from iris_ray.models.decoder.prompts import PromptBuilder
from iris_ray.models.image_loader import ImageLoader
from iris_ray.models.loading import load_from_settings
from iris_ray.protocol.records import Record
from iris_ray.protocol.settings import Settings

_FEWEST, _HELD_OUT_SHARE, _RIDGE, _SHRINKAGE = 20, 0.25, 0.01, 3.0


def bench_exits(model: str = SMOLVLM, *, data: Path | None = None, repeats: int = 600) -> BenchReport:
    """Reads the states and questions of `repeats` records that differ in them. It trains nothing."""
    settings = Settings.checked()
    records = list(islice(_distinct(read_records(data, settings)), repeats))
    if len(records) < _FEWEST:
        raise IrisError(f"{data} asks {len(records)} different things, and this benchmark needs {_FEWEST}")
    backbone = load_from_settings(settings, model).backbone
    if not isinstance(backbone, DecoderBackbone):
        raise IrisError(f"this benchmark needs a decoder, such as {SMOLVLM}")
    vectors_LNW = torch.stack([_by_layer(backbone, record, settings) for record in records], dim=1)
    rows = [
        {"layer": layer, "share of the depth": layer / backbone.depth, "cosine": agreement(x_NW, vectors_LNW[-1])}
        for layer, x_NW in enumerate(vectors_LNW[:-1], 1)
    ]
    note = (
        f"A linear map from each layer's vector to the last layer's is fitted on {1 - _HELD_OUT_SHARE:.0%} of "
        f"{len(records):,} questions. The cosine is between its guess and the truth on the others, after whitening."
    )
    return BenchReport("exits", model, [ResultTable("What each layer knows of the last", rows, note)])


def agreement(early_NW: Tensor, last_NW: Tensor) -> float:
    """Whitened, or it would tell only of the few strong directions that say nothing about the answer."""
    fitted = round(len(early_NW) * (1 - _HELD_OUT_SHARE))
    x_NW, y_NW = ((each - each[:fitted].mean(dim=0)).double() for each in (early_NW, last_NW))
    variances_W, axes_WW = torch.linalg.eigh(y_NW[:fitted].T.cov())
    y_NW = y_NW @ axes_WW / (variances_W + _SHRINKAGE * variances_W.mean()).sqrt()
    gram_WW = x_NW[:fitted].T @ x_NW[:fitted]
    gram_WW.diagonal().add_(_RIDGE * gram_WW.diagonal().mean())
    guess_NW = x_NW[fitted:] @ torch.linalg.solve(gram_WW, x_NW[:fitted].T @ y_NW[:fitted])
    return F.cosine_similarity(guess_NW, y_NW[fitted:]).mean().item()


def _distinct(records: Iterable[Record]) -> Iterable[Record]:
    seen = set()
    for record in records:
        if (key := (record.request.state.key, record.question.instructions.key)) not in seen:
            seen.add(key)
            yield record


def _by_layer(backbone: DecoderBackbone, record: Record, settings: Settings) -> Tensor:
    state, question = record.request.state, record.question
    pictures = [*state.pictures, *question.instructions.pictures]
    images, errors = ImageLoader(backbone, settings.max_picture_pixels).map(backbone.encode_images, pictures)
    for error in errors.values():
        raise IrisError(f"{record.origin}: {error}")
    prompts = PromptBuilder(backbone.decoder, backbone.spec, images)
    tokens = prompts.tokenize([*prompts.state(state), *prompts.question(question.type, question.instructions)])
    pooled = backbone.decoder.run([Node(tokens)], range(1, backbone.depth + 1)).pooled
    return torch.cat(list(pooled.values())).cpu()
