"""What no schema sees: that the files agree with each other and with the code."""

import re
import shlex
import tomllib
from dataclasses import dataclass
from pkgutil import resolve_name

import pytest
from pydantic import ByteSize, TypeAdapter
from ray._private import ray_constants
from typer.main import get_command

from iris_ray.cli.main import app
from iris_ray.protocol.settings import ServerSettings
from iris_ray.runtime.workers import WorkerGroup
from tests.cluster.manifests import MANIFESTS, ROOT, SCALED, SERVE_CONFIGS, load, start_options

GIB = 2**30
SERVICE, LAUNCHER = "cluster/ray-service.yaml", "cluster/launcher.yaml"
TRAIN, POOL = "cluster/ray-job-train.yaml", "cluster/ray-job-pool.yaml"
KUBERAY = [name for name in MANIFESTS if name != LAUNCHER]
DOCKERFILE = (ROOT / "cluster/Dockerfile").read_text()
COPIED = [source for line in re.findall(r"^COPY \S+ (.*) \S+$", DOCKERFILE, re.MULTILINE) for source in line.split()]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

size = TypeAdapter(ByteSize).validate_python


@dataclass(frozen=True)
class Nodes:
    least: int
    most: int
    cpus: int
    gpus: int
    object_store: int
    shared_memory: int


def args_of(name):
    return load(name)["applications"][0]["args"]


def cluster_of(name):
    spec = load(name)["spec"]
    return spec.get("rayClusterConfig") or spec["rayClusterSpec"]


def groups_of(name):
    """Each group with its pod and its Ray container, the head first."""
    cluster = cluster_of(name)
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    return [(group, group["template"]["spec"], group["template"]["spec"]["containers"][0]) for group in groups]


def nodes_of(name):
    """The head first."""
    return list(launcher_nodes() if name == LAUNCHER else kuberay_nodes(name))


def kuberay_nodes(name):
    for group, pod, container in groups_of(name):
        params, limits = group["rayStartParams"], container["resources"]["limits"]
        (mount,) = [mount["name"] for mount in container["volumeMounts"] if mount["mountPath"] == "/dev/shm"]
        (volume,) = [volume["emptyDir"] for volume in pod["volumes"] if volume["name"] == mount]
        assert volume["medium"] == "Memory"
        shared_memory = size(volume["sizeLimit"] + "B")
        assert shared_memory < size(limits["memory"] + "B")
        cpus, gpus = params.get("num-cpus", limits["cpu"]), params.get("num-gpus", limits.get("nvidia.com/gpu", 0))
        counts = group.get("minReplicas", 1), group.get("maxReplicas", 1)
        yield Nodes(*counts, int(cpus), int(gpus), int(params["object-store-memory"]), shared_memory)


def launcher_nodes():
    config = load(LAUNCHER)
    types = config["available_node_types"]
    head = types.pop(config["head_node_type"])
    shared_memory = int(re.search(r"--shm-size=(\d+)g", " ".join(config["docker"]["run_options"]))[1]) * GIB
    assert sum(node["max_workers"] for node in types.values()) <= config["max_workers"]
    for node in (head, *types.values()):
        options = start_options(config["head_start_ray_commands" if node is head else "worker_start_ray_commands"])
        counts, resources = (node.get("min_workers", 1), node.get("max_workers", 1)), node["resources"]
        yield Nodes(
            *counts, resources["CPU"], resources.get("GPU", 0), int(options["object-store-memory"]), shared_memory
        )


def model_replicas(args):
    return sum(args.get(name, {}).get("max_replicas", 1) for name in ("encoders", "low_heads", "high_heads"))


def object_store_needed(args):
    return size(args["memory_bytes"]) + size(args["pool_bytes"]) + GIB


def option_of(job, option):
    words = shlex.split(load(job)["spec"]["entrypoint"])
    return words[words.index(option) + 1]


