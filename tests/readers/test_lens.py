import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jbp

NAN = np.nan


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("lens") / "set.ex"

    def write_and_read(text, **options):
        path.write_bytes(text.encode())
        return jbp.read_lens(path, **options)

    return write_and_read


MEANINGS = {
    "short dense rows": ("I: .5 T:1 -;", [[0.5, 0, 0]], [[1, NAN]]),
    "a first unit": ("I: (1) 7 8 T: (1) 1;", [[0, 7, 8]], [[0, 1]]),
    "spans, however spaced": ("i: 0-1 t:1; i: 1 -2 t:;", [[1, 1, 0], [0, 1, 1]], [[0, 1], [0, 0]]),
    "later ranges win": ("i: * {3} 1 (2) -4 T: {-} * (1) 1;", [[1, 3, -4]], [[NAN, 1]]),
    "brackets outrank the letter's case": ("I: {} 2 t: () 0 1;", [[0, 0, 1]], [[0, 1]]),
    "defaults, with no closing ;": ("defI:-1 actI:2 defT:- actT:.9\ni:0 t:1;", [[2, -1, -1]], [[NAN, 0.9]]),
    "b: uses the inputs' active value": ("actI:.5 actT:.9; b:1;", [[0, 0.5, 0]], [[0, 0.5]]),
    "an empty header and an empty example": (";;i:0 t:0;", [[0, 0, 0], [1, 0, 0]], [[0, 0], [1, 0]]),
    "old size fields": ("3 2\nI: 1 T: 1;", [[1, 0, 0]], [[1, 0]]),
    "comments and CRLF": ("\ufeff# I: 5;\r\nI: 1\r\n#;\r\n2 T: 1;\r\n", [[1, 2, 0]], [[1, 0]]),
    "a count of one event": (";1 I: 1 [*] T: 0 1;", [[1, 0, 0]], [[0, 1]]),
    "events in turn, and padding": (
        ";2 i:0 i:1 t:0; i:2 t:1;",
        [[[1, 0, 0], [0, 1, 0]], [[0, 0, 1], [NAN] * 3]],
        [[[1, 0], [0, 0]], [[0, 1], [NAN, NAN]]],
    ),
    "listed events, then the next": (
        ";4 [0 2] i:0 t:0 i:1 [1 defT:- actI:5] i:2;",
        [[[1, 0, 0], [0, 0, 5], [1, 0, 0], [0, 1, 0]]],
        [[[1, 0], [NAN, NAN], [1, 0], [0, 0]]],
    ),
    "an empty list is every event": (";2 [] i:0 [1] t:1;", [[[1, 0, 0]] * 2], [[[0, 0], [0, 1]]]),
}


@pytest.mark.parametrize("case", MEANINGS)
def test_the_meaning_of_each_construct(case, read):
    text, inputs, targets = MEANINGS[case]
    patterns = read(text, inputs=3, targets=2).patterns
    np.testing.assert_array_equal(patterns.inputs, inputs)
    np.testing.assert_array_equal(patterns.targets, targets)
    assert isinstance(patterns, jbp.Sequences) == (np.ndim(inputs) == 3)


def test_groups_stand_in_the_callers_order_or_else_the_files(read):
    text = 'I: (b) 1 2 (1 a) 3 T: {"out put" .5} 1; I: {4 a} * T: {-} *;'
    assert read(text).patterns.inputs.tolist() == [[1, 2, 0, 3], [0, 0, 4, 4]]
    found = read(text + "i: 3;", inputs={"a": 3, "b": 2})
    assert found.patterns.inputs.tolist() == [[0, 3, 0, 1, 2], [4, 4, 4, 0, 0], [0, 0, 0, 1, 0]]
    np.testing.assert_array_equal(found.patterns.targets, [[0, 0.5], [NAN, NAN], [0, 0]])
    assert found.coding.target_groups == {"out put": 2}


def test_names_and_frequencies(read):
    text = 'name:a;b B:1; freq:.5 name: {x {y}\nz} B:1; name:"p q" B:1; freq:3 B:1;'
    patterns = read(text, freq="draw").patterns
    assert patterns.names.tolist() == ["a;b", "x {y}\nz", "p q", "3"]
    assert patterns.frequencies.tolist() == [1, 0.5, 1, 3]


@pytest.mark.parametrize("text", ["\nproc: {CODE}; B:1;", ";\nproc: {CODE} B:1;", ";\n[proc: {CODE}] B:1;"])
def test_code_is_refused_or_skipped_aloud(text, read):
    text = text.replace("CODE", "if {1} {puts I: 9;}")
    with pytest.raises(ValueError, match=r"Line 2 .* proc: code"):
        read(text)
    found = read(text, skip_proc=True)
    assert found.patterns.inputs.tolist() == [[1]] and "proc: code was skipped" in found.notes[-1]


