import bz2
import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import jbp
from jbp.readers import files
from jbp.readers.sources import format_of

FRAME = pd.DataFrame(
    {"length": [1.5, 0.1 + 0.2, -3], "colour": ["red", " RED", "green"], "kind": ["a", "a", "b"]}
)
INPUTS, TARGETS = [[1.5, 0, 1], [0.3, 0, 1], [-3, 1, 0]], [[1, 0], [1, 0], [0, 1]]


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path)
    return path


def check(table):
    np.testing.assert_allclose(table.patterns.inputs, INPUTS)
    np.testing.assert_array_equal(table.patterns.targets, TARGETS)


def test_a_frame_and_its_files_read_alike(tmp_path):
    check(jbp.read_table(FRAME))
    check(jbp.read_table(FRAME.convert_dtypes().astype({"colour": "category"}).set_axis([7, 7, 8])))
    for name in ("t.csv.gz", "t.tsv.bz2"):
        FRAME.to_csv(tmp_path / name, index=False)
        check(jbp.read_table(tmp_path / name))
    FRAME.to_excel(tmp_path / "t.XLSX", index=False, startrow=3, startcol=2, engine="openpyxl")
    check(jbp.read_table(tmp_path / "t.XLSX"))


def test_a_workbooks_table_is_found_behind_a_cover_and_under_a_title(tmp_path):
    table = [["Trees, 2nd survey"], [], list(FRAME), *FRAME.replace({np.nan: None}).to_numpy().tolist()]
    path = workbook(tmp_path / "t.xlsx", Cover=[["Read me"]], Data=table, Other=[[1, 2], [None, 4], [5, 6]])
    check(found := jbp.read_table(path))
    assert "sheet 'Data' (not read: 'Cover', 'Other'" in found.notes[0]
    assert jbp.read_table(path, sheet="other").patterns.inputs.tolist() == [[1], [5]]
    with pytest.raises(ValueError, match="no sheet 'Dta'"):
        jbp.read_table(path, sheet="Dta")


def test_a_formula_gives_its_saved_value_and_never_passes_for_a_blank(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Data=[["x", "y"], [1, 0.5], [2, "=A3*4"]])
    with pytest.raises(ValueError, match="formula in B3 has no value"):
        jbp.read_table(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"</f><v />", b"</f><v>8</v>").replace(b"<v></v>", b"<v>8</v>")
            )
    assert jbp.read_table(tmp_path / "saved.xlsx").patterns.targets.tolist() == [[0.5], [8]]


def test_numpy_files(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(6, 2, 2)), np.eye(3)[[0, 1, 2] * 2]
    np.savez(tmp_path / "t.npz", y=y, X=x.astype(">f8"))
    patterns = jbp.read_table(tmp_path / "t.npz").patterns
    assert (patterns.inputs == x.reshape(6, 4)).all() and (patterns.targets == y).all()
    assert (jbp.read_table(tmp_path / "t.npz", targets="x").patterns.inputs == y).all()
    np.save(tmp_path / "t.npy", x[:, 0])
    assert (jbp.read_table(tmp_path / "t.npy").patterns.targets == x[:, 0, 1:]).all()
    np.save(tmp_path / "t.npy", np.array([(0.5, b"oak"), (2, b"elm")], [("x", "f4"), ("kind", "S3")]))
    assert jbp.read_table(tmp_path / "t.npy").classes == {"kind": ["elm", "oak"]}
    np.savez(tmp_path / "t.npz", x=x, y=y[:5])
    with pytest.raises(ValueError, match="one row for each pattern"):
        jbp.read_table(tmp_path / "t.npz")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize(("name", "save"), [("t.npy", np.save), ("t.npz", np.savez)])
