import json
import re

from prometheus_client.parser import text_string_to_metric_families

from iris_ray.datasets.recording import RecordingStore
from iris_ray.serve.metrics import Metrics, as_text, memory_report, recording_report
from tests.cluster.manifests import ROOT
from tests.support import choice


def test_every_query_reads_a_series_and_labels_that_the_server_gives(tiny, tmp_path):
    metrics = Metrics()
    metrics.count_answers(tiny.system_one("state", choice(["a", "b"])), may_escalate=True)
    metrics.requests.labels("/v1/systemone", 200).inc()
    reports = [metrics.report(), memory_report(1, {"shop": 1}), recording_report(RecordingStore(tmp_path).status, 1)]
    families = text_string_to_metric_families(as_text(reports).decode())
    labels = {sample.name: set(sample.labels) for family in families for sample in family.samples}

    panels = json.loads((ROOT / "cluster/grafana.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel["targets"]]
    assert len(targets) > 10
    for target in targets:
        names = re.findall(r"iris_\w+", target["expr"])
        used = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", target["expr"])))
        used += re.findall(r"{{(\w+)}}", target["legendFormat"])
        assert names and all(set(used) <= labels[name] for name in names), target
