import os
import signal
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import jbp
from jbp.ensemble import driver
from jbp.reports import files
from jbp.reports.folder import TRAIN_FILES
from tests.cli.commands import command, complaint_of, result_of

LABELS = np.array(["$5 and $6", "<b>", "=1+1"])


def table(rows, seed):
    rng = np.random.default_rng(seed)
    kind = np.arange(rows) % 3
    columns = {"id": [f"{n:03}" for n in range(rows)], "$x^$": kind + 0.4 * rng.normal(size=rows)}
    return pd.DataFrame(columns | {"<i>": rng.choice(["@a", "b"], rows), "=kind": LABELS[kind]})


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """A folder with a training file, a test file and a sweep's results, and the command that made them."""
    folder = tmp_path_factory.mktemp("swept")
    table(60, 0).to_csv(folder / "train.csv", index=False)
    table(60, 1).iloc[::-1, ::-1].to_csv(folder / "test.csv", index=False)
    line = (
        "train",
        folder / "train.csv",
        "--test",
        folder / "test.csv",
        "--subjects",
        6,
        "--rate",
        "1e-6,0.03",
    )
    return folder, line, result_of(*line, "--epochs", 40, "--out", folder / "out")


def votes_on_the_test_file(folder):
    """Each subject's class for each row, with the inputs coded here rather than by jbp."""
    rows = pd.read_csv(folder / "test.csv")
    inputs = np.c_[rows["$x^$"], rows["<i>"] == "@a", rows["<i>"] == "b"]
    outputs = jbp.load(folder / "out" / "run.nc").outputs(inputs).sel(rate=0.03).values
    return rows, outputs, LABELS[outputs.argmax(-1)]


def test_a_sweep_is_scored_on_the_test_file_cell_by_cell(swept):
    folder, _, result = swept
    rows, _, votes = votes_on_the_test_file(folder)
    idle, learned = result["sweep"]
    assert (result["inputs"], result["outputs"], result["test_accuracy"]) == (3, 3, None)
    assert learned["rate"] == 0.03 and learned["test_accuracy"] > 0.7 > idle["test_accuracy"]
    assert learned["test_accuracy"] == pytest.approx((votes == rows["=kind"].to_numpy()).mean())
    counts = pd.read_csv(folder / "out" / "confusion.csv")["count"].to_numpy().reshape(3, 3)
    assert (counts == confusion_matrix(np.tile(rows["=kind"], 6), votes.ravel(), labels=LABELS)).all()


def test_labels_stay_text_in_the_page_and_the_tables(swept):
    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)

        def handle_data(self, data):
            words.append(data)

    tags, words, out = [], [], swept[0] / "out"
    Page().feed((out / "report.html").read_text(encoding="utf-8"))
    assert not {"b", "i"} & set(tags) and tags.count("img") == 5
    assert all(label in "".join(words) for label in LABELS) and "Findings" not in words
    assert set(pd.read_csv(out / "confusion.csv")["answer"]) == {"$5 and $6", "<b>", "'=1+1"}
    assert {path.name for path in out.iterdir()} <= set(TRAIN_FILES)


def test_predictions_are_the_saved_subjects_own(swept, tmp_path):
    folder = swept[0]
    rows, outputs, votes = votes_on_the_test_file(folder)
    table(60, 1).iloc[::-1, :3].to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    line = "predict", folder / "out", tmp_path / "new.csv", "--out", tmp_path
    assert "--at rate=1e-06" in complaint_of(*line)
    found = pd.DataFrame(result_of(*line, "--at", "rate=.03")["predictions"])
    assert found["id"].tolist() == [f"{n:03}" for n in rows["id"]] and found["row"][0] == 2
    assert (found["=kind"] == LABELS[outputs.mean(0).argmax(-1)]).all()
    np.testing.assert_allclose(found["=kind agreement"], (votes == found["=kind"].to_numpy()).mean(0))
    written = pd.read_csv(tmp_path / "predictions.csv")
    np.testing.assert_allclose(written["'=kind mean: <b>"], outputs.mean(0)[:, 1], rtol=1e-5)
    assert "--overwrite" in complaint_of(*line, "--at", "rate=.03")

    idle = pd.DataFrame(result_of(*line, "--at", "rate=1e-6", "--overwrite")["predictions"])
    assert idle["=kind agreement"].mean() < found["=kind agreement"].mean()


@pytest.mark.slow
def test_an_interrupted_command_resumes_to_the_same_end_and_only_as_itself(swept, tmp_path, monkeypatch):
    folder, line, whole = swept
    line = (*line, "--epochs", 40, "--checkpoint", tmp_path / "c.nc")

    def interrupted(*arguments, rounds=driver.Rounds):
        os.kill(os.getpid(), signal.SIGINT)
        return rounds(*arguments)

    assert "--resume needs" in complaint_of(*line, "--resume")
    with monkeypatch.context() as patch:
        patch.setattr(driver, "Rounds", interrupted)
        usual = signal.signal(signal.SIGINT, signal.default_int_handler)
        stopped = command(*line)
        signal.signal(signal.SIGINT, usual)
    assert stopped.exit_code == 130 and "--resume" in stopped.stderr
    assert "exists" in complaint_of(*line)
    assert "seed is 0 in the checkpoint, but 1" in complaint_of(*line, "--resume", "--seed", 1)
    assert "batch_size is 32" in complaint_of(*line, "--resume", "--batch-size", 5)
    assert "rows.patterns" in complaint_of(*line[:2], *line[4:], "--holdout", 0.2, "--resume")
    assert result_of(*line, "--resume", "--epochs", 15)["epochs"] == 15
    assert result_of(*line, "--resume") == whole
    assert jbp.load_coding(tmp_path / "c.nc") == jbp.load_coding(folder / "out" / "run.nc")


