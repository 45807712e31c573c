"""Each kind of awkward table, in several spellings."""

import numpy as np
import pandas as pd
import pytest

import jbp

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame(RANDOM.normal(size=(60, 2)).round(3), columns=["height", "mass"])
SORTED = NOISE.assign(kind=np.repeat(["ant", "bee", "fly"], 20))
SHUFFLED = SORTED.sample(frac=1, random_state=0)


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return jbp.read_table(tmp_path / name, **options)

    return write_and_read


def inputs_of(table):
    return [column.name for column in table.coding.inputs]


@pytest.mark.parametrize(
    "text",
    [
        SHUFFLED.to_csv(),
        SHUFFLED.iloc[::3].to_csv(),
        SHUFFLED.to_csv(index_label=False, sep=" "),  # as R's write.table does
        SHUFFLED.reset_index().to_csv(),
        SHUFFLED.to_csv(index_label="X"),
        SHUFFLED.to_csv(index_label="Unnamed: 0"),
        SHUFFLED.assign(tag=[f"t{n}" for n in SHUFFLED.index])[["height", "tag", "mass", "kind"]].to_csv(),
    ],
    ids=range(7),
)
def test_row_numbers_and_names_are_no_inputs_in_any_order(read, text):
    table = read(text)
    assert inputs_of(table) == ["height", "mass"]
    assert "only identify rows" in "\n".join(table.notes)


@pytest.mark.parametrize("rows", [SHUFFLED.iloc[:45], SORTED.iloc[::10].reset_index(drop=True)])
def test_what_may_be_an_index_or_a_measurement_gets_a_question(read, rows):
    text = rows.to_csv(index_label="dose")
    with pytest.raises(jbp.InputError, match="'dose' is different in every row"):
        read(text)
    assert inputs_of(read(text, keep="dose")) == ["dose", "height", "mass"]
    assert inputs_of(read(text, ignore="dose")) == ["height", "mass"]


def test_a_dataframe_is_taken_literally():
    frame = pd.DataFrame({"dose": range(1, 7), "id": [4, 4, 5, 5, 6, 6], "a": [0, 1] * 3, "b": [1, 0] * 3})
    table = jbp.read_table(frame.assign(b=[1, 0, 1, 0, 1, None]))
    assert inputs_of(table) == ["dose", "id", "a"]
    assert np.isnan(table.patterns.targets[-1]).all()


@pytest.mark.parametrize("levels", [(0, 1), (-1, 1), (0.1, 0.9), (False, True)])
def test_a_class_spread_over_columns_is_the_target_whole(read, levels):
    block = pd.get_dummies(SORTED["kind"]).map(lambda on: levels[on])
    text = NOISE.join(block).to_csv(index=False)
    table = read(text)
    assert inputs_of(table) == ["height", "mass"]
    assert [column.name for column in table.coding.targets] == ["ant", "bee", "fly"]
    with pytest.raises(jbp.InputError, match="would give 'bee' away"):
        read(text, targets="bee")


@pytest.mark.parametrize("gap", ["", "NA", "?", "nan", "N/A"])
def test_gaps_are_marked_and_counted_and_empty_rows_left_out(read, gap):
    text = "soil,rain,grew\nclay,1.5,no\n_,7,yes\nsand,_,no\nsand,8,yes\n_,_,no\nclay,3,_\nclay,2,yes\n"
    table = read(text.replace("_", gap))
    assert table.coding.inputs[1].units == ["rain", "rain is missing"]
    np.testing.assert_array_equal(table.patterns.inputs[:, 2], [0, 1, 0, 0, 0])
    np.testing.assert_array_equal(table.patterns.inputs[:, 3], [1.5, 7, np.nan, 8, 2])
    np.testing.assert_array_equal(table.patterns.inputs[:, 4], [0, 0, 1, 0, 0])
    notes = "\n".join(table.notes)
    assert "missing inputs: 2" in notes and "no target: 1" in notes and "no input: 1" in notes


@pytest.mark.parametrize("extra", ["cm,g,\n", "Body height,Body mass,Animal\n(cm),(g),(name)\n"])
def test_further_headings_are_not_data(read, extra):
    header, body = SHUFFLED.to_csv(index=False).split("\n", 1)
    np.testing.assert_array_equal(read(f"{header}\n{extra}{body}").patterns.inputs, SHUFFLED.iloc[:, :2])


@pytest.mark.parametrize(
    "text",
    [
        'a b site y\n1.5\t2 "old wood" 0.5\n3 4\tfen\t0.25\n5\t 1 fen 0.75\n2.5 2 "old wood" 1.5\n',
        "a b site y\n1.5 2 'old wood' 0.5\n3 4 fen 0.25\n5 1 fen 0.75\n2.5 2 'old wood' 1.5\n",
        "a    b  site      y\n1.5  2  old wood  0.5\n3    4  fen       0.25\n5    1  fen       0.75\n"
        "2.5  2  old wood  1.5\n",
        '# Made in May\n# a b site y\n1.5 2 "old wood" 0.5\n3 4 fen 0.25\n5 1 fen 0.75\n'
        '2.5 2 "old wood" 1.5\n',
        "# Made in May\na,b,site,y\n1.5,2,old wood,0.5\n# redone\n3,4,fen,0.25\n5,1,fen,0.75\n"
        "2.5,2,old wood,1.5\n",
    ],
    ids=["mixed", "single quotes", "aligned", "commented header", "comments"],
)
def test_white_space_and_comments(read, text):
    table = read(text)
    assert inputs_of(table) == ["a", "b", "site"]
    assert table.patterns.inputs.tolist() == [[1.5, 2, 0, 1], [3, 4, 1, 0], [5, 1, 1, 0], [2.5, 2, 0, 1]]


