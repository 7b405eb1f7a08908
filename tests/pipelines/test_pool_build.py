"""`iris-ray pool`, in this process."""

import json
import os
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from iris_ray import Iris, IrisError
from iris_ray.pipelines import pool_encoding
from tests.support import TINY, choice, png, truncated_png
from tests.train import colours


def counts(built):
    return [built[name] for name in ("items", "added", "changed", "removed", "encoded")]


def test_a_table_answers_as_its_rows_do_inline_and_a_folder_as_its_files(shop, tiny_siglip):
    assert counts(shop.build()) == [20, 20, 0, 0, 20]
    odd = {f"s{n}": f"item {n} <{n}>" for n in range(1, 20, 2)}
    inline = tiny_siglip.system_one("state", choice(odd), assets={f"<{n}>": png(n) for n in range(1, 20, 2)})
    assert shop.answer(filter={"colour": "red"}).probabilities == pytest.approx(
        inline.answers["q"].probabilities, abs=1e-5
    )

    (shop.folder / "photos/more/é 1.PNG").write_bytes(png(50))
    (shop.folder / "photos/notes.txt").write_text("not a picture")
    assert counts(shop.build(shop.folder / "photos", name="files")) == [21, 21, 0, 0, 21]
    assert shop.answer("files", filter={"folder": "more"}).choice == "more/é 1.PNG"


def test_a_second_build_encodes_only_what_changed_and_a_running_reader_sees_it(shop):
    shop.build()
    assert counts(shop.build()) == [20, 0, 0, 0, 0]
    before = shop.answer(iris=(reader := Iris.load(shop.model, store=shop.store)))
    reader.upsert("shop", {"by-hand": {"content": "words"}})

    status = (path := shop.folder / "photos/3.png").stat()
    path.write_bytes(png(99))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    lines = [shop.lines[0].replace("blue", "green"), *shop.lines[1:19], "new,photos/1.png,other words,red"]
    assert counts(shop.build(shop.table(lines))) == [21, 1, 2, 1, 2]
    after = shop.answer(iris=reader)
    assert after.probabilities.keys() ^ before.probabilities.keys() == {"s19", "new", "by-hand"}
    assert shop.answer(iris=reader, filter={"colour": "green"}).choice == "s0"
    assert counts(shop.build(shop.table(shop.lines[19:]), "--add")) == [22, 1, 0, 0, 0]


def test_what_a_request_or_another_pool_encoded_is_not_encoded_again(shop):
    Iris.load(shop.model, store=shop.store).system_one("state", choice([png(n) for n in range(5)]))
    assert [shop.build(shop.folder / "photos", name=name)["encoded"] for name in "ab"] == [15, 0]


def test_an_interrupted_build_shows_nothing_and_resumes(shop, monkeypatch):
    real, chunks = pool_encoding.PoolItemEncoder.encode, iter(range(1))

    def dying(*arguments):
        if next(chunks, None) is None:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(pool_encoding, "_BATCHES_PER_CHUNK", 1)
    with monkeypatch.context() as patch:
        patch.setattr(pool_encoding.PoolItemEncoder, "encode", dying)
        assert shop.run("build", "shop", shop.table(), "--model", shop.model).status == 130
    assert shop.run("list").out == "The store has no pools.\n"
    assert counts(shop.build()) == [20, 20, 0, 0, 4]


def test_bad_rows_are_listed_and_keep_the_items_that_they_had(shop):
    shop.build()
    before = shop.answer()
    (shop.folder / "photos/1.png").unlink()
    (shop.folder / "photos/2.png").write_bytes(truncated_png())
    table = shop.table([*shop.lines, "s3,photos/4.png,twin,red", "empty,,,red"])
    ran = shop.run("build", "shop", table, "--model", shop.model)
    assert ran.status and "3 of the 22 rows" in ran.err.splitlines()[-1]

    skipped = sorted(line.removeprefix(f"{table}:") for line in shop.build(table, "--max-bad-share", 0.2)["skipped"])
    causes = [
        "22: the id 's3' is also",
        "23: the item has neither",
        "3: /",
        "4: the picture of the item 's2' cannot be",
    ]
    assert [line[: len(cause)] for line, cause in zip(skipped, causes, strict=True)] == causes
    assert shop.build(shop.table([*shop.lines[3:], "torn"]), "--max-bad-share", 0.2)["removed"] == 0
    assert shop.answer() == before


