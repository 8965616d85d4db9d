"""One table, saved in the ways that people and programs save it."""

import gzip
import io
import lzma
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from nnlab import limits
from nnlab.data.tables import arrow, reader
from nnlab.data.tables.column_parser import ColumnParser
from nnlab.errors import InputError

CLEAN = """\
city,income,joined,y
Zürich,1234.5,2024-01-31,cat
Oslo,,2023-02-01,dog
Zürich,52000,1999-12-05,dog
Oslo,-0.25,2024-03-04,cat
Oslo,7,2024-03-04,cat
"""
HEADER, BODY = CLEAN.split("\n", 1)
DAYS = [19753, 19389, 10930, 19786, 19786]
CLEAN_X = np.array([[1, 0, 1, 0, 0], [1234.5, np.nan, 52000, -0.25, 7], DAYS]).T
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
WITH_NA = CLEAN.replace(",,", ",NA,")
ROWS = [line.split(",") for line in WITH_NA.splitlines()]
FRAME = pd.read_csv(io.StringIO(CLEAN), parse_dates=["joined"])
ARFF_HEADER = """\
% Pets
@RELATION pets
@attribute city {Oslo,'Zürich'}
@attribute 'income' NUMERIC
@attribute joined date "yyyy-MM-dd"
@attribute y string
@data
"""


def format_dates(pattern):
    text = CLEAN
    for day in set(DAYS):
        date = np.datetime64(day, "D").item()
        text = text.replace(str(date), date.strftime(pattern))
    return text


def format_r_table(separator):
    rows = [[str(index), *row] if index else row for index, row in enumerate(ROWS)]
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in rows)


def assert_clean(dataset):
    np.testing.assert_array_equal(dataset.x, CLEAN_X)
    assert dataset.columns[0].categories == ("Oslo", "Zürich")
    assert dataset.classes == ["cat", "dog"]
    assert dataset.labels.tolist() == [0, 1, 1, 0, 0]


@pytest.fixture
def load_file(load_data):
    def load(path, **keys):
        return load_data(
            "table", path=str(path), **{"target": "y", "validation": 0, "test": 0} | keys
        )

    return load


VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("52000", "52.000"),
    "thousands commas": CLEAN.replace("1234.5", '"$1,234.50"').replace("52000", '"52,000"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Pets, 2024\n\n" + CLEAN,
    "title that is the target": "y,,,\nExported,today,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("dog\n", "dog\n\n  \n,,,\n-,-,,\n"),
    "trailing empty rows": CLEAN + ",,,\n\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "totals": CLEAN + "Total,53241.25,,\nAverage,13310,,\n",
    "subtotals": CLEAN.replace("Oslo,-", "Subtotal,53234.5,,\nOslo,-") + "Subtotal,6.75,,\n",
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "serial day": CLEAN.replace("2024-01-31", "45322"),
    "statistics": CLEAN + "Mean,13310.3,,\nStd dev,25800,,\nMax,52000,,\n",
    "footnotes": CLEAN + "\nSource: a survey\n* Made-up figures,,,\n",
    "footnote with separator": CLEAN + "Source: a survey, 2024\n",
    "savetxt footer": WITH_NA.replace(",", " ") + "# the end of the file\n",
    "units": CLEAN.replace(",y\n", ",y\n,EUR,date,\n"),
    "one unit": CLEAN.replace(",y\n", ",y\n,EUR,-,\n"),
    "repeated header": CLEAN.replace("Oslo,7", f"{HEADER}\nOslo,7"),
    "unknown target": CLEAN + "Oslo,5,2024-03-04,N/A\n",
    "weekday": format_dates('"%A, %B %d, %Y"'),
    "padding": CLEAN.replace(",", " , ").replace("cat\nO", "cat \nO"),
    "padded quotes": CLEAN.replace("Oslo", '"Oslo" '),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace(",y\n", ",Y\n"),
    "label case": CLEAN.replace("7,2024-03-04,cat", "7,2024-03-04,Cat"),
    "combining accent": CLEAN.replace("ü", "u\u0308", 1),
    "named missing cell": CLEAN.replace(",,", ",N/A,"),
    "index column": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
    "day first": format_dates("%d.%m.%Y"),
    "month first": format_dates("%m/%d/%y"),
    "month name": format_dates("%d %b %Y"),
    "midnight": format_dates("%Y-%m-%dT00:00:00Z"),
    "spaces": WITH_NA.replace(",", " "),
    "aligned": "".join("".join(cell.rjust(12) for cell in row) + "\n" for row in ROWS),
    "aligned with tabs": WITH_NA.replace(",", "\t").replace("Oslo\t", "Oslo\t\t"),
    "markdown": "".join(f"| {' | '.join(row)} |\n" for row in [ROWS[0], [":--"] * 4, *ROWS[1:]]),
    "write.table": format_r_table(" "),
    "write.table with commas": format_r_table(","),
    "savetxt": "# " + WITH_NA.replace(",", " "),
    "savetxt with commas": "# " + CLEAN,
    "arff": ARFF_HEADER + BODY.replace(",,", ",?,").replace("Zürich", "'Zürich'"),
    "orange": f"{HEADER}\ndiscrete,c,time,cat dog\n,,,class\n{BODY}".replace(",", "\t"),
    "orange prefixes": f"D#city,C#income,T#joined,cD#y\n{BODY}",
}


