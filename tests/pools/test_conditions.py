"""Ranges, negation and alternatives, over columns as tables and upserts leave them."""

import datetime
import operator
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iris_ray.errors import RequestError
from iris_ray.protocol.filters import check_filter
from tests.pools.test_filters import found, passing

DAYS = ["2026-02-28", "2026-03-01", "2026-03-01T23:30:00", "2026-03-02"]
NAMED_DAYS = ["1 March 2026", "01-MAR-2026", "Mar. 1st, 2026", "March 1, 2026, 3:30 PM", "Sept 30 2026", "Mars 1 2026"]


@pytest.mark.parametrize(
    ("cells", "condition", "expected"),
    [
        (["2.99", "3", "3.00", "10"], {"$lt": 3}, ["2.99"]),
        (["2.99", "3.00", "10"], {"$lte": "3.00"}, ["2.99", "3.00"]),
        (["2,99", "3,50", "1.200"], {"$gt": Decimal(3)}, ["3,50", "1.200"]),
        (["2.50 €", "€3.50", "1 200.00 €", "2.4", "on request", ""], {"$lt": 3}, ["2.50 €", "2.4"]),
        (["$2.50", "-$1.00", "$1,200.00"], {"$lt": 3}, ["$2.50", "-$1.00"]),
        (["2.50 USD", "USD 12.00"], {"$gte": 3}, ["USD 12.00"]),
        (["２.５０", "１２"], {"$lt": 3}, ["２.５０"]),
        (["03", "11", "00"], {"$lt": 5}, ["03", "00"]),
        (["38, 44", "41; 47", "42"], {"$gte": 40, "$lte": 42}, ["41; 47", "42"]),
        (["0.10000000149011612", "0.2"], {"$lte": 0.1}, ["0.10000000149011612"]),
        (["5", "5.000"], {"$gt": 1}, ["5", "5.000"]),
        (DAYS, {"$lte": "2026-03-01"}, DAYS[:3]),
        (DAYS, {"$gt": datetime.date(2026, 3, 1)}, DAYS[3:]),
        (DAYS, {"$gte": "2026-03-02T01:00+02:00"}, DAYS[2:]),
        (DAYS, "2026-03-01", DAYS[1:3]),
        (["01.03.2026", "02.01.2026", "31.02.2026"], {"$gte": "2026-02-01"}, ["01.03.2026"]),
        (["3/1/2026", "1/13/2026 1:00 PM"], {"$gte": "2026-01-13T12:00"}, ["3/1/2026", "1/13/2026 1:00 PM"]),
        (["3/1/2026", "13/1/2026"], {"$lt": "2026-01-10"}, ["3/1/2026"]),
        (NAMED_DAYS, "2026-03-01", NAMED_DAYS[:4]),
        (NAMED_DAYS, {"$gte": "2026-03-01T15:00"}, NAMED_DAYS[3:5]),
        (["apple", "pear"], {"$gte": "b"}, ["pear"]),
        (["dairy", "fruit, dairy", "fruit", None], {"$ne": "dairy"}, ["fruit", None]),
        (["a", "b", "c"], {"$nin": ["a", "b"]}, ["c"]),
        (["a", None, ""], {"$exists": False}, [None, ""]),
        (["1", "5", None], {"$not": {"$lt": 3}}, ["5", None]),
        (["12.00 USD", "$12", "13 USD"], {"$ne": 12}, ["13 USD"]),
        (["Yes", "no", "1"], {"$ne": True}, ["no"]),
        (["92,98,104", "104,110", "38,5"], 110, ["104,110"]),
        (["1,29,999", "24,999", "30,000", "12,99,900"], {"$lt": 25_000}, ["24,999"]),
        (["1,29,999", "24,999"], 129_999, ["1,29,999"]),
        (["10,20,250", "25,50,100"], 50, ["25,50,100"]),
        (["2,15,340", "2,15", "15"], {"$gte": 15, "$lt": 20}, ["2,15,340", "2,15", "15"]),
        (["Rs. 499", "₹499", "Rs. 500"], 499, ["Rs. 499", "₹499"]),
        (["1,29,999.5", "-1,29,999", "499"], {"$not": {"$gt": 0}}, ["-1,29,999"]),
        (["1,05,010", "2,500"], {"$gt": 2_000}, ["1,05,010", "2,500"]),
        (["₹1,10,100", "₹24,999"], {"$gt": 50_000}, ["₹1,10,100"]),
        (["Rs. 1,29,999", "Rs.499"], {"$gt": 500}, ["Rs. 1,29,999"]),
        (["1,29,999.50", "1,00,00,000"], [129_999.5, 10**7], ["1,29,999.50", "1,00,00,000"]),
        (["92,98,104", "25,50,100", "120"], {"$gt": 100}, ["92,98,104", "120"]),
        (["1,20,500", "1,5,10"], 20, ["1,20,500"]),
        (["TRUE", "false"], {"$eq": True}, ["TRUE"]),
    ],
)
def test_a_condition_finds_the_cells_that_meet_it(cells, condition, expected):
    assert found(cells, condition) == expected


