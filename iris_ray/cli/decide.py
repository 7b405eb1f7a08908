"""`iris-ray decide`."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from iris_ray.cli.console import plain_console, progress_bar, warn
from iris_ray.cli.options import Effort, Encoder, Json, Model, Precision, given
from iris_ray.errors import IrisError

if TYPE_CHECKING:
    from iris_ray.protocol.replies import ChoiceAnswer, ListedItem, Reply

commands = typer.Typer()


@commands.command()
def decide(
    text: Annotated[str | None, typer.Argument(help='What you are looking for. With --image it may be "".')] = None,
    pictures: Annotated[list[Path] | None, typer.Argument(help="Pictures, or folders of them.")] = None,
    image: Annotated[list[Path] | None, typer.Option(help="Add a picture to the state. May be repeated.")] = None,
    pool: Annotated[str | None, typer.Option(help="Choose among this pool's items, in place of pictures.")] = None,
    filter: Annotated[str | None, typer.Option(help='For --pool, as JSON: \'{"price": {"$lt": 3}}\'.')] = None,
    offset: Annotated[int, typer.Option(min=0, help="For --pool: how many of the best to skip.")] = 0,
    request: Annotated[Path | None, typer.Option(help="Answer the JSON request in this file instead.")] = None,
    model: Model = None,
    precision: Precision = None,
    effort: Annotated[Effort | None, typer.Option(help="How deep the model runs. High by default.")] = None,
    encoder: Annotated[Encoder | None, typer.Option(help="The model's best one by default.")] = None,
    store: Annotated[str | None, typer.Option(help="Where vectors are kept. Your cache folder by default.")] = None,
    no_store: Annotated[bool, typer.Option("--no-store", help="Keep no vectors between runs.")] = False,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Leave out pictures that cannot be read.")] = False,
    top: Annotated[int, typer.Option(min=1, help="How many options the table shows.")] = 10,
    json: Json = False,
) -> None:
    """Choose among pictures or a pool's items, with no server."""
    from iris_ray.engine.file_requests import FileRequest, local_settings

    if request and (text is not None or image or pool):
        raise IrisError("give either --request, or TEXT and pictures")
    if pool is None and (filter is not None or offset):
        raise IrisError("--filter and --offset need --pool")
    if pool is not None and (pictures or no_store or not (text or image)):
        raise IrisError('--pool takes TEXT, --image or both, and a store, as in: iris-ray decide "milk" --pool shop')
    if not request and pool is None and (text is None or not pictures):
        raise IrisError('give TEXT and at least one picture or folder, as in: iris-ray decide "a red shoe" photos/')
    if request:
        parsed = FileRequest.from_json(request)
    elif pool is not None:
        parsed = FileRequest.choice_from(pool, filter, top, offset, text or "", image or [])
    else:
        parsed = FileRequest.choice_among(pictures or [], text or "", image or [])
    parsed.body.update(given(effort=effort, encoder=encoder))
    settings = local_settings(given(model=model, precision=precision, store=store), no_store, parsed.asks_pool)
    with progress_bar() as progress:
        reply = parsed.answer(settings, skip_bad, progress)
    if json:
        print(reply.model_dump_json())
    else:
        _show(reply, top)


def _show(reply: Reply, top: int) -> None:
    from iris_ray.engine.file_requests import QUESTION
    from iris_ray.protocol.replies import ChoiceAnswer, NoulAnswer, ScoreAnswer

    console = plain_console(soft_wrap=True)
    for name, answer in reply.answers.items():
        label = f"{name}: " if list(reply.answers) != [QUESTION] else ""
        if isinstance(answer, ChoiceAnswer):
            console.print(_ranking(answer, top), soft_wrap=False)
            closest = f"the closest is {answer.choice}" if answer.choice else "no item is left to choose from"
            verdict = f"None of these ({closest})" if answer.abstained else answer.choice
            console.print(f"{label}{verdict}", style="bold")
        elif isinstance(answer, NoulAnswer):
            console.print(f"{label}{'yes' if answer.noul >= 0.5 else 'no'} (yes: {answer.noul:.1%})", style="bold")
        elif isinstance(answer, ScoreAnswer):
            console.print(f"{label}{answer.score:.2f} on a scale of 0 to {len(answer.legend) - 1}", style="bold")
        else:
            console.print(f"{label}{answer.text}", style="bold")
    details = reply.iris
    console.print(
        f"{details.encoded} encoded, {details.reused} reused, {details.timings_ms['total']:,.0f} ms", style="dim"
    )
    warn(details.warnings)


def _ranking(answer: ChoiceAnswer, top: int) -> Table:
    """With "none" among the rows, so the column sums to 100%."""
    offered = 1 - answer.null_probability
    items = answer.items or {}
    rows = [(_option(name, items.get(name)), offered * p) for name, p in answer.probabilities.items()]
    rest, unlisted = rows[top:], offered * (answer.remaining_probability or 0)
    rows = sorted([*rows[:top], (Text("none of these", "italic"), answer.null_probability)], key=lambda row: -row[1])
    if rest or unlisted:
        rows.append((Text("others" if unlisted else f"{len(rest):,} more", "dim"), unlisted + sum(p for _, p in rest)))
    table = Table(box=None, pad_edge=False)
    table.add_column("probability", justify="right")
    table.add_column("option", overflow="fold")
    for name, probability in rows:
        table.add_row(f"{probability:.1%}", name)
    return table


def _option(name: str, item: ListedItem | None) -> Text:
    if not item:
        return Text(name)
    title, columns = item.text.partition("\n")[0], (f"{column}={value}" for column, value in item.meta.items())
    about = ", ".join(textwrap.shorten(each, 40, placeholder="…") for each in columns)
    return Text("  ").join(each for each in (Text(name), Text(title), Text(about, "dim")) if each)
