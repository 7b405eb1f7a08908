"""Prometheus metrics. Each gateway counts its own, under a label."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from iris_ray.datasets.recording import RecordingState, RecordingStatus
from iris_ray.protocol.replies import ChoiceAnswer, Details, Reply

REPORT_SECONDS = 2
_BUCKETS = tuple(0.001 * 2**power for power in range(18))

MetricsReport = list[Metric]


class Metrics:
    def __init__(self) -> None:
        self.gateway = secrets.token_hex(4)
        self._registry = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "iris", "registry": self._registry}
        self.requests = Counter("requests", "Requests that have ended.", ["route", "status"], **own)
        self.recorded = Counter("recorded_requests", "Answered requests, kept or lost.", ["outcome"], **own)
        self.repeated_states = Counter("repeated_states", "Later passes that read their state again.", **own)
        self._candidates = Counter("candidates", "Distinct candidates of requests.", ["outcome"], **own)
        self._answers = Counter("answers", "Answers, by the effort that gave them.", ["type", "effort"], **own)
        self._abstentions = Counter("abstentions", "Choices that abstained.", **own)
        self._escalations = Counter("escalations", "Questions that auto took to high effort.", **own)
        self._stages = Histogram("stage_seconds", "A request's time by stage.", ["stage"], buckets=_BUCKETS, **own)
        self._queues = Gauge("queue_depth", "Work that is running or waiting.", ["queue"], **own)
        for outcome in ("encoded", "reused"):
            self._candidates.labels(outcome)
        for queue in ("requests", "candidates", "head_low", "head_high"):
            self._queues.labels(queue)

    def count_answers(self, reply: Reply, may_escalate: bool) -> None:
        self.count_candidates(reply.iris)
        for stage, milliseconds in reply.iris.timings_ms.items():
            self._stages.labels(stage).observe(milliseconds / 1000)
        for answer in reply.answers.values():
            self._answers.labels(answer.type, answer.effort).inc()
            self._abstentions.inc(isinstance(answer, ChoiceAnswer) and answer.abstained)
            self._escalations.inc(may_escalate and answer.effort == "high" and answer.type != "text")

    def count_candidates(self, details: Details) -> None:
        self._candidates.labels("encoded").inc(details.encoded)
        self._candidates.labels("reused").inc(details.reused)

    @contextmanager
    def queued(self, queue: str, count: int = 1) -> Iterator[None]:
        self._queues.labels(queue).inc(count)
        try:
            yield
        finally:
            self._queues.labels(queue).dec(count)

    def report(self) -> MetricsReport:
        families = list(self._registry.collect())
        for family in families:
            kept = (sample for sample in family.samples if not sample.name.endswith("_created"))
            family.samples = [each._replace(labels={**each.labels, "gateway": self.gateway}) for each in kept]
        return families


def memory_report(resident_bytes: int, pools: Mapping[str, int]) -> MetricsReport:
    by_pool = GaugeMetricFamily("iris_pool_bytes", "Resident pools.", labels=["pool"])
    for name, nbytes in pools.items():
        by_pool.add_metric([name], nbytes)
    return [GaugeMetricFamily("iris_memory_bytes", "The candidate memory's blocks in RAM.", resident_bytes), by_pool]


def recording_report(status: RecordingStatus, budget_bytes: int) -> MetricsReport:
    states = GaugeMetricFamily("iris_recording_state", "1 for the state that the recording is in.", labels=["state"])
    for state in get_args(RecordingState):
        states.add_metric([state], float(state == status.state))
    return [
        states,
        GaugeMetricFamily("iris_recording_bytes", "The size of the recording's file.", status.nbytes),
        GaugeMetricFamily("iris_recording_budget_bytes", "The setting record_bytes.", budget_bytes),
    ]


def as_text(reports: Sequence[MetricsReport]) -> bytes:
    families: dict[str, Metric] = {}
    for family in (family for report in reports for family in report):
        families.setdefault(
            family.name, Metric(family.name, family.documentation, family.type)
        ).samples += family.samples
    collector: Any = SimpleNamespace(collect=families.values)
    return generate_latest(collector)