def test_every_file_has_the_tested_version_of_ray():
    pinned = re.search(r"^ray==(.+)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
    base, python = re.search(r"BASE=rayproject/ray:([\d.]+)-py3(\d+)", DOCKERFILE).groups()
    assert {base, *(cluster_of(name)["rayVersion"] for name in KUBERAY)} == {pinned}
    assert int(python) >= int(PROJECT["requires-python"].removeprefix(">=3."))
    lines = (DOCKERFILE + (ROOT / "cluster/install.sh").read_text()).splitlines()
    assert all("--constraint constraints.txt" in line for line in lines if "pip install" in line)


def test_every_node_runs_the_image_of_this_version():
    images = {container["image"] for name in KUBERAY for _, _, container in groups_of(name)}
    images |= {load(LAUNCHER)["docker"]["image"], re.search(r"--tag (\S+)", DOCKERFILE)[1]}
    assert images == {f"YOUR_REGISTRY/iris-ray:{PROJECT['version']}"}


def test_the_image_copies_what_exists_and_is_not_ignored():
    allowed = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert sorted(COPIED) == sorted(allowed)
    assert all((ROOT / source).exists() for source in COPIED)
    assert {PROJECT["readme"], *PROJECT["license-files"]} <= set(COPIED)


@pytest.mark.parametrize("job", [TRAIN, POOL])
def test_a_job_runs_a_script_of_the_image_with_arguments_that_its_command_takes(job):
    _, script, *words = shlex.split(load(job)["spec"]["entrypoint"])
    path = ROOT / script.removeprefix(re.search(r"^WORKDIR (.+)$", DOCKERFILE, re.MULTILINE)[1] + "/")
    assert path.is_file() and path.parent.name in COPIED
    command = get_command(app).commands[path.stem]
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context(path.stem, words)


@pytest.mark.parametrize("name", SERVE_CONFIGS)
def test_a_serve_config_imports_a_builder(name):
    assert callable(resolve_name(load(name)["applications"][0]["import_path"]))


@pytest.mark.parametrize("name", SERVE_CONFIGS)
def test_only_encoders_scale_to_zero_and_one_request_can_call_up_all_of_them(name):
    args = args_of(name)
    assert all(args[scaled]["min_replicas"] >= 1 for scaled in SCALED if scaled != "encoders" and scaled in args)
    if encoders := args.get("encoders"):
        assert encoders["min_replicas"] == 0
        assert args["batches_in_flight"] >= encoders["target_ongoing_requests"] * encoders["max_replicas"]


def test_the_one_machine_configs_fit_their_machines_and_stay_on_loopback():
    laptop, one_gpu = "serve_configs/laptop.yaml", "serve_configs/one_gpu.yaml"
    assert object_store_needed(args_of(laptop)) <= ray_constants.MAC_DEGRADED_PERF_MMAP_SIZE_LIMIT
    assert object_store_needed(args_of(one_gpu)) <= 0.3 * 24 * GIB
    assert model_replicas(args_of(one_gpu)) * args_of(one_gpu)["gpus_per_replica"] <= 1
    assert {load(name)["http_options"]["host"] for name in (laptop, one_gpu)} == {"127.0.0.1"}


def test_the_service_embeds_the_cluster_config_and_opens_its_port():
    config = load("serve_configs/cluster.yaml")
    assert load(SERVICE)["spec"]["serveConfigV2"] == config
    for _, _, container in groups_of(SERVICE):
        assert {"name": "serve", "containerPort": config["http_options"]["port"]} in container["ports"]


@pytest.mark.parametrize("name", [SERVICE, LAUNCHER])
def test_a_serving_cluster_has_room_for_the_budgets_and_for_every_replica(name):
    args, nodes = args_of("serve_configs/cluster.yaml"), nodes_of(name)
    assert all(node.object_store >= object_store_needed(args) for node in nodes)
    each = [min(node.cpus // args["cpus_per_replica"], node.gpus // args["gpus_per_replica"]) for node in nodes]
    assert sum(fit * node.most for fit, node in zip(each, nodes, strict=True)) >= model_replicas(args)
    assert each[0] == 0


def test_the_memory_asks_for_the_resource_that_ray_gives_its_head():
    from ray._common.constants import HEAD_NODE_RESOURCE_NAME

    assert args_of("serve_configs/cluster.yaml")["memory_resource"] == HEAD_NODE_RESOURCE_NAME


@pytest.mark.parametrize("name", MANIFESTS)
def test_the_object_store_fits_in_shared_memory(name):
    assert all(node.object_store < node.shared_memory for node in nodes_of(name))


@pytest.mark.parametrize(("job", "cluster"), [(TRAIN, TRAIN), (POOL, POOL), (TRAIN, LAUNCHER), (POOL, LAUNCHER)])
def test_the_workers_of_a_job_fit_on_the_nodes_that_are_there_at_its_start(job, cluster):
    nodes = [node for node in nodes_of(cluster) for _ in range(node.least) if node.cpus]
    free = {"CPU": sum(node.cpus for node in nodes), "GPU": sum(node.gpus for node in nodes)}
    workers = WorkerGroup.fitting(
        int(option_of(job, "--workers")), "cuda", free, [{"CPU": node.cpus, "GPU": node.gpus} for node in nodes]
    )
    assert sum(min(node.gpus, node.cpus // workers.threads) for node in nodes) >= workers.size


def test_the_pool_is_built_for_the_model_and_the_store_of_the_service():
    assert option_of(POOL, "--store") == args_of("serve_configs/cluster.yaml")["store"]
    for _, _, container in groups_of(SERVICE):
        assert {"name": "IRIS_RAY_MODEL", "value": option_of(POOL, "--model")} in container["env"]


def test_every_cluster_asks_for_rays_token():
    assert {load(LAUNCHER)["auth_mode"], *(cluster_of(name)["authOptions"]["mode"] for name in KUBERAY)} == {"token"}


def test_credentials_come_from_secrets_on_every_pod_that_needs_them():
    for name in KUBERAY:
        assert all(pod["envFrom"] == [{"secretRef": {"name": "iris-ray-store"}}] for _, _, pod in groups_of(name))
    for _, _, container in groups_of(SERVICE):
        (key,) = [variable for variable in container["env"] if variable["name"] == "IRIS_RAY_API_KEY"]
        assert "value" not in key and "secretKeyRef" in key["valueFrom"]
    for name in SERVE_CONFIGS:
        assert not {"api_key", "allow_unauthenticated"} & set(args_of(name))


@pytest.mark.parametrize("name", KUBERAY)
def test_every_variable_is_one_that_is_read_and_every_mount_has_a_volume(name):
    known = {*vars(ray_constants), *(f"IRIS_RAY_{field.upper()}" for field in ServerSettings.model_fields)}
    for _, pod, container in groups_of(name):
        assert {variable["name"] for variable in container.get("env", ())} <= known
        assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in pod["volumes"]}


@pytest.mark.parametrize("name", KUBERAY)
def test_no_pod_needs_a_shared_disk(name):
    assert all(volume.keys() == {"name", "emptyDir"} for _, pod, _ in groups_of(name) for volume in pod["volumes"])


def test_a_serving_pod_has_time_to_drain():
    for _, pod, container in groups_of(SERVICE):
        env = {variable["name"]: variable.get("value") for variable in container["env"]}
        assert 0 < int(env["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"]) < pod["terminationGracePeriodSeconds"]


def test_the_manual_names_every_file_and_placeholder():
    page = (ROOT / "docs/how-to/deploy.md").read_text()
    names = [*MANIFESTS, *SERVE_CONFIGS, "cluster/Dockerfile", "cluster/install.sh", "cluster/grafana.json"]
    placeholders = {found for name in names for found in re.findall(r"YOUR_\w+", (ROOT / name).read_text())}
    assert [word for word in (*names, *placeholders) if word not in page] == []
