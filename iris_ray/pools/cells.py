"""Reads a column's texts as lists, numbers and dates, as the other texts of that column suggest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.errors import RequestError

# Digits after a leading zero are a code, such as a postcode, and no number.
_WHOLE = r"[-+]?(0|[1-9]\d*)"
_LEAD = r"[-+]?[1-9]\d{0,2}"
_WITH_POINT = rf"^(({_WHOLE}|{_LEAD}(,\d{{3}})+)(\.\d+)?|[-+]?\.\d+|{_WHOLE}(\.\d+)?[eE][-+]\d{{1,3}})$"
_WITH_COMMA = rf"^(({_WHOLE}|{_LEAD}(\.\d{{3}})+)(,\d+)?|{_WHOLE},\d+[eE][-+]\d{{1,2}})$"
_LAKHS = r"[1-9]\d?(,\d\d)+,\d{3}"
_WITH_LAKHS = rf"{_WITH_POINT}|^[-+]?{_LAKHS}(\.\d+)?$"
_GAP = "[ \u00a0\u202f'’]"
_WITH_GAPS = rf"^{_LEAD}({_GAP}\d{{3}})+([.,]\d+)?$"
_AMOUNT = (
    rf"^(?P<sign>-?)(?P<before>[A-Z]{{0,2}}\p{{Sc}}|[A-Z]{{3}}{_GAP}|kr\.?|Rs\.?)?{_GAP}?0*"
    rf"(?P<number>-?\d(?:(?:[\d.,]|{_GAP})*\d)?){_GAP}?(?P<after>\p{{Sc}}|%|\pL{{1,4}}\.?)?$"
)
_CURRENCY = rf"^(([A-Z]{{0,2}}\p{{Sc}}|Rs\.?){_GAP}?|[A-Z]{{3}}{_GAP})|({_GAP}?\p{{Sc}}|{_GAP}[A-Z]{{3}})$"
_DATE = (
    r"^(?P<a>\d{4}|\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d?)"
    r"(?:[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?", "aug(?:ust)?"),
    *("sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_DAY_OF_MONTH = r"(\d\d?)(?:st|nd|rd|th)?"
DAY = 86_400

Test = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Reading:
    """Some texts as numbers. A few may have two readings, between which the column does not decide."""

    texts: pa.Array
    value_T: np.ndarray
    """NaN for a text that has no reading."""
    unclear_U: np.ndarray
    readings_U2: np.ndarray
    doubt: str
    has_decimal_comma: bool | None = None
    """None if the texts do not tell."""

    def where(self, test: Test) -> np.ndarray:
        """Raises RequestError if that depends on which of its two readings a text has."""
        passes_T, passes_U2 = test(self.value_T), test(self.readings_U2)
        self.refuse(self.unclear_U[passes_U2[:, 0] != passes_U2[:, 1]])
        passes_T[self.unclear_U] = passes_U2[:, 0]
        return passes_T

    def refuse(self, unclear: np.ndarray) -> None:
        for index in unclear:
            raise RequestError(f"the cell {self.texts[index].as_py()!r} {self.doubt}")

    @property
    def is_empty(self) -> bool:
        return not len(self.unclear_U) and bool(np.isnan(self.value_T).all())


def read_numbers(texts: pa.Array, upserted: slice = slice(0), known_T: np.ndarray | None = None) -> Reading:
    """Most numbers can be read in one way only, and they vote on the decimal mark of the others, such as 5.000.

    `known_T` marks the texts that can have no decimal comma: those that were given as numbers, and those in lakhs.
    """
    known_T = np.zeros(len(texts), bool) if known_T is None else known_T
    has_gaps_T = matches(texts, _WITH_GAPS)
    closed = pc.replace_with_mask(texts, has_gaps_T, pc.replace_substring_regex(texts.filter(has_gaps_T), _GAP, ""))
    point_T, comma_T = _parse_numbers(closed, _WITH_POINT, ".", ","), _parse_numbers(closed, _WITH_COMMA, ",", ".")
    point_T[known_T] = _parse_numbers(closed.filter(known_T), _WITH_LAKHS, ".", ",")
    vote_T = np.isnan(comma_T).astype(int) - np.isnan(point_T)
    # JSON's numbers say nothing of a table's.
    lead = np.delete(vote_T, upserted).sum() or vote_T.sum()
    first_T, second_T = (comma_T, point_T) if lead < 0 else (point_T, comma_T)
    number_T = np.where(np.isnan(first_T), second_T, first_T)
    # 1.125 is also how a number that was given as one is stored.
    is_plain_T, is_given_T = matches(closed, r"^-?\d+\.\d\d[1-9]$"), known_T.copy()
    is_given_T[upserted] |= is_plain_T[upserted]
    number_T[is_given_T] = point_T[is_given_T]
    unclear_U = np.flatnonzero((np.abs(point_T - comma_T) > 0) & ~is_given_T & (not lead))
    number_T[unclear_U[~is_plain_T[unclear_U]]] = np.nan
    doubt = (
        "may have a decimal mark or a thousands mark, and no other cell of its column tells which; "
        "give the filter's values as strings, or store the column without thousands marks"
    )
    readings_U2 = np.stack([point_T[unclear_U], comma_T[unclear_U]], axis=1)
    return Reading(texts, number_T, unclear_U, readings_U2, doubt, bool(lead < 0) if lead else None)


def in_lakhs(texts: pa.Array) -> np.ndarray:
    """Which texts could be a number with Indian grouping, such as 1,29,999."""
    return matches(texts, rf"^\D*{_LAKHS}(\.\d+)?\D*$")


def has_lakhs(texts: pa.Array) -> bool | None:
    """Whether those of a table's column are such numbers, or lists. None if its cells do not tell."""
    if not len(grouped := texts.filter(in_lakhs(texts))):
        return False
    digits = texts.filter(matches(texts, r"^\d+(,\d+)+$"))
    if not matches(digits, _WITH_LAKHS).all():  # Such as 10,20.
        return False
    if matches(grouped, r"^-|\.\d|₹|INR|Rs").any() or matches(digits, ",0").any():
        return True
    _, before_S, after_S = _steps(digits, in_lakhs(digits))
    # Sizes such as 92,98,104 rise gently.
    return False if ((before_S < after_S) & (after_S <= 5 * before_S)).all() else None