def test_every_table_format_gives_one_pool_with_several_pictures_an_item(shop):
    rows = [
        {"sku": n, "images": [f"photos/{n}.png", f"photos/{n + 1}.png"], "title": f"é {n}", "new": n < 2}
        for n in range(4)
    ]
    sources = [shop.folder / name for name in ("a.jsonl", "b.parquet", "c.csv", "d.tsv")]
    colours.write_rows(sources[0], rows)
    pq.write_table(
        pa.Table.from_pylist([{**row, "images": [png(row["sku"]), png(row["sku"] + 1)]} for row in rows]), sources[1]
    )
    lines = [f'{r["sku"]};"{" | ".join(r["images"])}";{r["title"]};{str(r["new"]).upper()}' for r in rows]
    sources[2].write_bytes("\r\n".join(["\ufeffOur goods", "", "SKU;Images;Title;new", *lines, ";;;"]).encode())
    lines = ["\t".join(map(str, [r["sku"], *r["images"], r["title"], r["new"]])) for r in rows]
    sources[3].write_text("\n".join(["id\timage\tImage 2\ttext\tnew", *lines]), "utf-8")

    assert [shop.build(source, name=source.stem)["encoded"] for source in sources] == [8, 0, 0, 0]
    answers = [shop.answer(source.stem, filter={"new": True}) for source in sources]
    assert answers == [answers[0]] * 4 and answers[0].probabilities.keys() == {"0", "1"}


def test_records_give_an_item_for_each_option_and_a_repeated_picture_is_encoded_once(shop):
    built = shop.build(colours.write(shop.folder, "pages", 10))
    assert built["items"] == 30 and built["encoded"] == len(list((shop.folder / "pictures").iterdir())) <= 12
    assert shop.answer(filter={"record": "pages3"}).probabilities.keys() == {f"pages3/o{n}" for n in range(3)}


def test_a_records_crops_are_cut_with_the_checkpoints_margin(shop):
    train, val = (colours.write(shop.folder, name, 4) for name in ("train", "val"))
    colours.run(shop.folder, "wide", [train], val, shop.model, crop_margin=25, min_pixels=None, max_pixels=None)
    shop.model = shop.folder / "wide"
    (shop.folder / "page.png").write_bytes(png(0, (120, 120)))

    def encoded(**margin):
        row = {
            "id": "a",
            "state": "x",
            "question": choice(["<c>"])["q"],
            "assets": {"<p>": "page.png"},
            "expected": "p0",
        }
        row["crops"] = {"<c>": {"asset": "<p>", "box": [50, 50, 9, 9], **margin}}
        return shop.build(colours.write_rows(shop.folder / "page.jsonl", [row]))["encoded"]

    assert [encoded(), encoded(margin=25), encoded(margin=3)] == [1, 0, 1]


def test_a_new_model_is_built_beside_the_old_and_follows_its_upserts(shop):
    shop.build()
    old, new = (Iris.load(model, store=shop.store) for model in (shop.model, TINY))
    before = shop.answer(iris=old)
    assert "pool rebuild shop" in shop.run("build", "shop", shop.table(), "--model", TINY).err
    for path in (shop.folder / "photos").glob("*.png"):
        path.unlink()
    assert "20 encoded" in shop.run("rebuild", "shop", "--model", TINY).out
    assert shop.answer(iris=old) == before

    old.upsert("shop", {"late": {"content": png(77)}})
    assert len(shop.answer(iris=new).probabilities) == 21
    assert not shop.run("compact", "shop", "--drop-model", shop.model.name).status
    assert [each["missing"] for each in json.loads(shop.run("inspect", "shop", "--json").out)["vectors"]] == [0, 0]
    with pytest.raises(IrisError, match=f"was built by {TINY}"):
        shop.answer()


