from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oscine.errors import OscineError
from oscine.tables import layout, read_table, write_matrix, write_rows, write_table
from tests.oscine.workbooks import write_ods, write_workbook


@pytest.fixture
def saved(tmp_path):
    def save(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(path, **options)

    return save


@pytest.mark.parametrize(
    "text",
    [
        "bird,onset_s\n007,1234.5\nNA,0.25\n",
        "\ufeffbird,onset_s\r\n007,1234.5\r\nNA,0.25",
        "bird,onset_s\r007,1234.5\rNA,0.25\r",
        "Bird;Onset (s)\n007;1234,5\nNA;0,25\n;\n",
        "sep=;\nbird;onset_s\n007;1.234,5\nNA;0,25\n",
        "bird\tonset_s\t\n007\t1\u00a0234,5\t\n\nNA\t0,25\t\n",
        'Song onsets, spring\n\n BIRD , ONSET_S \n007, "1,234.5"\n  \nNA, 2.5e-1\n',
        "start,note,bird\n1234.5,,007\n0.25,it's 5\" long,NA\n",
    ],
)
def test_tables_as_people_save_them_read_alike(saved, text):
    table = saved(text, required=["bird", "onset_s"], aliases={"onset_s": ["start"]})
    assert table.text("bird") == ["007", "NA"]
    assert table.numbers("onset_s").tolist() == [1234.5, 0.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("bird,time\na,1\n", "no column 'x'.*bird, time"),
        ("x,X\n1,2\n", "two columns named 'x'"),
        ("bird,x\na,1,5\n", "line 2, has more cells"),
        ('bird,x\na,"1,234"\n', "decimals or thousands"),
        ("bird;x\na;1,5\nb;2.5\n", "decimal comma, but other rows"),
        ("bird,x\na,1\nb,\n", "line 3, column 'x': the cell is empty"),
        ("bird,x\na,NaN\n", "'NaN' is not a number"),
        ("bird,x\na,1_0\n", "'1_0' is not a number"),
        ("bird,x\na,1e999\n", "too large"),
        ("bird,x\na,1\nTotal,1\n", "row of totals"),
        ('bird,x\n"a,1\nb,2\n', "double quote"),
        ("bird,x\né,1\n".encode("utf-16-le"), "not text in UTF-8"),
        (b"PK\x03\x04 cut off", "not a workbook"),
        ("bird,x\na,1\nx,bird\n2,b\n", "line 3, is a second header"),
        ("x;y\n1.234;0,5\n", "point in '1.234' could mark decimals or thousands"),
        ("x;y\n1.000;1\n52.000;2\n", "point in '1.000' could mark"),
        ("x;y\n500;1\n1.234;2\n", "line 3.*point in '1.234' could mark"),
        ("x\ty\n1,234\t0,5\n", "comma in '1,234' could mark decimals or thousands"),
    ],
)
def test_a_bad_table_names_the_cause(saved, text, cause):
    with pytest.raises(OscineError, match=cause):
        saved(text, required=["x"]).numbers("x")


@pytest.mark.parametrize("other", ["1,2", "0,5", "0.5", "a", "1.234,5"])
def test_a_columns_numbers_do_not_depend_on_another_column(saved, other):
    assert saved(f"a\tb\n1.047\t{other}\n1\t3\n").numbers("a").tolist() == [1.047, 1]
    assert saved(f'a,b\n1.047,"{other}"\n').numbers("a").tolist() == [1.047]
    assert saved(f"a;b\n1,234;{other}\n").numbers("a").tolist() == [1.234]
    assert saved(f"a;b\n1.234;{other}\n2.5;x\n").numbers("a").tolist() == [1.234, 2.5]


def test_between_tabs_a_stray_quote_swallows_no_rows(saved):
    table = saved('n\tlabel\n1\t"a\n2\tb\n3\tc"\n4\t"d" e\n5\t"f ""g""\nh"\n6\t"i\tj"\n7\t"')
    assert table.text("label") == ['"a', "b", 'c"', '"d" e', 'f "g"\nh', "i\tj", '"']


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("note", ["Müller 20 °C", "½", "±3 µs", "é", "€5", "ÉTÉ"])
def test_excels_encodings_read_alike(saved, encoding, note):
    assert saved(f"bird\tnote\r\nB1\t{note}\r\n".encode(encoding)).text("note") == [note]