def in_ascii_digits(texts: pa.Array) -> pa.Array:
    """Only texts with full-width digits are normalised, as that would also make 52 of 5²."""
    is_wide_T = matches(texts, "[０-９]")
    return pc.replace_with_mask(texts, is_wide_T, pc.utf8_normalize(texts.filter(is_wide_T), "NFKC"))


def without_currencies(texts: pa.Array) -> pa.Array | None:
    """None if no text has one."""
    return pc.replace_substring_regex(texts, _CURRENCY, "") if matches(texts, _CURRENCY).any() else None


def is_amount(text: str) -> bool:
    return bool(matches(pa.array([text]), _AMOUNT)[0])


def read_amounts(numbers: Reading, upserted: slice, known_T: np.ndarray) -> Reading:
    """Also the numbers that have leading zeros, a currency or a unit. Raises RequestError if the units differ."""
    is_other_T = np.isnan(numbers.value_T)
    is_other_T[is_other_T] = matches(numbers.texts.filter(is_other_T), _AMOUNT)
    if not is_other_T.any():
        return numbers
    found = pc.extract_regex(written := numbers.texts.filter(is_other_T), _AMOUNT)
    units = pc.utf8_trim(pc.utf8_lower(_joined(found, "before", "after")), " .\u00a0\u202f")
    if len(distinct := [each for each in units.unique().to_pylist() if each]) > 1:
        first, second = (written[units.index(each).as_py()].as_py() for each in distinct[:2])
        raise RequestError(f"the cells {first!r} and {second!r} cannot be compared; store the column in one unit")
    bare = pc.replace_with_mask(numbers.texts, is_other_T, _joined(found, "sign", "number"))
    return read_numbers(bare, upserted, known_T)


