"""A pool as a shop uses it: what filters and changes cost (`filters`), and how well it finds (`catalogue`)."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch

from iris_ray.bench.measure import BenchReport, ResultTable, latency_rows, race, seconds
from iris_ray.bench.peers import SIGLIP, TransformersSiglip
from iris_ray.bench.workloads import CATEGORIES, choice_from, write_pool
from iris_ray.datasets.tables import CATALOGUE_ROLES, open_table
from iris_ray.engine.library import Iris
from iris_ray.errors import IrisError
from iris_ray.models.loading import load_from_settings
from iris_ray.protocol.replies import ChoiceAnswer
from iris_ray.protocol.settings import DEFAULT_MODEL, Settings

ITEMS, CHANGES = 1_000_000, 10_000
_MORE_PHOTOS = 3


def bench_filters(model: str = SIGLIP, *, repeats: int = 15) -> BenchReport:
    """Questions on a large pool, each with a filter that it has not met, and then changes of prices."""
    loaded, fresh = load_from_settings(Settings.checked(), model), count(1)
    half = list(range(CATEGORIES // 2))
    filters: dict[str, Callable[[int], Any]] = {
        "equality, half pass": lambda n: {"category": [*half, -n]},
        "range, half pass": lambda n: {"price": {"$gt": -n, "$lt": 50}},
        "range, negation and $or": lambda n: {"$or": [{"price": {"$lt": 25}}, {"category": {"$nin": [*half, -n]}}]},
        "none": lambda n: None,
    }

    def ask(filter: Callable[[int], Any]) -> None:
        iris.system_one(f"item {next(fresh) % 97}", choice_from("pool", filter=filter(next(fresh))))

    with TemporaryDirectory() as store:
        nbytes = write_pool(store, loaded.info, "pool", ITEMS)
        iris = Iris(loaded, store=store, pool_bytes=2 * nbytes + 2**24)
        times = race({name: partial(ask, each) for name, each in filters.items()}, repeats)
        changed = {f"item-{n:07}": {"meta": {"price": 1000}} for n in range(0, ITEMS, ITEMS // CHANGES)}
        steps = {
            f"{CHANGES:,} price changes": seconds(partial(iris.update_items, "pool", changed)),
            "the next question": seconds(partial(ask, filters["range, half pass"])),
            "one more change": seconds(partial(iris.update_items, "pool", {"item-0000001": {"meta": {"price": 1}}})),
        }
        passed = iris.count_items("pool", filter={"price": {"$gte": 1000}}) == CHANGES
    tables = [
        ResultTable(f"A question on {ITEMS:,} items", latency_rows(times, "filter", "against equality")),
        ResultTable("Changes", [{"step": name, "seconds": each} for name, each in steps.items()]),
    ]
    return BenchReport("filters", model, tables, passed)


def bench_catalogue(model: str = DEFAULT_MODEL, *, data: Path | None = None) -> BenchReport:
    """How often a pool's first choice is the right product, beside plain SigLIP's nearest picture.

    `data` has `catalogue.csv` (id, name, category, image), and `train.csv` and `val.csv` (photo, product).
    """
    if data is None:
        raise IrisError("the catalogue benchmark needs --data, a folder with catalogue.csv, train.csv and val.csv")
    products = {row["id"]: row for row in _rows(data / "catalogue.csv", {**CATALOGUE_ROLES, "category": ["category"]})}
    train, val = (_rows(data / f"{name}.csv", {"image": ["photo"], "id": ["product"]}) for name in ("train", "val"))
    one, several = {id: [row["image"]] for id, row in products.items()}, defaultdict[str, list[Path]](list)
    for row in (*products.values(), *train):
        several[row["id"]] += [row["image"]] * (len(several[row["id"]]) <= _MORE_PHOTOS)
    by_name = [(id, row["name"], None) for id, row in products.items()]
    by_photo = [(row["id"], None, row["image"]) for row in val]
    by_both = [(id, products[id]["category"], photo) for id, _, photo in by_photo]
    trials = {
        "name → picture": (by_name, one, False),
        "photo → picture": (by_photo, one, False),
        "photo → picture and name": (by_photo, one, True),
        "photo and category → picture and name": (by_both, one, True),
        f"photo → {1 + _MORE_PHOTOS} pictures": (by_photo, several, False),
        f"photo → {1 + _MORE_PHOTOS} pictures and name": (by_photo, several, True),
    }
    plain, rows = _PlainSearch(), []
    with TemporaryDirectory() as store:
        iris = Iris.load(model, store=store)
        for number, (title, (queries, photos, is_named)) in enumerate(trials.items()):
            names = {id: [row["name"]] * is_named for id, row in products.items()}
            iris.upsert(f"pool{number}", {id: {"content": [*names[id], *photos[id]]} for id in products})
            rows.append({"query → item": title, "queries": len(queries)})
            answers = [(id, _ask(iris, f"pool{number}", text, photo)) for id, text, photo in queries]
            rows[-1] |= {
                "first choice %": 100 * fmean(each.choice == id for id, each in answers),
                "not abstaining %": 100 * fmean(each.choice == id and not each.abstained for id, each in answers),
                "in the best 5 %": 100 * fmean(id in each.probabilities for id, each in answers),
                "plain SigLIP %": 100 * fmean(plain.nearest(text, photo, photos) == id for id, text, photo in queries),
            }
    note = "Plain SigLIP takes the nearest picture to the mean of the query's vectors. It reads no item's name."
    return BenchReport("catalogue", model, [ResultTable(f"One of {len(products)} products", rows, note)])


def _rows(file: Path, roles: Mapping[str, Sequence[str]]) -> list[dict[str, Any]]:
    table = open_table(file, roles, {})
    for role in roles:
        table.require(role)
    return [{**row.fields, "image": table.path(row.fields["image"])} for row in table.rows() if row.fields]


def _ask(iris: Iris, pool: str, text: str | None, photo: Path | None) -> ChoiceAnswer:
    answer = iris.system_one([text, photo] if text and photo else text or photo, choice_from(pool, top_k=5))
    return ChoiceAnswer.model_validate(answer.answers["pick"])


class _PlainSearch:
    def __init__(self) -> None:
        self._siglip = TransformersSiglip(SIGLIP)
        self._vectors: dict[str | Path, torch.Tensor] = {}

    def nearest(self, text: str | None, photo: Path | None, photos: Mapping[str, Sequence[Path]]) -> str:
        query_W = torch.stack([self._vector(each) for each in (text, photo) if each]).sum(dim=0)
        return max(photos, key=lambda id: max(float(self._vector(each) @ query_W) for each in photos[id]))

    def _vector(self, content: str | Path) -> torch.Tensor:
        if content not in self._vectors:
            siglip = self._siglip
            found = siglip.texts([content]) if isinstance(content, str) else siglip.pictures([content.read_bytes()])
            self._vectors[content] = found[0]
        return self._vectors[content]
