import json

import pytest

from iris_ray.bench import pools
from iris_ray.engine.encoder import CandidateEncoder
from tests.bench.support import assert_rows
from tests.commands import run_command


def test_pools_reports_each_size_and_filter(model, clock, without_ray, monkeypatch):
    monkeypatch.setattr(pools, "SIZES", (2, 300))
    samples = iter([1.0, 1.0 + 3 * 38_400 / 1e9])
    monkeypatch.setattr(pools, "footprint", lambda processes: {"PSS GB": next(samples)})
    clock.charge_requests(request=8, candidate=1)
    latency, memory = pools.bench_pools(model, repeats=1).tables
    assert_rows(
        latency,
        ["items", "ms", "against 2"],
        ["2", 10_000, 1],
        ["300", 308_000, 30.8],
        ["300, filtered to 1%", 11_000, 1.1],
        ["300, filtered to 50%", 158_000, 15.8],
    )
    assert list(memory.rows[0].values()) == pytest.approx([38_400 / 1e9, 115_200 / 1e9, 3, 384, 308])


@pytest.mark.cluster
def test_pool_build_encodes_only_what_changed(model, clock, monkeypatch):
    def ten_seconds(*arguments, in_a_new_process=pools._time_build):
        if "--workers" in arguments:
            return 10, in_a_new_process(*arguments)[1]
        return 10, json.loads(run_command("pool", "build", "items", *arguments, "--json").out)["encoded"]

    monkeypatch.setattr(pools, "_time_build", ten_seconds)
    monkeypatch.setattr(pools, "PICTURES", 100)
    clock.charge(CandidateEncoder, "encode", lambda *_: 1.6)
    report = pools.bench_pool_build(model)
    assert report.passed
    assert [bool(row.pop("after start-up")) for row in report.tables[0].rows] == [True, False, False, True]
    assert_rows(
        report.tables[0],
        ["build", "encoded", "seconds", "pictures/s", "bare encoder's", "ratio"],
        ["first, in one process", 100, 10, 10, 40, 0.25],
        ["1% overwritten", 1, 10, None, 40, None],
        ["nothing changed", 0, 10, None, 40, None],
        ["first, on a new Ray cluster", 100, 10, 10, 40, 0.25],
    )