@pytest.mark.parametrize("again", ["bird,cohort", "\ufeffBird, Cohort", '"bird","cohort"'])
def test_the_header_of_a_table_pasted_below_is_no_row(saved, again):
    table = saved(f"bird,cohort\nB1,x\n{again}\nB2,y\ncohort,z\n")
    assert (table.text("bird"), table.lines) == (["B1", "B2", "cohort"], [2, 4, 5])


def test_a_workbook_gives_what_its_cells_show(tmp_path):
    rows = [
        ["Birds; spring, 2024"],
        [],
        [None, "Bird", "Onset\n(s)", "day", "note"],
        [None, "007", 1.047, date(2024, 3, 1), "1,2"],
        [None, 12.0, 0.1 + 0.2, None, "#N/A"],
    ]
    path = write_workbook(tmp_path / "a.xlsx", ["D4:D5"], About=[["By me"]], Empty=[], Birds=rows)
    table = read_table(path, ["bird"])
    assert (table.text("bird"), table.lines) == (["007", "12"], [4, 5])
    assert table.numbers("onset_s").tolist() == [1.047, 0.3]
    assert table.dates("day") == [date(2024, 3, 1)] * 2
    assert table.text("note") == ["1,2", "#N/A"]


def test_a_workbook_with_two_tables_is_refused_unless_one_is_hidden(tmp_path):
    sheets = {"Old": [["bird"], ["a"]], "New": [["bird"], ["b"]]}
    with pytest.raises(OscineError, match="sheets 'Old', 'New'"):
        read_table(write_workbook(tmp_path / "a.xlsx", **sheets), ["bird"])
    with pytest.raises(OscineError, match="no column 'path'"):
        read_table(tmp_path / "a.xlsx", ["path"])
    path = write_workbook(tmp_path / "a.xlsx", hidden=["Old"], **sheets)
    assert read_table(path, ["bird"]).text("bird") == ["b"]


@pytest.mark.parametrize(
    "typed",
    [
        *("13/03/2024", "3/13/24", "13-03-24", "2024_03_13", "13. 3. 2024", "20240313", "45364"),
        *("13Mar2024", "March 13th, 2024", "Wed, 13 March 2024", "2024-3-13", "2024-Mar-13"),
    ],
)
def test_a_day_has_one_spelling_among_other_text_and_before_a_time(saved, typed):
    table = saved(f"day\tx\n2024-03-13\t1\n{typed}\t1\nunknown\t1\n{typed} 09:00\t1\n\t1\n")
    expected = ["2024-03-13", "2024-03-13", "unknown", "2024-03-13 09:00", ""]
    assert table.labels("day", allow_empty=True) == expected


def test_labels_that_only_look_like_dates_stay(saved):
    table = saved("label,day\n1.2.10,20240313\na,20240314\nb,45364\n")
    assert table.labels("label") == ["1.2.10", "a", "b"]
    assert table.labels("day") == ["20240313", "20240314", "45364"]
    assert saved("day\n01/02/2024\n1/2/24\n").labels("day") == ["01/02/2024"] * 2


def test_a_lone_column_of_decimal_commas_is_not_split(saved):
    assert saved("x\n0,5\n1,5\n", required=["x"]).numbers("x").tolist() == [0.5, 1.5]


def test_a_table_without_a_header(saved):
    table = saved("0,5\t1\ta, b\n2\t3\n", headerless=["on", "off", "label"])
    assert table.numbers("on").tolist() == [0.5, 2]
    assert table.text("label", allow_empty=True) == ["a, b", ""]


def test_integers_refuse_fractions(saved):
    assert saved("n\n5000000000\n2.0\n").integers("n").tolist() == [5_000_000_000, 2]
    with pytest.raises(OscineError, match="not a whole number"):
        saved("n\n2.5\n").integers("n")


@pytest.mark.parametrize(
    "typed", ["2024-01-31", "31/01/2024", "1/31/24", "31.1.2024", "31 Jan 2024", "2024/01/31"]
)
def test_date_spellings(saved, typed):
    table = saved(f"day\n{typed}\n2024-01-31\n")
    assert table.dates("day") == [date(2024, 1, 31)] * 2
    assert table.labels("day") == ["2024-01-31"] * 2


