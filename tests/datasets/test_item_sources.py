"""The items that a pool build reads from tables and folders as people save them."""

import csv
import datetime
import io
import json
import random
import unicodedata
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from iris_ray.datasets.item_sources import open_source
from iris_ray.errors import IrisError, RequestError
from iris_ray.media.pictures import file_bytes
from iris_ray.protocol.record_files import read_rows
from iris_ray.protocol.settings import Settings
from tests.datasets.layouts import write, write_lines, write_parquet
from tests.support import noise, png, saved

LONG = 89441000301234567891
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9"><circle r="5"/></svg>'


def read(path, columns=(), meta=None):
    """By id, each item's text, pictures and filter values. A bad row gives its cause, by its line."""
    source, found = open_source(path, columns, meta), {}
    for row in source.rows():
        try:
            (item,) = source.items(row, Settings(), None)
        except RequestError as error:
            found[row.line] = error.message
        else:
            pictures = list(map(file_bytes, item.content.pictures))
            found[item.id] = (item.content.text.strip(), pictures, [f"{name}={value}" for name, value, _ in item.meta])
    return found


def write_workbook(file, rows, change=lambda workbook: None):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    change(workbook)
    workbook.save(file)
    return file


@pytest.fixture
def folder(tmp_path):
    for number in range(3):
        write(tmp_path / f"{number}.png", png(number))
    return tmp_path


@pytest.mark.parametrize("seed", range(5))
def test_every_format_gives_the_same_items(folder, seed):
    draw, header = random.Random(seed), ["id", "image", "name", "price", "brand"]
    texts = ["Mug", 'a "b", c; d', "é\n日本", "007", None]
    rows = [
        [f"s{n}", f"{n % 3}.png", draw.choice(texts), draw.choice([0.1, 19.9, 5.0, None]), draw.choice(texts)]
        for n in range(12)
    ]
    expected = {
        id: (
            name or "",
            [png(int(image[0]))],
            [f"brand={brand}"] * bool(brand) + [f"price={price or 0:g}"] * bool(price),
        )
        for id, image, name, price, brand in rows
    }
    objects = [dict(zip(header, row, strict=True)) for row in rows]
    as_pandas = [{name: float("nan") if each is None else each for name, each in row.items()} for row in objects]
    trimmed = [row if row[-1] else row[:-1] for row in rows]
    csv.writer(text := io.StringIO()).writerows([header, *trimmed])
    table = pa.Table.from_pylist(objects)
    pq.write_table(table.set_column(3, "price", table["price"].cast(pa.float32())), folder / "a.parquet")
    for file in (
        folder / "a.parquet",
        write(folder / "a.csv", text.getvalue().replace("5.0", "5")),
        write_lines(folder / "a.jsonl", as_pandas),
        write(folder / "array.json", json.dumps(objects)),
        write(folder / "indented.jsonl", "\ufeff" + json.dumps(as_pandas, indent=2)),
        write(folder / "wrapped.json", json.dumps({"total": 12, "products": objects})),
        write_workbook(folder / "a.xlsx", [["Our goods"], [], header, *rows]),
    ):
        assert read(file) == expected, file.name


def test_a_long_id_keeps_its_digits(folder):
    pq.write_table(pa.table({"id": [Decimal(LONG)], "name": ["SIM"], "n": [Decimal(LONG)]}), folder / "a.parquet")
    for file in (
        folder / "a.parquet",
        write_lines(folder / "a.jsonl", [{"id": LONG, "name": "SIM", "n": LONG}]),
        write_workbook(folder / "a.xlsx", [["id", "name", "n"], [str(LONG), "SIM", str(LONG)]]),
    ):
        assert read(file) == {str(LONG): ("SIM", [], [f"n={LONG}"])}


