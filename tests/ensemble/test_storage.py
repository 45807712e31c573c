import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import h5py
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import xarray as xr

import jbp
from jbp import Layer, Projection, Sweep
from jbp.backends.kernel import backend
from jbp.learning.rules import RULES
from jbp.results.storage import codec
from tests.network.test_gradient_check import LogCosh, Softplus

pytestmark = pytest.mark.slow

XOR, TINY = jbp.tasks.xor(), jbp.mlp([2, 2, 1])
FIXTURES = Path(__file__).parent


def run_with_everything():
    """The run in format-1.nc and format-2.nc, which holds every part of the format."""
    mask = jbp.Masked([[1, 0, 1], [1, 1, 0], [0, 1, 1]])
    network = jbp.Network(
        [
            Layer("image", (1, 5)),
            Layer("maps", (2, 4), jbp.Tanh(1.5, 0.5)),
            Layer("pool", (2, 2), "relu", bias=False),
            Layer("état", 3, dt=0.5),
            Layer("answer", ["<b>", "=1+1"], "softmax", loss=jbp.CrossEntropy(0.05)),
        ],
        [
            Projection("image", "maps", jbp.Convolution(2), init_range="fan-in"),
            Projection("maps", "pool", jbp.Subsampling()),
            Projection("pool", "état", density=0.75),
            Projection("état", "état", mask, delay=1),
            Projection("état", "answer"),
            Projection("answer", "état", jbp.Transposed(), delay=1, tied="état->answer"),
        ],
        truncate=2,
    )
    lengths = [2, 3, 1, 3, 2, 3]
    inputs = [np.sin(n + np.arange(5 * steps)).reshape(steps, 5) for n, steps in enumerate(lengths)]
    targets = [np.eye(2)[[n % 2] * steps] for n, steps in enumerate(lengths)]
    sequences = jbp.Sequences(
        inputs, targets, weights=[1, 2] * 3, frequencies=[3, 2, 1] * 2, names=list("abcdef")
    )
    training, validation = jbp.holdout(sequences, 0.3, subjects=[3, 8])
    rule = jbp.momentum(
        Sweep([0.05, 0.1]), jbp.Schedule({0: 0.5, 6: 0.8}), decay=jbp.weight_elimination(1e-3), clip=2
    )
    run = jbp.train(
        network, training, rule, seed=7, epochs=2, batch_size=2, standardise=True, noise={"maps": 0.05}
    )
    record = jbp.Record(
        "accuracy", "état", "maps", "pool->état", every=2, sets={"all": sequences, "held out": validation}
    )
    later = {
        "stop": [jbp.early_stopping(50), jbp.error_below(1e-6)],
        "validation": validation,
        "record": record,
    }
    return run.lesion({"état": 0.3}).then(epochs=3, frozen=["bias->maps"], **later)


def results(run):
    recorded = [run.recorded("accuracy"), run.recorded("état", "held out"), run.recorded("pool->état")]
    return [run.history, run.weights, run.outcomes, run.outputs(), *recorded]


@pytest.fixture(scope="module")
def run():
    return run_with_everything()


@pytest.fixture
def saved(tmp_path):
    jbp.train(TINY, XOR, jbp.momentum(), subjects=32, epochs=200).save(tmp_path / "run.nc")
    return tmp_path / "run.nc"


def test_a_loaded_run_is_the_same_run_and_goes_on_the_same(run, tmp_path):
    run.save(tmp_path / "run.nc")
    loaded = jbp.load(tmp_path / "run.nc")
    assert loaded.network == run.network and repr(loaded) == repr(run)
    for before, after in [(run, loaded), (run.resume(4), loaded.resume(4))]:
        for expected, actual in zip(results(before), results(after), strict=True):
            xr.testing.assert_identical(actual, expected)


@pytest.mark.parametrize("format", [1, 2])
def test_a_file_in_each_format_opens_whole_and_goes_on(format, run):
    loaded = jbp.load(FIXTURES / f"format-{format}.nc")
    assert loaded.network == run.network and repr(loaded.rule) == repr(run.rule)
    for before, after in [(run, loaded), (run.resume(4), loaded.resume(4))]:
        for expected, actual in zip(results(before), results(after), strict=True):
            xr.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)


