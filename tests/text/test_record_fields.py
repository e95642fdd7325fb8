"""Only the named fields of a record change."""

import csv
import io
import random

import pytest

from dragoman.base.errors import SetupError
from dragoman.cli.translating.items import read_fields, read_texts
from dragoman.cli.translating.table_items import refuse_columns
from dragoman.files.tables import split_records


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


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '\ufeffid;t\r\n"007";"{}\n{}"\r\n" x ";{}\r\n'),
        ("a.csv", "\ufeffsep=;\r\nid;t\r\n1;{}\r\n"),
        ("a.csv", "id,t\r1,{}\r"),
        ("a.tsv", 'size\tt\n"XL"\t{}\n27" wide\t{}" {}\n"open\t{}\n'),
        ("a.tsv", "id\tt\n1\r2\t{}\n"),
        ("a.csv", "id,t\n" + "x" * 200_000 + ",{}\n"),
    ],
    ids=range(6),
)
def test_every_other_byte_of_a_table_stays(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.replace("{}", "größe").encode())
    items, _ = read_fields(str(tmp_path / name), ["t"], True)
    written = (x.before + x.fill(list(map(str.upper, x.texts))) + x.ending for x in items)
    assert "".join(written) == content.replace("{}", "GRÖSSE")


def test_text_does_not_become_a_formula(tmp_path):
    (tmp_path / "a.csv").write_text("t\nplus\n- a\n")
    _, plus, listed = read_fields(str(tmp_path / "a.csv"), ["t"], True)[0]
    assert (plus.fill(["+1"]), listed.fill(["- b"])) == ("'+1", "- b")


@pytest.mark.parametrize("seed", range(30))
def test_records_split_as_the_library_splits_them(seed):
    chance, file = random.Random(seed), io.StringIO()
    rows = [
        ["".join(chance.choices('a "\n,', k=chance.randrange(5))) for _ in "abc"] for _ in "abc"
    ]
    csv.writer(file, quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(rows)
    records = list(split_records(file.getvalue().splitlines(keepends=True), ","))
    assert [each.values for each in records] == rows
    assert "".join(",".join(each.cells) + each.ending for each in records) == file.getvalue()


def test_a_tsv_needs_its_columns_named(tmp_path):
    (tmp_path / "a.tsv").write_text("sku\ttitle\n")
    with pytest.raises(SetupError, match="--field"):
        refuse_columns(str(tmp_path / "a.tsv"))


def test_a_stray_return_ends_no_line(tmp_path):
    (tmp_path / "a").write_bytes(b"a\rb\r\nc")
    items, total = read_texts(str(tmp_path / "a"), "text", is_table=True)
    assert ([(*x.texts, x.ending) for x in items], total) == ([("a\rb", "\r\n"), ("c", "\r\n")], 2)


@pytest.mark.parametrize(
    "head",
    [
        "<META CHARSET={}>",
        '<meta http-equiv="Content-Type" content="text/html; charset={}">',
        "<?xml version='1.0' encoding='{}'?>",
    ],
)
def test_a_page_declares_the_encoding_that_it_is_written_in(tmp_path, head):
    (tmp_path / "a").write_text(head.format("ISO-8859-1") + "<p>charset=latin1")
    [item], _ = read_texts(str(tmp_path / "a"), "html")
    assert item.texts == [head.format("utf-8") + "<p>charset=latin1"]
