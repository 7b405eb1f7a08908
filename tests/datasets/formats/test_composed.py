import json
import re
from collections import Counter

import pytest

from iris_ray.datasets.tasks.phrase_book import phrase_book
from tests.commands import options


def answers(record):
    return [record["expected"]] if isinstance(record["expected"], str) else record["expected"] or []


def test_composed_records_have_every_kind_and_no_wrong_option_that_reads_as_an_answer(convert):
    records = convert("composed", 300, "--options", 10)
    kinds = Counter(record["kind"] for record in records)
    assert kinds == {"absent": 60, "context": 72, "icon": 39, "literal": 24, "paraphrase": 105}
    for record in records:
        assert record["id"].startswith(record["kind"]) and (record["kind"] == "absent") == (not answers(record))
        assert 1 <= len(options(record)) <= 10
        if not record["question"]["use_names"]:
            assert len(set(options(record).values())) == len(options(record))
        assert not re.search(r"\{\w*}|\[[^]]*\|", record["state"])


def test_the_seed_alone_decides_the_records(convert):
    first = convert("composed", 20)
    assert first == convert("composed", 20) != convert("composed", 20, "--seed", 1)


def test_validation_shares_no_ask_and_no_family_of_topics_with_training():
    books = [phrase_book(validation) for validation in (False, True)]
    train, val = ({ask for intent in book.controls for ask in intent.asks} for book in books)
    assert val and not train & val
    train, val = ({intent.family for intent in book.topics} for book in books)
    assert val and not train & val


def test_an_icon_is_asked_for_by_a_tag_that_two_sets_agree_on(convert, tmp_path):
    (tmp_path / "tags.json").write_text(json.dumps({"anvil": ["smithy", "heavy"], "kite": ["windy"]}))
    (tmp_path / "icons.json").write_text(json.dumps({"anvil": {"tags": ["smithy", "metal"]}}))
    records = convert("composed", 100, "--icons", tmp_path)
    anvils = [each for each in records if any("| anvil" in str(options(each)[name]) for name in answers(each))]
    assert len(anvils) == 3 and all("smithy" in record["state"].lower() for record in anvils)


@pytest.mark.parametrize(
    ("arguments", "message"), [(["many"], "the number of records"), ([5, "--split", "test"], "train or val")]
)
def test_a_wrong_argument_is_named(convert, arguments, message):
    assert message in convert.error("composed", *arguments)


def test_a_folder_without_icon_sets_is_refused(convert, tmp_path):
    assert "holds no icon set" in convert.error("composed", 5, "--icons", tmp_path)
    (tmp_path / "meta.json").write_text("{")
    assert "not the list of an icon set" in convert.error("composed", 5, "--icons", tmp_path)
