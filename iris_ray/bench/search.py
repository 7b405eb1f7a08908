"""`iris-ray bench search`: a question on a large pool, beside FAISS's exact flat index."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
import torch

from iris_ray.bench.encoders import picture_vectors
from iris_ray.bench.measure import BenchReport, Headline, ResultTable, compare, race, seconds
from iris_ray.bench.peers import SIGLIP, import_peer
from iris_ray.bench.workloads import SAMPLES, choice_from, sample, synthetic_vectors, write_pool
from iris_ray.engine.library import Iris
from iris_ray.errors import IrisError
from iris_ray.media.segments import segment
from iris_ray.models.loading import load_from_settings
from iris_ray.protocol.settings import Settings

ITEMS = 1_000_000
_TOP, _TOGETHER = 10, 8


@torch.inference_mode()
def bench_search(model: str = SIGLIP, *, repeats: int = 9) -> BenchReport:
    """Both search the same vectors, and both pay for the same tower to encode the question."""
    faiss, settings = import_peer("faiss"), Settings.checked()
    loaded = load_from_settings(settings, model)
    towers = loaded.backbone
    if loaded.spec.template != "match" or loaded.checkpoint.heads:
        raise IrisError(f"FAISS ranks by cosine, so this benchmark needs an untrained dual encoder, such as {SIGLIP}")
    like_SW = picture_vectors(loaded, [*map(sample, SAMPLES)])

    def encode(texts: list[str]) -> np.ndarray:
        return (
            towers.encode("choice", [towers.tokenize("choice", segment(t), {}) for t in texts], ["high"])["high"]
            .cpu()
            .numpy()
        )

    def theirs(texts: list[str]) -> list[list[int]]:
        return [index.search(each[None], _TOP)[1][0].tolist() for each in encode(texts)]

    def theirs_at_once(texts: list[str]) -> None:
        index.search(encode(texts), _TOP)

    def ours(texts: list[str]) -> list[list[int]]:
        questions = {str(n): choice_from("pool", top_k=_TOP)["pick"] | {"instructions": t} for n, t in enumerate(texts)}
        answers = iris.system_one("", questions).answers.values()
        return [[int(id.removeprefix("item-")) for id in each.probabilities] for each in answers]  # type: ignore[union-attr]

    texts = list(SAMPLES.values())
    encode(texts[:1])
    with TemporaryDirectory() as store:
        write_pool(store, loaded.info, "pool", ITEMS, like_SW.numpy())
        files = [each for each in Path(store).rglob("*") if each.is_file()]
        reading = seconds(lambda: [each.read_bytes() for each in files])
        iris = Iris(loaded, store=store, pool_bytes=8 * ITEMS * towers.width + 2**20)
        first = seconds(partial(ours, texts[:1]))
        index = faiss.IndexFlatIP(towers.width)
        for values_NW in synthetic_vectors(ITEMS, like_SW.numpy()):
            index.add(values_NW)

        same = fmean(ours([text]) == theirs([text]) for text in texts)
        rows = []
        for count in 1, _TOGETHER:
            rivals: dict[str, Callable[[list[str]], object]]
            rivals = {"Iris Ray": ours, "one by one": theirs, "at once": theirs_at_once, "encoding": encode}
            times = race({name: partial(_on_next, work, cycle(texts), count) for name, work in rivals.items()}, repeats)
            times["FAISS"] = min(times.pop("one by one"), times.pop("at once"))
            net = (times["FAISS"] - times["encoding"]) / (times["Iris Ray"] - times["encoding"])
            rows.append({"questions": count, **compare(times, "FAISS / Iris Ray"), "without the encoding": net})
    note = (
        f"FAISS takes several questions one by one or at once, whichever is faster. The top {_TOP} were the same, "
        f"in the same order, for {same:.0%} of {len(texts)} questions."
    )
    loading = {
        "Iris Ray GB": iris.workers.pool_manager.resident["pool"].nbytes / 1e9,
        "FAISS GB": index.ntotal * index.code_size / 1e9,
    }
    loading |= compare({"first question": first, "reading": reading}, "first question / reading")
    tables = [
        ResultTable(f"The best {_TOP} of {ITEMS:,}", rows, note),
        ResultTable(
            "Loading",
            [loading],
            "The sizes are of what each keeps; FAISS has no ids or columns. The files are in the page cache.",
        ),
    ]
    headlines = [
        Headline(f"{work} on a pool of {ITEMS:,}", "FAISS's flat index", row["FAISS / Iris Ray"])
        for work, row in zip(("A question", "Eight questions"), rows, strict=True)
    ]
    headlines.append(Headline("The pool's first question", "reading its files", reading / first, is_floor=True))
    return BenchReport("search", model, tables, passed=same == 1, headlines=headlines)


def _on_next(work: Callable[[list[str]], object], texts: Iterator[str], count: int) -> None:
    work(list(islice(texts, count)))
