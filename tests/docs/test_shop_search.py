import runpy
import sys

import pytest

from tests.docs.pages import ROOT


@pytest.mark.weights
def test_the_example_searches_what_is_in_stock_and_cheap_enough(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["shop_search.py", "a cat", "12"])
    search = runpy.run_path(str(ROOT / "examples/shop_search.py"))["search"]
    assert [line.split()[:3] for line in capsys.readouterr().out.splitlines()] == [
        ["PR-1002", "Chelsea", "9.50"],
        ["PR-1001", "Lift-off", "12.00"],
    ]
    search("pr 1004")
    search("PR-1003")
    assert capsys.readouterr().out == "PR-1004  Commander   15.00  100%\nNothing fits 'PR-1003'.\n"