def test_groups_keep_a_persons_quirks_from_flattering_the_test(tmp_path):
    rng = np.random.default_rng(0)
    person = np.arange(160) // 4
    rows = rng.normal(size=(40, 12))[person] + 0.05 * rng.normal(size=(160, 12))
    pd.DataFrame(rows).add_prefix("x").assign(person_id=person, y=person % 2).to_csv(tmp_path / "t.csv")
    line = "train", tmp_path / "t.csv", "--folds", 4, "--subjects", 6, "--epochs", 100
    by_row, by_person = result_of(*line), result_of(*line, "--group", "person_id")
    assert by_row["subjects"] == 8 and by_row["inputs"] == by_person["inputs"] == 12
    assert by_row["test_accuracy"] > 0.9 and by_person["test_accuracy"] < 0.7
    assert any("--group" in note for note in by_row["notes"])


XOR = {
    "xor.ex": "t:; i:0 t:0; i:1 t:0; i:0-1;",
    "xor.data": "4 2 1\n1 1\n-1\n1 -1\n1\n-1 1\n1\n-1 -1\n-1\n",
    "xor.txt": "0 0 0\n0 1 1\n1 0 1\n1 1 0\n",
}


@pytest.mark.parametrize("name", [*XOR, "xor.xlsx", "xor.npy", "xor.npz"])
def test_xor_is_learned_from_each_format(name, tmp_path):
    path, values = tmp_path / name, np.loadtxt(XOR["xor.txt"].splitlines())
    writers = {
        ".xlsx": lambda: pd.DataFrame(values).to_excel(path, index=False, header=False),
        ".npy": lambda: np.save(path, values),
        ".npz": lambda: np.savez(path, x=values[:, :2], y=values[:, 2]),
    }
    writers.get(path.suffix, lambda: path.write_text(XOR[name]))()
    result = result_of("train", path, "--subjects", 8)
    assert (result["patterns"], result["inputs"], result["train_accuracy"]) == (4, 2, 1)


def test_events_are_learned_as_a_sequence_and_answered_step_by_step(tmp_path):
    (path := tmp_path / "recall.ex").write_text("defT:-; name:on 3 I:1 [2] T:1; name:off 2 I:-1 [1] T:0;")
    assert result_of("train", path, "--subjects", 8, "--hidden", 4, "--out", tmp_path)["train_accuracy"] == 1
    rows = result_of("predict", tmp_path / "run.nc", path, "--subjects", 3)["predictions"]
    assert [(row["pattern"], row["event"]) for row in rows] == [
        ("on", 0),
        ("on", 1),
        ("on", 2),
        ("off", 0),
        ("off", 1),
    ]
    assert [rows[2]["output"], rows[4]["output"]] == ["1", "0"]


def test_exported_text_cannot_start_a_formula_but_numbers_are_left_alone():
    cells = ["=A1", "+cmd", "-1+1", "@x", "-1", "a=b"]
    written = files.csv_file(pd.DataFrame({"=h": cells, "n": [-0.5, np.nan] * 3}))
    lines = ["'=h,n", "'=A1,-0.5", "'+cmd,", "'-1+1,-0.5", "'@x,", "-1,-0.5", "a=b,"]
    assert written.decode().splitlines() == lines


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("train xor --folds 2 --holdout .5", "Choose one of"),
        ("train xor --folds 5", "at least 5 patterns"),
        ("train xor --rule adma", "Did you mean 'adam'"),
        ("train xor --rule lbfgs --rate 1", "no setting of lbfgs called 'rate'"),
        ("train xor --rate fast", "--rate takes"),
        ("train xor --hidden 2 --hidden 3,4", "is of one layer"),
        ("train xor --batch-size half", "--batch-size takes"),
        ("train xor --test nowhere.csv", "no file 'nowhere.csv'"),
        ("train xor --test a.train", "has 1 inputs and 1 targets"),
        ("train a.csv --group x", "needs --holdout or --folds"),
        ("train a.csv --test b.csv", "b.csv lacks the targets"),
        ("train parity --size 20 --subjects 10000000 --holdout .5", "Lower the subjects"),
        ("train a.csv --sheet 2", "Only an .xlsx"),
        ("train a.csv --format fann", "not a number"),
        ("train a.ex --target 1", "--target does not apply to a.ex"),
        ("train a.ex --input-size x", "--input-size takes"),
        ("train a.ex", "sets no targets"),
        ("predict a.csv b.csv", "not a saved jbp run"),
        ("predict . b.csv", "no saved run"),
    ],
)
def test_mistakes_get_one_line(line, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {"a.csv": "x,y\n1,a\n2,b\n", "b.csv": "x\n1\n", "a.ex": "I:1;", "a.train": "1 1 1\n0 1\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert complaint in complaint_of(*line.split())


@pytest.mark.slow
def test_real_files_are_learned(real_data):
    for path in ("lens/xor.ex", "fann/xor.data"):
        assert result_of("train", real_data / path, "--subjects", 8)["train_accuracy"] == 1
    train, test = (real_data / "lens" / f"rhw-sequence.{part}.ex" for part in ("trn", "tst"))
    result = result_of("train", train, "--test", test, "--subjects", 20)
    assert result["train_accuracy"] == 1 and result["test_accuracy"] > 0.8