def test_events_last_their_max_and_are_unscored_in_their_grace(read):
    text = "max:1.5 grace:0.5 defT:-; 2 [0] I:1 T:0 [1 max:1 min:0.5 grace:-] I:- T:1; I:2 T:1;"
    found, nan = read(text, ticks=2), np.nan
    np.testing.assert_array_equal(found.patterns.inputs[..., 0], [[1, 1, 1, nan, nan], [2, 2, 2, nan, nan]])
    np.testing.assert_array_equal(
        found.patterns.targets[..., 0], [[nan, 0, 0, nan, 1], [nan, 1, 1, nan, nan]]
    )
    assert found.patterns.weights.tolist() == [0.5, 0.5] and any("min: is not used" in x for x in found.notes)
    assert read(text, ticks=0).patterns.steps == 2 and found.coding.ticks == 2


def test_an_unclamped_input_releases_a_clamp_and_is_never_filled(read):
    patterns = read("I: - 1 T: 1 1;").patterns
    loop = jbp.Network([jbp.Layer("a", 2, clamp="hard")], [jbp.Projection("a", "a", delay=1)])
    free, held = jbp.train(loop, patterns, jbp.delta(), epochs=0).outputs().values.ravel()
    assert 0 < free < held == 1
    with pytest.raises(ValueError, match="unclamped"):
        jbp.train(jbp.mlp([2, 2]), patterns, jbp.delta(), epochs=0)
    assert read("I: - 1 T: 1;", unclamped=0.5).patterns.inputs.tolist() == [[0.5, 1]]


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        ("B:1;\nI: 1 T: 1\n\n", {}, "Line 2 .* ends the file"),
        ("B:1\nB:0;", {}, "Line 2 .* A ; may be missing"),
        ("2 B:1 B:0;", {}, "needs a ; before it"),
        (";2 [0] I:1 [0-1] I:1;", {}, "event 0 its inputs twice"),
        (";2 [2] B:1;", {}, "lists event 2"),
        ("B:1;\n  # note\n", {}, "Line 2 .* must begin its line"),
        ("I: 0,5 T: 1;", {}, "has ',5'"),
        ("I: 1.2.3 T: 1;", {}, "'1.2.3'"),
        ("I: 1e999 T: 1;", {}, "too large"),
        ("b: 5-2;", {}, "runs backwards"),
        ("b: 1.5;", {}, "has '1.5;'"),
        ("name:{a B:1;", {}, "never closed"),
        ("freq:-1 B:1;", {}, "freq:"),
        ("B:1;\n[max:1e30] B:1;", {}, "Line 2 .* over 1,000,000 ticks"),
        ("max:1e6;" + "B:1;" * 2000, {}, "limit"),
        ("I: (c) 1 T:1;", {"inputs": {"a": 1}}, "names the group 'c'"),
        ("B: 1 0 0;", {"inputs": 2}, "input unit 2, but the last is 1"),
        ("I: (a) 1 T:1; I: 1;", {}, "order is unknown"),
        ("i: * t: 0;", {}, "how many input units"),
        ("b: 0-2000000000;", {}, "the limit is 99,999"),
        (";2000000000 B:1;", {}, "1 to 10,000"),
        (";10000 b:99999;", {}, "Use fewer patterns or units"),
        ("# nothing\n", {}, "no examples"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_the_cause(text, options, complaint, read):
    with pytest.raises(ValueError, match=complaint):
        read(text, **options)


def spelled(letter, row, style):
    if style == "dense":
        return f"{letter}: " + " ".join(map(str, row))
    if style == "backwards":
        return f"{letter}:" + "\n".join(f"({n}) {row[n]}" for n in reversed(range(len(row))))
    return f"{letter.lower()}: " + " ".join(f"{{{x}}} {n}-{len(row) - 1}" for n, x in enumerate(row))


ROW = st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=3)
EVENT = st.tuples(ROW, ROW, st.sampled_from(["dense", "backwards", "overlapping spans"]))


@settings(max_examples=60)
@given(st.lists(st.lists(EVENT, min_size=2, max_size=3), min_size=1, max_size=3), st.randoms())
def test_any_sequences_come_back_however_they_are_written(read, examples, random):
    text = ";"
    for events in examples:
        blocks = [
            f"[{n}] {spelled('T', d, way)} {spelled('I', x, way)}" for n, (x, d, way) in enumerate(events)
        ]
        text += f"{len(events)} {' '.join(random.sample(blocks, len(blocks)))};\n"
    patterns = read(text).patterns
    for n, events in enumerate(examples):
        assert patterns.inputs[n, : len(events)].tolist() == [x for x, _, _ in events]
        assert patterns.targets[n, : len(events)].tolist() == [d for _, d, _ in events]
        assert patterns.ended[n].sum() == patterns.steps - len(events)


