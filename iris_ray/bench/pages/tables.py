"""The report's tables, from each method's outcomes."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from statistics import fmean
from typing import Any, get_args

from scipy.stats import binomtest

from iris_ray.bench.measure import ResultTable
from iris_ray.bench.pages.outcomes import Outcome
from iris_ray.datasets.tasks.task import Kind

EFFORTS = ("low", "auto", "high")


def result_tables(outcomes: Mapping[str, list[Outcome]]) -> list[ResultTable]:
    tables = [_right_table(outcomes), _wrong_click_table(outcomes)]
    if efforts := {name: outcomes[name] for name in EFFORTS if name in outcomes}:
        tables.append(_effort_table(efforts))
    return tables


def _right_table(outcomes: Mapping[str, list[Outcome]]) -> ResultTable:
    rows = []
    for method, each in outcomes.items():
        rows.append(_row(method, each, attrgetter("right")))
        if method in ("default", "released"):
            rows.append(_row(f"{method}, first choice", _answerable(each), attrgetter("first_is_right")))
    # The released default has its own viewport, so it comes last and stands for the others only when alone.
    first = next(iter(outcomes.values()))
    rows.append(_row("answer is offered", _answerable(first), lambda each: bool(each.answers)))
    note = (
        f"Per cent of {len(first)} tasks on {len({each.page for each in first})} pages. An abstention is wrong unless "
        "the answer is absent. First choices and offers are of the tasks that have an answer."
    )
    return ResultTable("Right", rows, note)


def _wrong_click_table(outcomes: Mapping[str, list[Outcome]]) -> ResultTable:
    rows = []
    for method, all_outcomes in outcomes.items():
        clicks = [each for each in all_outcomes if each.pick]
        rows.append(_row(method, clicks, lambda each: not each.right) | {"clicks": len(clicks)})
    return ResultTable("Clicks that are wrong", rows, "Per cent of the tasks on which it did not abstain.")


def _effort_table(efforts: Mapping[str, list[Outcome]]) -> ResultTable:
    rows: list[dict[str, Any]] = [
        {
            "effort": effort,
            "right": 100 * fmean(each.right for each in outcomes),
            "answered at high": 100 * fmean(each.effort == "high" for each in outcomes),
            "cold s": sum(each.seconds or 0 for each in outcomes),
            "warm s": sum(each.warm_seconds or 0 for each in outcomes),
        }
        for effort, outcomes in efforts.items()
    ]
    if "high" in efforts:
        high = rows[-1]
        rows = [row | {f"{t} / high": row[f"{t} s"] / high[f"{t} s"] for t in ("cold", "warm")} for row in rows]
    note = "Summed over the tasks. Cold starts each page with an empty memory; warm asks its tasks again."
    return ResultTable("Effort", rows, note)


def _answerable(outcomes: list[Outcome]) -> list[Outcome]:
    return [each for each in outcomes if each.kind != "absent"]


def _row(method: str, outcomes: list[Outcome], counts: Callable[[Outcome], bool]) -> dict[str, Any]:
    groups = {kind: [each for each in outcomes if each.kind == kind] for kind in get_args(Kind)} | {"all": outcomes}
    shares = {name: 100 * fmean(map(counts, group)) if group else None for name, group in groups.items()}
    return {"method": method, **shares, "95% interval": _interval(sum(map(counts, outcomes)), len(outcomes))}


def _interval(count: int, total: int) -> str | None:
    if not total:
        return None
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{100 * low:.1f}–{100 * high:.1f}"
