"""`iris-ray pool`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from iris_ray.cli.console import progress_reporter, worker_group
from iris_ray.cli.options import MAX_BAD_SHARE, Address, CpuWorkers, Json, MaxBadShare, Model, Precision, given
from iris_ray.progress import ProgressReporter

if TYPE_CHECKING:
    from iris_ray.pipelines.pool_build import BuildPreview, BuildResult
    from iris_ray.pipelines.pool_encoding import PoolItemEncoder
    from iris_ray.pools.changes import UndoResult
    from iris_ray.pools.folder import PoolFolder
    from iris_ray.pools.inspection import PoolReport
    from iris_ray.runtime.workers import WorkerGroup

_MAX_LISTED = 5

commands = typer.Typer(help="Build and look after stored pools.", rich_markup_mode=None, no_args_is_help=False)

Store = Annotated[
    str | None, typer.Option(help="A folder or a URI such as s3://bucket/iris. Your data folder by default.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Ray Data actors. Without this and --address, all runs in one process.")
]


@commands.command()
def build(
    name: str,
    source: Annotated[
        str, typer.Argument(help="A folder of pictures, a table with id, image and text, or records: a path or a URI.")
    ],
    model: Model = None,
    precision: Precision = None,
    store: Store = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="The column of id, image, text or description.")
    ] = None,
    meta: Annotated[list[str] | None, typer.Option(help="A column to filter on. All the others by default.")] = None,
    add: Annotated[bool, typer.Option("--add", help="Keep earlier builds' items that SOURCE lacks.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")] = False,
    max_removed_share: Annotated[
        float, typer.Option(min=0, max=1, help="Change nothing if more than this share of the items would go.")
    ] = 0.2,
    max_bad_share: MaxBadShare = MAX_BAD_SHARE,
    workers: Workers = None,
    cpu_workers: CpuWorkers = None,
    address: Address = None,
    json: Json = False,
) -> None:
    """Create a pool, or bring it up to date. Only what changed is encoded, and the same command resumes."""
    from iris_ray.datasets.item_sources import open_source
    from iris_ray.pipelines import pool_build
    from iris_ray.storage.uri import locate

    items = open_source(path := locate(source), column or (), meta)
    options = pool_build.BuildOptions(add, max_bad_share, max_removed_share)
    values = given(model=model, precision=precision, store=store)
    with _encoding_context(name, values, workers, cpu_workers, address) as (worker, group, reporter):
        reporter.log(items.about)
        run = pool_build.preview if dry_run else pool_build.build
        result = run(worker, items, path, group, options, reporter)
    if isinstance(result, pool_build.BuildPreview):
        _show_preview(result, json)
    else:
        _show_build(result, json)


@commands.command()
def undo(name: str, store: Store = None, json: Json = False) -> None:
    """Take back the last build that changed a pool. Items that were upserted or deleted since stay as they are."""
    from iris_ray.pools import changes

    _show_undo(changes.undo(_pool_folder(name, store)), json)


@commands.command()
def rebuild(
    name: str,
    model: Model = None,
    precision: Precision = None,
    store: Store = None,
    workers: Workers = None,
    cpu_workers: CpuWorkers = None,
    address: Address = None,
    json: Json = False,
) -> None:
    """Encode a pool's own pictures for a new model, or again after damage. A running server is not disturbed."""
    from iris_ray.pipelines import pool_build

    values = given(model=model, precision=precision, store=store)
    with _encoding_context(name, values, workers, cpu_workers, address) as (worker, group, reporter):
        result = pool_build.rebuild(worker, group, reporter)
    _show_build(result, json)


@commands.command("list")
def list_pools(store: Store = None, json: Json = False) -> None:
    """List the pools of a store."""
    from iris_ray.pools.manager import PoolManager
    from iris_ray.protocol.pools import PoolList
    from iris_ray.protocol.settings import Settings

    pools = PoolManager(Settings.checked(**given(store=store))).describe()
    lines = (f"{each.name}: {each.error or f'{each.items:,} items'}; {', '.join(each.models)}" for each in pools)
    print(PoolList(pools=pools).model_dump_json() if json else "\n".join(lines) or "The store has no pools.")


@commands.command()
def inspect(name: str, store: Store = None, json: Json = False) -> None:
    """Show a pool's columns, its first items, its vectors by model, and what is lost or damaged."""
    from iris_ray.pools.inspection import inspect_pool

    _show_pool(inspect_pool(_pool_folder(name, store), _MAX_LISTED), json)


