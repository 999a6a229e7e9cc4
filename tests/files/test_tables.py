import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasgraph.errors import InputError
from biasgraph.files import table_formats
from biasgraph.files.tables import read_table

CLEAN = 'name,income,rate\n"Zoë, Jr",52000,3.5\nBob,1234.5,0.125\n'
CELLS = [["Zoë, Jr", "52000", "3.5"], ["Bob", "1234.5", "0.125"]]
EUROPEAN = "name;income;rate\nZoë, Jr;52000;3,5\nBob;1234,5;0,125\n"


def read(tmp_path, content, name="t.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, **options)


def cells(table):
    return [[row["name"], row["income"], row["rate"]] for row in table.rows]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace("name,income", " Name , IN come"),
    "title": "Applicants, March\n\n" + CLEAN,
    "padded title": "Applicants,,\n,,\n" + CLEAN + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "pandas index": ',name,income,rate\n0,"Zoë, Jr",52000,3.5\n1,Bob,1234.5,0.125\n',
    "repeated header": CLEAN.replace("Bob", "name,income,rate\nBob"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "decimal commas": EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "tabs": EUROPEAN.replace(";", "\t"),
    "thousands points": EUROPEAN.replace("52000", "52.000").replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("52000", "52\u00a0000").replace("1234", "1\u00a0234"),
    "jsonl": '{"name":"Zoë, Jr","income":52000.0,"rate":3.5}\n\n{"rate":0.125,"Name":"Bob","income":1234.5}',
    "xlsx": workbook([["Staff"], [], ["name", "income", "rate"], ["Zoë, Jr", 52000.0, 3.5], CELLS[1]]),
}


@pytest.mark.parametrize("required", [(), ("name", "rate")])
@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, how, required):
    assert cells(read(tmp_path, SAVED[how], required=required)) == CELLS


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    table = read(tmp_path, 'Title\n\na,b\n"two\nlines",1\n\nx,2\n')
    assert [row.number for row in table.rows] == [4, 6]


def test_the_sheet_with_the_required_columns_is_read(tmp_path):
    content = workbook([["read", "me"], ["first", "please"]], [["name", "income", "rate"], *CELLS])
    assert cells(read(tmp_path, content, "t.xlsx", required=["income"])) == CELLS


def test_missing_json_values_are_blank(tmp_path):
    table = read(tmp_path, '{"a": NaN, "b": 1}\n{"a": null, "c": [1, "x"]}', "t.jsonl")
    assert [dict(row) for row in table.rows] == [{"a": "", "b": "1", "c": ""}, {"a": "", "b": "", "c": '[1,"x"]'}]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('a,b\nx,"52,000"\n', ["52,000"]),
        ("a;b\nx;1,234\ny;0,5\n", ["1.234", "0.5"]),
        ("a;b\nx;1.234\ny;0.5\n", ["1.234", "0.5"]),
        ("a;b\nx;-12,5 %\ny;€3,25\n", ["-12.5 %", "€3.25"]),
        ("a;b\nx;1,2\ny;1,2,3\n", ["1,2", "1,2,3"]),
    ],
)
def test_commas_in_numbers_are_read_by_their_column(tmp_path, content, expected):
    assert [row["b"] for row in read(tmp_path, content).rows] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\nx;7\ny;1,234\n", "row 3: '1,234' may hold"),
        ("a;b\nx;52.000\n", "row 2: '52.000' may hold"),
        ("a,b\nx,1\nSmith, Jo,2\ny,3\n", "row 3: '2' is in a column with no name"),
        ('a,b\nx,"open\ny,2\n', "row 2: a quote"),
        ("a,A\n1,2\n", "two columns are named 'A'"),
        ("1,2\n3,4\n", "Add a header"),
        ("a,b\nx,1\nTotal,1\n", "row 3: this seems to be a row of totals"),
        ("a,b\n", "no rows"),
        ("", "is empty"),
        ('{"a": 1}\n{"a": \n', "row 2: not JSON"),
        ('{"a": 1}\n[1]\n', "row 2: expected an object"),
        ('{"a": ' + "[" * 100_000, "nested too deeply"),
        ("a,b\nимя,фамилия\n".encode("cp1251"), "line 2: cannot tell the encoding"),
        (b"PK\x03\x04broken", "not a readable xlsx"),
        (workbook([["a", "b"], ["x", "=1+1"]]), "formula in B2"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_table_gets_a_message_that_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_missing_column_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match=r"no column 'incom'. Did you mean 'income'"):
        read(tmp_path, CLEAN, required=["name", "incom"])


def test_a_table_over_a_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(InputError, match="over the limit of 100 MB"):
        read_table(tmp_path / "large.csv")
    monkeypatch.setattr(table_formats, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, CLEAN)


TEXT = st.text('xyé ,;|\t"\n', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1, max_size=5), st.sampled_from(",;\tj"))
def test_what_the_standard_library_writes_is_read_back(tmp_path_factory, rows, delimiter):
    header = ("name", "income", "rate")
    text = io.StringIO()
    if delimiter == "j":
        text.writelines(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
    else:
        csv.writer(text, delimiter=delimiter).writerows([header, *rows])
    assert cells(read(tmp_path_factory.getbasetemp(), text.getvalue())) == [list(row) for row in rows]
