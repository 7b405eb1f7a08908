"""What the release b4bd673 wrote, with what it read back in `expected.json`. Never write that folder again."""

import json
import shutil
from pathlib import Path

import pytest

from iris_ray import Iris
from iris_ray.datasets.recording import RecordingStore
from iris_ray.memory.store import Store
from iris_ray.pools.folder import PoolFolder
from iris_ray.pools.log import contents
from iris_ray.protocol.record_files import read_rows
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.settings import Settings
from tests.commands import DataCommand, run_command

RELEASED = Path(__file__).with_name("b4bd673")
EXPECTED = json.loads((RELEASED / "expected.json").read_text("utf-8"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")


def load(folder):
    return Iris.load(folder / "checkpoint", store=folder / "store", device="cpu", precision="fp32")


def from_pool(**fields):
    return {"type": "choice", "criteria": {"$pool": {"name": "shop", **fields}}}


def records(file):
    parsed = (parse_record(row, Settings(), crop_margin=None) for row in read_rows(file))
    return [
        [r.id, r.question.type, r.request.state.text, list(r.question.options), r.target.probabilities] for r in parsed
    ]


@pytest.mark.parametrize(("effort", "encoder"), [("high", "independent"), ("low", None)])
def test_the_checkpoint_store_and_pool_give_their_answers_and_encode_nothing(folder, effort, encoder):
    inline = {colour: folder / f"pictures/{colour}-0.png" for colour in ("red", "green", "blue", "white")}
    questions = {"inline": {"type": "choice", "criteria": inline}, "pool": from_pool()}
    reply = load(folder).system_one("red", questions, effort=effort, encoder=encoder)
    for name, expected in EXPECTED["answers"][effort].items():
        answer = reply.answers[name]
        assert answer.probabilities | {"none": answer.null_probability} == pytest.approx(expected, abs=1e-3)
    assert reply.iris.encoded == 0


@pytest.mark.parametrize("is_compacted", [False, True])
def test_the_pool_has_every_item_with_its_columns_and_pictures(folder, is_compacted):
    if is_compacted:
        assert not run_command("pool", "compact", "shop", "--grace-hours", 0, "--store", folder / "store").status
    items = (pool := PoolFolder(Store(folder / "store").files, "shop")).log().items
    assert EXPECTED["items"] == {
        row["id"]: {
            "text": content.text,
            "pictures": [each.digest.hex() for each in content.pictures if pool.pictures([each.digest])],
            "meta": [[cell["column"], cell["value"]] for cell in row["meta"]],
        }
        for row, content in zip(items.to_pylist(), contents(items), strict=True)
    }
    assert load(folder).system_one("red", {"q": from_pool()}).answers["q"].choice in EXPECTED["items"]


@pytest.mark.parametrize("name", ["train.jsonl", "records.parquet"])
def test_a_record_file_gives_every_record(folder, name):
    assert records(folder / name) == EXPECTED["records"][name]


def test_the_recording_lists_every_request_and_exports_every_correction(folder):
    listed = RecordingStore(folder / "recording").latest(9, 0)
    assert [[each["summary"], each["corrected"]] for each in listed] == EXPECTED["recorded"]
    (converter := DataCommand(folder))("recording", folder / "recording")
    assert records(converter.out) == EXPECTED["records"]["records.parquet"]


@pytest.mark.parametrize(
    ("filter", "ids"),
    [
        ({"price": 5}, {"green"}),
        ({"price": [5000, 1234.5, 19.9]}, {"blue", "photo", "red"}),
        ({"price": 0.1}, {"upserted"}),
        ({"tags": "sale"}, {"red", "blue"}),
        ({"tags": "new", "brand": "Acme"}, {"red", "green"}),
    ],
)
def test_the_pool_filters_without_a_rebuild(folder, filter, ids):
    assert load(folder).system_one("red", {"q": from_pool(filter=filter)}).answers["q"].probabilities.keys() == ids


def test_the_pool_takes_every_kind_of_filter_and_change_with_no_rebuild(folder):
    iris = load(folder)
    cheap = {"price": {"$lt": 20}, "tags": {"$ne": "sale"}, "$not": {"brand": "Bolt"}}
    assert sorted(iris.system_one("red", {"q": from_pool(filter=cheap)}).answers["q"].items) == ["green", "upserted"]
    iris.update_items("shop", {"blue": {"meta": {"in_stock": False}}})
    assert iris.get_item("shop", "blue").meta == {
        "BRAND": "Bolt",
        "in_stock": False,
        "price": 5000,
        "tags": ["sale|old"],
    }
    assert iris.delete_items("shop", filter={"price": {"$gt": 1000}}).deleted == 2
