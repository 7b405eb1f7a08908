"""The errors a user can cause. Each message is one line that names the cause."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError

Location = tuple[str | int, ...]
NEEDS_FULL_INSTALL = "Anything but the client needs the full package: pip install path/to/iris-ray"


class IrisError(Exception):
    """Base of every error that Iris Ray raises on purpose."""


class RequestError(IrisError):
    """A request that cannot be answered as sent. `loc` is the path to the field at fault."""

    def __init__(self, message: str, loc: Sequence[str | int] = (), status: int = 422) -> None:
        super().__init__(message)
        self.message = message
        self.loc: Location = tuple(loc)
        self.status = status

    def at(self, *loc: str | int) -> "RequestError":
        return RequestError(self.message, loc, self.status)

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.loc))}: {self.message}" if self.loc else self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.loc, self.status)


class MissingPicturesError(IrisError):
    """Pictures came as digests alone, and their files are needed."""

    def __init__(self, digests: Iterable[bytes]) -> None:
        super().__init__(sorted(set(digests)))
        self.digests: list[bytes] = self.args[0]

    def __str__(self) -> str:
        return f"{len(self.digests):,} of the pictures that came as digests are not known here; send their files"


class ModelError(IrisError):
    """A model that cannot be found, is damaged, or does not fit its backbone."""


class StoreError(IrisError):
    """A store that cannot be opened, read or written."""


def invalid_field(error: "ValidationError", *parent: str | int) -> RequestError:
    """The first field that pydantic refused, under `parent`. As a string it is one line: the path and the cause."""
    first = error.errors()[0]
    return RequestError(first["msg"].removeprefix("Value error, "), (*parent, *first["loc"]))


@contextmanager
def at(*loc: str | int) -> Iterator[None]:
    """Names the field at fault in a RequestError that the block raises."""
    try:
        yield
    except RequestError as error:
        raise error.at(*loc) from None
