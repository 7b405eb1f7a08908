"""The HTML report, with its plots and the most confident mistakes: one file that asks for no other."""

import base64
import heapq
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Final

from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from iris_ray.errors import IrisError, RequestError
from iris_ray.evaluation.metrics import AnswerMetrics, EvaluatedRecord, right_picks
from iris_ray.evaluation.results import ALL, NOTE, EffortResults, EvaluationResults, describe, headline, tables
from iris_ray.media.pictures import Picture, load_picture
from iris_ray.media.segments import Segment, segment
from iris_ray.models.source import find_model
from iris_ray.protocol.record_files import read_rows
from iris_ray.protocol.records import Record, parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Effort
from iris_ray.storage.atomic import write_atomically
from iris_ray.storage.uri import AnyPath

MAX_MISTAKES = 24
_MAX_PICTURES, _MAX_EXPECTED, _MAX_CHARS = 3, 3, 400
_STATE_SIDE, _OPTION_SIDE = 360, 180
_MAX_SKIPPED = 200
_COLOURS = {"low": "#e69f00", "auto": "#009e73", "high": "#2b8cd6", "baseline": "#888888"}
_INK = {"light": "#1b1f23", "dark": "#e8eaed"}
_THEMES = "<style>svg{{color:{light}}}@media(prefers-color-scheme:dark){{svg{{color:{dark}}}}}</style>".format(**_INK)
_INKED: Final = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")

_Series = dict[str, EffortResults]


@dataclass(frozen=True)
class ContentPreview:
    """A state, a question or an option, shortened for the page."""

    name: str
    text: str = ""
    pictures: Sequence[str] = ()
    """As data URLs."""
    pictures_left_out: int = 0


@dataclass(frozen=True)
class Mistake:
    id: str
    line: int
    confidence: float | None
    instructions: ContentPreview
    state: ContentPreview
    picked: ContentPreview
    expected: list[ContentPreview]
    expected_left_out: int


def write_report(
    path: Path, results: EvaluationResults, evaluated: Sequence[EvaluatedRecord], file: AnyPath, settings: Settings
) -> None:
    crop_margin = find_model(settings.model).spec.crop_margin
    mistakes = worst_mistakes(evaluated, list(results.model.efforts)[-1], file, settings, crop_margin)
    path, page = path.expanduser(), render_report(results, mistakes).encode("utf-8", "backslashreplace")
    try:
        write_atomically(path.resolve(), page)
    except OSError as error:
        raise IrisError(f"the report cannot be written to {path}: {error.strerror}") from None


def render_report(results: EvaluationResults, mistakes: Sequence[Mistake]) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files("iris_ray.evaluation").joinpath("report.html").read_text("utf-8"))
    return template.render(
        results=results,
        headline=headline(results),
        describe=describe,
        tables=list(tables(results)),
        note=NOTE,
        ink=_INK,
        plots=plots(results),
        mistakes=mistakes,
        max_skipped=_MAX_SKIPPED,
    )


def plots(results: EvaluationResults) -> dict[str, str]:
    """By title. A plot with nothing to show is left out."""
    series: _Series = {str(effort): each for effort, each in results.model.efforts.items()}
    if results.baseline:
        series |= {f"baseline, {effort}": each for effort, each in results.baseline.efforts.items()}
    plotters = {
        "Reliability": _plot_reliability,
        "Risk against coverage": _plot_risk,
        "Accuracy against cost": _plot_cost,
    }
    with rc_context(dict.fromkeys(_INKED, _INK["light"])):
        return {title: svg for title, plot in plotters.items() if (svg := _draw(plot, series))}


def _draw(plot: Callable[[Axes, _Series], None], series: _Series) -> str | None:
    """An SVG whose text and axes follow the reader's theme. Its legend is below, where no data can cross it."""
    figure = Figure(figsize=(4.2, 3.9), layout="constrained")
    plot(axes := figure.subplots(), series)
    if not axes.get_legend_handles_labels()[0]:
        return None
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small", columnspacing=1)
    figure.savefig(text := io.StringIO(), format="svg", transparent=True, metadata={"Date": None})
    svg = text.getvalue().replace(_INK["light"], "currentColor").replace("</svg>", f"{_THEMES}</svg>")
    return _data_url("image/svg+xml", svg.encode())


