"""int8 beside fp32 and plain transformers: new pictures, and a warm request."""

from functools import partial

from iris_ray.bench.asking import ask, choice_among
from iris_ray.bench.plain_siglip import PlainSiglip
from iris_ray.bench.report import Report, Table
from iris_ray.bench.samples import unseen_pictures, unseen_state
from iris_ray.bench.timing import race
from iris_ray.engine.library import Iris
from iris_ray.schema.settings import DEFAULT_MODEL

_COUNT = 16


def run(model: str = DEFAULT_MODEL, *, repeats: int = 3) -> Report:
    plain, known = PlainSiglip(model, "cpu"), unseen_pictures(_COUNT)
    ours = {
        f"Iris Ray, {name}": Iris.load(model, store=None, device="cpu", precision=precision)
        for name, precision in (("fp32", "auto"), ("int8", "int8"))
    }
    known_KW = plain.pictures(known)
    for iris in ours.values():
        ask(iris, choice_among(known), _COUNT)

    def loop(batch_size: int | None) -> object:
        options_KW = plain.pictures(unseen_pictures(_COUNT), batch_size) if batch_size else known_KW
        return plain.probabilities(plain.texts([unseen_state()])[0], options_KW)

    def decide(iris: Iris, misses: int) -> object:
        return ask(iris, choice_among(unseen_pictures(misses) or known), misses)

    peers = {f"batches of {size}": partial(loop, size) for size in plain.batch_sizes}
    cold = race(peers | {name: partial(decide, iris, _COUNT) for name, iris in ours.items()}, repeats)
    cold["transformers"] = min(cold[name] for name in peers)
    rivals = {"transformers": partial(loop, None)} | {name: partial(decide, iris, 0) for name, iris in ours.items()}
    warm = race(rivals, 10 * repeats)
    rows = [
        {
            "path": name,
            "pictures/s": _COUNT / cold[name],
            "cold ratio": cold["transformers"] / cold[name],
            "warm ms": 1e3 * each,
            "warm ratio": warm["transformers"] / each,
        }
        for name, each in warm.items()
    ]
    note = f"One question over {_COUNT} pictures. When warm, transformers keeps their vectors too."
    return Report("int8", model, [Table("On the CPU", rows, note)])