def test_an_id_whose_digits_were_lost_in_saving_is_a_bad_row(folder):
    pq.write_table(pa.table({"id": np.float32([123456789]), "name": ["a"]}), folder / "b.parquet")
    for file in (
        folder / "b.parquet",
        write_parquet(folder / "a.parquet", [{"id": float(LONG), "name": "a"}]),
        write_lines(folder / "a.jsonl", [{"id": float(LONG), "name": "a"}]),
        write_lines(folder / "a.csv", ["id,name", "8.9441E+19,a"]),
        write_workbook(folder / "a.xlsx", [["id", "name"], [1234567890123450, "a"]]),
    ):
        (cause,) = read(file).values()
        assert "has lost digits; save the ids as text" in cause


def test_columns_of_one_name_keep_all_their_values_and_two_ids_are_a_bad_row(folder):
    rows = [["id", "name", "brand", "brand", "image", "image", "id"]]
    rows += [["1", "Mug", "Acme", "Borel", "0.png", "1.png", "1"], ["2", "Cup", "", "", "", "", "3"]]
    pq.write_table(pa.table(list(map(list, zip(*rows[1:], strict=True))), rows[0]), folder / "a.parquet")
    files = write_lines(folder / "a.csv", map(",".join, rows)), write_workbook(folder / "a.xlsx", rows)
    for file in (*files, folder / "a.parquet"):
        item, cause = read(file).values()
        assert item == ("Mug", [png(0), png(1)], ["brand=Acme", "brand=Borel"]) and "id is in 2 cells" in cause


def test_no_break_spaces_and_separate_accents_are_evened_out_in_a_text_and_kept_in_an_id(folder):
    odd = "The\u0301\xa0vert"
    assert read(write(folder / "a.csv", f"id,name\n{odd},{odd}\n")) == {odd: ("Th\xe9 vert", [], [])}


def test_a_repeated_json_key_is_named(folder):
    file = write_lines(folder / "a.jsonl", [{"id": "a", "name": "x"}, '{"id": "b", "name": "x", "name": "y"}'])
    assert 'duplicate key "name"' in read(file)[2]


def test_the_members_of_an_object_are_columns(folder):
    full = {"id": "a", "name": {"en": "Mug"}, "size": {"cm": {"w": 8}}, "variants": [{"hue": "red"}, {"hue": "tan"}]}
    rows = [full | {"images": [{"src": "0.png", "alt": "x"}]}, {"id": "b", "name": {"en": "Cup"}, "size": None}]
    meta = ["images.alt=x", "size.cm.w=8", "variants.hue=red", "variants.hue=tan"]
    for file in write_lines(folder / "a.jsonl", rows), write_parquet(folder / "a.parquet", rows):
        assert read(file) == {"a": ("Mug", [png(0)], meta), "b": ("Cup", [], [])}
        assert read(file, meta=["size"])["a"][2] == ["size.cm.w=8"]
    write_lines(file := folder / "b.jsonl", [{"id": "a", "name": {"en": "Mug", "de": "Becher"}}])
    with pytest.raises(IrisError, match=r"the text could be in 'name\.en', 'name\.de'"):
        read(file)
    assert read(file, ["text=name.de"]) == {"a": ("Becher", [], ["name.en=Mug"])}


def test_a_parquet_map_gives_columns_and_small_floats_stay_as_written(folder):
    more = pa.array([[("w", 0.1)]], pa.map_(pa.string(), pa.float32()))
    columns = {"id": ["a"], "name": ["Mug"], "more": more, "list": pa.array([[0.3]], pa.list_(pa.float32()))}
    pq.write_table(pa.table(columns), folder / "a.parquet")
    assert read(folder / "a.parquet")["a"][2] == ["list=0.3", "more.w=0.1"]


