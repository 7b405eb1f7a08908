import sys

import pytest
import torch

from iris_ray.bench import encoders, peers, runtimes
from iris_ray.bench.workloads import unseen_pictures
from iris_ray.errors import ModelError
from tests.bench.support import assert_rows
from tests.support import TINY


def test_cold_is_measured_against_the_fastest_peer_in_floating_point(model, clock, peer_costs, monkeypatch):
    plain = peers.TransformersSiglip(model)
    vectors = plain.pictures(unseen_pictures(4))

    def wrong_but_quick(files):
        clock.costs.append(len(files) / 2)
        return -vectors

    int8 = peers.Peer("int8", wrong_but_quick, lambda texts: vectors[:1], is_int8=True)
    monkeypatch.setattr(encoders, "exported_peers", lambda plain: [int8])
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    clock.charge(encoders, "product", lambda _, x, weight: 1)
    clock.charge_requests(request=1, miss=0.5)
    report = encoders.bench_cold(model, repeats=1)
    assert_rows(
        report.tables[0],
        ["path", "pictures/s", "ratio", "error"],
        ["transformers, fp32, batches of 4", 4 / 12, 1, 0],
        ["int8", 2, 6, 2],
        ["Iris Ray, fp32", 4 / 3, 4, 0],
    )
    assert "sentence_transformers is not installed" in report.tables[0].note
    layers = plain.module.vision_model.encoder.layers
    width, hidden = layers[0].mlp.fc1.weight.T.shape
    done = 4 * plain.module.vision_model.embeddings.num_positions * len(layers) * (4 * width + 2 * hidden) * width
    assert [each.speed for each in report.headlines] == pytest.approx([4, 2 / 3, done / 3 / (1024 * width * hidden)])


def test_the_peer_runs_in_bf16_where_that_is_faster(model, clock, monkeypatch):
    monkeypatch.setattr(peers, "resolve_precision", lambda device: "bf16")
    monkeypatch.setattr(peers, "TRIAL_PICTURES", 2)
    clock.charge(peers.TransformersSiglip, "pictures", lambda _, plain, files, batch_size: plain.module.dtype.itemsize)
    assert peers.transformers_peer(peers.in_each_precision(model, "cpu")).name.startswith("transformers, bf16")


@pytest.mark.slow
def test_every_peer_gives_the_vectors_of_transformers(model):
    models, files, texts = [peers.TransformersSiglip(model, "cpu")], unseen_pictures(5), ["a cat", "two dogs", "x"]
    others = [peers.sentence_transformers_peer(models), *runtimes.exported_peers(models[0])]
    assert [each.is_int8 for each in others] == [False, False, True, False]
    for peer in others:
        for ours, expected in (
            (peer.pictures(files), models[0].pictures(files)),
            (peer.texts(texts), models[0].texts(texts)),
        ):
            assert torch.equal(torch.cdist(ours, expected).argmin(dim=1), torch.arange(len(expected))), peer.name
            assert torch.cosine_similarity(ours, expected).min() > 0.99, peer.name


def test_int8_reports_each_precision_cold_and_warm(model, clock, peer_costs, monkeypatch):
    monkeypatch.setattr(encoders, "resolve_precision", lambda device: "fp32")
    clock.charge_requests(request=1, miss=0.5)
    assert_rows(
        encoders.bench_int8(model, repeats=1).tables[0],
        ["path", "pictures/s", "cold ratio", "warm ms", "warm ratio"],
        ["transformers, fp32, batches of 4", 4 / 12, 1, 2000, 1],
        ["Iris Ray, fp32", 4 / 3, 4, 1000, 2],
        ["Iris Ray, int8", 4 / 3, 4, 1000, 2],
    )


def test_the_pipeline_is_compared_with_cold_and_known_pictures(clock, monkeypatch):
    def pipeline(request):
        clock.costs.append(3 * len(request["assets"]))

    monkeypatch.setattr(encoders, "load_pipeline", lambda name, settings: pipeline)
    clock.charge_requests(request=2, miss=1)
    assert_rows(
        encoders.bench_pipeline(TINY, layers=2, repeats=1).tables[0],
        ["pictures", "Iris Ray ms", "pipeline ms", "pipeline / Iris Ray"],
        ["cold", 6000, 12_000, 2],
        ["seen before", 2000, 12_000, 6],
    )


def test_the_pipeline_benchmark_refuses_a_model_that_transformers_cannot_load():
    with pytest.raises(ModelError, match="bare decoder"):
        encoders.bench_pipeline(TINY)
