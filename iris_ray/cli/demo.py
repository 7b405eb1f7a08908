"""`iris-ray demo`."""

from __future__ import annotations

import base64
import time
from contextlib import ExitStack
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import typer
from rich.console import Console

from iris_ray.cli.console import plain_console
from iris_ray.cli.options import Model, Precision, given
from iris_ray.errors import IrisError

if TYPE_CHECKING:
    from iris_ray.client.client import Client
    from iris_ray.protocol.replies import Reply

commands = typer.Typer()

_PAGE_TASKS = ("Log me out", "Edit the order of 3 March", "Add the cat to my basket", "Change my password")
_PHOTO_CHOICES = (
    ("The first question encodes every picture.", "a furry pet"),
    ("A new question finds them all in memory.", "something hot to drink"),
    ("The right picture is not there.", "a red double-decker bus"),
)


@commands.command()
def demo(model: Model = None, precision: Precision = None) -> None:
    """Start a local server, ask it about a web page and real photos, and show what reuse gains."""
    from iris_ray.bench.workloads import SAMPLES, sample
    from iris_ray.models.source import find_model
    from iris_ray.protocol.settings import Settings
    from iris_ray.runtime.cluster import check_platform
    from iris_ray.serve.local import local_server
    from iris_ray.storage.uri import shown

    settings, console = Settings.checked(**given(model=model, precision=precision)), plain_console()
    check_platform()
    console.print(f"Fetching {shown(settings.model)}, unless it is cached …")
    find_model(settings.model)
    console.print("Starting Ray Serve: a gateway, a candidate encoder, the memory and a decision head …")
    pictures = {name: sample(name) for name in SAMPLES}
    with local_server(settings.model, "--precision", settings.precision) as server:
        console.print(f"Ready at {server.url}.")
        _ask_about_a_page(server.client, pictures, console)
        console.print(f"\nNow the candidates are {len(pictures)} photos. The model sees no names.")
        _ask_about_photos(server.client, pictures, console)
    console.print('Next: iris-ray decide "what you are looking for" FOLDER, or iris-ray serve')


def _ask_about_a_page(client: Client, pictures: dict[str, bytes], console: Console) -> None:
    from iris_ray.client.browser import find_controls
    from iris_ray.client.chromium import chromium

    sources = {Path(name).stem: f"data:;base64,{base64.b64encode(data).decode()}" for name, data in pictures.items()}
    with ExitStack() as stack:
        try:
            page = stack.enter_context(chromium()).new_page()
        except IrisError as error:
            console.print(f"\nThe web page is left out, as {error}", style="dim")
            return
        page.set_content(Template(Path(__file__).with_name("demo.html").read_text("utf-8")).substitute(sources))
        controls = find_controls(page)
        console.print(
            f"\nA shop's page has {len(controls.found)} controls. Which one does each task mean?", style="bold"
        )
        for task in _PAGE_TASKS:
            name = controls.choose(reply := controls.ask(client, task))
            picked = controls.found[name].text.replace("\n", ", in ") if name else "none of these"
            console.print(f'  "{task}" → {picked} ({reply.iris.timings_ms["total"]:,.0f} ms)')


def _ask_about_photos(client: Client, pictures: dict[str, bytes], console: Console) -> None:
    def choose(state: str, criteria: dict[str, bytes]) -> tuple[Any, Reply]:
        reply = client.system_one(state, {"pick": {"type": "choice", "criteria": criteria}})
        return reply.answers["pick"], reply

    times = []
    for title, state in _PHOTO_CHOICES:
        console.print(f"\n{title}", style="bold")
        started = time.perf_counter()
        answer, reply = choose(state, pictures)
        times.append(time.perf_counter() - started)
        if answer.abstained:
            console.print(f'  "{state}" → none of these ({answer.null_probability:.0%})')
        else:
            probability = (1 - answer.null_probability) * answer.probabilities[answer.choice]
            console.print(f'  "{state}" → {answer.choice} ({probability:.0%})')
        details = reply.iris
        console.print(f"  {details.encoded} encoded, {details.reused} reused, {1000 * times[-1]:,.0f} ms", style="dim")

    console.print("\nOrder changes nothing.", style="bold")
    forward, _ = choose("space flight", pictures)
    backward, _ = choose("space flight", dict(reversed(pictures.items())))
    same = "the same probabilities, bit for bit" if forward == backward else "different probabilities"
    console.print(f'  "space flight" → {forward.choice}; with the options reversed → {backward.choice}, {same}')

    console.print("\nYes or no, about a picture.", style="bold")
    questions = {claim: {"type": "noul", "instructions": claim} for claim in ("a cat", "a car")}
    answers: dict[str, Any] = client.system_one(pictures["chelsea.png"], questions).answers
    for claim, answer in answers.items():
        console.print(f'  chelsea.png shows "{claim}" → yes: {answer.noul:.0%}')

    speedup = times[0] / times[1]
    console.print(f"\nFrom memory, the second answer came {speedup:.0f}× faster than the first.", style="bold")
    for warning in details.warnings:
        console.print(f"warning: {warning}")
