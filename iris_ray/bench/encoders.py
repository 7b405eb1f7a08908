"""New and known pictures through the library, beside its peers: `cold`, `int8` and `pipeline`."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from iris_ray.bench.measure import BenchReport, Headline, ResultTable, compare, race
from iris_ray.bench.peers import (
    SMOLVLM,
    MissingPeerError,
    Peer,
    TransformersSiglip,
    in_each_precision,
    load_pipeline,
    sentence_transformers_peer,
    transformers_peer,
)
from iris_ray.bench.runtimes import exported_peers
from iris_ray.bench.workloads import ask_among, expect_misses, unseen_pictures, unseen_state
from iris_ray.client.client import Client
from iris_ray.engine.library import Iris
from iris_ray.media.pictures import picture_from_bytes
from iris_ray.media.segments import segment
from iris_ray.models.image_loader import ImageLoader
from iris_ray.models.inputs import VectorType
from iris_ray.models.linear import product
from iris_ray.models.loading import Model, load_model, quiet_transformers
from iris_ray.models.precision import pick_dtype, resolve_precision
from iris_ray.protocol.settings import DEFAULT_MODEL, Precision, Settings

PICTURES = 16
PIPELINE_PICTURES = 4
_MOST_ERROR = 0.002
_FLOOR_ROWS, _FLOOR_CALLS = 1024, 20


def all_peers(models: Sequence[TransformersSiglip]) -> tuple[list[Peer], str]:
    """Each library that is installed, at its fastest, and a note on those that are not."""
    peers, missing = [transformers_peer(models)], []
    more: list[Callable[[], Iterable[Peer]]] = [lambda: [sentence_transformers_peer(models)]]
    for load in more + [partial(exported_peers, models[0])] * (models[0].device.type == "cpu"):
        try:
            peers += load()
        except MissingPeerError as error:
            missing.append(f" A peer is left out, as {error}.")
    return peers, "Each peer runs in the type and batch size that a trial found fastest." + "".join(missing)


def bench_cold(model: str = DEFAULT_MODEL, *, repeats: int = 5) -> BenchReport:
    """New pictures a second in the library, beside each peer, and beside the rate of its matrix products alone."""
    models, iris = in_each_precision(model, Settings.checked().device), Iris.load(model, store=None)
    (peers, note), ours = all_peers(models), f"Iris Ray, {iris.model.precision}"
    count, (operations, products) = picture_count(models[0]), _matrix_products(models[0], iris.model.precision)
    times = race(cold_rivals(peers, {ours: iris}, count) | {"products": products}, repeats)
    rate = operations / times.pop("products")
    share = count * _operations_a_picture(models[0]) / times[ours] / rate

    files = unseen_pictures(PICTURES)
    vectors = {peer.name: peer.pictures(files) for peer in peers} | {ours: picture_vectors(iris.model, files)}
    expected_KW, best = models[0].pictures(files), min((p.name for p in peers if not p.is_int8), key=times.__getitem__)
    rows = [
        {
            "path": name,
            "pictures/s": count / each,
            "ratio": times[best] / each,
            "error": round(_error(vectors[name], expected_KW), 4),
        }
        for name, each in times.items()
    ]
    note = (
        f"One question over {count} new pictures. The ratio is to the fastest peer in floating point, and the error is "
        f"one minus a vector's cosine with fp32's. {note} We reach {share:.0%} of the {rate / 1e9:,.0f} billion "
        f"operations a second of bare {iris.model.precision} products."
    )
    work = f"New pictures, in {iris.model.precision}"
    passed = _error(vectors[ours], expected_KW) < _MOST_ERROR
    headlines = [
        Headline(work, best, times[best] / times[ours]),
        *(Headline(work, peer.name, times[peer.name] / times[ours]) for peer in peers if peer.is_int8),
        Headline(work, "bare matrix products", share, is_floor=True),
    ]
    return BenchReport("cold", model, [ResultTable("Cold pictures", rows, note)], passed, headlines=headlines)


def _error(vectors_KW: Tensor, expected_KW: Tensor) -> float:
    return max(0, 1 - torch.cosine_similarity(vectors_KW, expected_KW).mean().item())


def picture_count(plain: TransformersSiglip) -> int:
    return PICTURES if plain.device.type == "cpu" else 4 * max(plain.batch_sizes)


def cold_rivals(
    peers: Sequence[Peer], ours: Mapping[str, Iris | Client], count: int
) -> dict[str, Callable[[], object]]:
    """Each goes from JPEG bytes and a text to a choice."""

    def theirs(peer: Peer) -> None:
        peer.choose(unseen_state(), unseen_pictures(count))

    def decide(iris: Iris | Client) -> None:
        ask_among(iris, unseen_pictures(count), count)

    return {peer.name: partial(theirs, peer) for peer in peers} | {
        name: partial(decide, each) for name, each in ours.items()
    }


def _operations_a_picture(plain: TransformersSiglip) -> int:
    """In the products with the layers' weights. Attention, the pooling and the question count as overhead."""
    tower = plain.module.vision_model
    return 2 * tower.embeddings.num_positions * sum(p.numel() for p in tower.encoder.parameters() if p.dim() == 2)