@pytest.mark.parametrize("use_arrow", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
def test_text_variant_matches_clean_table(load_csv, monkeypatch, variant, use_arrow):
    if use_arrow:
        monkeypatch.setattr(reader, "MIN_ARROW_BYTES", 0)
    dataset = load_csv(VARIANTS[variant])
    assert_clean(dataset)
    assert dataset.input_names == ["city", "income", "joined"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encoding_is_recognized(load_csv, encoding):
    assert_clean(load_csv(CLEAN, encoding))
    assert load_csv("x,y\n€5,a\n€7,b\n", encoding).x[:, 0].tolist() == [5, 7]


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1251", "класс"), ("gbk", "类别"), ("shift_jis", "分類")]
)
def test_legacy_encoding_is_named_and_settable(load_file, tmp_path, encoding, name):
    path = tmp_path / "table.csv"
    path.write_bytes(f"x,{name}\n1,{name}1\n2,{name}2\n".encode(encoding))
    with pytest.raises(InputError, match=r"decoded as \S+; .*data\.encoding"):
        load_file(path, target=name)
    assert "data.encoding" in load_file(path, target="last").messages[0]
    assert load_file(path, target=name, encoding=encoding).classes == [f"{name}1", f"{name}2"]
    with pytest.raises(InputError, match=r"data\.encoding: cannot decode"):
        load_file(path, target=name, encoding="utf-8")


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Pets")
    for row_index, row in enumerate(ROWS):
        for index, cell in enumerate(row):
            is_number = row_index and index == 1 and cell != "NA"
            sheet.write(row_index, index, float(cell) if is_number else cell)
    book.save(path)


def write_strict_xlsx(path):
    FRAME.to_excel(buffer := io.BytesIO(), index=False)
    members = {}
    with zipfile.ZipFile(buffer) as archive:
        for name in archive.namelist():
            text = archive.read(name).decode()
            for part in ("spreadsheetml/2006/main", "officeDocument/2006/relationships"):
                strict_url = "purl.oclc.org/ooxml/" + part.replace("2006/", "")
                text = text.replace(f"schemas.openxmlformats.org/{part}", strict_url)
            members[name] = text
    write_zip(path, members)


WRITERS = {
    "pets.csv.gz": lambda path: path.write_bytes(gzip.compress(CLEAN.encode())),
    "pets.csv.xz": lambda path: path.write_bytes(lzma.compress(CLEAN.encode())),
    "pets.zip": lambda path: write_zip(
        path, {"README.txt": "Pets", "__MACOSX/._pets.csv": "", "data/pets.csv": CLEAN}
    ),
    "pets.parquet": FRAME.to_parquet,
    "pets.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "strict.xlsx": write_strict_xlsx,
    "pets.ods": lambda path: FRAME.to_excel(path, index=False),
    "pets.xls": write_xls,
    "text.xls": lambda path: path.write_bytes(CLEAN.replace(",", "\t").encode()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_file_format_matches_clean_table(load_file, tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_clean(load_file(tmp_path / name))


@pytest.mark.parametrize(
    "name", ["pets.csv.gz", "pets.zip", "pets.parquet", "pets.xlsx", "pets.xls"]
)
def test_truncated_file_is_refused(load_file, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 4])
    with pytest.raises(InputError, match=name):
        load_file(path)


def test_zip_of_two_tables_is_refused(load_file, tmp_path):
    write_zip(tmp_path / "both.zip", {"a.csv": CLEAN, "b.csv": CLEAN})
    with pytest.raises(InputError, match=r"exactly one table, but has 'a\.csv', 'b\.csv'"):
        load_file(tmp_path / "both.zip")


def test_workbook_with_cover_sheet_and_title(load_file, tmp_path):
    book = Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Pets")
    sheet.append(["Pets"])
    sheet.append([None, *ROWS[0]])
    for city, income, joined, y in ROWS[1:]:
        income = None if income == "NA" else float(income)
        sheet.append([None, city, income, datetime.fromisoformat(joined), y])
    sheet["H4"] = "a remark beside the table"
    book.save(tmp_path / "pets.xlsx")
    dataset = load_file(tmp_path / "pets.xlsx")
    assert_clean(dataset)
    assert dataset.row_numbers.tolist() == [3, 4, 5, 6, 7]
    with pytest.raises(InputError, match="no sheet 'Cars', only 'Sheet', 'Pets'"):
        load_file(tmp_path / "pets.xlsx", sheet="Cars")


def test_workbook_is_read_as_displayed(load_file, tmp_path):
    book = Workbook()
    hidden, visible = book.active, book.create_sheet("Visible")
    for row in [["site", "x", "y"], ["old", 9, "p"], ["old", 8, "q"]]:
        hidden.append(row)
    for row in [
        ["site", "x", "y"],
        ["n", 1, "a"],
        [None, 2, "b_x000D_"],
        ["s", 3, "b"],
        [None, 4, "a"],
    ]:
        visible.append(row)
    visible.merge_cells("A2:A3")
    visible.merge_cells("A4:A5")
    book.active, hidden.sheet_state = 1, "hidden"
    book.save(tmp_path / "book.xlsx")
    dataset = load_file(tmp_path / "book.xlsx")
    assert dataset.x.tolist() == [[0, 1], [0, 2], [1, 3], [1, 4]]
    assert dataset.classes == ["a", "b"]
    visible["B3"] = "#DIV/0!"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="row 3, column 'x': '#DIV/0!'"):
        load_file(tmp_path / "book.xlsx")


@pytest.mark.parametrize("use_arrow", [False, True])
@pytest.mark.parametrize("cell", ['"Big" widget', '"5 inch', '5" disk', "x" * 140_000], ids=len)
def test_tsv_cell_is_read_verbatim(load_csv, monkeypatch, cell, use_arrow):
    if use_arrow:
        monkeypatch.setattr(reader, "MIN_ARROW_BYTES", 0)
    dataset = load_csv("item\ty\n" + f"{cell}\ta\nzip\tb\n" * 3)
    assert dataset.columns[0].categories == (cell, "zip")
    assert dataset.row_numbers.tolist() == [2, 3, 4, 5, 6, 7]


def test_space_separated_text_may_be_quoted(load_csv):
    dataset = load_csv('city "floor area" y\n"New York"  1.5 a\nOslo\t2.5 b\n')
    assert dataset.input_names == ["city", "floor area"]
    assert dataset.columns[0].categories == ("New York", "Oslo")


@pytest.mark.parametrize(
    ("text", "format_name"),
    [("3 2 1\n" + "0.3 0.1\n1\n" * 3, "FANN"), ("1 1:0.5 3:2\n0 2:1.5\n" * 3, "LIBSVM")],
)
def test_other_format_is_named(load_csv, text, format_name):
    with pytest.raises(InputError, match=format_name):
        load_csv(text)


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("MAX_TABLE_BYTES", 50),
        ("MAX_TABLE_CELLS", 15),
        ("MAX_COLUMNS", 3),
        ("MAX_CATEGORIES", 1),
        ("MAX_CLASSES", 1),
        ("MAX_DATA_VALUES", 15),
    ],
)
def test_limit_is_enforced(load_csv, fit_and_encode, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        fit_and_encode(load_csv(CLEAN))


def test_size_limit_applies_after_decompression(load_file, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 1000)
    (tmp_path / "big.csv.gz").write_bytes(gzip.compress((CLEAN + BODY * 100).encode()))
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        load_file(tmp_path / "big.csv.gz")


WORDS = st.text('qzü ,;|"\n', max_size=6).map(lambda text: f"q{text}z")
NUMBERS = (
    st.none() | st.floats(-1e12, 1e12) | st.integers(-999_999, 999_999).map(lambda n: n / 1000)
)
TIMESTAMPS = st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1))


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(
    rows=st.lists(
        st.tuples(st.integers(-99, 99), NUMBERS, TIMESTAMPS, WORDS), min_size=1, max_size=8
    ),
    source=st.sampled_from([",.", ";,", "\t.", "\t,", "|.", "parquet", "frame"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    use_arrow=st.booleans(),
)
def test_table_round_trip(tmp_path_factory, rows, source, line_end, use_arrow):
    frame = pd.DataFrame(rows, columns=["count", "amount", "when", "word"]).astype(
        {"amount": float}
    )
    path = tmp_path_factory.getbasetemp() / "round_trip"
    decimal_mark = {".": "point", ",": "comma"}.get(source[1])
    if source == "frame":
        table = reader.read_frame(frame)
    else:
        if decimal_mark:
            frame.to_csv(
                path, sep=source[0], decimal=source[1], index=False, lineterminator=line_end
            )
        else:
            frame.to_parquet(path)
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(reader, "MIN_ARROW_BYTES", 0 if use_arrow else 10**9)
            table = reader.read_table(path, reader.ReadRequest(expected_names=["word"]))
    parser = ColumnParser(table, decimal_mark=decimal_mark)
    count, amount, when, word = table.columns
    assert [column.name for column in table.columns] == list(frame.columns)
    np.testing.assert_array_equal(parser.parse_column(count, "number"), frame["count"])
    np.testing.assert_array_equal(parser.parse_column(amount, "number"), frame["amount"])
    days = (frame["when"] - pd.Timestamp(0)) / pd.Timedelta(days=1)
    np.testing.assert_allclose(parser.parse_column(when, "date"), days, rtol=1e-14)
    assert word.list_cells().tolist() == frame["word"].tolist()


def test_regular_csv_is_typed_by_arrow():
    content = b"a;b;c\n" + b"1;0,5;x\n" * 1200 + b"NA; 2,25;y\n"
    columns = arrow.read_regular_csv(content, ";", ["a", "b", "c"], 2, "table.csv, line")
    assert [column.kind for column in columns] == ["number", "number", "text"]
    np.testing.assert_array_equal([column.values[-1] for column in columns[:2]], [np.nan, 2.25])
    assert columns[2].rows.format_location(-1) == "table.csv, line 1202"