def run_with_dynamics():
    """The run in format-2-dynamics.nc, which holds the parts that format 1 lacked."""
    memory = jbp.gru_layer("memory", 2, ["a"])
    a = Layer("a", 2, dt=0.5, integrate="output", rest=0.2, clamp="soft", loss=jbp.CrossEntropy(margin=0.1))
    network = jbp.Network(
        [a, *memory.layers],
        [*memory.projections, ("memory", "a")],
        init_mean=0.1,
        bounds=(-1, 1),
        synchronous=True,
    )
    x = (1 + np.sin(np.arange(12).reshape(6, 2))) / 2
    stream = jbp.Stream(x, x[::-1], resets=np.arange(6) == 3, properties={"word": list("aabbcc")})
    rule = jbp.lens_delta_bar_delta(jbp.PerSubject([0.1, 0.2]))
    scoring = jbp.scoring.last_step({"a": jbp.scoring.nearest_target(x)})
    options = {
        "stop": jbp.accuracy_reaches(1, scoring),
        "record": jbp.Record("a", trials=True),
        "batch_size": 2,
    }
    return jbp.train(network, Sweep({"all": stream, "some": stream[:4]}), rule, epochs=2, **options)


def test_a_file_with_dynamics_conditions_and_trials_opens_whole_and_goes_on():
    run, loaded = (x.resume(1) for x in (run_with_dynamics(), jbp.load(FIXTURES / "format-2-dynamics.nc")))
    assert loaded.network == run.network and loaded.table().columns.equals(run.table().columns)
    xr.testing.assert_allclose(loaded.weights, run.weights, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(loaded.recorded("a"), run.recorded("a"), rtol=1e-3)


def by_update():
    return jbp.optimiser(optax.adam, learning_rate=lambda count: 0.1 / (1 + count))


def test_an_optimisers_schedule_that_began_in_format_1_goes_on_counting_updates(tmp_path):
    """The file is jbp.train(TINY, XOR, by_update(), subjects=2, epochs=3), saved by 0.3.0."""
    expected = jbp.train(TINY, XOR, optax.adam(lambda count: 0.1 / (1 + count)), subjects=2, epochs=7)
    jbp.load(FIXTURES / "format-1-schedule.nc", rule=by_update()).resume(2).save(tmp_path / "run.nc")
    resumed = jbp.load(tmp_path / "run.nc", rule=by_update()).resume(2)
    xr.testing.assert_allclose(resumed.weights, expected.weights, rtol=1e-4)


def test_no_flipped_bit_goes_unnoticed(saved):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    rate = whole.index(b"0.1", whole.index(b'"rate"')) + 2
    for place in [rate, *rng.integers(len(whole), size=40), *range(len(whole) - 64, len(whole), 21)]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            jbp.load(saved)


def test_a_draft_that_a_killed_process_left_is_cleared_away_once_it_is_old(saved, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    old, recent = (saved.with_name(f"run.nc.{digit * 12}.partial") for digit in "01")
    old.touch(), recent.touch(), os.utime(old, (0, 0)), saved.chmod(0o600)
    jbp.load(saved).save(saved)
    assert set(saved.parent.iterdir()) == {saved, recent} and saved.stat().st_mode & 0o777 == 0o600


@dataclass(frozen=True)
class Gains(jbp.Connection):
    @property
    def shape(self):
        return self.source

    def dims(self, source, target):
        return [f"to_{target}"]

    def forward(self, w, y):
        return w * y

    def backward(self, w, delta):
        return w * delta

    def correlate(self, delta, y):
        return (delta * y).reshape(-1, *self.shape).sum(0)


def test_a_run_with_a_users_connection_is_saved_and_goes_on(tmp_path):
    layers = [Layer("input", 2), Layer("hidden", 2), Layer("output", 1)]
    network = jbp.Network(layers, [Projection("input", "hidden", Gains()), ("hidden", "output")])
    (run := jbp.train(network, XOR, jbp.momentum(), epochs=3)).save(tmp_path / "run.nc")
    xr.testing.assert_identical(jbp.load(tmp_path / "run.nc").weights, run.weights)
    with pytest.raises(ValueError, match=r"Gains.*network="):
        jbp.load(tmp_path / "run.nc").outputs()
    xr.testing.assert_identical(
        jbp.load(tmp_path / "run.nc", network=network).resume(2).weights, run.resume(2).weights
    )


def test_the_fixed_names(saved):
    resumed = jbp.load(saved).resume(epochs=100)
    xr.testing.assert_identical(
        resumed.history, jbp.train(TINY, XOR, jbp.momentum(), subjects=32, epochs=300).history
    )
    resumed.save(saved)
    assert jbp.load(saved).limit == 300


def test_xarray_opens_the_file_alone(run, tmp_path):
    run.save(tmp_path / "run.nc")
    with xr.open_datatree(tmp_path / "run.nc") as tree:
        np.testing.assert_array_equal(tree["error"], run.history["error"])
        np.testing.assert_array_equal(
            tree["weights/état->answer"].sel(to_answer="<b>"), run.weights["état->answer"][:, :, 0]
        )
        assert tree["recorded/all/maps_activity"].dims == (
            "rate",
            "subject",
            "recorded_epoch",
            "pattern",
            "time",
            "maps_unit",
        )
        assert json.loads(tree.attrs["versions"])["jax"] == jax.__version__


@pytest.mark.parametrize(
    "rule",
    [
        *(make() for make in RULES.values()),
        jbp.quickprop(decay=None),
        jbp.optimiser(optax.rmsprop, learning_rate=0.1, decay=0.8, centered=True),
    ],
    ids=lambda rule: rule.name,
)
def test_every_rule_is_saved_as_data(rule):
    again = codec.decode(json.loads(json.dumps(codec.encode(rule, None))), None)
    assert jax.tree.flatten(again) == jax.tree.flatten(rule)


def test_an_untrained_run_and_one_in_float64_keep_as_they_are(tmp_path):
    with jax.enable_x64(True):
        whole = jbp.train(TINY, XOR, jbp.momentum(), epochs=9)
        jbp.train(TINY, XOR, jbp.momentum(), epochs=0).save(tmp_path / "run.nc")
    xr.testing.assert_identical(jbp.load(tmp_path / "run.nc").resume(9).weights, whole.weights)


def test_code_is_not_saved_and_can_be_passed_again(tmp_path):
    network, rule, path = (
        jbp.mlp([2, 3, 1], hidden=Softplus(), loss=LogCosh()),
        optax.adam(0.1),
        tmp_path / "run.nc",
    )
    run = jbp.train(network, XOR, rule, epochs=5)
    run.save(path)
    jbp.load(path).save(path)
    xr.testing.assert_identical(jbp.load(path).weights, run.weights)
    with pytest.raises(ValueError, match=r"Softplus.*jbp.load\(path, network="):
        jbp.load(path).outputs()
    with pytest.raises(ValueError, match=r"jbp.load\(path, rule="):
        jbp.load(path, network=network).resume(5)
    with pytest.raises(ValueError, match="not the network that was saved"):
        jbp.load(path, network=TINY)
    with pytest.raises(ValueError, match="The saved rule is optax"):
        jbp.load(path, rule=jbp.delta())
    xr.testing.assert_identical(
        jbp.load(path, network=network, rule=rule).resume(5).weights, run.resume(5).weights
    )


def edited(path, name, change):
    """Change an attribute, and give the file the seal that docs/file-format.md describes."""
    path.write_bytes(path.read_bytes().rpartition(b"\njbp sha256 ")[0])
    with h5py.File(path, "r+") as file:
        file.attrs[name] = change(file.attrs[name])
    contents = path.read_bytes()
    path.write_bytes(contents + b"\njbp sha256 " + hashlib.sha256(contents).hexdigest().encode())


def flip_a_bit_of_the_history(path):
    with h5py.File(path) as file:
        place = file["error"].id.get_chunk_info(0).byte_offset + 20
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short or damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:100]), "cut short or damaged"),
        (flip_a_bit_of_the_history, "cut short or damaged"),
        (lambda path: path.write_bytes(b""), "not a saved jbp run"),
        (lambda path: path.write_bytes(pickle.dumps({"weights": 1})), "not a saved jbp run"),
        (
            lambda path: xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(path, engine="h5netcdf"),
            "not a saved jbp run",
        ),
        (lambda path: edited(path, "jbp_format", lambda _: 99), "format 99.*Upgrade"),
        (
            lambda path: edited(path, "run", lambda text: text.replace('"Logistic"', '"eval"')),
            "damaged.*eval",
        ),
        (
            lambda path: edited(
                path, "run", lambda text: text.replace('"name": "momentum"', '"name": "optax.chain"')
            ),
            "damaged",
        ),
    ],
)
def test_a_bad_file_gets_a_clear_error(spoil, complaint, saved):
    spoil(saved)
    with pytest.raises(ValueError, match=complaint):
        jbp.load(saved)


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    before, longer = saved.read_bytes(), jbp.load(saved).resume(1)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        longer.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_a_new_run_does_not_overwrite_a_checkpoint(saved):
    with pytest.raises(FileExistsError, match="resume"):
        jbp.train(TINY, XOR, jbp.delta(), epochs=1, checkpoint=saved)


