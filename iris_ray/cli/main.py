"""The entry point. Each command imports what it runs on use, so that `--help` is instant."""

import atexit
import gc
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from iris_ray.bench import BENCHMARKS
from iris_ray.cli import data, decide, demo, evaluate, pool, serve, train
from iris_ray.cli.options import Json, Precision, given, not_a_uri
from iris_ray.errors import IrisError

app = typer.Typer(
    help="Typed decisions over pictures, in one forward pass.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Benchmark = StrEnum("Benchmark", list(BENCHMARKS))  # type: ignore[misc]

for group in (serve, demo, decide, data, train, evaluate):
    app.add_typer(group.commands)
app.add_typer(pool.commands, name="pool")


@app.command()
def bench(
    name: Benchmark,
    model: Annotated[str | None, typer.Option(help="Each benchmark has its own default.")] = None,
    precision: Precision = None,
    repeats: Annotated[int | None, typer.Option(min=1, help="Timed rounds; the median counts.")] = None,
    layers: Annotated[int | None, typer.Option(min=1, help="Cut a random: model to this many layers.")] = None,
    plot: Annotated[
        Path | None, typer.Option(callback=not_a_uri, help="all, reuse: write the plot to this file.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            help="accuracy: well-named pictures. cluster-reuse, controls, exits, peer: records. "
            "encoders: a folder of them. page, step: an HTML file. pages, trace: a task file."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(callback=not_a_uri, help="cluster-reuse, encoders, miniwob, pages: keep what they make here."),
    ] = None,
    address: Annotated[str | None, typer.Option(help="cluster-reuse, encoders: run on this Ray cluster.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="encoders: Ray workers that train.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="encoders: change every stage's recipe.")
    ] = None,
    photos: Annotated[Path | None, typer.Option(help="accuracy: more photos, in folders of those names.")] = None,
    methods: Annotated[str | None, typer.Option(help="pages: what to compare, as in default,words,released.")] = None,
    json: Json = False,
) -> None:
    """Measure against a peer or a floor in the same run."""
    from iris_ray.cli.bench import run_benchmark

    options = given(
        model=model, repeats=repeats, layers=layers, plot=plot, data=data, photos=photos, out=out, address=address
    )
    run_benchmark(name.value, options | given(methods=methods, workers=workers, changes=changes), precision, json)


def main() -> None:
    """A mistake of the user's gets one line and a non-zero status."""
    # torch and transformers make half a million objects that never die. The collector would walk them for seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="iris-ray", standalone_mode=False))
    except IrisError as error:
        message, status = str(error), 1
    except OSError as error:
        if error.filename is None:
            raise
        message, status = f"{error.filename}: {error.strerror}", 1
    except typer.TyperException as error:
        message, status = error.format_message(), 2
    except typer.Abort:
        sys.exit(130)
    print("error:", " ".join(message.split()), file=sys.stderr)
    sys.exit(status)
