"""`iris-ray data`."""

import typer

commands = typer.Typer()
