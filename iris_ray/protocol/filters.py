"""The form of a pool's filter. `pools/filters.py` says which items pass one."""

import datetime
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from iris_ray.errors import Location, RequestError

Filter = dict[str, Any]
ID = "$id"
RANGES = ("$lt", "$lte", "$gt", "$gte")
OPERATORS = ("$eq", "$ne", *RANGES, "$in", "$nin", "$exists")
MAX_CONDITIONS = 256
"""Each is a pass over the pool."""
NOT_A_VALUE = "give a string, number or boolean, or a list of them"


def check_filter(filter: Any, loc: Location = ("filter",)) -> Filter:
    """As plain JSON. Raises RequestError for one that is malformed or too large."""
    if (count := _conditions(filter)) > MAX_CONDITIONS:
        cause = f"{count:,} conditions; the limit is {MAX_CONDITIONS}, and one $in can hold many values"
        raise RequestError(cause, loc, 413)
    return _filter(filter, loc)


def count_values(filter: Any) -> int:
    """In a filter that is not checked yet, but whose depth is."""
    members = filter.values() if isinstance(filter, Mapping) else filter if isinstance(filter, (list, tuple)) else ()
    return sum(map(count_values, members)) or 1


def plain_value(value: Any) -> Any:
    """What JSON would carry of a Python caller's date or Decimal."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value


def _conditions(filter: Any) -> int:
    if isinstance(filter, (list, tuple)):
        return sum(_conditions(each) for each in filter if isinstance(each, Mapping)) or 1
    return sum(map(_conditions, filter.values())) or 1 if isinstance(filter, Mapping) else 1


def _filter(filter: Any, loc: Location) -> Filter:
    if not isinstance(filter, Mapping) or not all(isinstance(name, str) for name in filter):
        raise RequestError('give an object, such as {"price": {"$lt": 3}}', loc)
    return {name: _clause(name, each, (*loc, name[:100])) for name, each in filter.items()}


def _clause(name: str, given: Any, loc: Location) -> Any:
    if name in ("$and", "$or"):
        if not isinstance(given, (list, tuple)) or not given:
            raise RequestError("give a list of one or more filters", loc)
        return [_inner_filter(each, (*loc, place)) for place, each in enumerate(given)]
    if name == "$not":
        return _inner_filter(given, loc)
    if name in OPERATORS:
        raise RequestError(f'an operator goes under a column, as in {{"price": {{"{name}": …}}}}', loc)
    return _condition(given, loc) if isinstance(given, Mapping) else _values(given, loc)


def _inner_filter(given: Any, loc: Location) -> Filter:
    """An empty one would let every item through, which is seldom what its writer meant."""
    if not (checked := _filter(given, loc)):
        raise RequestError("give at least one condition", loc)
    return checked


def _condition(given: Mapping[str, Any], loc: Location) -> dict[str, Any]:
    if not given:
        raise RequestError(f"give at least one of {', '.join(OPERATORS)}", loc)
    return {operator: _operand(operator, each, (*loc, str(operator)[:100])) for operator, each in given.items()}


def _operand(operator: str, given: Any, loc: Location) -> Any:
    if operator == "$not" and isinstance(given, Mapping):
        return _condition(given, loc)
    if operator not in OPERATORS:
        raise RequestError(f"use {', '.join(OPERATORS)}, or $not with an object of them", loc)
    if operator == "$exists" and not isinstance(given, bool):
        raise RequestError("give true or false", loc)
    if operator in RANGES:
        bound = plain_value(given)
        if isinstance(bound, bool) or not isinstance(bound, (str, int, float)) or not _is_finite(bound):
            raise RequestError("give a number, a date such as 2026-12-31, or a string", loc)
    return _values(given, loc)


def _is_finite(bound: str | float) -> bool:
    return isinstance(bound, str) or abs(bound) <= math.nextafter(math.inf, 0)


def _values(given: Any, loc: Location) -> Any:
    is_list = isinstance(given, (list, tuple))
    values = [*map(plain_value, given if is_list else [given])]
    if not all(isinstance(each, (str, int, float)) for each in values):
        hint = '; for a missing value, give {"$exists": false}' if given is None else ""
        raise RequestError(NOT_A_VALUE + hint, loc)
    return values if is_list else values[0]