@pytest.mark.parametrize(
    ("rows", "bad", "cause"),
    [
        ("2,Big\ncup,Acme,4\n", [3, 4], "line break"),
        ("2,Cup,Ac\nme,4\n", [3, 4], "line break"),
        ("2,Big\nblue\ncup,Acme,4\n", [3, 4, 5], "cells, where the header has 4"),
        ("Kitchen,2 items\nGarden\nTotal,2\n", [3, 4, 5], "cells, where the header has 4"),
        ("2,Cup,Ac", [3], "cut short"),
        ("2,C", [3], "cut short"),
    ],
)
def test_a_torn_row_a_heading_a_total_and_a_row_cut_short_are_bad(folder, rows, bad, cause):
    found = read(write(folder / "a.csv", "id,name,brand,price\n1,Mug,Acme,3\n" + rows))
    assert found.pop("1") == ("Mug", [], ["brand=Acme", "price=3"])
    assert list(found) == bad and all(cause in each for each in found.values())


def test_a_row_without_its_last_cell_is_read_and_pointed_out(folder):
    file = write(folder / "a.csv", "id,name,brand,price\n1,Mug,A\n2,Cup,B\n3,Pan,C,5")
    assert [item[2] for item in read(file).values()] == [["brand=A"], ["brand=B"], ["brand=C", "price=5"]]
    assert "an empty 'price': line 2 ('1'), line 3 ('2')." in open_source(file, (), None).about
    found = read(write(file, "id,name\nKitchen\n1,Mug\nTotal\n"))
    assert list(found) == [2, "1", 4] and "neither" in found[2] and "1 cells" in found[4]


def test_a_row_may_lack_any_cells_that_are_not_read(folder):
    file = write(folder / "a.csv", "id,name,note\n1,Mug\n2,Cup")
    assert read(file, meta=[]) == {"1": ("Mug", [], []), "2": ("Cup", [], [])}


def test_a_file_that_ends_inside_a_quoted_cell_is_refused(folder):
    assert read(write(folder / "a.csv", 'id,name\n1,"Big" mug')) == {"1": ("Big mug", [], [])}
    with pytest.raises(IrisError, match=r"a\.csv:3: the file ends inside a cell"):
        read(write(folder / "a.csv", 'id,name\n1,Mug\n2,"Cup, bl'))


@pytest.mark.parametrize("name", ["photo_source", "image_credit", "size_chart", "brand_logo", "image_name", "Bild"])
@pytest.mark.parametrize("cell", ["0.png", "http://127.0.0.1/a.png"])
def test_a_column_that_may_hold_other_pictures_stays_a_filter(folder, name, cell):
    file = write_lines(folder / "a.csv", [f"id,name,{name}", f"1,Mug,{cell}"])
    assert read(file) == {"1": ("Mug", [], [f"{name}={cell}"])}
    assert f"Not read as pictures: {name}." in open_source(file, (), None).about


def test_a_column_is_taken_only_if_its_name_and_most_of_its_cells_fit(folder):
    file = write_lines(folder / "a.csv", ["id,name,image_link", "1,a,none", "2,b,none", "3,c,http://127.0.0.1/a"])
    assert read(file)["1"] == ("a", [], ["image_link=none"])
    file = write_parquet(folder / "a.parquet", [{"id": "1", "name": "Mug", "image_hash": b"\x01"}])
    assert read(file, meta=[]) == {"1": ("Mug", [], [])}


def test_a_feeds_main_picture_comes_first_and_once(folder):
    file = write_lines(folder / "a.csv", ["id,additional_image_link,image_link", "a,1.png|0.png,0.png"])
    assert read(file)["a"][1] == [png(0), png(1)]
    row = {"id": "a", "image": {"src": "0.png"}, "images": [{"src": "0.png"}, {"src": "1.png"}]}
    assert read(write_lines(folder / "a.jsonl", [row]))["a"][1] == [png(0), png(1)]
    assert read(write_lines(file, ["id,image1,image2", "a,0.png,0.png"]))["a"][1] == [png(0), png(0)]


