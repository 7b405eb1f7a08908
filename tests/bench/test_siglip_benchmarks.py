"""That the benchmarks run and report. Their timings are not judged here."""

import pytest
from PIL import Image

from iris_ray.bench import accuracy, cold, reuse, server
from iris_ray.schema.settings import DEFAULT_MODEL


def test_reuse_reports_every_size_and_draws_its_plot(siglip_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(reuse, "LARGE", 64)
    proposition, warm = reuse.run(str(siglip_folder), repeats=1, plot=tmp_path / "plot.png").tables
    assert {(row["K"], row["reuse"]) for row in proposition.rows} == {(k, r) for k in (4, 16, 64) for r in (0, 0.5, 1)}
    assert [row["against K = 2"] == 1 for row in warm.rows] == [True, False, False, False]
    assert Image.open(tmp_path / "plot.png").format == "PNG"


@pytest.mark.weights
def test_accuracy_on_the_samples_is_plain_siglips_with_no_flip():
    report = accuracy.run(repeats=1)
    row = report.tables[0].rows[0]
    assert report.passed
    assert row["accuracy %"] == row["plain SigLIP %"] > 80
    assert row["null AUROC"] > 0.9


@pytest.mark.weights
def test_cold_reports_the_library_beside_the_loops(monkeypatch):
    monkeypatch.setattr(cold.PlainSiglip, "batch_sizes", (1, 2))
    rows = cold.run(DEFAULT_MODEL, repeats=1).tables[0].rows
    assert [row["path"] for row in rows][-1] == "Iris Ray library"
    assert max(row["against the best loop"] for row in rows[:-1]) == 1


@pytest.mark.weights
@pytest.mark.cluster
def test_the_local_server_takes_under_five_gigabytes(monkeypatch):
    monkeypatch.setattr(cold.PlainSiglip, "batch_sizes", (2,))
    monkeypatch.setattr(server, "RESENT", 4)
    memory = server.run(DEFAULT_MODEL, repeats=1).tables[-1].rows[0]
    assert 1 < memory["PSS GB"] < 5