def _style(label: str) -> dict[str, Any]:
    owner, _, effort = label.rpartition(", ")
    dashes = {"low": ":", "auto": "-.", "high": "--"}[effort] if owner else "-"
    return {"label": label, "color": _COLOURS[owner or effort], "linestyle": dashes}


def _plot_reliability(axes: Axes, series: _Series) -> None:
    axes.plot([0, 1], [0, 1], color="#888888", alpha=0.4, linewidth=1)
    for label, each in series.items():
        if bins := each.reliability:
            x, y, total = [b.confidence for b in bins], [b.accuracy for b in bins], sum(b.records for b in bins)
            (line,) = axes.plot(x, y, linewidth=1, **_style(label))
            axes.scatter(x, y, [8 + 150 * b.records / total for b in bins], color=line.get_color(), alpha=0.7)
    axes.set(xlabel="confidence (a dot's area shows its records)", ylabel="accuracy")
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _plot_risk(axes: Axes, series: _Series) -> None:
    for label, each in series.items():
        if curve := each.risk_coverage:
            axes.plot([p.coverage for p in curve], [p.risk for p in curve], marker=".", **_style(label))
    axes.set(xlabel="share answered, most confident first", ylabel="wrong among those", xlim=(0, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _plot_cost(axes: Axes, series: _Series) -> None:
    for label, each in series.items():
        accuracy, cost = each.metrics[ALL]["accuracy"], each.metrics[ALL]["ms_per_record"]
        if accuracy and cost:
            marker = {"low": "v", "auto": "D", "high": "o"}[label.rpartition(" ")[2]]
            (dot,) = axes.plot(cost.value, accuracy.value, marker, label=label, color=_style(label)["color"])
            if accuracy.interval:
                axes.vlines(cost.value, *accuracy.interval, color=dot.get_color(), linewidth=1)
    axes.set(xlabel="ms a record, candidates in memory", ylabel="accuracy", xlim=(0, 1.1 * axes.get_xlim()[1]))


def worst_mistakes(
    records: Sequence[EvaluatedRecord], effort: Effort, file: AnyPath, settings: Settings, crop_margin: float | None
) -> list[Mistake]:
    answers = ((each.line, each.metrics[0][effort].answer) for each in records)
    wrong = ((line, answer) for line, answer in answers if not answer.right)
    worst = dict(heapq.nlargest(MAX_MISTAKES, wrong, key=lambda pair: pair[1].confidence or 0))
    found = {}
    for row in read_rows(file):
        if row.line in worst:
            try:
                record = parse_record(row, settings, crop_margin=crop_margin)
                found[row.line] = _mistake(record, row.line, worst[row.line], settings)
            except RequestError:
                continue  # A picture has gone since it was asked about, or came from the store and does not decode.
    return [found[line] for line in worst if line in found]


def _mistake(record: Record, line: int, answer: AnswerMetrics, settings: Settings) -> Mistake:
    def option(name: str | None) -> ContentPreview:
        if name is None:
            return ContentPreview("none of these")
        if record.question.type == "text":
            return ContentPreview("", _truncate(name))
        content = record.question.options.get(name, segment())
        return _preview(name, content, _OPTION_SIDE, settings)

    expected = right_picks(record.target)
    return Mistake(
        _truncate(record.id),
        line,
        answer.confidence,
        _preview("", record.question.instructions, _OPTION_SIDE, settings),
        _preview("", record.request.state, _STATE_SIDE, settings),
        option(answer.pick),
        [option(name) for name in expected[:_MAX_EXPECTED]],
        len(expected[_MAX_EXPECTED:]),
    )


def _preview(name: str, content: Segment, side: int, settings: Settings) -> ContentPreview:
    text = "" if content.text == name else content.text.removeprefix(f"{name}: ")
    thumbnails = [_thumbnail(picture, side, settings) for picture in content.pictures[:_MAX_PICTURES]]
    return ContentPreview(_truncate(name), _truncate(text), thumbnails, len(content.pictures[_MAX_PICTURES:]))


def _thumbnail(picture: Picture, side: int, settings: Settings) -> str:
    image = load_picture(picture, settings.max_picture_pixels).copy()
    image.thumbnail((side, side))
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return _data_url("image/jpeg", buffer.getvalue())


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_CHARS else text[:_MAX_CHARS] + "…"