LONG_RUN = """
run = jbp.train(
    jbp.mlp([2, 2, 1]), jbp.tasks.xor(), jbp.momentum(0.02), subjects=64, epochs=6000, noise={"hidden": 0.05},
    stop=jbp.within_tolerance(0.1), record=jbp.Record("error", every=200), checkpoint=checkpoint,
)
"""


KILLED_IN_THE_FOURTH_SAVE = """
import os, sys, jbp
from jbp.backends.kernel.backend import OnCores

OnCores.round_length = lambda *_: 500
saves = iter(range(4, 0, -1))
checkpoint = jbp.Checkpoint(sys.argv[1], seconds=0, on_save=lambda: next(saves) > 1 or os._exit(9))
"""


def test_a_killed_run_resumes_to_the_uninterrupted_result(tmp_path):
    path, left_alone = tmp_path / "run.nc", {"jbp": jbp, "checkpoint": None}
    assert subprocess.call([sys.executable, "-c", KILLED_IN_THE_FOURTH_SAVE + LONG_RUN, path]) == 9
    killed = jbp.load(path)
    assert 0 < killed.limit < 6000 and "unfinished" in repr(killed)

    exec(LONG_RUN, left_alone)
    for finished in (killed.resume(), jbp.load(path)):
        for part in ("history", "weights", "outcomes"):
            xr.testing.assert_identical(getattr(finished, part), getattr(left_alone["run"], part))
        xr.testing.assert_identical(finished.recorded("error"), left_alone["run"].recorded("error"))


