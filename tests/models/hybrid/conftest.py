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