@pytest.mark.parametrize(
    ("cells", "condition", "cause"),
    [
        (["500 g", "1 kg"], {"$lt": 3}, "cannot be compared; store the column in one unit"),
        (["5", "5.000"], {"$lt": 9}, "'5.000' may have a decimal mark"),
        (["1,29,999", "24,999"], {"$lt": 25_000}, "'1,29,999' may be a list or a number in lakhs"),
        (["3/1/2026"], {"$lt": "2026-02-01"}, "its day or its month first"),
        (["12,00"], {"$lt": "3,00"}, "give the bound as a number"),
        (["12.00 USD"], {"$lt": "3.00 USD"}, "give the bound as a number"),
        (["in stock"], {"$ne": True}, "no cell of this column is true or false"),
        (["cheap"], {"$lt": 3}, "no cell of this column is a number; one is 'cheap'"),
        (DAYS, {"$lt": 20260301}, "no cell of this column is a number"),
        (DAYS, {"$lt": "01/03/2026"}, "is not a date such as"),
        (NAMED_DAYS, {"$lt": "1 March 2026"}, "is not a date such as"),
        (DAYS, {"$lt": "2026-02-30"}, "is not a date such as"),
        (DAYS, {"$gt": 1, "$lt": "2026-03-01"}, "both a date and a number"),
    ],
)
def test_a_range_that_would_be_a_guess_is_refused(cells, condition, cause):
    with pytest.raises(RequestError, match=f"filter.c: .*{cause}"):
        found(cells, condition)


@pytest.mark.parametrize(
    ("filter", "cause"),
    [
        ({"$lt": 3}, "goes under a column"),
        ({"$or": []}, "one or more filters"),
        ({"$or": {"a": 1}}, "one or more filters"),
        ({"$not": {}}, "at least one condition"),
        ({"a": {}}, "at least one of"),
        ({"a": None}, "for a missing value"),
        ({"a": {"$lt": True}}, "give a number"),
        ({"a": {"$lt": 10**400}}, "give a number"),
        ({"a": {"$lt": float("nan")}}, "give a number"),
        ({"a": {"$in": [[1]]}}, "give a string"),
        ({"a": {"$exists": 1}}, "true or false"),
        ({"$or": [{"a": n} for n in range(257)]}, "257 conditions"),
    ],
)
def test_a_malformed_filter_is_refused(filter, cause):
    with pytest.raises(RequestError, match=cause):
        check_filter(filter)


def test_a_number_keeps_its_point_whatever_is_stored_beside_it():
    assert found([Decimal("19.900"), "$30"], {"$lt": 20}, built=0) == [Decimal("19.900")]
    assert found([20, 1500, "1.200 €", "19,90 €"], {"$gt": 1000}, built=0) == [1500, "1.200 €"]


def test_an_upsert_does_not_decide_between_lists_and_lakhs():
    assert found(["1,29,999", "25,000", "1,2,3"], {"$lte": 25_000}, built=2) == ["25,000"]
    assert found(["92,98,104", "1,29,999"], [98, 129_999], built=1) == ["92,98,104", "1,29,999"]


def test_the_id_is_a_column_unless_the_table_has_one_of_that_name():
    assert passing([{}] * 12, {"id": {"$gte": 9, "$nin": ["10", 7.5]}}) == [9, 11]
    assert passing([{"ID": "1"}, {"ID": "0"}], {"id": 1}) == [0]
    assert passing([{"ID": "1"}, {"ID": "0"}], {"$id": 1}) == [1]


def test_only_exists_may_name_a_column_that_no_item_has():
    assert passing([{"a": 1}], {"b": {"$exists": False}}) == [0]
    with pytest.raises(RequestError, match="no column 'b'"):
        passing([{"a": 1}], {"b": {"$ne": 1}})


_RANGES = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}
_NUMBERS = st.integers(-8, 8).map(lambda n: n / 4)
_CONDITIONS = st.one_of(
    st.dictionaries(st.sampled_from([*_RANGES, "$eq", "$ne"]), _NUMBERS, min_size=1),
    st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(_NUMBERS, max_size=3), min_size=1),
    st.fixed_dictionaries({"$exists": st.booleans()}),
)
_FILTERS = st.recursive(
    st.dictionaries(st.sampled_from("ab"), _CONDITIONS, min_size=1),
    lambda inner: (
        st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, min_size=1, max_size=3), min_size=1)
        | st.fixed_dictionaries({"$not": inner})
    ),
    max_leaves=5,
)


def passes(meta, filter):
    def clause(name, operand):
        if name in ("$and", "$or"):
            return (all if name == "$and" else any)(passes(meta, each) for each in operand)
        return not passes(meta, operand) if name == "$not" else meets(meta.get(name, []), operand)

    def meets(values, condition):
        bounds = [(_RANGES[op], bound) for op, bound in condition.items() if op in _RANGES]
        results = [any(all(test(value, bound) for test, bound in bounds) for value in values)] if bounds else []
        for op, operand in condition.items():
            if op == "$exists":
                results.append(bool(values) == operand)
            elif op not in _RANGES:
                results.append(bool(set(values) & set(operand if op.endswith("in") else [operand])) == (op[1] != "n"))
        return all(results)

    return all(clause(*each) for each in filter.items())


@given(st.lists(st.dictionaries(st.sampled_from("ab"), st.lists(_NUMBERS, max_size=3)), max_size=8), _FILTERS)
def test_any_filter_passes_what_plain_python_would(metas, filter):
    metas = [{"a": [0.5], "b": [0.5]}, *metas]
    expected = [place for place, meta in enumerate(metas) if passes(meta, filter)]
    assert passing(metas, filter) == passing(metas, filter, built=0) == expected
