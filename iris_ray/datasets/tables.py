"""A user's table, in any of the formats of `table_files`. Columns are found by their usual names."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from iris_ray.datasets import workbooks
from iris_ray.datasets.cells import Value
from iris_ray.datasets.table_files import ColumnRoles, TableFile, column_key, open_table_file
from iris_ray.errors import IrisError, RequestError
from iris_ray.media.pixels import SUFFIXES
from iris_ray.protocol.records import Row
from iris_ray.storage.uri import AnyPath, locate

_TEXT_ROLES = ("text", "name")
_PICTURE_ROLES = ("image", "photo")
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_PICTURE_WORDS = ("image", "photo", "picture", "img")
PICTURE_COLUMNS = (
    *(word + ending for word in _PICTURE_WORDS for ending in ("", "_path", "_file", "_filename")),
    *("file", "filename", "path", "file_path"),
)
CATALOGUE_ROLES = {
    "id": ("id", "sku", "product_id", "item_id"),
    "name": ("name", "title", "text", "product_name", "item_name", "product", "label"),
    "image": PICTURE_COLUMNS,
}
_SAMPLE_ROWS = 20
_SUFFIX = "|".join(map(re.escape, SUFFIXES))
_ENDS_AS_PICTURE = re.compile(rf"({_SUFFIX})([?#]\S*)?$", re.IGNORECASE)
_BETWEEN_PATHS = re.compile(rf"({_SUFFIX})\s*[|;,\n]\s*", re.IGNORECASE)
_PICTURE_WORD = re.compile("image|photo(?!grapher)|picture|img|thumb")
_ITEMS_PICTURE = re.compile(
    r"(additional|main|primary|product|item)?(image|photo|picture|img|thumb|thumbnail)s?\d*"
    r"((url|link|src|path|file|filename)s?\d*)?"
)


@dataclass(frozen=True)
class UserTable:
    file: AnyPath
    columns: dict[str, str]
    """The roles that were found, each with its column's name."""
    source: TableFile
    keeps_lists: bool = False
    note: str = ""

    @property
    def header(self) -> list[str]:
        return list(self.source.columns)

    @property
    def about(self) -> str:
        """How it is read, for the user to check."""
        listed = ", ".join(f"{role.partition(' ')[0]}={name}" for role, name in self.columns.items())
        notes = self.source.notes(list(self.columns.values()))
        return "\n".join([f"Columns of {self.file.name}: {listed}", *notes]) + self.note

    def rows(self) -> Iterator[Row]:
        """Each row's fields are its cells by role, as trimmed text or a picture's bytes. Empty rows are left out."""
        for row in self.source.rows(list(self.columns.values())):
            if row.fields is None or row.error:
                yield Row(self.file, row.line, None, row.error)
            elif any(row.fields.values()):
                try:
                    cells = {role: self._cell(role, name, row.fields) for role, name in self.columns.items()}
                except RequestError as error:
                    yield Row(self.file, row.line, None, error.message)
                else:
                    yield Row(self.file, row.line, cells)

    def _cell(self, role: str, name: str, cells: Mapping[str, list[Value]]) -> Value | list[Value]:
        if not (values := cells.get(name, [])) and not role.startswith("meta "):
            for member, held in cells.items():
                if held and member.startswith(f"{name}.") and self.source.columns.get(member) != member:
                    raise RequestError(f"{name!r} is an object here, with {member!r}, and a plain value in other rows")
        if role in _TEXT_ROLES:
            values = [_as_typed(each) if isinstance(each, str) else each for each in values]
        if len(values) > 1:
            if self.keeps_lists and role != "id":
                return values
            if role in _TEXT_ROLES and len(texts := [each for each in values if isinstance(each, str)]) == len(values):
                return " ".join(texts)
            raise RequestError(f"the {role} is in {len(values)} cells or values that differ; give one")
        if role == "id" and values and isinstance(values[0], str) and _ROUNDED_ID.fullmatch(values[0]):
            raise RequestError(f"the id {values[0]} was saved as a number and has lost digits; save the ids as text")
        return values[0] if values else ""

    def require(self, *roles: str) -> None:
        """Raises unless one of these roles has a column."""
        if not self.columns.keys() & set(roles):
            raise IrisError(
                f"{self.file} has no {' or '.join(roles)} column among {_listed(self.header)}; "
                f"name one with --column {roles[0]}=NAME"
            )

    def path(self, cell: str) -> AnyPath:
        """The file that a cell names, from the table's folder."""
        if is_url(cell):
            raise RequestError(f"{cell} is a URL; download the picture and give its path")
        return self.file.parent / cell.replace("\\", "/")


def is_url(cell: Value) -> bool:
    return isinstance(cell, str) and bool(re.match(r"[a-z][a-z0-9+.-]+://", cell, re.IGNORECASE))


def named_columns(pairs: Sequence[str], roles: Sequence[str]) -> dict[str, str]:
    named = {}
    for role, equals, name in (pair.partition("=") for pair in pairs):
        if not equals or role.strip() not in roles:
            raise IrisError(f"--column takes ROLE=NAME, and the roles are {', '.join(roles)}; not {role!r}")
        named[role.strip()] = name.strip()
    return named


