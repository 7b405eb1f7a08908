"""Filters over cells as tables and upserts leave them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iris_ray.errors import RequestError
from iris_ray.media.segments import segment
from iris_ray.pools.filters import FilterIndex
from iris_ray.pools.log import PoolLog, rows_of
from iris_ray.protocol.filters import check_filter
from iris_ray.protocol.pools import PoolItem, as_meta, as_typed_meta


def passing(metas, filter, built=99):
    """The first `built` items come from a table, and the rest from upserts."""
    cells = [*map(as_meta, metas[:built]), *map(as_typed_meta, metas[built:])]
    items = [PoolItem(str(index), segment(str(index)), meta) for index, meta in enumerate(cells)]
    table = PoolLog().plus([rows_of(items[:built], "0", True), rows_of(items[built:], "0", False)], ()).items
    return sorted(map(int, table["id"].filter(FilterIndex("shop", table).passing(check_filter(filter))).to_pylist()))


def found(cells, value, built=99):
    return [cells[index] for index in passing([{"c": cell} for cell in cells], {"c": value}, built)]


@pytest.mark.parametrize(
    ("cells", "value", "expected"),
    [
        (["41", "41.0", "41.5", "410", "+41", "41 cm"], 41, ["41", "41.0", "+41"]),
        (["41", "41.0", "41.5"], "41", ["41", "41.0"]),
        (["1.1", "1.10"], 1.1, ["1.1", "1.10"]),
        (["1.1", "1.10"], "1.1", ["1.1"]),
        (["007", "7", "7E0"], 7, ["7"]),
        (["007", "7"], "007", ["007"]),
        (["5", "5.000", "19,90"], 5, ["5"]),
        (["5", "5.000", "19,90"], 5000, ["5.000"]),
        (["5", "5.000", "19.90"], 5, ["5", "5.000"]),
        (["1,200", "1,20", "3,00"], 1.2, ["1,200", "1,20"]),
        (["1,200", "1.20", "1,200.50"], [1200, 1200.5], ["1,200", "1,200.50"]),
        (["1.234.567", "1.234"], [1234, 1234567], ["1.234.567", "1.234"]),
        (["19,90", "2,50", "19.9"], 19.9, ["19,90", "19.9"]),
        (["5", "5.000"], "5.000", ["5.000"]),
        (["5", "5.000"], "5", ["5"]),
        (["7", "5.000"], 7, ["7"]),
        ([1.125, 2], 1.125, [1.125]),
        ([1e-05, "1.0E-05", 1e-06], 0.00001, [1e-05, "1.0E-05"]),
        (["0.10000000149011612", "0.1", "0.1000001"], 0.1, ["0.10000000149011612", "0.1"]),
        (["0.1", "0.2"], float(np.float32(0.1)), ["0.1"]),
        (["16777216", "16777217"], 16777217, ["16777217"]),
        (["12345678901234567890", "12345678901234567891"], 12345678901234567891, ["12345678901234567891"]),
        (["1", "nan", "inf"], [float("nan"), 1e300, 10**400], ["nan"]),
        (["1", "TRUE", False], True, ["TRUE"]),
        (["e\u0301"], "\u00e9", ["e\u0301"]),
        (["sale, new", "sale|new", "old;sale", "wholesale", "Sale"], "sale", ["sale, new", "sale|new", "old;sale"]),
        (["sale,new", "new", "sale, new"], "sale, new", ["sale, new"]),
        (["41, 42", "41|43", "41,5", "42"], 41, ["41, 42", "41|43"]),
        (["41,42", "40,41,42", "42"], 41, ["41,42", "40,41,42"]),
        (["44,46", "8,10", "38,5", "40,41,42"], [44, 10, 38], ["44,46", "8,10"]),
        (["7,99", "69,99", "129,99", "1,299,99"], 7, []),
        (["69,99", "1,299,00"], 69, []),
        (["12,499", "1,29,999"], 12, []),
        (["44,46", "59,20", "4,5,6"], 44, []),
        (["38,5", "39", "41,42,43"], [38.5, 5], ["38,5"]),
        (["38,5", "39", "41,42,43"], 38, []),
        (["19,90", "7,50", "1,299,00"], 19.9, ["19,90"]),
        (["19,90", "7,50", "1,299,00"], 90, []),
        (["1,5; 2,5", "2", "5"], [2.5, 1], ["1,5; 2,5"]),
        (["1,5 l", "5 l"], "5 l", ["5 l"]),
        (["a,", "b"], "", []),
    ],
)
def test_a_value_finds_the_cells_that_mean_it(cells, value, expected):
    assert found(cells, value) == expected


def test_an_upserted_text_is_never_a_list():
    assert found(["Paris, Texas", "Paris", ["Lyon", "Paris"]], "Paris", built=0) == ["Paris", ["Lyon", "Paris"]]


@pytest.mark.parametrize(("cell", "value"), [("5.000", 5), ("5.000", 5000), ("1,250", 1.25), ("1.125", 1125)])
def test_a_number_that_could_be_either_is_refused_by_name(cell, value):
    with pytest.raises(RequestError, match=f"filter.c: the cell '{cell}' may have a decimal mark or a thousands mark"):
        found(["3", cell], value)


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=20, unique=True),
    st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")]),
    st.sampled_from([0, 1, 2, 3]),
)
def test_a_column_in_any_one_notation_gives_back_its_numbers(wholes, marks, places):
    numbers = [*(round(whole / 10**places, places) for whole in wholes), 0.0625]
    cells = [f"{number:,.{4 if number == 0.0625 else places}f}" for number in numbers]
    cells = [cell.translate({ord("."): marks[0], ord(","): marks[1]}) for cell in cells]
    assert found(cells, numbers[0]) == [cells[0]]


def test_a_columns_letter_case_counts_only_where_an_item_has_both():
    assert passing([{"BRAND": "a"}, {"brand": "a"}, {"Brand": "b"}], {"brand": "a"}) == [0, 1]
    both = [{"Size": 1, "size": 2}, {"size": 1}]
    assert passing(both, {"size": 1}) == [1]
    with pytest.raises(RequestError, match="has both 'Size' and 'size'"):
        passing(both, {"SIZE": 1})


def test_upserted_text_follows_the_tables_decimal_mark_and_an_upserted_number_needs_none():
    cells = ["3,50", "2.250", "5.000", 1.125, 0.5, 0.25]
    assert found(cells, [2250, 5000, 1125], built=2) == ["2.250", "5.000"]
    assert found(cells, [1.125, 5], built=2) == [1.125]
