import json

import pytest
from PIL import Image

from tests.commands import options

NAMES = ["anvil", "banjo", "cactus", "dolphin", "easel", "falcon", "gondola", "harp", "igloo", "kayak"]


@pytest.fixture
def table(tmp_path):
    rows = [{"image": f"{name}.png", "name": name} for name in NAMES]
    rows[0]["related"] = "banjo"
    for row in rows:
        Image.new("RGB", (8, 8)).save(tmp_path / row["image"])
    (file := tmp_path / "pictures.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return file


def test_a_picture_task_is_answered_by_the_picture_that_it_names_and_no_other(convert, table):
    records = [each for each in convert("pictures", table) if each["question"]["type"] == "choice"]
    asked = [each for each in records if each["group"] in each["state"].lower()]
    assert {"picture", "absent"} <= {record["kind"] for record in asked}
    for record in asked:
        shown = {name: convert.file(record, f"<picture:{name}>").stem for name in pictured(record)}
        if record["kind"] == "picture":
            expected = record["expected"]
            assert {shown[name] for name in ([expected] if isinstance(expected, str) else expected)} == {
                record["group"]
            }
        if record["kind"] == "absent":
            assert record["group"] not in shown.values()
        assert not {"anvil", "banjo"} <= {record["group"], *shown.values()} or record["group"] not in ("anvil", "banjo")


def pictured(record):
    return [name for name, content in options(record).items() if content.startswith("<picture:")]


def test_without_its_pictures_a_task_is_spread_over_what_words_leave_open(convert, table):
    records = convert("pictures-blind", table)
    assert records and not any(pictured(record) or "assets" in record for record in records)
    for shares in (list(record["expected"].values()) for record in records):
        assert len(set(shares)) == 1 and sum(shares) == pytest.approx(1)
    assert any(len(record["expected"]) > 2 for record in records)


def test_a_missing_picture_is_a_bad_row_and_is_never_offered(convert, table):
    table.with_name("harp.png").unlink()
    records = convert("pictures", table, "--max-bad-share", 0.5)
    assert "harp.png does not exist" in convert.skipped()[0]
    assert not any("harp" in path for record in records for path in record.get("assets", {}).values())