@commands.command()
def compact(
    name: str,
    store: Store = None,
    drop_model: Annotated[
        list[str] | None, typer.Option(help="Remove a model's vectors, by name or fingerprint.")
    ] = None,
    grace_hours: Annotated[
        float, typer.Option(min=0, max=100_000, help="Spare files that were in use this recently, and running builds.")
    ] = 24,
) -> None:
    """Merge a pool's files, and remove the pictures and vectors that no item uses."""
    from iris_ray.pools import compaction
    from iris_ray.pools.inspection import stored_size

    pool = _pool_folder(name, store)
    before = stored_size(pool)
    is_trimmed = compaction.compact(pool, 3600 * grace_hours, drop_model or ())
    print(f"{name}: {before} → {stored_size(pool)}")
    if not is_trimmed:
        print("Unused pictures and vectors stay, as a build or an upsert is running, or was killed a short while ago.")


@commands.command()
def delete(name: str, store: Store = None) -> None:
    """Remove a pool with its pictures and vectors."""
    from iris_ray.pools import compaction

    compaction.delete(_pool_folder(name, store))
    print(f"Deleted {name}.")


def _pool_folder(name: str, store: str | None) -> PoolFolder:
    from iris_ray.pools.folder import PoolFolder
    from iris_ray.protocol.settings import Settings

    return PoolFolder.in_store(Settings.checked(**given(store=store)), name)


@contextmanager
def _encoding_context(
    name: str, values: dict[str, Any], workers: int | None, cpu_workers: int | None, address: str | None
) -> Iterator[tuple[PoolItemEncoder, WorkerGroup | None, ProgressReporter]]:
    from iris_ray.models.source import find_model
    from iris_ray.pipelines.pool_encoding import PoolItemEncoder
    from iris_ray.protocol.settings import Settings
    from iris_ray.runtime.shared import check_shared
    from iris_ray.runtime.workers import for_workers
    from iris_ray.storage.files import absolute

    settings = Settings.checked(**values)
    # A bad name or store gets its line before a cluster starts, as does a bad model.
    _pool_folder(name, settings.store)
    crop_margin = find_model(settings.model).spec.crop_margin
    store = absolute(settings.store or settings.pool_store)
    with worker_group(workers, cpu_workers, address, settings.device) as group, progress_reporter() as reporter:
        if group:
            check_shared(store)
        yield PoolItemEncoder(name, for_workers(settings, store, group), crop_margin), group, reporter


def _show_build(result: BuildResult, as_json: bool) -> None:
    line = (
        f"{result.name}: {result.items:,} items; {result.added:,} added, {result.changed:,} changed, "
        f"{result.removed:,} removed, {len(result.skipped):,} skipped; {result.encoded:,} encoded"
    )
    print(json.dumps(asdict(result)) if as_json else line)


def _show_preview(preview: BuildPreview, as_json: bool) -> None:
    changes = preview.changes
    ids = {"added": changes.added, "changed": changes.changed, "removed": changes.removed}
    if as_json:
        facts = {"name": preview.name, "items": preview.items, **{verb: len(each) for verb, each in ids.items()}}
        print(json.dumps({**facts, "skipped": preview.skipped, "ids": ids, "refused": preview.objection}))
        return
    print(f"{preview.name} would have {preview.items:,} items. Nothing was changed.")
    for verb, each in ids.items():
        print(f"{len(each):,} {verb}{': ' * bool(each)}{_first_few(each)}")
    print(f"{len(preview.skipped):,} skipped")
    if preview.objection:
        print(f"The build would be refused, as {preview.objection}.")


def _show_undo(result: UndoResult, as_json: bool) -> None:
    line = f"{result.name}: {result.items:,} items; {result.restored:,} restored, {result.removed:,} removed"
    line += f", {result.left:,} left as they were upserted or deleted since" if result.left else ""
    print(json.dumps(asdict(result)) if as_json else line)


def _first_few(ids: list[str]) -> str:
    return ", ".join(map(repr, ids[:_MAX_LISTED])) + ", …" * (len(ids) > _MAX_LISTED)


def _show_pool(report: PoolReport, as_json: bool) -> None:
    facts = asdict(report)
    if as_json:
        print(json.dumps(facts))
        return
    tables = {"vectors": facts.pop("vectors"), "first items": facts.pop("first_items")}
    if ids := facts.pop("missing_pictures"):
        facts["missing pictures"] = f"of {len(ids):,} items ({_first_few(ids)}); build or upsert them again"
    for name, value in facts.items():
        print(f"{name}: {', '.join(value) if isinstance(value, list) else value}")
    for title, rows in tables.items():
        print(f"{title}:", *(f"  {json.dumps(row, ensure_ascii=False)}" for row in rows), sep="\n")