def test_ctrl_c_keeps_what_has_been_trained(tmp_path, monkeypatch, force_plan):
    force_plan(steps_per_pause=500)

    def train(**options):
        return jbp.train(TINY, XOR, jbp.momentum(), subjects=64, epochs=2000, **options)

    def pressed_during(*arguments, work=backend.OnCores.advance):
        signal.raise_signal(signal.SIGINT)
        return work(*arguments)

    whole, usual = train(), signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as stopped:
        patch.setattr(backend.OnCores, "advance", pressed_during)
        train(checkpoint=tmp_path / "run.nc")
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert 0 < stopped.value.run.limit == jbp.load(tmp_path / "run.nc").limit < 2000
    xr.testing.assert_identical(stopped.value.run.resume().weights, whole.weights)


def test_a_layer_may_share_its_name_with_a_sweep(saved):
    lesioned = jbp.load(saved).lesion({"hidden": Sweep([0, 0.5], name="hidden")})
    run = lesioned.then(epochs=2, record=jbp.Record("hidden", at=2))
    run.save(saved)
    xr.testing.assert_identical(jbp.load(saved).recorded("hidden"), run.recorded("hidden"))


def test_a_run_does_not_checkpoint_over_one_that_has_replaced_it(saved):
    earlier = jbp.load(saved)
    earlier.resume(50).save(saved)
    with pytest.raises(FileExistsError):
        earlier.resume(1, checkpoint=saved)
    assert jbp.load(saved).resume(1, checkpoint=saved).limit == jbp.load(saved).limit == 251


