"""A warm cascade over 1,024 candidates, against the conditioned encoder on a shortlist's worth of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iris_ray.bench.decoder.requests import LABEL_TOKENS, asking, choice, label
from iris_ray.bench.decoder.workload import STATE_TOKENS, Setting, crop_file, milliseconds
from iris_ray.bench.report import Report, Table
from iris_ray.bench.timing import race
from iris_ray.engine.library import Iris

_CANDIDATES = 1024


def run(model: str | None = None, *, layers: int | None = None, repeats: int | None = None) -> Report:
    setting = Setting.choose(model, layers, repeats)
    loaded, rng = setting.load(), np.random.default_rng(0)
    iris, shortlist = Iris(loaded, store=None), loaded.spec.shortlist
    kinds: dict[str, Sequence[str | bytes]] = {
        f"text of {LABEL_TOKENS} tokens": [label(rng) for _ in range(_CANDIDATES)]
    }
    if setting.on_gpu:
        kinds["crops"] = [crop_file(rng) for _ in range(_CANDIDATES)]
    rows = [{"candidates": kind, **_times(iris, setting, pool, shortlist, rng)} for kind, pool in kinds.items()]
    note = (
        f"The cascade has K = {_CANDIDATES:,} and m = {shortlist}; conditioned has K = {shortlist}. "
        "The state pass is an independent request at K = 2. "
        f"Every candidate is in memory, and every state of {STATE_TOKENS:,} tokens is new."
    )
    return Report("cascade", setting.label, [Table("Warm cascade", rows, note)])


def _times(
    iris: Iris, setting: Setting, pool: Sequence[str | bytes], shortlist: int, rng: np.random.Generator
) -> dict[str, Any]:
    iris.system_one("", choice(pool), encoder="independent")
    rivals = {
        "cascade": asking(iris, setting, lambda: pool, rng, encoded=0, encoder="cascade"),
        "conditioned": asking(iris, setting, lambda: pool[:shortlist], rng, encoder="conditioned"),
        "state pass": asking(iris, setting, lambda: pool[:2], rng, encoded=0, encoder="independent"),
    }
    times = race(rivals, setting.repeats, setting.warm_ups)
    return {
        **{f"{name} ms": milliseconds(time) for name, time in times.items()},
        "cascade / conditioned": round(times["cascade"] / times["conditioned"], 2),
        "(cascade − state pass) / conditioned": round(
            (times["cascade"] - times["state pass"]) / times["conditioned"], 2
        ),
    }