def read_dates(texts: pa.Array) -> Reading:
    """As seconds since 1970. A time without a zone counts as UTC."""
    numeric = _without_month_names(texts)
    found = pc.extract_regex(numeric.take(date_D := np.flatnonzero(matches(numeric, _DATE))), _DATE)

    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(found.field(name), 1, "0").cast(pa.float64()).to_numpy()

    def has(name: str, text: str) -> np.ndarray:
        return mask(pc.equal(found.field(name), text))

    a_D, b_D, c_D, hour_D = map(number, ("a", "b", "c", "hour"))
    hour_D = np.where(has("half", ""), hour_D, hour_D % 12 + 12 * has("half", "PM"))
    zone_D = np.where(has("sign", "-"), -1, 1) * (60 * number("zone_hour") + number("zone_minute"))
    time_D = 60 * (60 * hour_D + number("minute") - zone_D) + number("second")
    day_first_D = np.fmin(_midnights(a_D, b_D, c_D), _midnights(c_D, b_D, a_D)) + time_D
    month_first_D = np.where(has("mark", "."), np.nan, _midnights(c_D, a_D, b_D)) + time_D
    lead = (np.isnan(month_first_D).astype(int) - np.isnan(day_first_D))[a_D < 100].sum()
    first_D, second_D = (month_first_D, day_first_D) if lead < 0 else (day_first_D, month_first_D)
    is_unclear_D = (np.abs(first_D - second_D) > 0) & (not lead)
    seconds_T = np.full(len(texts), np.nan)
    seconds_T[date_D] = np.where(is_unclear_D, np.nan, np.where(np.isnan(first_D), second_D, first_D))
    doubt = "may have its day or its month first, and no other cell of its column tells which; store it as 2026-12-31"
    return Reading(texts, seconds_T, date_D[is_unclear_D], np.stack([first_D, second_D], axis=1)[is_unclear_D], doubt)


def split_lists(texts: pa.Array, may_list_numbers: bool) -> tuple[pa.Array, np.ndarray]:
    """The parts of the texts that are lists, and the text that each came from."""
    listed = texts.take(owner_L := np.flatnonzero(matches(texts, "[,;|]")))
    if may_list_numbers:
        listed = pc.if_else(_are_number_lists(listed, texts), pc.replace_substring(listed, ",", "|"), listed)
    # Any other comma between digits separates nothing.
    for pattern, replacement in ((r"(^|\D),", r"\1|"), (r",(\D|$)", r"|\1"), (";", "|")):
        listed = pc.replace_substring_regex(listed, pattern, replacement)
    lists = pc.split_pattern(listed, "|")
    parts, owner_P = pc.utf8_trim_whitespace(lists.flatten()), owner_L[lists.value_parent_indices().to_numpy()]
    is_new_P = mask(pc.and_(pc.not_equal(parts, ""), pc.not_equal(parts, texts.take(owner_P))))
    return parts.filter(is_new_P), owner_P[is_new_P]


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(texts, pattern))


def mask(booleans: pa.Array) -> np.ndarray:
    return booleans.to_numpy(zero_copy_only=False, writable=True)


def _without_month_names(texts: pa.Array) -> pa.Array:
    """Makes 2026-3-1 of 1 March 2026, 01-Mar-2026 and Mar 1st, 2026."""
    is_named_T = matches(texts, rf"(?i)^({_DAY_OF_MONTH}[-. ]+)?({'|'.join(_MONTHS)})[-.,/ ]+\d")
    if not len(named := texts.filter(is_named_T)):
        return texts
    for number, month in enumerate(_MONTHS, 1):
        for start in rf"{_DAY_OF_MONTH}[-. ]+{month}", rf"{month}[-. ]+{_DAY_OF_MONTH}":
            named = pc.replace_substring_regex(named, rf"(?i)^{start}[-., ]+(\d{{4}}),?", rf"\2-{number}-\1")
    return pc.replace_with_mask(texts, is_named_T, named)


