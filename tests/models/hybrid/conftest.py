import pytest

from iris_ray import Iris
from iris_ray.models.loading import load_model


@pytest.fixture(scope="session")
def folder(backbone_folder):
    return backbone_folder("hybrid")


@pytest.fixture(scope="session")
def model(folder):
    return load_model(str(folder), device="cpu", precision="fp32")


@pytest.fixture
def iris(model):
    return Iris(model)


@pytest.fixture
def towers(model, monkeypatch):
    """How many pictures and captions the dual encoder has read."""
    read, dual = {"pictures": 0, "captions": 0}, model.backbone.dual_encoder

    def run_tower(x_BTW, start, exits, windows=None, run=dual.run_tower):
        read["captions" if windows else "pictures"] += len(x_BTW)
        return run(x_BTW, start, exits, windows)

    monkeypatch.setattr(dual, "run_tower", run_tower)
    return read
