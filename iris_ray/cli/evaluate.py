"""`iris-ray eval` and `iris-ray calibrate`."""

import typer

commands = typer.Typer()
