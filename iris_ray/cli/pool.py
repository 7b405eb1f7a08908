"""`iris-ray pool`."""

from pathlib import Path
from typing import Annotated

import typer

from iris_ray.cli.options import MAX_BAD_SHARE, Address, Json, MaxBadShare, Model, Precision, given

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
    source: Annotated[Path, typer.Argument(help="A folder of pictures, a table with id, image and text, or records.")],
    model: Model = None,
    precision: Precision = None,
    store: Store = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="The column of id, image or text.")
    ] = None,
    meta: Annotated[list[str] | None, typer.Option(help="A column to filter on. All the others by default.")] = None,
    add: Annotated[bool, typer.Option("--add", help="Keep earlier builds' items that SOURCE lacks.")] = False,
    max_bad_share: MaxBadShare = MAX_BAD_SHARE,
    workers: Workers = None,
    address: Address = None,
    json: Json = False,
) -> None:
    """Create a pool, or bring it up to date. Only what changed is encoded, and the same command resumes."""
    from iris_ray.cli import pool_run
    from iris_ray.data import pool_build
    from iris_ray.data.item_sources import open_source

    items = open_source(source, column or (), meta)
    with pool_run.working(name, given(model=model, precision=precision, store=store), workers, address) as (
        station,
        pool,
        voice,
    ):
        voice.say(items.about)
        built = pool_build.build(station, items, source, pool, add, max_bad_share, voice)
    pool_run.show_built(built, json)


@commands.command()
def rebuild(
    name: str,
    model: Model = None,
    precision: Precision = None,
    store: Store = None,
    workers: Workers = None,
    address: Address = None,
    json: Json = False,
) -> None:
    """Encode a pool's own pictures for a new model, or again after damage. A running server is not disturbed."""
    from iris_ray.cli import pool_run
    from iris_ray.data import pool_build

    with pool_run.working(name, given(model=model, precision=precision, store=store), workers, address) as (
        station,
        pool,
        voice,
    ):
        built = pool_build.rebuild(station, pool, voice)
    pool_run.show_built(built, json)


@commands.command("list")
def list_pools(store: Store = None, json: Json = False) -> None:
    """List the pools of a store."""
    from iris_ray.cli import pool_run

    pool_run.show_list(given(store=store), json)


@commands.command()
def inspect(name: str, store: Store = None, json: Json = False) -> None:
    """Show a pool's columns, its first items, its vectors by model and its files."""
    from iris_ray.cli import pool_run

    pool_run.show_pool(pool_run.folder(name, given(store=store)), json)


@commands.command()
def compact(
    name: str,
    store: Store = None,
    drop_model: Annotated[
        list[str] | None, typer.Option(help="Remove a model's vectors, by name or fingerprint.")
    ] = None,
    grace_hours: Annotated[
        float, typer.Option(min=0, max=100_000, help="Spare younger files, and builds that began since.")
    ] = 24,
) -> None:
    """Merge a pool's files, and remove the pictures and vectors that no item uses."""
    from iris_ray.cli import pool_run
    from iris_ray.memory.pools import upkeep

    folder = pool_run.folder(name, given(store=store))
    before = pool_run.size_of(folder)
    is_trimmed = upkeep.compact(folder, 3600 * grace_hours, drop_model or ())
    print(f"{name}: {before} → {pool_run.size_of(folder)}")
    if not is_trimmed:
        print("Unused pictures and vectors stay, as a build is running or was killed within --grace-hours.")


@commands.command()
def delete(name: str, store: Store = None) -> None:
    """Remove a pool with its pictures and vectors."""
    from iris_ray.cli import pool_run
    from iris_ray.memory.pools import upkeep

    upkeep.delete(pool_run.folder(name, given(store=store)))
    print(f"Deleted {name}.")
