"""A file of tasks on pages, such as the held-out `tasks.yaml` beside this one."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from iris_ray.bench.pages.packages import Package, unpacked
from iris_ray.datasets.tasks.task import WrittenTask
from iris_ray.errors import IrisError, invalid_field
from iris_ray.storage.yaml_files import read_yaml

HELD_OUT = Path(__file__).with_name("tasks.yaml")


class Site(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    package: Package | None = None
    root: str = "."
    """The folder that is served: within the package, or else from the task file."""
    pages: dict[str, list[WrittenTask]] = Field(min_length=1)


class _TaskFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    sites: list[Site] = Field(min_length=1)


@dataclass(frozen=True)
class TaskPage:
    name: str
    root: Path
    path: str
    tasks: list[WrittenTask]


def read_sites(file: Path) -> list[Site]:
    try:
        return _TaskFile.model_validate(read_yaml(file, as_text=True)).sites
    except ValidationError as error:
        raise IrisError(f"{file}: {invalid_field(error)}") from None


def load_pages(file: Path) -> list[TaskPage]:
    """Fetches the packages that are not in the cache."""
    pages = []
    for site in read_sites(file):
        root = ((unpacked(site.package) if site.package else file.parent) / site.root).resolve()
        for path, tasks in site.pages.items():
            if not (root / path).is_file():
                raise IrisError(f"{file}: there is no page {root / path}")
            pages.append(TaskPage(f"{site.package or site.root}/{path}", root, path, tasks))
    return pages
