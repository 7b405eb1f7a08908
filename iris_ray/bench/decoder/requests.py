"""Whole requests to a decoder through the library: `effort`, `cascade`, and the `gpu` benchmark's crops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iris_ray.bench.decoder.workloads import LABEL_TOKENS, STATE_TOKENS, DecoderSetup, crop_file, label, text
from iris_ray.bench.measure import BenchReport, ResultTable, compare
from iris_ray.bench.workloads import expect_misses
from iris_ray.engine.library import Iris
from iris_ray.models.spec import Calibration
from iris_ray.protocol.replies import ChoiceAnswer, Reply
from iris_ray.protocol.wire import Effort

_CANDIDATES = 16
CASCADE_CANDIDATES = 1024
_EFFORTS: dict[str, Effort] = {"low": "low", "high": "high", "escalated": "auto"}

Options = Sequence[str | bytes]


@dataclass(frozen=True)
class _RequestFactory:
    """Makes a rival's requests before the clock starts."""

    iris: Iris
    setup: DecoderSetup
    rng: np.random.Generator

    def rival(self, options: Callable[[], Options], misses: int | None = None, **fields: Any) -> Callable[[], Reply]:
        """Each call asks about a new state. `options` runs once for each, and `misses` is checked against its reply."""
        rounds = self.setup.warm_ups + self.setup.repeats
        pending = [(text(STATE_TOKENS, self.rng), _choice(options())) for _ in range(rounds)]
        return lambda: expect_misses(self.iris.system_one(*pending.pop(), **fields), misses)


def _choice(options: Options) -> dict[str, Any]:
    """Words are their own names. Pictures get numbers, which the model never sees."""
    criteria = dict((each, None) if isinstance(each, str) else (str(i), each) for i, each in enumerate(options))
    return {"pick": {"type": "choice", "instructions": "Which one?", "criteria": criteria}}


def bench_effort(model: str | None = None, *, layers: int | None = None, repeats: int | None = None) -> BenchReport:
    """What low effort saves, and what escalating from it costs, on text."""
    setup, rng, rows = DecoderSetup.choose(model, layers, repeats), np.random.default_rng(0), []
    # No confidence reaches this threshold, so `auto` always escalates.
    loaded = replace(setup.load(), calibration=Calibration(auto_threshold=1.0))
    requests = _RequestFactory(Iris(loaded, store=None), setup, rng)

    def labels() -> Options:
        return [label(rng) for _ in range(_CANDIDATES)]

    for encoder in ("conditioned", "independent"):
        rivals = {name: requests.rival(labels, _CANDIDATES, effort=e, encoder=encoder) for name, e in _EFFORTS.items()}
        rows.append({"encoder": encoder, **compare(setup.race(rivals), "low / high", "escalated / high")})
    difference = _escalation_error(requests.iris, rng)
    note = (
        f"A state of {STATE_TOKENS:,} tokens and {_CANDIDATES} options of {LABEL_TOKENS}, all new. The low exit is "
        f"layer {loaded.spec.low_exit}. Escalated probabilities are within {difference:.1e} of direct ones."
    )
    passed = difference < (2e-2 if setup.on_gpu else 1e-4)
    return BenchReport("effort", setup.label, [ResultTable("Effort", rows, note)], passed)


def _escalation_error(iris: Iris, rng: np.random.Generator) -> float:
    state, questions = text(100, rng), _choice([label(rng) for _ in range(4)])
    direct = iris.system_one(state, questions, effort="high", encoder="conditioned").answers["pick"]
    escalated = iris.system_one(state, questions, effort="auto", encoder="conditioned").answers["pick"]
    assert isinstance(direct, ChoiceAnswer) and isinstance(escalated, ChoiceAnswer)
    return max(abs(share - escalated.probabilities[name]) for name, share in direct.probabilities.items())


def bench_cascade(model: str | None = None, *, layers: int | None = None, repeats: int | None = None) -> BenchReport:
    """A warm cascade over 1,024 candidates, against the conditioned encoder on a shortlist's worth of them."""
    setup, rng = DecoderSetup.choose(model, layers, repeats), np.random.default_rng(0)
    loaded = setup.load()
    requests, shortlist = _RequestFactory(Iris(loaded, store=None), setup, rng), loaded.spec.shortlist
    kinds: dict[str, Options] = {f"text of {LABEL_TOKENS} tokens": [label(rng) for _ in range(CASCADE_CANDIDATES)]}
    if setup.on_gpu:
        kinds["crops"] = [crop_file(rng) for _ in range(CASCADE_CANDIDATES)]

    def row(kind: str, options: Options) -> dict[str, Any]:
        requests.iris.system_one("", _choice(options), encoder="independent")
        rivals = {
            "cascade": requests.rival(lambda: options, 0, encoder="cascade"),
            "conditioned": requests.rival(lambda: options[:shortlist], encoder="conditioned"),
            "state pass": requests.rival(lambda: options[:2], 0, encoder="independent"),
        }
        times = setup.race(rivals)
        net = round((times["cascade"] - times["state pass"]) / times["conditioned"], 2)
        return {
            "candidates": kind,
            **compare(times, "cascade / conditioned"),
            "(cascade − state pass) / conditioned": net,
        }

    note = (
        f"The cascade has K = {CASCADE_CANDIDATES:,} and m = {shortlist}; conditioned has K = {shortlist}. "
        "The state pass is an independent request at K = 2. "
        f"Every candidate is in memory, and every state of {STATE_TOKENS:,} tokens is new."
    )
    return BenchReport(
        "cascade", setup.label, [ResultTable("Warm cascade", [row(*each) for each in kinds.items()], note)]
    )


def crop_requests(setup: DecoderSetup) -> ResultTable:
    rng, rows = np.random.default_rng(0), []
    requests = _RequestFactory(Iris(setup.load(), store=None), setup, rng)

    def unseen() -> Options:
        return [crop_file(rng) for _ in range(_CANDIDATES)]

    known = unseen()
    requests.rival(lambda: known, encoder="independent")()
    for encoder in ("conditioned", "independent"):
        cold = requests.rival(unseen, _CANDIDATES, encoder=encoder)
        times = setup.race({"cold": cold, "seen before": requests.rival(lambda: known, 0, encoder=encoder)})
        tokens = requests.rival(unseen, encoder=encoder)().usage.input_tokens
        rows.append({"encoder": encoder, "tokens": tokens, **compare(times)})
    note = (
        f"From PNG files to the reply, at high effort, with a new state of {STATE_TOKENS:,} tokens. Cold crops are of "
        "new sizes each time. Tokens include the templates, which the byte tokenizer makes four times as long."
    )
    return ResultTable(f"Requests of {_CANDIDATES} crops, through Iris.system_one", rows, note)