def test_a_pickle_is_never_opened(name, save, tmp_path):
    save(tmp_path / name, np.array([[Trap(tmp_path / "ran"), 1]], object))
    with pytest.raises(ValueError, match="cannot be read"):
        jbp.read_table(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_damaged_binary_file_gives_patterns_or_one_line(tmp_path):
    rng, values = np.random.default_rng(0), np.arange(12.0).reshape(4, 3) ** 0.5
    np.save(tmp_path / "t.npy", values)
    np.savez_compressed(tmp_path / "t.npz", x=values, y=values[:, 0])
    pd.DataFrame(values).to_csv(tmp_path / "t.csv.gz")
    workbook(tmp_path / "t.xlsx", Data=values.tolist())
    for path in sorted(tmp_path.iterdir()):
        whole, messages = path.read_bytes(), []
        for place in rng.integers(len(whole), size=30):
            for damaged in (whole[:place], whole[:place] + rng.bytes(2) + whole[place + 2 :]):
                path.write_bytes(damaged)
                try:
                    jbp.read_table(path)
                except ValueError as error:
                    messages.append(str(error))
        assert len(messages) >= 30 and not any("\n" in message for message in messages)


@pytest.mark.parametrize(
    ("name", "pack", "read"),
    [("t.ex.gz", gzip.compress, jbp.read_lens), ("t.train.bz2", bz2.compress, jbp.read_fann)],
)
def test_a_file_that_unpacks_to_over_the_limit_is_refused(name, pack, read, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED", 1000)
    (tmp_path / name).write_bytes(pack(b" " * 1001))
    with pytest.raises(ValueError, match="unpacks to over the limit"):
        read(tmp_path / name)


def test_a_workbook_past_the_limits_is_refused(tmp_path, monkeypatch):
    book = Workbook()
    book.active["A1"], book.active["XFD9000"] = 1, 2
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="stray cells"):
        jbp.read_table(tmp_path / "t.xlsx")
    monkeypatch.setattr(files, "MAX_UNPACKED", 1000)
    with pytest.raises(ValueError, match="unpacks to over the limit"):
        jbp.read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("text", ["2 2 1\n0 -1\n.5\n1e1 2\n-1\n", "\ufeff2 2 1\r0 -1 .5\r\r1e1\t2 -1"])
def test_a_fann_file_is_a_stream_of_numbers(text, tmp_path):
    (path := tmp_path / "set.data").write_bytes(text.encode())
    patterns = jbp.read_fann(path).patterns
    assert patterns.inputs.tolist() == [[0, -1], [10, 2]] and patterns.targets.tolist() == [[0.5], [-1]]
    assert format_of(path) == "fann"


@pytest.mark.parametrize(("targets", "kind"), [("-1 1", "units"), (".1 .9", "units"), (".2 .3", "numbers")])
def test_fann_targets_are_states_only_if_they_are_off_and_on(targets, kind, tmp_path):
    (tmp_path / "set.data").write_text(f"1 1 2\n0\n{targets}")
    assert jbp.read_fann(tmp_path / "set.data").coding.kind == kind


@pytest.mark.parametrize("text", ["0 0 0\n0 1 1\n", "5 3 1\n4 4 2\n", "4,2,1\n1,2,3\n", "x y z\n1 2\n"])
def test_a_table_is_not_taken_for_a_fann_file(text, tmp_path):
    (tmp_path / "set.data").write_text(text)
    assert format_of(tmp_path / "set.data") == "table"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("2 1 1\n0 1\n1", "4 numbers, but 3 follow"),
        ("1 1 1\n0 1\n1 0", "2 numbers, but 4 follow"),
        ("1 1 1\n0\nyes", "Line 3 .* holds 'yes'"),
        ("1 1 1\nnan 1", "Line 2 .* not finite"),
        ("1 1.5 1\n", "must begin with"),
        ("", "must begin with"),
        ("4000000000 10 1\n", "the limit"),
        ("1 4000000000 1\n", "the limit"),
    ],
)
def test_a_bad_fann_file_gets_an_error_that_names_the_cause(text, complaint, tmp_path):
    (tmp_path / "set.train").write_text(text)
    with pytest.raises(ValueError, match=complaint):
        jbp.read_fann(tmp_path / "set.train")


@pytest.mark.slow
def test_real_fann_files(real_data):
    paths = sorted((real_data / "fann").iterdir())
    assert paths
    for path in paths:
        head, *lines = path.read_text().splitlines()
        patterns = jbp.read_fann(path).patterns
        assert format_of(path) == "fann" and len(patterns) == int(head.split()[0])
        np.testing.assert_array_equal(patterns.inputs, np.loadtxt(lines[::2], ndmin=2))
        np.testing.assert_array_equal(patterns.targets, np.loadtxt(lines[1::2], ndmin=2))
