"""What a benchmark returns: tables of measured figures, and the machine they were measured on."""

import os
import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, Any]]
    """Column name to value. Every row has the same columns."""
    note: str = ""


@dataclass(frozen=True)
class Report:
    name: str
    model: str
    tables: list[Table]
    passed: bool = True
    """False when a correctness check failed. A missed speed target is a figure, not a failure."""
    machine: dict[str, Any] = field(default_factory=lambda: describe_machine())


def describe_machine() -> dict[str, Any]:
    import torch

    return {
        "cpu": f"{os.cpu_count()} × {platform.machine()} ({torch.backends.cpu.get_cpu_capability()})",
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "python": platform.python_version(),
        "torch": torch.__version__,
        "transformers": version("transformers"),
    }
