"""New pictures per second in the library, beside a plain batched transformers loop."""

from collections.abc import Callable

from iris_ray.bench.asking import ask, choice_among
from iris_ray.bench.plain_siglip import PlainSiglip
from iris_ray.bench.report import Report, Table
from iris_ray.bench.samples import unseen_pictures, unseen_state
from iris_ray.bench.timing import race
from iris_ray.engine.library import Iris
from iris_ray.schema.settings import DEFAULT_MODEL


def run(model: str = DEFAULT_MODEL, *, repeats: int = 5) -> Report:
    plain, iris = PlainSiglip(model), Iris.load(model, store=None)
    table = beside_plain(plain, "library", lambda pictures: ask(iris, choice_among(pictures), len(pictures)), repeats)
    return Report("cold", model, [table])


def beside_plain(plain: PlainSiglip, name: str, decide: Callable[[list[bytes]], object], repeats: int) -> Table:
    """Each rival starts from JPEG bytes and a text, and ends with probabilities."""
    count = max(plain.batch_sizes) * (1 if plain.device.type == "cpu" else 4)

    def loop(batch_size: int) -> Callable[[], object]:
        def work() -> object:
            state_W = plain.texts([unseen_state()])[0]
            return plain.probabilities(state_W, plain.pictures(unseen_pictures(count), batch_size))

        return work

    peers = {f"transformers, batches of {size}": loop(size) for size in plain.batch_sizes}
    times = race({**peers, f"Iris Ray {name}": lambda: decide(unseen_pictures(count))}, repeats)
    best = min(times[peer] for peer in peers)
    rows = [
        {"path": path, "pictures/s": count / each, "against the best loop": best / each} for path, each in times.items()
    ]
    return Table("Cold pictures", rows, f"One question over {count} new pictures. Medians of {repeats} rounds.")