def test_only_a_list_of_objects_in_what_is_not_a_row_is_unwrapped(folder):
    def file(document):
        return write(folder / "a.json", json.dumps(document))

    mug = {"sku": 1, "name": "Mug"}
    assert read(file(mug | {"items": ["a", "b"]})) == {"1": ("Mug", [], ["items=a", "items=b"])}
    assert read(file(mug | {"data": [{"a": 1}]})) == {"1": ("Mug", [], ["data.a=1"])}
    assert list(read(file({"code": 7, "name": "Set", "items": [mug]}), ["id=code"])) == ["7"]
    assert read(file({"name": "Export", "Products": [mug], "results": ["ok"]})) == {"1": ("Mug", [], [])}
    record = {"question": {}, "expected": "a", "items": [{"a": 1}]}
    for document in record, {"Records": [record], "total": 1}:
        assert [row.fields for row in read_rows(file(document))] == [record]


def test_members_too_many_to_filter_on_are_left_out_and_named(folder):
    rows = [{"id": n, "name": "Mug", "brand": "A", "specs": {f"k{n}": 1}} for n in range(80)]
    assert read(file := write_lines(folder / "a.jsonl", rows))["7"] == ("Mug", [], ["brand=A"])
    assert "the members of specs" in open_source(file, (), None).about
    assert read(file, meta=["specs.k7"])["7"][2] == ["specs.k7=1"]


def test_an_object_where_other_rows_have_a_text_or_a_picture_is_a_bad_row(folder):
    mug = {"id": 1, "title": "Mug", "image": "0.png"}
    found = read(write_lines(folder / "a.jsonl", [mug, mug | {"title": {"en": "Cup"}}, mug | {"image": {"src": "a"}}]))
    assert found["1"] == ("Mug", [png(0)], []) and "'title.en'" in found[2] and "'image.src'" in found[3]
    file = write_lines(folder / "a.csv", ["id,title,title.en,image", "1,,Cup,0.png"])
    assert read(file) == {"1": ("", [png(0)], ["title.en=Cup"])}


def test_the_first_sheet_with_the_required_roles_is_read_and_named(folder):
    def change(workbook):
        workbook.create_sheet("Prices", 0).append(["sku", "price"])
        for row in ["id", "text", "image"], [9, "Kitchen", "0.png"]:
            (workbook["Kinds"] if "Kinds" in workbook else workbook.create_sheet("Kinds")).append(row)

    file = write_workbook(folder / "a.xlsx", [["sku", "name"], [1, "Mug"]], change)
    assert read(file) == {"1": ("Mug", [], [])} and "the sheet 'Sheet'" in open_source(file, (), None).about
    assert list(read(file, ["image=image"])) == ["9"]


def test_an_error_in_a_cell_that_is_read_is_a_bad_row(folder):
    rows = [["id", "name", "price", "image_link"], [1, "Mug", "#N/A", "0.png"], [2, "#REF!", 3, "1.png"]]
    found = read(file := write_workbook(folder / "a.xlsx", rows))
    assert "'price' holds the error #N/A" in found[2] and "'name' holds the error #REF!" in found[3]
    assert read(file, meta=[])["1"] == ("Mug", [png(0)], [])


@pytest.mark.parametrize("name", ["image_link", "Image URL 2", "thumbnail", "Product image"])
def test_pictures_are_found_under_a_feeds_names_and_however_late_they_start(folder, name):
    found = read(write_lines(folder / "a.csv", [f"id,title,{name}", *(f"{n},x," for n in range(99)), "z,Mug,1.png"]))
    assert found["z"] == ("Mug", [png(1)], [])


def test_a_feeds_pictures_are_all_taken_but_not_their_thumbnails(folder):
    header = "id,title,link,image_link,additional_image_link,thumbnail"
    file = write_lines(folder / "a.csv", [header, 'a,Mug,https://shop.example/a,0.png,"1.png,2.png",0.png'])
    assert read(file)["a"][1] == [png(0), png(1), png(2)]
    assert "Not read as pictures: thumbnail." in open_source(file, (), None).about


