"""`iris-ray data`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from iris_ray.cli.options import MAX_BAD_SHARE, Address, MaxBadShare, Precision, given, not_a_uri
from iris_ray.datasets.formats import FORMATS, converter_factory
from iris_ray.errors import IrisError

commands = typer.Typer()

Format = StrEnum("Format", list(FORMATS))  # type: ignore[misc]
Show = StrEnum("Show", ["both", "picture", "name"])


@commands.command()
def data(
    format: Annotated[Format, typer.Argument(metavar="FORMAT", help=", ".join(FORMATS))],
    source: Annotated[
        Path,
        typer.Argument(
            callback=not_a_uri, help="The data set's file or folder; for counterfactual and composed, a count."
        ),
    ],
    out: Annotated[str, typer.Option(help="The file or URI of the records: .jsonl, .jsonl.gz or .parquet.")],
    val_out: Annotated[str | None, typer.Option(help="Write some whole groups to this file instead.")] = None,
    val_share: Annotated[float | None, typer.Option(min=0, max=1, help="Their share. 0.2 by default.")] = None,
    options: Annotated[int | None, typer.Option(min=2, help="Options a record. Each format has its default.")] = None,
    split: Annotated[str | None, typer.Option(help="Which of the data set's own splits to convert.")] = None,
    catalogue: Annotated[
        Path | None, typer.Option(callback=not_a_uri, help="table: the items. mbeir: the candidate pool.")
    ] = None,
    show: Annotated[Show | None, typer.Option(help="table: what an option shows of its item. Both by default.")] = None,
    nulls: Annotated[
        float | None, typer.Option(min=0, max=1, help="table: repeat this share of examples without the answer.")
    ] = None,
    instructions: Annotated[str | None, typer.Option(help="table: the question to ask.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME", help="table: the column of photo, text, label, group, id, name or image."),
    ] = None,
    margin: Annotated[
        float | None, typer.Option(min=0, max=1e6, help="mind2web: pixels to show around each element.")
    ] = None,
    turns: Annotated[int | None, typer.Option(min=1, help="sgd: turns in the state. 3 by default.")] = None,
    pictures: Annotated[
        Path | None,
        typer.Option(
            callback=not_a_uri,
            help="mmeb: the folder that picture paths start from. written: a folder for the pages' pictures.",
        ),
    ] = None,
    icons: Annotated[Path | None, typer.Option(help="composed: a folder of icon sets, as npm has them.")] = None,
    tasks: Annotated[int | None, typer.Option(min=1, help="pages: the most tasks a page. 20 by default.")] = None,
    pages: Annotated[Path | None, typer.Option(help="written: the folder of saved pages.")] = None,
    supply: Annotated[Path | None, typer.Option(help="written: controls that would answer the absent tasks.")] = None,
    cache: Annotated[
        Path | None, typer.Option(callback=not_a_uri, help="pages, written: a folder that keeps each page's controls.")
    ] = None,
    crops: Annotated[
        Path | None,
        typer.Option(
            callback=not_a_uri, help="pages, written: offer each control as its crop alone, kept in this folder."
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(help="mbeir, mmeb: the first-stage model. By default, SigLIP.")] = None,
    precision: Precision = None,
    seed: Annotated[int, typer.Option(help="Of every draw, and of the split.")] = 0,
    max_bad_share: MaxBadShare = MAX_BAD_SHARE,
    workers: Annotated[int | None, typer.Option(min=1, help="Ray workers. One a CPU by default.")] = None,
    address: Address = None,
) -> None:
    """Convert a data set, or your own table, to records."""
    from iris_ray.pipelines.convert import ConversionConfig, convert
    from iris_ray.protocol.settings import Settings
    from iris_ray.storage.uri import locate

    if val_share is not None and not val_out:
        raise IrisError("--val-share needs --val-out FILE")
    out_file, val_file = locate(out), locate(val_out) if val_out else None
    if catalogue and catalogue.resolve() in (each.resolve() for each in (out_file, val_file) if isinstance(each, Path)):
        raise IrisError("--catalogue and the output must be different files")
    flags = given(options=options, catalogue=catalogue, show=show, nulls=nulls, turns=turns, icons=icons)
    flags |= given(tasks=tasks, pages=pages, supply=supply, cache=cache, crops=crops)
    flags |= given(instructions=instructions, column=column or None, split=split, pictures=pictures, margin=margin)
    common = given(val_out=val_file, val_share=val_share, address=address, workers=workers)
    config = ConversionConfig(source, out_file, seed=seed, max_bad_share=max_bad_share, **common)
    report = convert(
        converter_factory(format.value, flags), config, Settings.checked(**given(model=model, precision=precision))
    )
    for line in report.skipped:
        print("skipped", line, file=sys.stderr)
    for line in report.stats:
        print(line)
    for file, counts in report.files.items():
        print(f"Wrote {counts.records:,} records, {counts.nulls:,} of them null, to {file}")