def test_an_ambiguous_date_is_refused_but_still_groups(saved):
    table = saved("day\n01/02/2024\n01/03/2024\n")
    assert table.labels("day") == ["01/02/2024", "01/03/2024"]
    with pytest.raises(OscineError, match="day-first or month-first"):
        table.dates("day")
    with pytest.raises(OscineError, match="day-first or month-first"):
        saved("day\n01/02/2024\n2024-02-01\n").labels("day")


def test_paths_start_at_the_table_and_take_backslashes(saved, tmp_path):
    assert saved("path\nsongs\\a b.wav\n").paths("path") == [tmp_path / "songs" / "a b.wav"]


def test_a_table_over_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(layout, "MAX_TABLE_BYTES", 5)
    with pytest.raises(OscineError, match="larger than the limit"):
        saved("x\n1\n2\n3\n")


def test_written_text_never_becomes_a_formula(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, {"note": ["=1+1", "@a", "-2+3", "-2"], "x": [-1.5, np.nan, None, 3]})
    assert path.read_text().splitlines() == ["note,x", "'=1+1,-1.5", "'@a,", "'-2+3,", "-2,3"]


@given(st.lists(st.text("ab'=+-@\",;\n 1é").map(str.strip), min_size=1, max_size=5))
def test_text_survives_writing_and_reading(tmp_path_factory, notes):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, {"row": range(len(notes)), "note": notes})
    assert read_table(path, ["row", "note"]).text("note", allow_empty=True) == notes


@pytest.mark.parametrize(
    ("ending", "last", "mid_line"),
    [('2,"a,b"\r\n', "a,b", False), ('2,"a,', "a,", True), ("2,a\0\0\0", "a", True)],
)
def test_a_log_says_whether_its_last_row_may_be_torn(tmp_path, ending, last, mid_line):
    (tmp_path / "log.csv").write_text("n,cueColor_\r\n1,x\r\n" + ending)
    table = read_table(tmp_path / "log.csv", ["n"], log=True)
    assert (table.text("cuecolor"), table.ends_mid_line) == (["x", last], mid_line)
    assert table.typed_names == {"n": "n", "cuecolor": "cueColor_"}


def test_paths_typed_on_windows_or_a_mac_find_their_files(tmp_path):
    on_disk = [tmp_path / "Chants" / name for name in ["e\u0301te\u0301.WAV", "b.wav", "B.wav"]]
    on_disk[0].parent.mkdir()
    for path in on_disk:
        path.touch()
    table = tmp_path / "table.csv"
    table.write_text("path\nchants\\\u00c9t\u00e9.wav\nCHANTS/B.wav\nchants/lost.wav\n")
    expected = [on_disk[0], on_disk[2], tmp_path / "Chants" / "lost.wav"]
    assert read_table(table).paths("path") == expected
    table.write_text("path\nchants/b.WAV\n")
    with pytest.raises(OscineError, match=r"could be B\.wav or b\.wav"):
        read_table(table).paths("path")


@given(st.lists(st.lists(st.text(" \tab1", max_size=2), min_size=2, max_size=2), max_size=4))
def test_quotes_change_nothing(tmp_path_factory, rows):
    path, tables = tmp_path_factory.mktemp("quotes") / "table.csv", []
    for quote in ("", '"'):
        lines = [",".join(quote + cell + quote for cell in row) for row in [["x", "y"], *rows]]
        path.write_text("\n".join(lines))
        tables.append(read_table(path, ["x", "y"]))
    assert tables[0] == tables[1]


def test_arrays_are_written_as_their_cells_would_be(tmp_path):
    arrays = {
        "wide": np.array([0.1, np.nan, 1e-7, -np.inf]),
        "narrow": np.array([0.1, np.nan, 2, 3], dtype=np.float32),
        "whole": np.array([1, -2, 3, 2**60]),
        "flag": np.array([True, False, True, True]),
        "text": np.array(["=1", "007", "=1", "a,b"]),
    }
    write_table(tmp_path / "arrays.csv", {n: np.tile(a, 1500) for n, a in arrays.items()})
    write_table(tmp_path / "cells.csv", {n: list(a) * 1500 for n, a in arrays.items()})
    text = (tmp_path / "arrays.csv").read_text()
    assert text == (tmp_path / "cells.csv").read_text()
    assert text.splitlines()[1:3] == ["0.1,0.1,1,True,'=1", ",,-2,False,007"]


