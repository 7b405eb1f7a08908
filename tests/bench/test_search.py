import pytest

from iris_ray.bench import search
from iris_ray.engine import narrow
from iris_ray.pools import shards

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("rescores", [True, False])
def test_it_passes_only_with_the_top_ten_of_faiss(model, monkeypatch, rescores):
    monkeypatch.setattr(search, "ITEMS", 2000)
    monkeypatch.setattr(shards, "NARROW_FROM", 100)
    if not rescores:
        monkeypatch.setattr(narrow, "_rescored", lambda q, _, products: q.head.finish(q.query, q.candidates, products))
    report = search.bench_search(model, repeats=1)
    assert report.passed == rescores
    assert [row["questions"] for row in report.tables[0].rows] == [1, 8]