def test_a_table_with_an_image_column_takes_no_other(folder):
    file = write_lines(folder / "a.csv", ["id,image,image_link", "a,0.png,1.png"])
    assert read(file) == {"a": ("", [png(0)], ["image_link=1.png"])}


def test_a_table_whose_only_pictures_are_urls_stops_unless_told_to_do_without(folder):
    file = write_lines(folder / "a.csv", ["id,title,image_link", "a,Mug,http://127.0.0.1/i?id=1"])
    with pytest.raises(IrisError, match=r"'image_link' are URLs.* --column image= to do without"):
        read(file)
    assert read(file, ["image="])["a"][:2] == ("Mug", [])


def test_a_workbooks_cells_read_as_they_show_and_its_sheet_is_found(folder):
    def change(workbook):
        workbook.active["A2"].number_format = "00000"
        workbook.active["F2"].number_format = "0.00"
        workbook.create_sheet("Notes", 0).append(["Read me", "first"])
        workbook.copy_worksheet(workbook["Sheet"]).sheet_state = "hidden"

    rows = [["id", "name", "since", "new", "price"], [42, "Mug", datetime.date(2024, 2, 1), True, 0.1 + 0.2]]
    meta = ["new=true", "price=0.3", "since=2024-02-01"]
    assert read(write_workbook(folder / "a.xlsx", rows, change)) == {"00042": ("Mug", [], meta)}


def _with_rows(file, rows):
    """Puts this XML after the sheet's rows."""
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(b"</sheetData>", rows.encode() + b"</sheetData>"))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda file: write(file, "id,name\n"), "is not an Excel workbook"),
        (lambda file: _with_rows(file, "<row"), "cannot be read"),
        (lambda file: _with_rows(file, " " * 2**24), "times its packed size"),
        (lambda file: _with_rows(file, '<row r="9999999999"/>'), "too many empty cells"),
        (lambda file: _with_rows(file, '<row><c r="XFD3"><v>1</v></c></row>' * 999), "too many empty cells"),
        (lambda file: write_workbook(file, [["id", "name"], ["a", "=1+1"]]), "B2 holds a formula without its result"),
    ],
)
def test_a_workbook_that_cannot_be_read_is_refused_with_the_cause(folder, harm, cause):
    harm(file := write_workbook(folder / "a.xlsx", [["id", "name"], ["a", "Mug"]]))
    with pytest.raises(IrisError, match=cause):
        read(file)


def test_a_formula_gives_its_saved_result(folder):
    file = write_workbook(folder / "a.xlsx", [["id", "name", "note"]])
    cells = (
        '<c r="A2"><f>1+1</f><v>2</v></c><c r="B2" t="str"><f>X</f><v>Mug</v></c><c r="C2" t="str"><f>""</f><v/></c>'
    )
    _with_rows(file, f'<row r="2">{cells}</row>')
    assert read(file) == {"2": ("Mug", [], [])}


def test_a_folder_keeps_its_names_as_they_are_on_disk_and_tells_what_it_leaves_out(tmp_path):
    files = {"a.HEIC": b"h", "b.svg": SVG, unicodedata.normalize("NFD", "é.png"): png(0)}
    for name, data in (files | {"c.psd": b"", "d.psd": b"", "e": saved(noise(0))}).items():
        write(tmp_path / name, data)
    assert {id: item[1] for id, item in read(tmp_path).items()} == {name: [data] for name, data in files.items()}
    assert "2 .psd, 1 without a suffix" in open_source(tmp_path, (), None).about


def test_a_pool_of_icons_tells_them_apart(shop):
    for name, shape in {"dot": b"<circle", "box": b'<rect width="4" height="4"'}.items():
        write(shop.folder / f"icons/{name}.svg", SVG.replace(b"<circle", shape + b' fill="white"'))
    assert shop.build(shop.folder / "icons")["encoded"] == 2
    assert len(set(shop.answer().probabilities.values())) == 2
