"""New and known pictures through the library, beside its peers: `cold`, `int8`, `all` and `pipeline`."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from iris_ray.bench.measure import BenchReport, ResultTable, compare, race
from iris_ray.bench.peers import (
    SMOLVLM,
    SentenceTransformersSiglip,
    TransformersPeers,
    TransformersSiglip,
    load_pipeline,
)
from iris_ray.bench.workloads import (
    SAMPLES,
    ask_among,
    choice_among,
    expect_misses,
    sample,
    unseen_pictures,
    unseen_state,
)
from iris_ray.client.client import Client
from iris_ray.engine.library import Iris
from iris_ray.models.int8 import runs_int8
from iris_ray.models.loading import load_model, quiet_transformers
from iris_ray.models.precision import resolve_precision
from iris_ray.protocol.settings import DEFAULT_MODEL, Settings

INT8_PICTURES = 16
PIPELINE_PICTURES = 4
PAGE, KEPT = 20, 11
"""A step of the trace offers PAGE pictures, of which KEPT were in the step before: 55%, as on Mind2Web."""

EncodePictures = Callable[[Sequence[bytes]], Tensor]
Pick = Callable[[str, Sequence[bytes]], int]
"""From a text and picture files to the index of the best."""


def bench_cold(model: str = DEFAULT_MODEL, *, repeats: int = 5) -> BenchReport:
    """New pictures per second in the library, beside a plain batched transformers loop at its fastest."""
    peers, iris = TransformersPeers.load(model, Settings.checked().device), Iris.load(model, store=None)
    return BenchReport("cold", model, [cold_table(peers, "library", iris, repeats)])


def cold_table(peers: TransformersPeers, name: str, iris: Iris | Client, repeats: int) -> ResultTable:
    count = max(peers.models[0].batch_sizes) * (1 if peers.device.type == "cpu" else 4)
    ours = f"Iris Ray {name}, {resolve_precision(peers.device, Settings.checked().precision)}"
    times = race(peers.cold_rivals(count) | {ours: lambda: ask_among(iris, unseen_pictures(count), count)}, repeats)
    best = min(times[peer] for peer in peers.by_name)
    rows = [
        {"path": path, "pictures/s": count / each, "against the best loop": best / each} for path, each in times.items()
    ]
    note = f"One question over {count} new pictures. Medians of {repeats} rounds. {peers.note}"
    return ResultTable("Cold pictures", rows, note)


def bench_int8(model: str = DEFAULT_MODEL, *, repeats: int = 3) -> BenchReport:
    """int8 beside fp32, bf16 and plain transformers at its fastest: new pictures, and a warm request."""
    peers, known = TransformersPeers.load(model, "cpu"), unseen_pictures(INT8_PICTURES)
    precisions = dict.fromkeys(["fp32", resolve_precision(peers.device, Settings.checked().precision), "int8"])
    ours = {f"Iris Ray, {each}": Iris.load(model, store=None, device="cpu", precision=each) for each in precisions}
    known_KW = peers.models[0].pictures(known)
    for iris in ours.values():
        ask_among(iris, known, len(known))

    def warm_loop(plain: TransformersSiglip) -> Tensor:
        return plain.probabilities(plain.texts([unseen_state()])[0], known_KW)

    def beside(loops: dict[str, Callable[[], object]], misses: int, rounds: int) -> dict[str, float]:
        def decide(iris: Iris) -> object:
            return ask_among(iris, unseen_pictures(misses) or known, misses)

        times = race(loops | {name: partial(decide, iris) for name, iris in ours.items()}, rounds)
        return {"transformers": min(times[name] for name in loops)} | {name: times[name] for name in ours}

    cold = beside(peers.cold_rivals(len(known)), len(known), repeats)
    warm = beside({plain.precision: partial(warm_loop, plain) for plain in peers.models}, 0, 10 * repeats)
    rows = [
        {
            "path": name,
            "pictures/s": len(known) / cold[name],
            "cold ratio": cold["transformers"] / cold[name],
            "warm ms": 1e3 * warm[name],
            "warm ratio": warm["transformers"] / warm[name],
        }
        for name in warm
    ]
    note = f"One question over {len(known)} pictures. When warm, transformers keeps their vectors too. {peers.note}"
    return BenchReport("int8", model, [ResultTable("On the CPU", rows, note)])


def bench_all(model: str = DEFAULT_MODEL, *, repeats: int = 5) -> BenchReport:
    """The library beside all its peers in one run: new pictures, an agent's trace, and a decoder's choice."""
    settings = Settings.checked()
    peers = TransformersPeers.load(model, settings.device)
    sentence = SentenceTransformersSiglip(peers)
    label = f"sentence-transformers, {sentence.dtype}"
    picks: dict[str, Pick] = {
        path: partial(_nearest, plain.texts, partial(plain.pictures, batch_size=size))
        for path, (plain, size) in peers.by_name.items()
    }
    picks[f"{label}, batches of {sentence.batch_size}"] = partial(_nearest, sentence.texts, sentence.pictures)
    uncached = list(picks)
    picks[f"{label}, with a dict of vectors"] = partial(_nearest, sentence.texts, _cached(sentence.pictures))
    precisions = [resolve_precision(peers.device, settings.precision), *["int8"] * runs_int8(peers.device)]
    for precision in dict.fromkeys(precisions):
        picks[f"Iris Ray, {precision}"] = partial(_decide, Iris.load(model, store=None, precision=precision), set())
    agents = {name: _SimulatedAgent(pick) for name, pick in picks.items()}
    # The first round is untimed, and gives each agent the page that its trace goes on from.
    cold = race({name: partial(agent.step, 0) for name, agent in agents.items()}, repeats)
    trace = race({name: partial(agent.step, KEPT) for name, agent in agents.items()}, repeats, warm_ups=0)
    best_cold, best_trace = (min(times[peer] for peer in uncached) for times in (cold, trace))
    rows = [
        {
            "path": name,
            "new pictures/s": PAGE / cold[name],
            "cold ratio": best_cold / cold[name],
            "trace ms a step": 1e3 * trace[name],
            "trace ratio": best_trace / trace[name],
            "right": agent.right,
        }
        for name, agent in agents.items()
    ]
    note = (
        f"A step of the trace repeats {KEPT} of its {PAGE} pictures. Ratios are to the fastest of the first "
        f"{len(uncached)} rows, which keep nothing between requests. Right is out of {2 * repeats + 1} picks. "
    )
    decoder = replace(bench_pipeline(repeats=min(repeats, 3)).tables[0], title=f"On {SMOLVLM}")
    return BenchReport("all", model, [ResultTable(f"A choice among {PAGE} pictures", rows, note + peers.note), decoder])


class _SimulatedAgent:
    """Asks for one of the samples at each step, in words that no cache has met."""

    def __init__(self, pick: Pick) -> None:
        self._pick, self._steps, self.right = pick, 0, 0
        self._page: list[bytes] = []

    def step(self, kept: int) -> None:
        self._page = self._page[:kept] + unseen_pictures(PAGE)[kept:]
        name = list(SAMPLES)[self._steps % min(PAGE, len(SAMPLES))]
        self._steps += 1
        index = self._pick(f"{SAMPLES[name]} ({self._steps})", self._page)
        self.right += self._page[index].startswith(sample(name))


def _nearest(texts: Callable[[list[str]], Tensor], pictures: EncodePictures, text: str, files: Sequence[bytes]) -> int:
    return int((pictures(files) @ texts([text])[0]).argmax())


def _cached(pictures: EncodePictures) -> EncodePictures:
    known: dict[bytes, Tensor] = {}

    def look_up(files: Sequence[bytes]) -> Tensor:
        if new := [file for file in files if file not in known]:
            known.update(zip(new, pictures(new), strict=True))
        return torch.stack([known[file] for file in files])

    return look_up


def _decide(iris: Iris, seen: set[bytes], text: str, files: Sequence[bytes]) -> int:
    questions = choice_among(files)
    answer = expect_misses(iris.system_one(text, questions), len(set(files) - seen)).answers["pick"]
    seen.update(files)
    assert answer.type == "choice"
    return list(questions["pick"]["criteria"]).index(answer.choice)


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
