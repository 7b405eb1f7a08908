"""JSON as users write it: an integer keeps all its digits, and no key silently replaces another."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import orjson

_INT64 = range(-(2**63), 2**64)


def loads(data: bytes, *, nan_is_null: bool = False) -> Any:
    """Raises ValueError. pandas and Python's own `json` write an empty number as NaN, which is not JSON."""
    import jiter  # The client only writes JSON, and is installed without it.

    value = jiter.from_json(data, allow_inf_nan=nan_is_null, catch_duplicate_keys=True, cache_mode="keys")
    _refuse_infinity([value])
    return _without_nan(value) if nan_is_null and b"NaN" in data else value


def dumps(value: Any, option: int = 0) -> bytes:
    """As `orjson.dumps`, for a Decimal and integers of any length too."""
    try:
        return orjson.dumps(value, _as_float, option)
    except TypeError as error:
        if "64-bit" not in str(error):
            raise
        return orjson.dumps(_with_long_integers(value), _as_float, option)


def _as_float(value: Any) -> float:
    if not isinstance(value, Decimal):
        raise TypeError
    return float(value)


def _refuse_infinity(values: Iterable[Any]) -> None:
    """jiter reads 1e400 as infinity, which would be written as null."""
    for value in values:
        if (kind := type(value)) is dict:
            _refuse_infinity(value.values())
        elif kind is list:
            _refuse_infinity(value)
        elif kind is float and math.isinf(value):
            raise ValueError("a number is infinite, or too large for a float")


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_nan, value))
    return None if isinstance(value, float) and math.isnan(value) else value


def _with_long_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_long_integers(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_with_long_integers, value))
    return orjson.Fragment(str(value)) if type(value) is int and value not in _INT64 else value
