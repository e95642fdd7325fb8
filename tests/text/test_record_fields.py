"""Only the named fields of a record change."""

import csv
import io
import random

import pytest

from dragoman.base.errors import SetupError
from dragoman.cli.translating.items import read_fields


def shouted(folder, name, content, *fields):
    (folder / name).write_text(content)
    items, total = read_fields(str(folder / name), fields, not name.endswith(".jsonl"))
    lines = [each.fill([text.upper() for text in each.texts]) for each in items]
    assert total == len(lines)
    return "\n".join(lines)


def test_lists_and_inner_objects(tmp_path):
    line = '{"tags": ["x", null, "y"], "v": [{"c": "z", "d": "q"}, {}], "v.c": "w", "vc": "u"}'
    wanted = line.translate(str.maketrans("xyzw", "XYZW"))
    assert shouted(tmp_path, "a.jsonl", line, "tags", "v.c", "tags") == wanted


def test_other_values_come_back_as_they_went(tmp_path):
    rest = '"n": [29.90, 0.12345678901234567890123, 1E+400, 12345678901234567890], "s": "é\\ud83d"'
    assert shouted(tmp_path, "a.jsonl", f'{{"t": "a", {rest}}}', "t") == f'{{"t": "A", {rest}}}'


def test_a_field_that_no_line_has_is_named(tmp_path, caplog):
    assert shouted(tmp_path, "a.jsonl", '{"t": "a"}', "t", "titel") == '{"t": "A"}'
    assert caplog.text.count("no line with the field titel") == 1


@pytest.mark.parametrize("separator", "\t;,|")
def test_a_table_keeps_its_other_cells(tmp_path, separator):
    chance = random.Random(separator)
    cells = ["a" + "".join(chance.choices('b \n"\t;,|', k=6)) for _ in range(90)]
    rows = [["id", "Title", "x, y; z"], *(cells[n : n + 3] for n in range(0, 90, 3))]
    csv.writer(file := io.StringIO(), delimiter=separator).writerows(rows)
    written = shouted(tmp_path, "a.csv", f"sep={separator}\n\n{file.getvalue()}", "title")
    wanted = [rows[0], *([a, b.upper(), c] for a, b, c in rows[1:])]
    assert list(csv.reader(io.StringIO(written), delimiter=separator)) == wanted


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '[{"t": "a"}]', "line 1, is not a JSON object.*jq"),
        ("a.jsonl", '{"t": "a"}\n{"t": [1]}', "line 2, has something other than text in t"),
        ("a.jsonl", '{"u": "a"}', "has no line with the field t;"),
        ("a.csv", "id,u\n1,a", "does not name t; add a header, or choose from 'id,u'"),
        ("a.csv", "\nt,id\na, b,1", "line 3: there are 3 cells under 2 names"),
        ("a.csv", 'id,t\n1,"a', "line 2: unexpected end of data"),
    ],
)
def test_a_fault_is_named(tmp_path, name, content, message):
    with pytest.raises(SetupError, match=message):
        shouted(tmp_path, name, content, "t")
