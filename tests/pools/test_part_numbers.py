"""A part number finds its product and not its neighbour."""

import pytest

from iris_ray import Iris
from iris_ray.pools.part_numbers import PartNumber, part_number_in
from tests.support import choice

ITEMS = {
    "AB-1234": {"content": "Brake pad", "meta": {"stock": 0}},
    "AB-1235": {"content": "Brake pad", "meta": {"stock": 1}},
    "clip": {"content": "Clip for AB-1234", "meta": {"Part No.": "77.120/B", "EAN": [4006381333931, 96385074]}},
    "short": {"content": "Filter\nKX 4410, white"},
    "long": {"content": "Filter KX-44101", "meta": {"Variant Barcode": "'049000028911"}},
    "variant": {"content": "Filter KX-4410-X at 123.45"},
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("part no. AB-1234?", PartNumber("AB-1234", True)),
        ("ab 1234", PartNumber("ab 1234", True)),
        ("front brake pad (AB-1234)", PartNumber("AB-1234", False)),
        *((text, None) for text in ("milk 1000ml", "iphone 128", "HP 301 ink", "100ft hose", "2026", "")),
        *((text, None) for text in ("10000 mah power bank", "2026-2027 planner", "1920x1080 screen", "under 299.99")),
        ("buy AB-1234", PartNumber("AB-1234", False)),
        ("SKU:AB-1234", PartNumber("AB-1234", True)),
        ("word " * 12 + "AB-1234", None),
    ],
)
def test_what_counts_as_one(text, expected):
    assert part_number_in(text) == expected


@pytest.mark.parametrize(
    ("query", "filter", "expected"),
    [
        ("AB-1234", None, ["AB-1234"]),
        ("sku ab1235", None, ["AB-1235"]),
        ("77120-b", None, ["clip"]),
        ("96385074", None, ["clip"]),
        ("kx-4410", None, ["short"]),
        ("AB-1236", None, []),
        ("KX-4411", None, []),
        ("AB-1234", {"stock": {"$gt": 0}}, []),
        ("0049000028911", None, ["long"]),
        ("KX 4411", None, sorted(ITEMS)),
        ("12345", None, sorted(ITEMS)),
    ],
)
def test_a_part_number_alone_is_looked_up(tiny_siglip_model, tmp_path, query, filter, expected):
    (iris := Iris(tiny_siglip_model, store=tmp_path)).upsert("shop", ITEMS)
    answer = iris.system_one(query, choice({"$pool": {"name": "shop", "filter": filter}})).answers["q"]
    assert sorted(answer.probabilities) == expected
    assert len(expected) > 1 or answer.abstained == (not expected)


@pytest.mark.weights
def test_the_default_model_reads_descriptions_and_the_words_beside_a_part_number(shop):
    shop.model = "iris-small"
    lines = [
        "TB-2041,Tablet,A slate with a glass screen",
        "TB-2042,Tablet,A slate with a glass screen",
        "CS-0007,Case for TB-2041,A leather sleeve",
        "ZZ-0001,Nordvik,<p>A waterproof jacket for hiking &amp; rain</p>",
        "ZZ-0002,Solvik,<style>p {color: red}</style><p>A cast iron frying pan</p>",
    ]
    shop.build(shop.table(lines, "SKU,Title,Body (HTML)"))
    iris = Iris.load(store=shop.store)
    expected = {"tablet TB-2042": "TB-2042", "a case for TB-2041": "CS-0007", "frying pan": "ZZ-0002"}
    for query, id in (expected | {"waterproof jacket": "ZZ-0001"}).items():
        answer = iris.system_one(query, choice({"$pool": {"name": "shop"}})).answers["q"]
        assert (answer.choice, answer.abstained) == (id, False), query
    assert answer.items[id].text == "Nordvik\nA waterproof jacket for hiking & rain"