def test_losing_the_checkpoints_folder_does_not_lose_the_run(tmp_path, monkeypatch):
    def moved_during(*arguments, work=backend.OnCores.advance):
        (tmp_path / "a").rename(tmp_path / "b")
        return work(*arguments)

    (tmp_path / "a").mkdir()
    monkeypatch.setattr(backend.OnCores, "advance", moved_during)
    with pytest.warns(UserWarning, match="checkpoint was not written"):
        assert (
            jbp.train(
                TINY, XOR, jbp.momentum(), subjects=32, epochs=9, checkpoint=tmp_path / "a" / "run.nc"
            ).limit
            == 9
        )


class Scaled(jbp.Unit):
    def __init__(self, gain, library=jnp):
        self.gain, self.library = gain, library

    def __call__(self, v):
        return self.gain * self.library.tanh(v)

    def derivative(self, v, y):
        return self.gain - y**2 / self.gain


def test_a_unit_with_other_attributes_is_refused_unless_the_file_predates_them(tmp_path):
    path, (saved, other) = tmp_path / "run.nc", (jbp.mlp([2, 2, 1], hidden=Scaled(gain)) for gain in (1, 2))
    jbp.train(saved, XOR, jbp.momentum(), epochs=0).save(path)
    assert jbp.load(path, network=saved).network is saved
    with pytest.raises(ValueError, match="settings is gain=1 in the file, but gain=2"):
        jbp.load(path, network=other)
    edited(path, "run", lambda text: text.replace(', "settings": "gain=1", "arrays": null', ""))
    assert jbp.load(path, network=other).network is other


def test_numpy_in_a_unit_is_named_as_the_mistake():
    with pytest.raises(ValueError, match=r"needs jax\.numpy"):
        jbp.train(jbp.mlp([2, 2, 1], hidden=Scaled(1, np)), XOR, jbp.momentum(), epochs=1)


def test_a_units_arrays_must_match_too_and_a_whole_number_is_the_same_as_its_float(tmp_path):
    def network(gain):
        return jbp.mlp([2, 2, 1], hidden=Scaled(gain))

    for saved, same, other in [(2.0, 2, 20), (np.array([1.0, 2.0]), (1, 2), (2, 1))]:
        jbp.train(network(saved), XOR, jbp.momentum(), epochs=0).save(path := tmp_path / "run.nc")
        assert jbp.load(path, network=network(same)).network["hidden"].unit.gain == same
        with pytest.raises(ValueError, match=r"gain=.* in the file, but gain="):
            jbp.load(path, network=network(other))


def test_a_network_made_after_a_unit_changed_does_not_reuse_its_compiled_code():
    @dataclass  # and so cannot be hashed
    class Sloped(jbp.Unit):
        slope: float

        def __call__(self, v):
            return self.slope * v

    unit, start = Sloped(1.0), {"input->output": [[1.0, 1.0]], "bias->output": [0.0]}
    for unit.slope in (1.0, 3.0):
        run = jbp.train(jbp.mlp([2, 1], output=unit), XOR, jbp.delta(), epochs=0, weights=start)
        assert run.outputs([[1, 1]]).item() == 2 * unit.slope
    unit.slope = np.ones(1)
    network, unit.slope[0] = jbp.mlp([2, 1], output=unit), 5
    assert network["output"].unit.slope == 1


def test_momentum_carries_on_into_the_same_network_made_again():
    first, again = (jbp.mlp([2, 2, 1], hidden=Scaled(1.5)) for _ in range(2))
    run = jbp.train(first, XOR, jbp.momentum(0.5), epochs=5)
    xr.testing.assert_allclose(run.then(epochs=3, network=again).history, run.then(epochs=3).history)
