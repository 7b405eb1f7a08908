import shutil

import pytest
from transformers import AutoModel

from iris_ray import Iris
from iris_ray.errors import ModelError
from iris_ray.models.source import find_model
from tests.models.mirror import NAME
from tests.support import choice, pictures


@pytest.fixture
def sharded(siglip_folder, tmp_path):
    folder = shutil.copytree(siglip_folder, tmp_path / "sharded", ignore=shutil.ignore_patterns("*.safetensors"))
    AutoModel.from_pretrained(siglip_folder).save_pretrained(folder, max_shard_size="150KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    return folder


@pytest.fixture
def checkpoint(tiny, tmp_path):
    tiny.save(tmp_path / "checkpoint")
    return tmp_path / "checkpoint"


@pytest.mark.parametrize("layout", ["siglip_folder", "sharded", "checkpoint"])
def test_a_model_that_is_not_listed_downloads_whole_and_only_once(mirror, layout, request):
    mirror.folder = request.getfixturevalue(layout)
    fetched, local = Iris.load(NAME), Iris.load(mirror.folder)
    assert fetched.model.info.vector_spaces == local.model.info.vector_spaces
    assert fetched.system_one("x", choice(pictures(2))).answers == local.system_one("x", choice(pictures(2))).answers
    mirror.requests = 0
    assert find_model(NAME).name == NAME and mirror.requests == 0


def test_a_download_that_was_cut_between_shards_is_finished(mirror, sharded):
    mirror.folder = sharded
    last = max(find_model(NAME).backbone.glob("*.safetensors"))
    last.unlink()
    find_model(NAME)
    assert last.read_bytes() == (sharded / last.name).read_bytes()


def test_a_model_that_cannot_run_is_refused_before_its_weights_arrive(mirror, siglip_folder, tmp_path):
    mirror.folder = shutil.copytree(siglip_folder, tmp_path / "other")
    (mirror.folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ModelError, match="holds a bert model"):
        find_model(NAME)
    assert mirror.sent == ["config.json"]


def test_a_model_that_the_mirror_lacks_is_one_line(mirror, tmp_path):
    mirror.folder = tmp_path
    with pytest.raises(ModelError, match="owner/absent is not a folder, and cannot be downloaded: it has none of"):
        find_model("owner/absent")


@pytest.mark.parametrize("family", ["siglip_folder", "qwen_folder"])
def test_loading_asks_the_hub_for_no_kernels(family, request, monkeypatch):
    def refuse(*args, **kwargs):
        raise AssertionError("on a GPU, this would fetch kernels from the hub")

    folder = request.getfixturevalue(family)
    monkeypatch.setattr("transformers.modeling_utils.kernelize", refuse)
    assert not Iris.load(folder).model.backbone.module.use_kernels
