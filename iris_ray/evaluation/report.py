"""The HTML report: one file that asks for no other."""

from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from iris_ray.evaluation.mistakes import Mistake
from iris_ray.evaluation.plots import plots
from iris_ray.evaluation.results import Results
from iris_ray.evaluation.tables import NOTE, describe, headline, tables

_MAX_SKIPPED = 200


def render_report(results: Results, mistakes: Sequence[Mistake]) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files("iris_ray.evaluation").joinpath("report.html").read_text("utf-8"))
    return template.render(
        results=results,
        headline=headline(results),
        describe=describe,
        tables=list(tables(results)),
        note=NOTE,
        plots=plots(results),
        mistakes=mistakes,
        max_skipped=_MAX_SKIPPED,
    )
