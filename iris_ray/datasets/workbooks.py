"""Reads an Excel workbook's sheets a row at a time, as text."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any

import numpy as np

from iris_ray.datasets.cells import as_text
from iris_ray.errors import IrisError
from iris_ray.storage.uri import AnyPath

SUFFIXES = (".xlsx", ".xlsm")
MAX_BYTES = 2**30
_MAX_PACKING = 200
_SMALL_BYTES = 2**23
_MAX_ROWS = 2**20
_SPARE_CELLS = 2**22
_EXACT_BELOW = 10**15

# These are about styles and extensions that would be lost if the workbook were saved again.
warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")


class CellError(str):
    """What a formula that failed shows, such as #N/A."""


def sheet_names(file: AnyPath) -> list[str]:
    """Those that are not hidden."""
    with _reading(file), _open(file) as workbook:
        return [sheet.title for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def holds_pictures(file: AnyPath) -> bool:
    with _reading(file), file.open("rb") as stream, zipfile.ZipFile(stream) as archive:
        return any(name.startswith("xl/media/") for name in archive.namelist())


def read_sheet(file: AnyPath, name: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its number. A formula gives the result that was saved with it."""
    from openpyxl.cell.read_only import EMPTY_CELL

    with _reading(file), ExitStack() as stack:
        cells_left = _unpacked_bytes(file) + _SPARE_CELLS
        formulas, formulas_read = None, 0
        for number, row in enumerate(_rows(stack.enter_context(_open(file)), name), 1):
            if (cells_left := cells_left - len(row)) < 0 or number > _MAX_ROWS:
                raise IrisError(f"{file}: the sheet {name!r} is spread over too many empty cells; save it as CSV")
            texts = ["" if cell is EMPTY_CELL else _text(cell) for cell in row]
            if blanks := [
                cell for cell in row if cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"
            ]:
                formulas = formulas or _rows(stack.enter_context(_open(file, results=False)), name)
                written, formulas_read = next(islice(formulas, number - formulas_read - 1, None)), number
                for cell in (each for each in blanks if written[each.column - 1].data_type == "f"):
                    cause = "holds a formula without its result; open the workbook in a spreadsheet and save it"
                    raise IrisError(f"{file}: {name}!{cell.coordinate} {cause}")
            if any(texts):
                yield number, texts


def _rows(workbook: Any, name: str) -> Iterator[tuple[Any, ...]]:
    (sheet := workbook[name]).reset_dimensions()  # Some programs state them wrongly.
    return sheet.iter_rows()


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e" and value:
        return CellError(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if type(value) not in (int, float):
        return as_text(value)
    if abs(value) >= _EXACT_BELOW:  # Excel keeps 15 digits of a number, and turns the others to zeros.
        return np.format_float_scientific(value, trim="-")
    text = as_text(float(f"{value:.15g}"))
    is_padded = text.isdigit() and re.fullmatch("0+", cell.number_format)
    return text.zfill(len(cell.number_format)) if is_padded else text


def _unpacked_bytes(file: AnyPath) -> int:
    """`zipfile` gives no more of a member than is stated."""
    with file.open("rb") as stream, zipfile.ZipFile(stream) as archive:
        size, packed = sum(each.file_size for each in archive.infolist()), stream.seek(0, 2)
    if size > min(MAX_BYTES, max(_SMALL_BYTES, _MAX_PACKING * packed)):
        limit = f"{MAX_BYTES:,} bytes, or {_MAX_PACKING} times its packed size"
        raise IrisError(f"{file} unpacks to more than {limit}; save it as CSV")
    return size


@contextmanager
def _open(file: AnyPath, results: bool = True) -> Iterator[Any]:
    from openpyxl import load_workbook

    _unpacked_bytes(file)
    with (
        file.open("rb") as stream,
        closing(load_workbook(stream, read_only=True, data_only=results, keep_links=False)) as workbook,
    ):
        yield workbook


@contextmanager
def _reading(file: AnyPath) -> Iterator[None]:
    try:
        yield
    except IrisError:
        raise
    except zipfile.BadZipFile:
        raise IrisError(f"{file} is damaged, has a password, or is not an Excel workbook") from None
    except Exception as error:  # openpyxl has no exception of its own for a damaged part.
        raise IrisError(f"{file} cannot be read: {getattr(error, 'strerror', None) or error}") from None