def _are_number_lists(texts: pa.Array, column: pa.Array) -> np.ndarray:
    """40,41,42 is one. Beside it so is a cell whose numbers the column has elsewhere, and 44,46. 38,5 is not."""
    is_digits_T = matches(texts, r"^\d+(,\d+)+$")
    if not (is_long_T := is_digits_T & ~matches(texts, _WITH_POINT) & matches(texts, ",.*,")).any():
        return is_long_T
    known = pa.concat_arrays([column, pc.split_pattern(texts.filter(is_long_T), ",").flatten()])
    lists = pc.split_pattern(texts, ",")
    is_member_P = mask(pc.is_in(lists.flatten(), known)) | matches(lists.flatten(), r"^[1-9]\d\d$")
    is_digits_T[lists.value_parent_indices().to_numpy()[~is_member_P]] = False
    return is_digits_T | _are_size_pairs(texts, is_long_T)


def _are_size_pairs(texts: pa.Array, is_long_T: np.ndarray) -> np.ndarray:
    """Sizes rise in small steps. A column that has 59,20 holds prices, and 1,299,99 is no evidence of sizes."""
    is_pair_T = matches(texts, r"^\d+,\d{2,}$")
    cell_S, before_S, after_S = _steps(texts, is_run_T := is_pair_T | is_long_T)
    falls_S, leaps_S = after_S <= before_S, after_S > 1.5 * before_S
    is_run_T[cell_S[falls_S | leaps_S]] = False
    has_sizes = (is_run_T & is_long_T).any() and not is_pair_T[cell_S[falls_S]].any()
    return is_run_T & is_pair_T & has_sizes


def _steps(texts: pa.Array, is_list_T: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each comma in these lists of whole numbers: its text, the number before it, and the number after it."""
    lists = pc.split_pattern(texts.take(cell_L := np.flatnonzero(is_list_T)), ",")
    number_P, cell_P = lists.flatten().cast(pa.float64()).to_numpy(), cell_L[lists.value_parent_indices().to_numpy()]
    place_S = np.flatnonzero(np.diff(cell_P) == 0)
    return cell_P[place_S], number_P[place_S], number_P[place_S + 1]


def _parse_numbers(texts: pa.Array, pattern: str, decimal_mark: str, thousands_mark: str) -> np.ndarray:
    number_T, is_number_T = np.full(len(texts), np.nan), matches(texts, pattern)
    plain = pc.replace_substring(pc.replace_substring(texts.filter(is_number_T), thousands_mark, ""), decimal_mark, ".")
    number_T[is_number_T] = pc.utf8_ltrim(plain, "+").cast(pa.float64()).to_numpy()
    return number_T


def _joined(found: pa.StructArray, first: str, second: str) -> pa.Array:
    return pc.binary_join_element_wise(found.field(first), found.field(second), pa.scalar("", pa.large_string()))


def _midnights(year_D: np.ndarray, month_D: np.ndarray, day_D: np.ndarray) -> np.ndarray:
    """NaN where there is no such day."""
    months_D = (12 * (year_D - 1970) + month_D - 1).astype(np.int64).astype("datetime64[M]")
    first_D, next_D = (each.astype("datetime64[D]").astype(np.int64) for each in (months_D, months_D + 1))
    is_day_D = (year_D >= 1000) & (month_D >= 1) & (month_D <= 12) & (day_D >= 1) & (day_D <= next_D - first_D)
    return np.where(is_day_D, DAY * (first_D + day_D - 1), np.nan)
