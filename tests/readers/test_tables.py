import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jbp
from jbp.readers import files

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
    "a column of comments": HEADER.replace("\n", ",Comments\n") + BODY.replace("pine", "pine,bent"),
    "repeated IDs": numbered(lambda n: n // 2, "plotID,"),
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
    assert "rows left out for having no target: 1, the first being row 8" in notes


def test_columns_are_chosen_by_name_in_any_case_or_by_number(read):
    table = read(CLEAN, targets=["LENGTH"], inputs=["3"])
    np.testing.assert_array_equal(table.patterns.inputs, TARGETS)
    assert table.patterns.targets.ravel().tolist() == [1.5, 2.25, -3, 4, 0.5, 7] and not table.classes


def test_a_few_whole_numbers_are_classes_unless_told_otherwise(read):
    text = "0.5,10\n0.7,2\n0.1,10\n0.2,\n0.3,2\n"
    np.testing.assert_array_equal(read(text).patterns.targets[2:], [[0, 1], [1, 0]])
    np.testing.assert_array_equal(read(text, kind="numbers").patterns.targets[2:, 0], [10, 2])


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
        ("\n" + CLEAN.replace("-3", "inf"), "Row 5, column 'length', is infinite"),
        (CLEAN.replace("-3", "three"), "row 4 holds 'three'"),
        (CLEAN.replace("-3", "inf"), "Row 4, column 'length', is infinite"),
        (CLEAN.replace("-3", "-3,5"), "line 4"),
        ("x,y\n5%,a\n7%,b\n", "holds '5%'"),
        ("x\ty\n1,234\ta\n999\tb\n", "decimals or thousands"),
        ("x;y\n1,5;a\n1.200;b\n", "'1.200'"),
        ("400,410,kind\n" + "1,2,a\n3,4,b\n" * 2, "Row 1 could be a header or data"),
        ("x,X,y\n1,2,a\n3,4,b\n", "2 columns are named 'x'"),
        (CLEAN.replace("pine", "OAK"), "one value only"),
        ("x;y\n950;a\n1.200;b\n", "Row 3 holds '1.200', where the point may mark"),
        (numbered(lambda n: f"t{n}", "name,") + "Total,12.25,red,\n", "Row 8, column 'name', holds 'Total'"),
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
def test_any_text_gives_usable_inputs_or_a_plain_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(text.encode())
    with contextlib.suppress(jbp.InputError):
        patterns = jbp.read_table(path).patterns
        assert not np.isinf(patterns.inputs).any() and patterns.gaps == np.isnan(patterns.inputs).any()


def test_a_separator_inside_the_cells_is_not_taken_for_the_tables(read):
    assert read("freq,tags,y\n" + "0.1,n;v,p\n0.2,v;n,q\n" * 3).classes == {"y": ["p", "q"]}


def test_a_code_in_which_case_matters_is_not_merged_unasked(read):
    text = "x,sound\n" + "".join(f"0.{n},{c}\n" for n, c in enumerate([*"sStTdD", "th", "tʰ"] * 2))
    with pytest.raises(ValueError, match="match_case=True"):
        read(text)
    assert [len(read(text, match_case=choice).classes["sound"]) for choice in (True, False)] == [8, 5]


def test_a_fault_in_a_column_matters_only_if_it_is_read_as_numbers(read):
    text = "x,age,n\n0.1,30,1\n0.2,65+,2\n0.3,41,3+\n"
    assert read(text, inputs="x", kind="classes").classes == {"n": ["1", "2", "3+"]}


PEOPLE = "word,Subject,count,x,y\n007,Ann,3,0.5,a\n1.10,ann ,1,0.25,b\n3,Bo,0,1.5,a\n"


def test_names_frequencies_and_groups_are_not_inputs(read):
    table = read(PEOPLE, names="word", groups="subject", frequencies=3)
    assert table.patterns.inputs.tolist() == [[0.5], [0.25], [1.5]]
    assert table.patterns.names.tolist() == ["007", "1.10", "3"]
    assert table.patterns.frequencies.tolist() == [3, 1, 0] and table.groups.tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="Row 3, column 'Subject', has no value"):
        read(PEOPLE.replace("ann ", ""), groups="subject")
    with pytest.raises(ValueError, match="Row 2, column 'count', is negative"):
        read(PEOPLE.replace("Ann,3", "Ann,-3"), frequencies="count", ignore=["subject", "word"])


