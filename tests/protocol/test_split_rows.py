import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from iris_ray.protocol import record_files
from iris_ray.protocol.record_files import read_rows, split_rows, write_records

LINES = st.sampled_from([b'{"id": 1}', '{"id": "é\u2028"}'.encode(), b"", b"  ", b"{broken", b'{"id": "\xff"}'])


def in_parts(file):
    return [row for read in split_rows(file) for row in read()]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(LINES, st.sampled_from([b"\n", b"\r\n", b"\r"]))), st.integers(1, 40), st.booleans())
def test_the_parts_of_a_file_give_its_rows_and_line_numbers(tmp_path, monkeypatch, lines, part_bytes, has_mark):
    monkeypatch.setattr(record_files, "_PART_BYTES", part_bytes)
    (file := tmp_path / "a.jsonl").write_bytes(b"\xef\xbb\xbf" * has_mark + b"".join(map(b"".join, lines)))
    assert in_parts(file) == list(read_rows(file))


@pytest.mark.parametrize(("name", "is_split"), [("a.jsonl", True), ("a.parquet", True), ("a.jsonl.gz", False)])
def test_what_can_be_split_is(tmp_path, monkeypatch, name, is_split):
    monkeypatch.setattr(record_files, "_PART_BYTES", 50)
    monkeypatch.setattr(record_files, "_ROW_GROUP_BYTES", 2000)
    with write_records(file := tmp_path / name) as write:
        for number in range(20):
            write({"id": str(number)})
    assert (len(split_rows(file)) > 1, in_parts(file)) == (is_split, list(read_rows(file)))