def _matrix_products(plain: TransformersSiglip, precision: Precision) -> tuple[int, Callable[[], object]]:
    """Work of nothing but products in the shape of the tower's largest, and its operations."""
    shape, rows = plain.module.vision_model.encoder.layers[0].mlp.fc1.weight.shape, _FLOOR_ROWS
    if precision == "int8":
        weight = torch.ops.onednn.qlinear_prepack(torch.randint(-63, 64, shape, dtype=torch.int8), None)
        x, scales = (
            torch.randint(256, (rows, shape[1]), dtype=torch.uint8),
            (torch.ones(shape[0]), torch.zeros(shape[0]).long()),
        )
        work = partial(
            torch.ops.onednn.qlinear_pointwise, x, 1.0, 0, weight, *scales, None, 1.0, 0, torch.float32, "none", [], ""
        )
    else:
        rows *= 1 if plain.device.type == "cpu" else 32
        random = partial(torch.randn, device=plain.device, dtype=pick_dtype(plain.device, precision))
        work = partial(product, random(rows, shape[1]), random(shape))
    return 2 * _FLOOR_CALLS * rows * shape.numel(), lambda: [work().shape for _ in range(_FLOOR_CALLS)]


@torch.inference_mode()
def picture_vectors(model: Model, files: Sequence[bytes]) -> Tensor:
    """SigLIP's own, also where it is one part of the model."""
    backbone, pictures = model.backbone, [*map(picture_from_bytes, files)]
    images, _ = ImageLoader(backbone, Settings.checked().max_picture_pixels).map(backbone.encode_images, pictures)
    type: VectorType = "inherited" if backbone.inherits else "choice"
    return backbone.encode(type, [backbone.tokenize(type, segment(each), images) for each in pictures], ["high"])[
        "high"
    ].cpu()


def bench_int8(model: str = DEFAULT_MODEL, *, repeats: int = 3) -> BenchReport:
    """int8 beside fp32, bf16 and plain transformers at its fastest: new pictures, and a warm request."""
    peer, known = transformers_peer(in_each_precision(model, "cpu")), unseen_pictures(PICTURES)
    precisions = dict.fromkeys(["fp32", resolve_precision(torch.device("cpu")), "int8"])
    ours = {f"Iris Ray, {each}": Iris.load(model, store=None, device="cpu", precision=each) for each in precisions}
    for iris in ours.values():
        ask_among(iris, known, len(known))
    keeping = peer.with_a_dict()
    rivals: dict[str, Callable[[], object]] = {peer.name: lambda: keeping.choose(unseen_state(), known)}
    cold = race(cold_rivals([peer], ours, len(known)), repeats)
    warm = race(rivals | {name: partial(ask_among, iris, known, 0) for name, iris in ours.items()}, 10 * repeats)
    rows = [
        {
            "path": name,
            "pictures/s": len(known) / cold[name],
            "cold ratio": cold[peer.name] / cold[name],
            "warm ms": 1e3 * warm[name],
            "warm ratio": warm[peer.name] / warm[name],
        }
        for name in warm
    ]
    note = f"One question over {len(known)} pictures. When warm, transformers keeps their vectors too."
    return BenchReport("int8", model, [ResultTable("On the CPU", rows, note)])


def bench_pipeline(model: str = SMOLVLM, *, layers: int | None = None, repeats: int = 3) -> BenchReport:
    """A choice among four pictures on a decoder's real weights, beside `transformers.pipeline("decision")`."""
    settings, placeholders = Settings.checked(), [f"<picture-{index}>" for index in range(PIPELINE_PICTURES)]
    criteria = dict(zip("abcd", placeholders, strict=True))
    questions = {"pick": {"type": "choice", "instructions": "Which picture?", "criteria": criteria}}
    pipeline = load_pipeline(model, settings)
    loaded = load_model(model, device=settings.device, precision=settings.precision, layers=layers)
    iris = Iris(loaded, store=None)

    def unseen() -> dict[str, bytes]:
        return dict(zip(placeholders, unseen_pictures(PIPELINE_PICTURES), strict=True))

    def theirs() -> None:
        assets = {name: {"data_base64": base64.b64encode(data).decode()} for name, data in unseen().items()}
        pipeline({"state": unseen_state(), "questions": questions, "assets": assets})

    def ours(assets: dict[str, bytes], misses: int = PIPELINE_PICTURES) -> None:
        expect_misses(iris.system_one(unseen_state(), questions, assets=assets, encoder="conditioned"), misses)

    with quiet_transformers():
        ours(known := unseen())
        rivals = {"pipeline": theirs, "cold": lambda: ours(unseen()), "seen before": lambda: ours(known, 0)}
        times = race(rivals, repeats, warm_ups=int(loaded.device.type == "cuda"))
    rows = [
        {"pictures": name, **compare({"Iris Ray": times[name], "pipeline": times["pipeline"]}, "pipeline / Iris Ray")}
        for name in ("cold", "seen before")
    ]
    note = "Both see each photo as one tile, and a new state each time. The pipeline keeps nothing between requests."
    return BenchReport("pipeline", model, [ResultTable(f"A choice among {PIPELINE_PICTURES} pictures", rows, note)])