def test_a_matrix_is_read_back_with_its_names(tmp_path):
    names = ['=a,"b"', "007"]
    write_matrix(tmp_path / "square.csv", "path", names, np.array([[0, 1 / 3], [2e-9, 0]]))
    table = read_table(tmp_path / "square.csv", ["path"])
    assert table.text("path") == names
    assert table.numbers("007").tolist() == [0.3333333, 0]
    assert "\n\"'=a," in (tmp_path / "square.csv").read_text()


@given(st.lists(st.text(",\"\r\n'=- a1é", max_size=3), min_size=1, max_size=4), st.booleans())
def test_columns_are_written_as_csv_writes_rows(tmp_path_factory, texts, alone):
    folder = tmp_path_factory.mktemp("written")
    columns = {"note": np.array(texts, object)}
    if not alone:
        columns |= {"list": texts, "fixed": np.array(texts), "nan": np.full(len(texts), np.nan)}
    write_table(folder / "columns.csv", columns)
    write_rows(folder / "rows.csv", list(columns), zip(*columns.values(), strict=True))
    assert (folder / "columns.csv").read_bytes() == (folder / "rows.csv").read_bytes()


def test_a_missing_file_is_not_taken_for_one_that_only_looks_like_it(tmp_path):
    for name in ("song2.wav", "Masse.wav", "~old.wav"):
        (tmp_path / name).touch()
    typed = ["song².wav", "Maße.wav", "~old.wav"]
    write_table(tmp_path / "table.csv", {"path": typed})
    assert read_table(tmp_path / "table.csv").paths("path") == [tmp_path / name for name in typed]


@pytest.mark.parametrize("name", ["Feed time (s)", "feed", "timeout", "Time-out (ms)", "Weights"])
def test_a_column_that_is_nearly_a_setting_is_refused(saved, name):
    settings = dict.fromkeys(["feed_s", "timeout_s", "weight"], ())
    saved("height,p_timeout,feed,weight_g\n1,2,millet,3\n").refuse_near(settings)
    with pytest.raises(OscineError, match="would have no effect"):
        saved(f"path,{name}\na.wav,4\n").refuse_near(settings)


@given(
    st.lists(st.from_regex(r"-?[0-9]{1,9}(\.[0-9]{1,9})?(e-[0-9])?|", fullmatch=True), min_size=1)
)
def test_a_column_of_numbers_is_what_python_makes_of_each(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    path.write_text("n,x\n" + "".join(f"1,{cell}\n" for cell in cells))
    expected = np.array([float(cell or "nan") for cell in cells])
    np.testing.assert_array_equal(read_table(path).numbers("x", allow_empty=True), expected)


def test_a_long_table_keeps_long_padded_and_foreign_cells(saved):
    rows = [(f" é{row % 7} ", "x" * (row % 300), f"{row}") for row in range(1000)]
    table = saved("a\tb\tn\n" + "".join("\t".join(row) + "\n" for row in rows))
    assert table.text("a") == [a.strip() for a, _, _ in rows]
    assert table.text("b", allow_empty=True) == [b for _, b, _ in rows]
    assert table.row(999) == {"a": "é5", "b": "x" * 99, "n": "999"}


def test_lesser_habits_of_saving_change_nothing(saved):
    assert saved("x,\n1.047,\n2.5,\n", required=["x"]).numbers("x").tolist() == [1.047, 2.5]
    assert saved("x;y\n1.047;1.602\n").numbers("x").tolist() == [1.047]
    assert saved("bird\nZo\u00e9\nZoe\u0301\n").names("bird") == ["Zo\u00e9"] * 2


def test_a_libreoffice_sheet_is_read(tmp_path):
    table = read_table(write_ods(tmp_path / "birds.ods", [["bird", "weight"], ["007", 1.047]]))
    assert (table.text("bird"), table.numbers("weight").tolist()) == (["007"], [1.047])
