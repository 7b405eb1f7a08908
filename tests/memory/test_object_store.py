"""The store and its pools on a real S3-compatible server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from iris_ray import Iris, IrisError, RequestError
from iris_ray.media.pictures import file_bytes
from iris_ray.models.source import find_model, is_free
from iris_ray.protocol.record_files import read_rows
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.storage.files import Directory
from iris_ray.storage.uri import UNFINISHED, locate, upload
from tests.clusters import until
from tests.commands import run_command
from tests.memory.seaweed import CREDENTIALS, WEED, seaweed
from tests.support import choice, pictures, png, workbook
from tests.train import colours
from tests.train.colours import interrupt_at

pytestmark = [pytest.mark.cluster, pytest.mark.skipif(not WEED, reason="needs SeaweedFS")]


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in CREDENTIALS.items():
            patch.setenv(name, value)
        with seaweed(tmp_path_factory.mktemp("s3")) as endpoint:
            yield endpoint


@pytest.fixture
def store(endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return f"s3://bucket/{tmp_path.name}?endpoint_override={endpoint}&scheme=http"


def ask(iris, name="shop"):
    return iris.system_one("state", choice({"$pool": {"name": name, "top_k": 999}}))


def test_a_restart_encodes_nothing(tiny_siglip_model, store):
    first, second = (Iris(tiny_siglip_model, store=store).system_one("state", choice(pictures(5))) for _ in "ab")
    assert (first.iris.encoded, second.iris.encoded) == (5, 0)
    assert first.answers == second.answers


def test_a_pool_is_built_changed_compacted_and_deleted_as_on_a_disk(tiny_siglip_model, siglip_folder, store, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for seed in range(20):
        (photos / f"{seed}.png").write_bytes(png(seed))

    def pool(*arguments, where=store):
        result = run_command("pool", *arguments, "--store", where)
        assert not result.status, result
        return result.out

    def build(where=store):
        return json.loads(pool("build", "shop", photos, "--model", siglip_folder, "--json", where=where))["encoded"]

    assert build() == 20
    running = Iris(tiny_siglip_model, store=store)
    assert len(ask(running).answers["q"].probabilities) == 20
    (photos / "0.png").write_bytes(png(99))
    (photos / "1.png").unlink()
    assert (build(), build(tmp_path / "disk")) == (1, 19)
    until(lambda: "1.png" not in ask(running).answers["q"].probabilities, 10)

    assert pool("undo", "shop") == "shop: 20 items; 2 restored, 0 removed\n"
    assert build() == 0
    Directory.at(store).rename("pools/shop/pictures/gone", "pools/shop/trash/gone")  # As when two compactions meet.
    pool("compact", "shop", "--grace-hours", 0)
    assert sum(each.is_file for each in Directory.at(store).under("pools/shop/pictures").entries(True)) == 19
    on_disk = ask(Iris(tiny_siglip_model, store=tmp_path / "disk")).answers["q"].probabilities
    assert ask(Iris(tiny_siglip_model, store=store)).answers["q"].probabilities == pytest.approx(on_disk, abs=1e-5)

    running.delete_pool("shop")
    assert not any(each.is_file for each in Directory.at(store).under("pools").entries(True))
    with pytest.raises(RequestError, match="there is no pool 'shop'"):
        ask(running)


def test_two_writers_lose_none_of_each_others_items_through_a_merge(tiny_siglip_model, store):
    def write(first):
        iris = Iris(tiny_siglip_model, store=store)
        for seed in range(first, first + 20):
            iris.upsert("shop", {str(seed): {"content": png(seed)}})

    with ThreadPoolExecutor() as threads:
        list(threads.map(write, (0, 20)))
    assert ask(Iris(tiny_siglip_model, store=store)).answers["q"].probabilities.keys() == set(map(str, range(40)))
    assert len(Directory.at(store).under("pools/shop/deltas").stems(".parquet")) < 40


def test_a_damaged_block_is_named_and_harms_no_other_pool(tiny_siglip_model, store):
    for seed, name in enumerate(("shop", "other")):
        Iris(tiny_siglip_model, store=store).upsert(name, {"a": {"content": png(seed)}})
    files = Directory.at(store)
    (block,) = (each for each in files.under("pools/shop/blocks").entries(True) if each.is_file)
    files.write(block.path.removeprefix(f"{files.root}/"), b"\0" * block.size)
    with pytest.raises(IrisError, match=f"s3://bucket/.*{block.base_name} is damaged"):
        ask(iris := Iris(tiny_siglip_model, store=store))
    assert ask(iris, "other").answers["q"].choice == "a"


def at(store, name):
    return store.replace("?", f"/{name}?")


def test_records_pictures_features_and_checkpoints_may_all_be_uris(siglip_folder, store, tmp_path):
    files = [colours.write(data := tmp_path / "data", "train", 12), colours.write(data, "val", 4)]
    upload(data, locate(at(store, "data")))
    upload(siglip_folder, locate(at(store, "backbone")))
    recipe = "head", "--set=batch=4", "--set=epochs=2", "--set=save_every=2"

    def train(train, val, out, model):
        return run_command("train", *recipe, "--train", train, "--val", val, "--out", out, "--model", model)

    assert not train(*files, tmp_path / "out", siglip_folder).status
    remote = [at(store, name) for name in ("data/train.jsonl", "data/val.jsonl", "out", "backbone")]
    with pytest.MonkeyPatch.context() as patch:
        interrupt_at(patch, 5)
        assert train(*remote).status == 130
    resumed = train(*remote)
    assert "Resuming from step 4" in resumed.err and "0 features were not" in resumed.err, resumed
    assert "not an empty folder" in train(*remote).err

    ours, theirs = colours.weights(find_model(remote[2]).checkpoint), colours.weights(tmp_path / "out")
    assert all(ours[name].equal(theirs[name]) for name in theirs)
    left = {
        each.base_name.partition(".")[0] for each in Directory.at(at(store, "out.run")).entries(True) if each.is_file
    }
    assert left == {"events", "now", "saved"}
    evaluated = run_command("eval", remote[1], "--model", remote[2], "--report", tmp_path / "report.html", "--json")
    assert json.loads(evaluated.out)["records"] == 4


def test_a_checkpoint_replaces_an_upload_that_was_cut_short_and_no_other_files(tiny_siglip_model, store):
    (out := locate(store)).directory.write("adapter/mine", b"")
    assert not is_free(out)
    out.directory.write(UNFINISHED, b"")
    assert is_free(out)
    tiny_siglip_model.save(out)
    assert [each.base_name for each in out.directory.entries(True)] == ["heads.safetensors", "iris.json"]


def test_a_backbone_whose_uri_has_credentials_is_refused_as_a_checkpoint_would_record_them(siglip_folder, store):
    upload(siglip_folder, locate(store))
    with pytest.raises(IrisError, match="in the environment") as raised:
        find_model(store.replace("//", "//tester:not-a-secret@", 1))
    assert "not-a-secret" not in str(raised.value)


@pytest.mark.parametrize("source", ["photos", "items.csv", "items.xlsx", "items.parquet"])
def test_a_pool_is_built_from_a_uri(siglip_folder, store, tmp_path, source):
    (photos := tmp_path / "shop/photos").mkdir(parents=True)
    rows = [{"id": f"{seed}.png", "image": f"photos/{seed}.png"} for seed in range(4)]
    for seed in range(3):
        (photos / f"{seed}.png").write_bytes(png(seed))
    (photos / "3.png").write_bytes(b"")
    table = pa.Table.from_pylist(rows)
    csv.write_csv(table, photos.with_name("items.csv"))
    parquet.write_table(table, photos.with_name("items.parquet"))
    photos.with_name("items.xlsx").write_bytes(workbook([table.column_names, *(list(row.values()) for row in rows)]))
    upload(photos.parent, locate(at(store, "shop")))
    options = "--model", siglip_folder, "--store", store, "--max-bad-share", 0.5, "--json"
    built = json.loads(run_command("pool", "build", "shop", at(store, f"shop/{source}"), *options).out)
    assert built["items"] == 3 and [line.endswith("photos/3.png is empty") for line in built["skipped"]] == [True]


def test_a_wrong_secret_is_reported_without_showing_it(tiny_siglip_model, store):
    with pytest.raises(IrisError, match=r"the store s3://bucket/.* cannot be opened") as raised:
        Iris(tiny_siglip_model, store=store.replace("//", "//tester:hunter2@", 1))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_converted_records_go_to_a_bucket_with_their_pictures(store, tmp_path, suffix):
    for seed in range(12):
        (tmp_path / f"{seed}.png").write_bytes(png(seed))
    examples, catalogue = tmp_path / "examples.csv", tmp_path / "catalogue.csv"
    examples.write_text("photo,label\n" + "".join(f"{n}.png,{n % 3}\n" for n in range(12)))
    catalogue.write_text("id,name\n0,tea\n1,milk\n2,rice\n")
    out, val_out = (locate(store) / f"{name}{suffix}" for name in ("train", "held out/val"))
    arguments = (
        "data",
        "table",
        examples,
        "--catalogue",
        catalogue,
        "--out",
        out.address,
        "--val-share",
        0.5,
        "--val-out",
    )
    for elsewhere in tmp_path / "val.jsonl", f"{val_out.address}&region=eu-west-1":
        assert "in one bucket" in run_command(*arguments, elsewhere).err and not out.exists()
    closed = run_command("data", "table", tmp_path / "missing.csv", "--out", out.address.replace("//", "//no:key@"))
    assert closed.err.startswith(f"error: {out}") and "no:key" not in closed.err
    assert not (ran := run_command(*arguments, val_out.address)).status, ran.err
    for file in tmp_path.glob("*.png"):
        file.unlink()
    records = [parse_record(row, Settings(), crop_margin=None) for file in (out, val_out) for row in read_rows(file)]
    assert {file_bytes(each.request.state.pictures[0]) for each in records} == set(map(png, range(12)))
