import pytest

from tests.cluster.manifests import MANIFESTS, SERVE_CONFIGS, check, load, parse

pytestmark = pytest.mark.filterwarnings("ignore:.*metrics_interval_s:DeprecationWarning")


def keys_of(value, path=()):
    """Each key at any depth, as the mapping that holds it and the path that ends in it."""
    if isinstance(value, dict):
        for key in list(value):
            yield value, (*path, key)
            yield from keys_of(value[key], (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from keys_of(item, (*path, index))


@pytest.mark.parametrize("name", MANIFESTS + SERVE_CONFIGS)
def test_a_file_is_valid_and_is_not_once_any_one_key_is_misspelt(name):
    document = load(name)
    check(name, document)
    accepted = []
    for mapping, path in keys_of(document):
        key = path[-1]
        mapping[key + "x"] = mapping.pop(key)
        try:
            check(name, document)
            accepted.append(path)
        except ValueError:
            pass
        mapping[key] = mapping.pop(key + "x")
    # The names of worker node types are ours to choose.
    assert set(accepted) <= {("available_node_types", "ampere"), ("available_node_types", "data")}


def test_a_misspelt_key_is_named_with_its_place():
    name = "cluster/ray-job-pool.yaml"
    job = load(name)
    job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["volumes"][0]["emptyDir"]["sizeLimt"] = "1Gi"
    with pytest.raises(ValueError, match=r"volumes\[0\]\.emptyDir: .*sizeLimt"):
        check(name, job)


def test_a_value_of_the_wrong_type_is_refused():
    name = "cluster/ray-job-train.yaml"
    job = load(name)
    job["spec"]["rayClusterSpec"]["headGroupSpec"]["rayStartParams"]["num-cpus"] = 0
    with pytest.raises(ValueError, match="is not of type 'string'"):
        check(name, job)


def test_a_misspelt_option_of_ray_start_is_refused():
    name = "cluster/launcher.yaml"
    launcher = load(name)
    launcher["worker_start_ray_commands"][-1] += " --num-cpu=4"
    with pytest.raises(ValueError, match="num-cpu"):
        check(name, launcher)


def test_a_repeated_key_is_refused():
    with pytest.raises(ValueError, match="repeated"):
        parse("spec:\n  replicas: 1\n  replicas: 2\n")
