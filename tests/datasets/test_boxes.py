import io
import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iris_ray.datasets.boxes import read_boxes
from iris_ray.errors import RequestError
from tests.support import workbook

BOXES = [
    {"id": "1", "box": [10, 20.5, 30, 40], "label": 'Buy, "now"'},
    {"id": "2", "box": [-5, 0, 7, 8], "label": ""},
]


def read(given, name="boxes.txt"):
    data = given.encode() if isinstance(given, str) else given
    return [vars(each) for each in read_boxes(name, data, 100).boxes]


@pytest.mark.parametrize(
    "text",
    [
        '10, 20.5, 30, 40, Buy, "now"\n-5 0 7 8',
        '\ufeffMy boxes\r\nX,Y,Width,Height,Label\r\n"10","20.5",30,40,"Buy, ""now"""\r\n,,,,\r\n-5,0,7,8,\r\n',
        '10;20,5;30;40;Buy, "now"\r-5\t0\t7\t8',
        '[10, 20.5, 30, 40] Buy, "now"\n\n(-5, 0, 7, 8)',
        json.dumps([{"x": 10, "y": 20.5, "width": 30, "height": 40, "text": 'Buy, "now"'}, [-5, 0, 7, 8]]),
        json.dumps({each["id"]: each for each in BOXES}),
        json.dumps({"boxes": BOXES}, indent=1),
        "\n".join(map(json.dumps, BOXES)),
        ',label,y,x,h,w\n0,"Buy, ""now""","20,5",10,40,30\n1,,0,-5,8,7',
        '1.0e+01 2.05e+01 3e1 4e1 Buy, "now"\n-5 0 7 8',
        'x,y,width,height,name\n10,20.5,30,40,"Buy, ""now"""\n-5,0,7,8',
    ],
)
def test_boxes_are_read_as_people_have_them(text):
    assert read(text) == BOXES


@pytest.mark.parametrize(
    ("text", "id", "box", "label"),
    [
        ("name,x,y,width,height,label\nprint-2,1,2,3,4,Cat", "print-2", [1, 2, 3, 4], "Cat"),
        ("id,x,y,w,h,name\n7,1,2,3,4,Cat", "7", [1, 2, 3, 4], "Cat"),
        ("print-2,1,2,3,4,Cat, 1,299", "print-2", [1, 2, 3, 4], "Cat, 1,299"),
        ("x y w h label\n1 2 3 4 A cat", "1", [1, 2, 3, 4], "A cat"),
        ("x;y;w;h\n104,875;2;3;4", "1", [104.875, 2, 3, 4], ""),
        ("104,875\t2,5\t3\t4", "1", [104.875, 2.5, 3, 4], ""),
        ('1,2,3,4,"two\n5,6,7,8"', "1", [1, 2, 3, 4], "two\n5,6,7,8"),
        ('1,2,3,4,Monitor 27"', "1", [1, 2, 3, 4], 'Monitor 27"'),
        ("1,2,3,4,box", "1", [1, 2, 3, 4], "box"),
        ("[(1, 2, 3, 4)]", "1", [1, 2, 3, 4], ""),
        ('{"search": [1, 2, 3, 4]}', "search", [1, 2, 3, 4], ""),
        ('{"id": "a", "rect": {"left": 1, "top": 2, "width": 3, "height": 4}}', "a", [1, 2, 3, 4], ""),
        ('[{"boundingBox": {"x": 1, "y": 2, "w": 3, "h": 4}, "center": {"x": 9, "y": 9}}]', "1", [1, 2, 3, 4], ""),
        ('[{"x": 9, "y": 9, "rect": {"left": 1, "top": 2, "w": 3, "h": 4}}]', "1", [1, 2, 3, 4], ""),
        pytest.param('1,2,3,4,"' + "a\n" * 200 + 'a"', "1", [1, 2, 3, 4], "a\n" * 200 + "a", id="a cell of many lines"),
    ],
)
def test_ids_and_labels_are_kept(text, id, box, label):
    assert read(text) == [{"id": id, "box": box, "label": label}]


def test_workbooks_and_parquet_are_read():
    rows = [[*each["box"], each["label"]] for each in BOXES]
    pq.write_table(pa.Table.from_pylist(BOXES), parquet := io.BytesIO())
    assert read(workbook([["x", "y", "w", "h", "text"], *rows]), "a.xlsx") == read(workbook(rows), "a.XLSX") == BOXES
    assert read(parquet.getvalue(), "a.parquet") == BOXES


def test_a_column_that_is_not_read_is_named():
    assert "'role'" in read_boxes("a.csv", b"x,y,w,h,role\n1,2,3,4,link", 9).notes[0]


@pytest.mark.parametrize(
    ("given", "name", "cause"),
    [
        ("1,2,3,4\n1,2,3", "a.csv", "line 2 needs four numbers"),
        ("x,y,w,h\n1,2,3,wide", "a.csv", "line 2 needs four numbers"),
        ("1,2,3,1e999", "a.csv", "line 1 needs four numbers"),
        ("[[1,2,3]]", "a.json", "box 1 needs four numbers"),
        ('[{"center": {"x": 1, "y": 2}, "size": {"w": 3, "h": 4}}]', "a.json", "box 1 needs four numbers"),
        pytest.param("1,2,3,4," * 9000, "a.csv", "one box a line", id="one long line"),
        ('[{"x": 1,', "a.json", "not valid JSON"),
        ("0,10,20,30,40,Buy", "a.csv", "more than four"),
        ("0 10 20 30 40", "a.csv", "more than four"),
        ("10\t1,200\t30\t40", "a.tsv", "thousands"),
        ("a,1,2,3,4\na,5,6,7,8", "a.csv", "line 1 and line 2 have the same id"),
        ('1,2,3,4,"open\n5,6,7,8', "a.csv", "quotation mark"),
        ('x,y,w,h,label\n1,2,3,4,"open\n5,6,7,8', "a.csv", "line 2: .*quotation mark"),
        ("1,2,3,4,Café".encode("latin-1"), "a.csv", "not UTF-8"),
        ("1,2,3,4\n" * 101, "a.csv", "max_options"),
        ("1,2,3,4", "a.xlsx", "workbook"),
        ("1,2,3,4", "a.xls", "save it as .xlsx"),
        ("1,2,3,4", "a.parquet", "Parquet"),
    ],
)
def test_a_refusal_names_the_users_file_and_the_cause(given, name, cause):
    with pytest.raises(RequestError, match=cause) as caught:
        read(given, name)
    assert caught.value.message.startswith(name) and "/" not in caught.value.message


@pytest.mark.parametrize(("head", "line"), [("", "1,2,3,4"), ("x,y,w,h\n", "1"), ("", '{"box": [1,2,3,4]}')])
def test_too_many_boxes_are_refused_before_they_are_read(head, line):
    data = (head + f"{line}\n" * 100_000).encode()
    tracemalloc.start()
    try:
        with pytest.raises(RequestError, match="max_options"):
            read(data)
        assert tracemalloc.get_traced_memory()[1] < 10 * len(data)
    finally:
        tracemalloc.stop()


@given(st.lists(st.sampled_from([*'1,;| \t\n"[](){}:.-ex', "x,y,w,h\n", "1,2,3,4", '"box"', "null"])).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        assert all(len(each["box"]) == 4 for each in read(text))
    except RequestError as error:
        assert error.message.startswith("boxes.txt")