def open_table(
    file: AnyPath,
    roles: Mapping[str, Sequence[str]],
    named: Mapping[str, str],
    key: str = "id",
    spare: Sequence[str] = (),
) -> UserTable:
    """`roles` gives each role's usual column names. `named` overrides them, and its "" means no column.

    A sheet, or a JSON file's outer object, is the table if it has the named columns, the `key` role, and another role
    or one of the `spare` names.
    """
    file = locate(file)
    wanted = {
        role: {column_key(name) for name in ([named[role]] if role in named else usual) if name}
        for role, usual in roles.items()
    }
    others = set(map(column_key, spare)).union(*(names for role, names in wanted.items() if role != key))
    required = [others, *(names for role, names in wanted.items() if role == key or named.get(role))]
    source = open_table_file(file, ColumnRoles(wanted, required))
    taken = {column_key(name) for role, name in named.items() if role in roles}
    columns = {}
    for role, names in wanted.items():
        found = _columns_named(
            source, names if role in named else names - taken, role not in _PICTURE_ROLES or role in named
        )
        if named.get(role) in found:
            found = [named[role]]
        if len(found) > 1:
            raise IrisError(f"{file}: the {role} could be in {_listed(found)}; choose with --column {role}=NAME")
        if found:
            columns[role] = found[0]
        elif named.get(role):
            raise IrisError(f"{file} has no column {named[role]!r}, only {_listed(list(source.columns))}")
    return UserTable(file, columns, source)


def _columns_named(source: TableFile, names: set[str], or_members: bool) -> list[str]:
    """Fields first, then nested ones such as `product.id`, then the members of an object that has the name."""
    fitting = [name for name in source.columns if column_key(name) in names]
    members = [name for name, field in source.columns.items() if or_members and column_key(field) in names]
    return [name for name in fitting if source.columns[name] == name] or fitting or members


def _as_typed(text: str) -> str:
    """A web page's no-break spaces and a Mac's separate accents look the same, and would give other tokens."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + ", …" * (len(names) > 12)


@dataclass(frozen=True)
class PictureColumns:
    taken: list[str]
    """In the table's order, but with the additional ones last."""
    note: str
    """What the user should know of the pictures that are not taken."""


def split_paths(cell: str) -> list[str]:
    return list(filter(None, _BETWEEN_PATHS.sub("\\1\0", cell).split("\0")))


def find_picture_columns(table: UserTable, role: str, known: Sequence[str]) -> PictureColumns:
    """Takes others only if the `known` ones hold nothing. Raises if the table's only pictures are out of reach."""
    samples = _samples(
        table, [name for name in table.header if name in known or name not in table.columns.values()], known
    )
    others = {name: values for name, values in samples.items() if name not in known and _may_be_pictures(name, values)}
    taken: list[str] = []
    if not any(samples[name] for name in known):
        fitting = [name for name, values in others.items() if _are_the_items(name, values)]
        fitting.sort(key=lambda name: column_key(name).startswith("additional"))
        local = [name for name in fitting if 2 * sum(map(is_url, others[name])) < len(others[name])]
        taken = [name for name in local if "thumb" not in column_key(name)] or local
        without = f"or give --column {role}= to do without pictures"
        if fitting and not taken:
            cause = f"the pictures in {fitting[0]!r} are URLs, which are never opened"
            raise IrisError(f"{table.file}: {cause}; download them and give their paths, {without}")
    left = ", ".join(name for name in others if name not in taken)
    note = f"\nNot read as pictures: {left}. To choose one, give --column {role}=NAME." if left else ""
    if table.file.suffix.lower() in workbooks.SUFFIXES and workbooks.holds_pictures(table.file):
        note += "\nThe pictures inside the workbook are not read. Save them as files, and give their paths in a column."
    return PictureColumns(taken, note)


def with_picture_column(table: UserTable, role: str) -> UserTable:
    """For a table that has one picture to a row."""
    found = find_picture_columns(table, role, [table.columns[role]] if role in table.columns else [])
    return replace(table, columns=table.columns | ({role: found.taken[0]} if found.taken else {}), note=found.note)


def _samples(table: UserTable, names: list[str], known: Sequence[str]) -> dict[str, list[Value]]:
    """Each column's first values. Until the known ones have any, one that starts empty is followed to the end."""
    samples: dict[str, list[Value]] = {name: [] for name in names}
    for number, row in enumerate(table.source.rows(names) if names else ()):
        for name, values in (row.fields or {}).items():
            if name in samples and len(samples[name]) < _SAMPLE_ROWS:
                samples[name] += (each[:0] if isinstance(each, bytes) else each for each in values)
        if number >= _SAMPLE_ROWS and (all(samples.values()) or any(samples[name] for name in known)):
            break
    return samples


def _may_be_pictures(name: str, values: list[Value]) -> bool:
    """Enough for a note, and no more: a brand's logo or a size chart passes too."""
    if _PICTURE_WORD.search(column_key(name)):
        return any(map(_fits, values))
    return 2 * sum(isinstance(each, str) and bool(_ENDS_AS_PICTURE.search(each)) for each in values) > len(values)


def _are_the_items(name: str, values: list[Value]) -> bool:
    """Placeholders such as "n/a" may stand among them."""
    return bool(_ITEMS_PICTURE.fullmatch(column_key(name))) and 2 * sum(map(_fits, values)) > len(values)


def _fits(value: Value) -> bool:
    """A URL need not end as a file does."""
    return isinstance(value, bytes) or is_url(value) or bool(_ENDS_AS_PICTURE.search(value))