def test_a_column_that_may_be_an_id_is_pointed_out_however_many_inputs_there_are(read):
    values = np.random.default_rng(0).normal(size=(12, 30))
    frame = pd.DataFrame(values).add_prefix("x").assign(x15=2001 + np.arange(12))
    text = frame.rename(columns={"x16": "participant"}).to_csv(index=False)
    with pytest.raises(ValueError, match="'x15' is different in every row"):
        read(text)
    assert "note: 'participant' is an input" in "\n".join(read(text, keep="x15").notes)


def test_a_span_of_columns_of_0_and_1_is_one_unit_each(read):
    table = read("0.5,1,0,0\n0.7,1,1,0\n0.1,0,,0\n", targets="2-4")
    np.testing.assert_array_equal(table.patterns.targets, [[1, 0, 0], [1, 1, 0], [0, np.nan, 0]])


def test_a_word_far_down_a_long_column_of_numbers_is_found(read):
    with pytest.raises(ValueError, match="row 300002 holds 'oops'"):
        read("x;z;y\n" + "0,5;1;a\n1,5;2;b\n" * 150_000 + "oops;1;a\n")


def test_other_rows_get_the_training_rows_units_whatever_their_own_order_and_labels(read, tmp_path):
    coding = jbp.Coding.from_json(read(CLEAN).coding.to_json())
    assert coding == read(CLEAN).coding
    (path := tmp_path / "new.csv").write_text("Kind;extra;COLOUR;length\npine;1;Red;2,5\n")
    found = jbp.read_like(path, coding).patterns
    assert found.inputs.tolist() == [[2.5, 0, 1]] and found.targets.tolist() == [[0, 1]]
    for text, complaint in [
        ("length,colour\n1,red\n2,blue\n", "Row 3, column 'colour', holds 'blue'"),
        ("length,kind\n1,oak\n", "lacks the input 'colour'"),
        ("length,colour\ntall,red\n", "Row 2, column 'length', is not a number"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=complaint):
            jbp.read_like(path, coding)


@pytest.mark.parametrize("new", ["b,0.5,02\n", "0.5,02\n"])
def test_rows_with_no_header_are_matched_by_position_with_or_without_the_target(new, read, tmp_path):
    coding = read(
        "a,1,01\nb,2,02\na,3,x\nb,4,y\na,5,z\nb,6,z\n", targets=1, inputs="2-3", header=False
    ).coding
    (tmp_path / "new.csv").write_text(new)
    assert jbp.read_like(tmp_path / "new.csv", coding).patterns.inputs.tolist() == [[0.5, 0, 1, 0, 0, 0]]


@pytest.mark.parametrize("labels", [["1.1", "1.10", "1.2"], ["01", "1", "2"], ["1e1", "10", "2"]])
def test_classes_that_are_equal_as_numbers_stay_apart(labels, read, tmp_path):
    text = "x,y\n" + "".join(f"{n % 4}.5,{labels[n % 3]}\n" for n in range(12))
    found = read(text, kind="classes")
    assert sorted(found.classes["y"]) == sorted(labels)
    assert [found.classes["y"][n] for n in found.patterns.targets.argmax(1)] == labels * 4
    np.testing.assert_array_equal(
        jbp.read_like(tmp_path / "table.csv", found.coding).patterns.targets, found.patterns.targets
    )


def test_numbers_that_may_be_labels_are_not_merged_unasked(read):
    def table(labels):
        return "x,y\n" + "".join(f"{n % 4}.5,{labels[n % 3]}\n" for n in range(12))

    assert sorted(read(table(["01", "1", "2"])).classes["y"]) == ["01", "1", "2"]
    with pytest.raises(ValueError, match="kind="):
        read(table(["1.1", "1.10", "1.2"]))


def test_groups_that_are_equal_as_numbers_stay_apart(read):
    text = "person,x,y\n" + "".join(
        f"{['1.1', '1.10', '01', '1'][n % 4]},{n}.5,{'ab'[n % 2]}\n" for n in range(8)
    )
    assert len(set(read(text, groups="person").groups)) == 4
