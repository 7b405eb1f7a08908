import json
from dataclasses import asdict
from subprocess import CompletedProcess

from PIL import Image

from iris_ray.bench import BENCHMARKS, summary
from iris_ray.bench.measure import BenchReport, Headline, ResultTable


def test_all_gathers_each_parts_headlines_and_says_what_did_not_run(monkeypatch, tmp_path):
    def run(command, **_):
        if (name := command[4]) == "search":
            return CompletedProcess(command, 1, "", "Loading\nerror: faiss is not installed\n")
        headlines = [Headline(name, " ".join(command[5:]), 2, is_floor=name == "step")]
        report = BenchReport(name, "m", [ResultTable(name, [])], name != "fork", {}, headlines)
        return CompletedProcess(command, 0, json.dumps(asdict(report)), "")

    assert summary.PARTS.keys() < BENCHMARKS.keys()
    monkeypatch.setattr(summary.subprocess, "run", run)
    report = summary.bench_all("mine", repeats=2, plot=tmp_path / "chart.png")
    rows = {row["work"]: list(row.values())[1:] for row in report.tables[-1].rows}
    assert (
        list(rows)
        == [each.title for each in report.tables[:-1]]
        == [each for each in summary.PARTS if each != "search"]
    )
    assert rows["step"] == ["--model mine --repeats 2 --json", "a floor", 2]
    assert rows["fork"] == ["--repeats 2 --json", "a peer", 2]
    assert report.tables[-1].note.endswith(" search did not run: faiss is not installed.") and not report.passed
    assert Image.open(tmp_path / "chart.png").width > 600