WORDS = [
    *';;[](){}"*-#\n  012a',
    *[
        "I:",
        "i:",
        "T:",
        "t:",
        "B:",
        "b:",
        "name:",
        "freq:",
        "proc:",
        "defT:",
        "actI:",
        "max:",
        ".5",
        "1e",
        "2-1",
    ],
]


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 3), st.sampled_from(WORDS)), max_size=4))
def test_any_slip_gives_patterns_or_one_line_that_names_the_file(read, slips):
    text = "defT:-; name:{a} 2 [0] I: (g) 1 0 t: 0-1 i: {g 2} 1; I: (g 1) 1 T: 1;"
    for place, cut, word in slips:
        text = text[:place] + word + text[place + cut :]
    try:
        assert not np.isinf(read(text).patterns.inputs).any()
    except ValueError as error:
        assert "set.ex" in str(error) and "\n" not in str(error)


def bits(numbers, width):
    return np.array([[int(bit) for bit in f"{n:0{width}b}"] for n in numbers])


@pytest.mark.slow
def test_real_files_hold_what_their_tasks_and_names_say(real_data):
    sets = {
        path.name.removesuffix(".gz")[:-3]: jbp.read_lens(path).patterns
        for path in (real_data / "lens").iterdir()
    }

    def expect(name, inputs, targets):
        patterns = sets.pop(name)
        np.testing.assert_array_equal(patterns.inputs, inputs)
        np.testing.assert_array_equal(patterns.targets, targets)

    expect("xor", bits(range(4), 2), [[0], [1], [1], [0]])
    expect("encoder.dense", np.eye(8), np.eye(8))
    expect("encoder.sparse", np.eye(8), np.eye(8))
    expect("negation", bits(range(16), 4), bits([*range(8), *range(7, -1, -1)], 3))
    for name, width in (("digits", 20), ("rogers-basic", 18)):
        examples = (real_data / "lens" / f"{name}.ex").read_text().split(";")[:-1]
        values = np.array([re.findall(r"\b[01]\b", example) for example in examples], float)
        expect(name, values[:, :width], values[:, width:])
    for name in ("rhw-sequence.trn", "rhw-sequence.tst"):
        words = [label.split() for label in sets[name].names]
        inputs = [[*np.eye(5)[["ABCDE".index(x) for x in w[:2]]], *np.zeros((4, 5))] for w in words]
        expect(name, inputs, [[*np.full((2, 3), NAN), *np.eye(3)[np.array(w[2:], int) - 1]] for w in words])
    letters = np.eye(4)[[["abcd".index(x) for x in label.split()] for label in sets["filler"].names]]
    expect("filler", letters, (np.tri(5)[:, :, None] * letters[:, None]).reshape(-1, 5, 20))

    shapes = {
        "T": np.array([[1, 1, 1], [0, 1, 0], [0, 1, 0]]),
        "C": np.array([[0, 1, 1], [0, 1, 0], [0, 1, 1]]),
    }
    words, pictures = [label.split() for label in sets["t-c"].names], []
    for letter, row, column, way in words:
        turned = np.rot90(shapes[letter], -["up", "right", "down", "left"].index(way))
        pictures.append(np.pad(turned, [(int(n), 6 - int(n)) for n in (row, column)]).ravel())
    expect("t-c", pictures, [[letter == "T"] for letter, *_ in words])
    assert not sets


def test_unequal_frequencies_need_a_choice(read):
    with pytest.raises(ValueError, match=r"ignore.*weight.*draw"):
        read("freq:2 B:1; B:0;")
    for patterns in (
        read("freq:2 B:1; freq:2 B:0;").patterns,
        read("freq:2 B:1; B:0;", freq="ignore").patterns,
    ):
        assert patterns.frequencies is None and patterns.weights is None


def test_numbers_that_run_on_an_escaped_quote_and_any_bytes_in_a_comment(tmp_path):
    (tmp_path / "set.ex").write_bytes(b'# caf\xe9\nname:"a \\"b\\"" I:1-1+.5 T:1;')
    patterns = jbp.read_lens(tmp_path / "set.ex").patterns
    assert patterns.inputs.tolist() == [[1, -1, 0.5]] and patterns.names.tolist() == ['a "b"']
