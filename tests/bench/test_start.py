import pytest

from iris_ray.bench import start
from iris_ray.models.precision import int8_is_fastest, pick_device
from iris_ray.protocol.settings import DEFAULT_MODEL
from tests.bench.support import assert_rows


@pytest.mark.slow
def test_each_command_and_server_is_compared_with_its_own_floor(model, clock, monkeypatch):
    monkeypatch.setattr(start, "_our_server", lambda model: (30, 33, 2))
    monkeypatch.setattr(start, "_empty_server", lambda: (15, 15, 1))
    monkeypatch.setattr(start.subprocess, "run", lambda command, **_: clock.costs.append(min(len(command), 5) - 2))
    report = start.bench_start(model, repeats=1)
    columns = ["decide ms", "transformers ms", "import torch ms", "transformers / decide"]
    assert_rows(report.tables[0], columns, [3000, 2000, 1000, 0.67])
    assert [each.speed for each in report.headlines] == [2 / 3, 0.5]


@pytest.mark.weights
@pytest.mark.cluster
@pytest.mark.skipif(not int8_is_fastest(pick_device("auto")), reason="wider weights take more")
def test_the_local_server_takes_under_two_and_a_half_gigabytes(monkeypatch):
    monkeypatch.setenv("IRIS_RAY_PRECISION", "auto")
    monkeypatch.setattr(start, "_PICTURES", 4)
    assert 1 < start._our_server(DEFAULT_MODEL)[-1] < 2.5