def test_a_rebuild_mends_a_damaged_block_and_compacting_frees_what_no_item_uses(shop):
    shop.build()
    before = shop.answer()
    (path,) = shop.store.glob("pools/shop/blocks/*/*")
    path.write_bytes(path.read_bytes()[:-1])
    assert "20 encoded" in shop.run("rebuild", "shop", "--model", shop.model).out
    assert shop.answer().probabilities == pytest.approx(before.probabilities, abs=1e-5)

    shop.build(shop.table(shop.lines[:5]), "--max-removed-share", 1)
    before, kept = shop.answer(), []
    for hours in (24, 0):
        assert not shop.run("compact", "shop", "--grace-hours", hours).status
        kept.append(len(list(shop.store.glob("pools/shop/pictures/*/*"))))
    assert kept == [20, 5] and shop.answer() == before
    assert "items: 5\n" in shop.run("inspect", "shop").out and "shop: 5 items" in shop.run("list").out
    assert not shop.run("delete", "shop").status and not list(shop.store.glob("pools/*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["build", "../up", "photos"], "cannot name a pool"),
        (["build", "shop", "nothing.csv"], "nothing.csv cannot be read"),
        (["build", "shop", "photos/more"], "holds no items"),
        (["build", "shop", "photos/1.png"], "is one picture"),
        (["build", "shop", "items.csv", "--meta", "size"], "no column 'size'"),
        (["build", "shop", "items.csv", "--column", "id="], "no id column"),
        *(([verb, "shop"], "there is no pool 'shop'") for verb in ("inspect", "delete", "compact", "rebuild", "undo")),
    ],
)
def test_a_mistake_gets_one_line(shop, monkeypatch, arguments, cause):
    monkeypatch.chdir(shop.table().parent)
    monkeypatch.setenv("IRIS_RAY_MODEL", str(shop.model))
    ran = shop.run(*arguments)
    assert ran.status and cause in ran.err.splitlines()[-1] and "Traceback" not in ran.err


def test_a_broken_link_to_a_folder_removes_none_of_its_items(shop):
    (shop.folder / "share").mkdir()
    (shop.folder / "share/a.png").write_bytes(png(50))
    (shop.folder / "photos/linked").symlink_to("../share")
    shop.build(shop.folder / "photos")
    (shop.folder / "share").rename(shop.folder / "unmounted")
    built = shop.build(shop.folder / "photos")
    assert built["items"] == 21 and "broken link" in built["skipped"][0]


def test_a_stored_picture_that_was_swapped_is_never_encoded_and_a_build_mends_it(shop):
    shop.build()
    next(shop.store.glob("pools/shop/pictures/*/*")).write_bytes(png(77))
    ran = shop.run("rebuild", "shop", "--model", TINY)
    assert ran.status and re.search(r"s\d+: .* is damaged", ran.err)
    shop.build()
    assert json.loads(shop.run("rebuild", "shop", "--model", TINY, "--json").out)["encoded"] == 1


def test_stray_files_in_the_store_harm_nothing_and_inspect_finds_a_flipped_bit(shop):
    shop.build()
    shutil.copytree(pool := shop.store / "pools/shop", shop.store / "pools/shop copy")
    for path in (pool / "blocks/.DS_Store", pool / "deltas/backup.parquet", shop.store / "pools/notes"):
        path.write_text("x")
    (shop.store / "pools/stray/deltas").mkdir(parents=True)
    (shop.store / "pools/stray/deltas/export.parquet").write_text("x")
    assert shop.build()["items"] == 20 and not shop.run("compact", "shop").status
    assert [line.partition(";")[0] for line in shop.run("list").out.splitlines()] == ["shop: 20 items"]

    block = next(pool.glob("blocks/*/*.safetensors"))
    block.write_bytes((data := block.read_bytes())[:-1] + bytes([data[-1] ^ 1]))
    assert json.loads(shop.run("inspect", "shop", "--json").out)["vectors"][0]["damaged"] == [str(block)]


def test_inspect_names_the_items_whose_pictures_are_gone_and_a_build_mends_them(shop):
    def missing():
        return json.loads(shop.run("inspect", "shop", "--json").out)["missing_pictures"]

    shop.build()
    assert missing() == []
    next(path for path in shop.store.glob("pools/shop/pictures/*/*") if path.read_bytes() == png(7)).unlink()
    assert missing() == ["s7"] and "missing pictures: of 1 items ('s7')" in shop.run("inspect", "shop").out
    shop.build()
    assert missing() == []
