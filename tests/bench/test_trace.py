import pytest

from iris_ray.bench import peers, trace
from tests.bench.support import assert_rows

pytestmark = pytest.mark.browser

TASKS = """
sites:
- pages:
    page.html:
    - [literal, Pay, "#pay"]
    - [absent, Fly to the moon]
    - [paraphrase, Settle up, "#pay"]
"""


@pytest.fixture
def page(tmp_path):
    (file := tmp_path / "page.html").write_text("<button id=pay>Pay</button><button id=leave hidden>Leave</button>")
    return file


def test_the_peer_keeps_its_crops_and_both_are_judged(model, page, clock, peer_costs, monkeypatch):
    (tasks := page.with_name("tasks.yaml")).write_text(TASKS)
    monkeypatch.setattr(trace, "all_peers", lambda models: ([peers.transformers_peer(models)], ""))
    monkeypatch.setattr(trace, "locate", lambda page, task, client: clock.costs.append(1))  # It abstains.
    assert_rows(
        trace.bench_trace(model, data=tasks).tables[0],
        ["path", "ms a step", "ratio", "right"],
        ["transformers, fp32, batches of 4, with a dict", (6 + 2) / 2 * 1000, 1, 2],
        ["Iris Ray, fp32", 1000, 4, 0],
    )


def test_a_step_counts_collecting_and_asking(model, page, clock):
    from playwright.sync_api import Page

    clock.charge(Page, "screenshot", lambda *_: 2)
    clock.charge_requests(request=1)
    # A model that reads pixels needs a screenshot too.
    assert [row["ms"] for row in trace.bench_step(model, data=page, repeats=1).tables[0].rows] == [2000, 3000, 1000]
