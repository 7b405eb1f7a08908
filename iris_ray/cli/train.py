"""`iris-ray train` and `iris-ray chain`."""

import typer

commands = typer.Typer()
