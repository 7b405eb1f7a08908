"""The decoder benchmarks that read records."""

import json

import pytest
import torch
from PIL import Image

from iris_ray.bench.decoder import controls, exits, table
from iris_ray.errors import IrisError
from iris_ray.models.decoder.model import Decoder
from tests.commands import run_command
from tests.models.families import FAMILIES
from tests.support import TINY
from tests.train import colours

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def smolvlm(tmp_path_factory):
    FAMILIES["idefics3"].save(folder := tmp_path_factory.mktemp("smolvlm"), tile=256)
    return str(folder)


def test_a_layer_agrees_with_the_last_only_by_what_holds_on_other_questions():
    torch.manual_seed(0)
    last = torch.randn(200, 64) + 20 * torch.randn(200, 1)
    assert exits.agreement(last @ torch.linalg.qr(torch.randn(64, 64)).Q + 5, last) > 0.85
    assert abs(exits.agreement(torch.randn(200, 64), last)) < 0.2


def test_exits_has_a_row_for_each_layer_but_the_last_and_counts_a_question_once(tmp_path):
    rows = [{"state": f"item {n % 24}", "question": {"type": "noul"}, "expected": "yes"} for n in range(30)]
    (found,) = exits.bench_exits(TINY, data=colours.write_rows(tmp_path / "rows.jsonl", rows)).tables
    assert [row["share of the depth"] for row in found.rows] == [layer / 8 for layer in range(1, 8)]
    assert "of 24 questions" in found.note
    with pytest.raises(IrisError, match="asks 4 different things"):
        exits.bench_exits(TINY, data=colours.write(tmp_path, "colours", 30))


def test_controls_compares_the_time_and_the_bytes_of_the_two_grids(smolvlm, tmp_path, clock):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "dot.png")
    question = {"type": "choice", "criteria": {"a": "<dot>", "b": "words"}}
    rows = [{"state": "x", "question": question, "assets": {"<dot>": "dot.png"}, "expected": "a"}]
    clock.charge(Decoder, "encode_images", lambda images, *_: len(images[0].features))
    (found,) = controls.bench_controls(smolvlm, data=colours.write_rows(tmp_path / "rows.jsonl", rows)).tables
    tile, own = found.rows[:2]
    assert (tile["tokens"], own["tokens"], own["speed-up"], own["smaller by"]) == (64, 16, 4, 4)


def test_encoders_trains_its_chain_and_reports_every_encoder_against_the_first(tmp_path, monkeypatch):
    for name, count in ("train", 8), ("val", 4), ("test", 6):
        colours.write(tmp_path, name, count)
    changes = ["epoch_rows=8", "min_pixels=1024", "shortlist=2"]
    encoders, effort = table.bench_encoders(
        TINY, data=tmp_path, out=tmp_path / "out", repeats=1, changes=changes
    ).tables
    rows = {row["encoder"]: row for row in encoders.rows}
    assert list(rows) == list(table.ROWS) and rows["independent"]["against independent"] is None
    assert all(row["flip rate"].startswith("0") for name, row in rows.items() if name != "joint")
    alone = run_command("eval", tmp_path / "test.jsonl", "--model", tmp_path / "out/verdict", "--json")
    accuracy = json.loads(alone.out)["model"]["efforts"]["high"]["metrics"]["all"]["accuracy"]["value"]
    assert rows["conditioned, by verdict"]["accuracy"].startswith(f"{accuracy:.1%}")
    assert [row["effort"] for row in effort.rows] == ["low", "auto", "high"]

    monkeypatch.setattr(table, "Evaluator", lambda _: pytest.fail("evaluated"))
    assert len(table.EncoderComparison(tmp_path / "out", tmp_path / "test.jsonl").evaluate("joint")) == 6
    with pytest.raises(pytest.fail.Exception, match="evaluated"):
        table.EncoderComparison(tmp_path / "out", colours.write(tmp_path, "test", 5)).evaluate("joint")
