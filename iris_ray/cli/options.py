"""Options that several commands take."""

import re
from enum import StrEnum
from pathlib import Path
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
CpuWorkers = Annotated[
    int | None, typer.Option(min=1, help="Ray actors that decode pictures for the workers. By default, as needed.")
]
MaxBadShare = Annotated[float, typer.Option(min=0, max=1, help="Fail if more of a file's rows than this are bad.")]
MAX_BAD_SHARE = 0.05


def not_a_uri(path: Path | None) -> Path | None:
    """As a path, s3://bucket/name would quietly become a local folder called `s3:`."""
    if path and re.match(r"[A-Za-z]\w+:/", path.as_posix()):
        raise typer.BadParameter("give a path on this machine, not a URI")
    return path


def given(**values: Any) -> dict[str, Any]:
    """The options that the user gave, with a choice as its plain string."""
    return {
        name: each.value if isinstance(each, StrEnum) else each for name, each in values.items() if each is not None
    }
