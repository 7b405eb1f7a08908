"""`iris-ray serve`."""

from __future__ import annotations

from typing import Annotated

import typer

from iris_ray.cli.options import Model, Precision, given

commands = typer.Typer()


@commands.command()
def serve(
    model: Model = None,
    precision: Precision = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs IRIS_RAY_API_KEY.")] = "127.0.0.1",
    store: Annotated[
        str | None, typer.Option(help="A folder or URI for pools, and for vectors across restarts.")
    ] = None,
    record: Annotated[
        str | None, typer.Option(metavar="DIR", help="Keep requests and answers here, to correct and train on.")
    ] = None,
    address: Annotated[str | None, typer.Option(help="Join this Ray cluster instead of starting one.")] = None,
    allow_unauthenticated: Annotated[
        bool, typer.Option("--allow-unauthenticated", help="Listen beyond loopback without an API key.")
    ] = False,
    allowed_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Answer to this name without an API key. May be repeated.")
    ] = None,
    allowed_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Let this site's pages call the server. May be repeated.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show the logs of Ray and the replicas.")] = False,
) -> None:
    """Serve the System One API until Ctrl-C or SIGTERM."""
    from iris_ray.protocol.settings import ServerSettings
    from iris_ray.serve.launcher import serve_until_stopped

    values = given(
        model=model,
        precision=precision,
        store=store,
        record=record,
        allow_unauthenticated=allow_unauthenticated or None,
        allowed_hosts=allowed_host or None,
        allowed_origins=allowed_origin or None,
    )
    serve_until_stopped(ServerSettings.checked(**values), host, port, address, verbose, typer.echo)