DAYS = pd.to_datetime(["2024-03-04", "2024-03-18", "2023-11-02", "2024-03-04"])


def dated(spelling, days=DAYS):
    return pd.DataFrame({"day": days.strftime(spelling), "y": np.arange(len(days)) / 7}).to_csv(index=False)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%B %d, %Y", "%FT%TZ"],
)
def test_dates_are_days_however_they_are_spelled(read, tmp_path, spelling):
    days = [19786, 19800, 19663, 19786]
    assert read(dated(spelling)).patterns.inputs[:, 0].tolist() == days
    coding = jbp.read_table(pd.DataFrame({"day": DAYS, "y": np.arange(4) / 7})).coding
    assert jbp.read_like(tmp_path / "table.csv", coding).patterns.inputs[:, 0].tolist() == days


def test_an_ambiguous_date_gets_a_question_unless_training_settled_it(read, tmp_path):
    coding = read(dated("%d/%m/%Y")).coding
    text = dated("%d/%m/%Y", DAYS[[0, 2, 0]])
    with pytest.raises(jbp.InputError, match="day or its month first"):
        read(text)
    assert read(text, day_first=False).patterns.inputs[0, 0] == 19816
    assert jbp.read_like(tmp_path / "table.csv", coding).patterns.inputs[0, 0] == 19786


def test_codes_are_not_quantities(read):
    assert read("p,odd\n0101,0\n1101,1\n0010,1\n").patterns.inputs.tolist()[0] == [0, 1, 0, 1]
    assert read("zip,y\n02139,0\n94305,1\n02139,1\n94305,0\n").coding.inputs[0].labels == ("02139", "94305")


def test_many_numbered_classes_are_not_silently_a_regression(read):
    frame = NOISE.assign(letter=np.arange(60) % 26 + 1)
    with pytest.raises(jbp.InputError, match="classes or a quantity"):
        read(frame.to_csv(index=False))
    assert read(frame.rename(columns={"letter": "class"}).to_csv(index=False)).coding.kind == "classes"


def test_rows_of_a_name_and_numbers(read):
    table = read("none 0 0 0\nright 0 1 1\nleft 1 0 1\nboth 1 1 0\n", "xor.pat")
    assert table.patterns.inputs.shape == (4, 2) and table.patterns.names[1] == "right"
    assert read("ab\t1 0 0\t1 0\ncd\t0 1 0\t0 1\nef\t0 0 1\t1 1\n", "a.pat").patterns.targets.shape == (3, 2)
    with pytest.raises(jbp.InputError, match="how many of each pattern's numbers are targets"):
        read("ab 1 0 0 1 1\ncd 0 1 0 1 1\nef 0 0 1 1 0\n", "a.pat")


ARFF = "% Trees\n@RELATION t\n@attribute 'leaf size' real\n@attribute zone {1,2}\n@attribute y {a,b}\n@data\n"


@pytest.mark.parametrize("rows", ["1.5,1,a\n?,2,b\n0,2,a\n", "{0 1.5}\n{0 ?,1 2,2 b}\n{1 2}\n"])
def test_arff_keeps_its_declared_types(read, rows):
    table = read(ARFF + rows, "t.arff")
    np.testing.assert_array_equal(table.patterns.inputs, [[1.5, 0, 1, 0], [np.nan, 1, 0, 1], [0, 0, 0, 1]])
    with pytest.raises(jbp.InputError, match="cannot be read as an ARFF file"):
        read(ARFF + "1,3,a\n", "t.arff")


SNNS = "SNNS pattern definition file V3.2\ngenerated at noon\n\nNo. of patterns : 2\n"
SNNS += "No. of input units : 2\nNo. of output units : 2\n# Input pattern 1:\n"
PROBEN1 = "bool_in=1\nreal_in=1\nbool_out=2\nreal_out=0\ntraining_examples=1\ntest_examples=1\n"


@pytest.mark.parametrize("header, reader", [(SNNS, jbp.read_snns), (PROBEN1, jbp.read_proben1)])
def test_declared_sizes_part_inputs_from_targets(tmp_path, header, reader):
    path = tmp_path / "set"
    path.write_text(header + "0 0.5\n1 0\n1 0.25 0 1\n")
    patterns = reader(path).patterns
    assert patterns.inputs.tolist() == [[0, 0.5], [1, 0.25]] and patterns.targets.tolist() == [[1, 0], [0, 1]]
    path.write_text(header + "0 0.5\n1 0\n1 0.25 0\n")
    with pytest.raises(jbp.InputError, match="8 numbers, but 7 follow"):
        reader(path)


@pytest.mark.parametrize(
    "name, content",
    [("IDX", b"\0\0\x08\x03" + bytes(40)), ("JSON", b'[{"a": 1}]'), ("LIBSVM", b"1 1:2 3:4\n0 1:1 2:5\n")],
)
def test_a_format_that_is_not_read_is_named(read, name, content):
    with pytest.raises(jbp.InputError, match=f"in {name} format"):
        read(content, "set.data")
