"""`iris-ray bench controls`: what a control's crop costs SmolVLM on its own patch grid, against the whole tile."""

import random
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from typing import Any

from iris_ray.bench.decoder.workloads import read_records
from iris_ray.bench.measure import BenchReport, ResultTable, race
from iris_ray.bench.peers import SMOLVLM
from iris_ray.engine.encoder import pack_images
from iris_ray.errors import IrisError
from iris_ray.media.pictures import Picture
from iris_ray.media.segments import distinct_pictures
from iris_ray.models.backbone import ImageFeatures
from iris_ray.models.image_loader import ImageLoader
from iris_ray.models.loading import load_model
from iris_ray.models.source import find_model
from iris_ray.protocol.settings import Settings

_GRIDS = {"the whole tile": False, "its own grid": True}
_AVERAGES: dict[str, Callable[[list[float]], float]] = {"median": median, "mean": fmean}
_RECORDS = 1000


def bench_controls(model: str = SMOLVLM, *, data: Path | None = None, repeats: int = 64) -> BenchReport:
    """Times `repeats` pictures that are drawn from the records' options, each alone, from its file to its features."""
    settings, spec = Settings.checked(), find_model(model).spec
    if not spec.own_grid:
        raise IrisError(f"this benchmark needs a SmolVLM that reads pictures on their own grid, such as {SMOLVLM}")
    records = islice(read_records(data, settings), _RECORDS)
    if not (offered := distinct_pictures(each for record in records for each in record.question.options.values())):
        raise IrisError(f"no option in {data} has a picture")
    load = partial(load_model, model, device=settings.device, precision=settings.precision)
    backbones = {name: load(run_as=spec.model_copy(update={"own_grid": own})).backbone for name, own in _GRIDS.items()}
    loaders = {name: ImageLoader(backbone, settings.max_picture_pixels) for name, backbone in backbones.items()}
    features: dict[str, dict[bytes, ImageFeatures]] = {name: {} for name in _GRIDS}

    def encode(name: str, picture: Picture) -> None:
        encoded, errors = loaders[name].map(backbones[name].encode_images, [picture])
        for error in errors.values():
            raise error
        features[name] |= encoded

    pictures = random.Random(0).sample(offered, min(repeats, len(offered)))
    times = [
        race({name: partial(encode, name, picture) for name in _GRIDS}, 1, warm_ups=int(not place))
        for place, picture in enumerate(pictures)
    ]
    blocks = {name: pack_images(each) for name, each in features.items()}
    rows: list[dict[str, Any]] = []
    for title, average in _AVERAGES.items():
        for name, block in blocks.items():
            rows.append(
                {
                    "control": title,
                    "read on": name,
                    "tokens": average([len(each.features) for each in features[name].values()]),
                    "ms": 1e3 * average([each[name] for each in times]),
                    "kB stored": average([block.entry(index).nbytes for index in range(len(block))]) / 1e3,
                }
            )
        for row in rows[-2:]:
            row |= {"speed-up": rows[-2]["ms"] / row["ms"], "smaller by": rows[-2]["kB stored"] / row["kB stored"]}
    note = f"{len(pictures)} of the records' {len(offered):,} pictures."
    return BenchReport("controls", model, [ResultTable("One new control", rows, note)])
