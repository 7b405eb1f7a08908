"""Options that several commands take."""

from enum import StrEnum
from typing import Annotated, Any

import typer

Effort = StrEnum("Effort", ["low", "high", "auto"])
Encoder = StrEnum("Encoder", ["independent", "conditioned", "cascade", "joint"])

Model = Annotated[
    str | None, typer.Option(help="A checkpoint or backbone (folder or hub id), or random:NAME. iris-small by default.")
]
Precision = Annotated[
    str | None,
    typer.Option(
        metavar="auto|fp32|bf16|int8",
        help="auto is the fastest that this device runs at the same quality.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Address = Annotated[str | None, typer.Option(help="Run on this Ray cluster; in a Ray job, say auto.")]
MaxBadShare = Annotated[float, typer.Option(min=0, max=1, help="Fail if more of a file's rows than this are bad.")]
MAX_BAD_SHARE = 0.05


def given(**values: Any) -> dict[str, Any]:
    """The options that the user gave, with a choice as its plain string."""
    return {
        name: each.value if isinstance(each, StrEnum) else each for name, each in values.items() if each is not None
    }
