"""`iris-ray bench all`: the headline of each speed benchmark, as one table and one chart."""

import json
import subprocess
import sys
from pathlib import Path

from iris_ray.bench.measure import BenchReport, Headline, ResultTable, chart
from iris_ray.errors import IrisError
from iris_ray.protocol.settings import DEFAULT_MODEL

# With whether each takes the model that is given. The others need one of a certain kind.
PARTS = {"cold": True, "trace": True, "step": True, "search": False, "start": True, "throughput": True, "fork": False}


def bench_all(model: str = DEFAULT_MODEL, *, repeats: int | None = None, plot: Path | None = None) -> BenchReport:
    """Each part has a process of its own, so that none inherits another's memory or threads."""
    headlines, tables, left_out, passed = [], [], [], True
    for name, takes_model in PARTS.items():
        print(f"Running {name}", file=sys.stderr)
        flags = ["--model", model] * takes_model + ["--repeats", str(repeats)] * bool(repeats)
        run = subprocess.run(
            [sys.executable, "-m", "iris_ray", "bench", name, *flags, "--json"], capture_output=True, text=True
        )
        if not run.stdout.strip():
            cause = run.stderr.strip().rpartition("\n")[2].removeprefix("error: ") or "it was killed"
            left_out.append(f" {name} did not run: {cause}.")
            passed &= run.returncode > 0 and "Traceback" not in run.stderr  # It may lack a peer, but not crash.
            continue
        report = json.loads(run.stdout.splitlines()[-1])
        headlines += [Headline(**each) for each in report["headlines"]]
        tables += [ResultTable(**each) for each in report["tables"]]
        passed &= report["passed"]
    if not headlines:
        raise IrisError("".join(left_out).strip())
    if plot:
        draw(headlines, plot)
    rows = [
        {
            "work": each.work,
            "against": each.against,
            "which is": "a floor" if each.is_floor else "a peer",
            "our speed": each.speed,
        }
        for each in headlines
    ]
    note = "Our speed is the other's time over ours." + "".join(left_out)
    return BenchReport("all", model, [*tables, ResultTable("Summary", rows, note)], passed, headlines=headlines)


def draw(headlines: list[Headline], path: Path) -> None:
    shown = sorted(headlines, key=lambda each: each.is_floor)
    with chart(path, size=(8, 1 + 0.48 * len(shown)), xlabel="Iris Ray's speed, as a multiple of the other's") as axes:
        for is_floor, label, colour in (False, "against a peer", "#3b6fb6"), (True, "against a floor", "#a9b4c2"):
            bars = {place: each.speed for place, each in enumerate(shown) if each.is_floor == is_floor}
            drawn = axes.barh([*bars], [*bars.values()], color=colour, label=label)
            axes.bar_label(drawn, fmt="{:.2g}×", padding=3, bbox={"color": "white", "pad": 1})
        axes.set_yticks(range(len(shown)), [f"{each.work}\nagainst {each.against}" for each in shown], fontsize=9)
        axes.axvline(1, color="black", linewidth=0.8, zorder=0)
        axes.invert_yaxis()
        axes.margins(x=0.1)
        axes.spines[["top", "right"]].set_visible(False)
