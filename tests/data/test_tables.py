import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jbp
from jbp.data import files

HEADER = "length,colour,kind\n"
BODY = "1.5,red,oak\n2.25,green,pine\n-3,red,oak\n4,green,pine\n0.5,red,pine\n7,red,oak\n"
CLEAN = HEADER + BODY
INPUTS = [[1.5, 0, 1], [2.25, 1, 0], [-3, 0, 1], [4, 1, 0], [0.5, 0, 1], [7, 0, 1]]
TARGETS = np.eye(2)[[0, 1, 0, 1, 1, 0]]


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return jbp.read_table(tmp_path / "table.csv", **options)

    return write_and_read


def numbered(first, header):
    return header + HEADER + "".join(f"{first(n)},{line}\n" for n, line in enumerate(BODY.split()))


AS_SAVED = {
    "clean": CLEAN,
    "no header": BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": "  " + CLEAN.replace(",", "   "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "title": "Trees of the north wood\n\n" + CLEAN,
    "padded title": "Trees,,\nMeasured in May,,\n,,\n" + CLEAN,
    "title with a comma": "Trees, by kind\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces and case": CLEAN.replace(",", " , ").replace("-3 , red , oak", "-3 , RED , Oak "),
    "full-width letters": CLEAN.replace("7,red", "７,ｒｅｄ"),
    "remarks in the margin": CLEAN.replace("\n", ",\n").replace("7,red,oak,", "7,red,oak,odd"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "pandas index": numbered(lambda n: n, ","),
    "R row names": numbered(lambda n: f'"{n + 1}"', ""),
    "id column": numbered(lambda n: 900 - 7 * n, "Tree ID,"),
    "names": numbered(lambda n: f"tree{n}", "name,"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_people_save_it_reads_like_the_clean_one(form, read):
    table = read(AS_SAVED[form])
    np.testing.assert_array_equal(table.patterns.inputs, INPUTS)
    np.testing.assert_array_equal(table.patterns.targets, TARGETS)
    assert list(table.classes.values()) == [["oak", "pine"]]


def test_what_was_skipped_or_left_out_is_said(read):
    notes = "\n".join(read("Trees\n" + AS_SAVED["names"].replace("7,red,oak", "7,red,")).notes)
    assert "row 1 skipped as a title" in notes and "only identify rows: 'name'" in notes
    assert "don't-care, in 1 rows" in notes


def test_columns_are_chosen_by_name_in_any_case_or_by_number(read):
    table = read(CLEAN, targets=["LENGTH"], inputs=["3"])
    np.testing.assert_array_equal(table.patterns.inputs, TARGETS)
    assert table.patterns.targets.ravel().tolist() == [1.5, 2.25, -3, 4, 0.5, 7] and not table.classes


def test_a_few_whole_numbers_are_classes_unless_told_otherwise(read):
    text = "0.5,10\n0.7,2\n0.1,10\n0.2,\n0.3,2\n"
    np.testing.assert_array_equal(read(text).patterns.targets[2:], [[0, 1], [np.nan, np.nan], [1, 0]])
    np.testing.assert_array_equal(read(text, kind="numbers").patterns.targets[2:, 0], [10, np.nan, 2])


@pytest.mark.parametrize(
    ("text", "rows"),
    [("0,1,2\n.5,1,0\n.2,3,1\n", 2), ("x,y\n" + "p,a\nq,b\n" * 2, 4),
     ("p,a\nq,b\n" * 3, 6), ("0,0,0\n0,1,1\n1,0,1\n1,1,0\n", 4)],
)  # fmt: skip
def test_headers_are_found_among_numbers_and_among_labels(text, rows, read):
    assert len(read(text).patterns) == rows


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no table"),
        ("a\n1\n2\n", "holds no table"),
        (HEADER, "no rows"),
        (CLEAN.replace("-3", ""), "Row 4, column 'length', has no value"),
        ("\n" + CLEAN.replace("-3", "NA"), "Row 5, column 'length', has no value"),
        (CLEAN.replace("-3", "three"), "row 4 holds 'three'"),
        (CLEAN.replace("-3", "inf"), "Row 4, column 'length', is infinite"),
        (CLEAN.replace("-3", "-3,5"), "line 4"),
        ("x,y\n5%,a\n7%,b\n", "holds '5%'"),
        ("x\ty\n1,234\ta\n999\tb\n", "decimals or thousands"),
        ("x;y\n1,5;a\n1.200;b\n", "'1.200'"),
        ("400,410,kind\n" + "1,2,a\n3,4,b\n" * 2, "Row 1 could be a header or data"),
        ("x,X,y\n1,2,a\n3,4,b\n", "2 columns are named 'x'"),
        (CLEAN.replace("pine", "OAK"), "one value only"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("oak", "chêne").encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_or_ambiguous_table_gets_an_error_that_names_the_cause(text, complaint, read):
    with pytest.raises(ValueError, match=complaint):
        read(text)


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="over the limit"):
        read(CLEAN)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'\n\n,,,;\t ".-01a', "2.5", "NA", "\r", "True"]), max_size=40).map("".join))
def test_any_text_gives_finite_inputs_or_a_plain_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(text.encode())
    with contextlib.suppress(ValueError):
        assert np.isfinite(jbp.read_table(path).patterns.inputs).all()


def test_a_separator_inside_the_cells_is_not_taken_for_the_tables(read):
    assert read("freq,tags,y\n" + "0.1,n;v,p\n0.2,v;n,q\n" * 3).classes == {"y": ["p", "q"]}


def test_a_code_in_which_case_matters_is_not_merged_unasked(read):
    text = "x,sound\n" + "".join(f"0.{n},{c}\n" for n, c in enumerate([*"sStTdD", "th", "tʰ"] * 2))
    with pytest.raises(ValueError, match="--match-case"):
        read(text)
    assert [len(read(text, match_case=choice).classes["sound"]) for choice in (True, False)] == [8, 5]


def test_a_fault_in_a_column_matters_only_if_it_is_read_as_numbers(read):
    text = "x,age,n\n0.1,30,1\n0.2,65+,2\n0.3,41,3+\n"
    assert read(text, inputs="x", kind="classes").classes == {"n": ["1", "2", "3+"]}
