"""The report's plots, as data URLs. They hold no text of the user's."""

import base64
import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from iris_ray.evaluation.results import ALL, EffortResults, Results

_COLOURS = {"low": "#e69f00", "auto": "#009e73", "high": "#0072b2", "baseline": "#777777"}

_Series = dict[str, EffortResults]


def plots(results: Results) -> dict[str, str]:
    """By title. A plot with nothing to show is left out."""
    series: _Series = {str(effort): each for effort, each in results.model.efforts.items()}
    if results.baseline:
        series |= {f"baseline, {effort}": each for effort, each in results.baseline.efforts.items()}
    painters = {"Reliability": _reliability, "Risk against coverage": _risk, "Accuracy against cost": _cost}
    drawn = {}
    for title, paint in painters.items():
        figure = Figure(figsize=(4.2, 3.6), layout="constrained")
        axes = figure.subplots()
        paint(axes, series)
        if axes.get_legend_handles_labels()[0]:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.spines[["top", "right"]].set_visible(False)
            axes.legend(frameon=False, fontsize="small")
            figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
            drawn[title] = "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
    return drawn


def _style(label: str) -> dict[str, str]:
    owner, _, effort = label.rpartition(", ")
    dashes = {"low": ":", "auto": "-.", "high": "--"}[effort] if owner else "-"
    return {"label": label, "color": _COLOURS[owner or effort], "linestyle": dashes}


def _reliability(axes: Axes, series: _Series) -> None:
    axes.plot([0, 1], [0, 1], color="#cccccc", linewidth=1)
    for label, each in series.items():
        if bins := each.reliability:
            x, y, total = [b.confidence for b in bins], [b.accuracy for b in bins], sum(b.records for b in bins)
            (line,) = axes.plot(x, y, linewidth=1)
            line.set(**_style(label))
            axes.scatter(x, y, [8 + 150 * b.records / total for b in bins], color=line.get_color(), alpha=0.7)
    axes.set(xlabel="confidence (a dot's area shows its records)", ylabel="accuracy")
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _risk(axes: Axes, series: _Series) -> None:
    for label, each in series.items():
        if cuts := each.risk_coverage:
            axes.plot([cut.coverage for cut in cuts], [cut.risk for cut in cuts], marker=".")[0].set(**_style(label))
    axes.set(xlabel="share answered, most confident first", ylabel="wrong among those", xlim=(0, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _cost(axes: Axes, series: _Series) -> None:
    for label, each in series.items():
        accuracy, cost = each.metrics[ALL]["accuracy"], each.metrics[ALL]["ms_per_record"]
        if accuracy and cost:
            marker = {"low": "v", "auto": "D", "high": "o"}[label.rpartition(" ")[2]]
            (dot,) = axes.plot(cost.value, accuracy.value, marker, label=label, color=_style(label)["color"])
            if accuracy.interval:
                axes.vlines(cost.value, *accuracy.interval, color=dot.get_color(), linewidth=1)
    axes.set(xlabel="ms a record, candidates in memory", ylabel="accuracy", xlim=(0, 1.1 * axes.get_xlim()[1]))
