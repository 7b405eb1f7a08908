from pathlib import Path

import pytest

from iris_ray.datasets.recording import RecordingStore
from iris_ray.errors import RequestError, StoreError
from iris_ray.storage.files import absolute
from iris_ray.storage.uri import address_of, beside, locate, shown
from tests.commands import run_command

SECRET = "s3://key:hunter/2@bucket/my%20data/train.jsonl?endpoint_override=store:9000"


def test_a_uri_keeps_its_credentials_and_options_and_never_shows_them():
    file = locate(SECRET)
    assert (address_of(file), file.name, file.suffix) == (SECRET, "train.jsonl", ".jsonl")
    assert str(file) == shown(SECRET) == "s3://bucket/my data/train.jsonl" and "hunter" not in repr(file)
    assert address_of(file.with_name("a?b.png")) == SECRET.replace("train.jsonl", "a%3Fb.png")


@pytest.mark.parametrize(
    "given",
    [
        "data/a.jsonl",
        f"file://{Path.cwd()}/data/a.jsonl",
        f"file://localhost{Path.cwd()}/data/a.jsonl",
        Path("data/a.jsonl"),
    ],
)
def test_anything_else_is_an_absolute_path(given):
    assert locate(given) == Path.cwd() / "data/a.jsonl"


@pytest.mark.parametrize(
    "command",
    [
        "data table s3://bucket/a.csv --out a.jsonl",
        "data table a.csv --catalogue s3://bucket/b.csv --out a.jsonl",
        "data pages pages --out a.jsonl --cache s3://bucket/a",
        "data pages pages --out a.jsonl --crops s3://bucket/a",
        "data written a.jsonl --out b.jsonl --pictures s3://bucket/a",
        "eval a.jsonl --report s3://bucket/a.html",
        "bench reuse --plot s3://bucket/a.png",
        "bench pages --out s3://bucket/a",
    ],
)
def test_a_uri_never_becomes_a_local_folder(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "not a URI" in run_command(*command.split()).err and not list(tmp_path.iterdir())


def test_an_output_is_checked_in_any_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = "data", "table", "a.csv", "--catalogue", "items.jsonl", "--out"
    assert "different files" in run_command(*table, f"file://{tmp_path}/items.jsonl").err


@pytest.mark.parametrize("address", ["az://key:hunter@bucket/a?option=1", "https://host/a", "s3:/bucket/a"])
@pytest.mark.parametrize(
    "command",
    [
        "data table a.csv --out {}",
        "train head --train a.jsonl --val b.jsonl --out {}",
        "train head --train {} --val b.jsonl --out c",
        "chain default --data . --out {}",
        "calibrate a.jsonl --out {}",
        "eval {}",
        "pool build shop {} --dry-run",
    ],
)
def test_an_address_that_cannot_be_opened_is_refused(command, address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    error = run_command(*command.format(address).split()).err
    assert "a URI must start with" in error and "hunter" not in error and not list(tmp_path.iterdir())


def test_a_uri_that_was_given_as_a_path_is_refused(tiny_siglip_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError, match="give it as a string"):
        tiny_siglip_model.save(Path("s3://bucket/a"))
    with pytest.raises(StoreError, match="needs a local folder"):
        RecordingStore(Path("s3://bucket/a"))
    assert not list(tmp_path.iterdir())


def test_a_scheme_may_be_in_capitals():
    assert address_of(locate("S3://bucket/A")) == absolute("S3://bucket/A") == "s3://bucket/A"


def test_a_file_names_pictures_from_its_folder_or_by_uri_but_never_chooses_a_server():
    file = locate(SECRET)
    assert beside(file, "../pictures/a.png") == beside(file, "s3://bucket/pictures/a.png")
    assert "hunter" in address_of(beside(file, "a.png")) and str(beside(file, "/etc/a.png")) == "s3://bucket/etc/a.png"
    assert address_of(beside(file, "s3://other/a.png")) == "s3://other/a.png"
    with pytest.raises(RequestError, match="credentials or options"):
        beside(Path("train.jsonl"), "s3://bucket/a.png?endpoint_override=127.0.0.1:1")
