"""Full disks, signals and damaged files. Each could crash or hang the process, so each gets its own."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import jbp

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")]

PREAMBLE = """
import os, resource, signal, sys, warnings
from pathlib import Path
import jbp
from jbp.backends.kernel import backend
study = jbp.mlp([2, 2, 1]), jbp.tasks.xor(), jbp.momentum()
def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
def terminate_in_training(work=backend.OnCores.advance):
    backend.OnCores.advance = lambda *a: (signal.raise_signal(signal.SIGTERM), work(*a))[1]
    backend.OnCores.round_length = lambda *_: 100
"""


def python(folder, script, *arguments):
    line = [sys.executable, "-c", PREAMBLE + script, *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=120)


def names(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


def test_a_full_disk_gets_one_line_from_the_command(tmp_path):
    script = "from jbp.cli.app import app\nlimit_files(200_000)\napp()"
    done = python(tmp_path, script, "train", "xor", "--out", "o")
    assert done.returncode == 1 and done.stderr == "Error: o/run.nc was not written: File too large.\n"
    assert "train accuracy" in done.stdout and names(tmp_path) == []


def test_the_disk_may_fill_at_any_point_of_a_save(tmp_path):
    script = """
run = jbp.train(*study, subjects=8, epochs=20)
run.save("run.nc")
whole = Path("run.nc").read_bytes()
for size in [*range(0, len(whole), len(whole) // 15), len(whole) - 1]:
    limit_files(size)
    try:
        run.save("run.nc")
    except OSError as error:
        print(error.errno, Path("run.nc").read_bytes() == whole)
"""
    done = python(tmp_path, script)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.splitlines() == ["27 True"] * 17
    assert names(tmp_path) == ["run.nc"]


def test_training_goes_on_when_its_checkpoint_outgrows_the_disk(tmp_path):
    script = (
        'limit_files(200_000)\nprint(jbp.train(*study, subjects=64, epochs=2000, checkpoint="c.nc").limit)'
    )
    done = python(tmp_path, script)
    assert (done.returncode, done.stdout) == (0, "2000\n")
    assert "training goes on" in done.stderr and "Traceback" not in done.stderr
    assert names(tmp_path) == ["c.nc"] and jbp.load(tmp_path / "c.nc").limit < 2000


def test_a_kill_in_the_middle_of_a_save_leaves_nothing(tmp_path):
    script = """
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
jbp.train(*study, epochs=0).save("run.nc")
"""
    assert python(tmp_path, script).returncode == -signal.SIGKILL and names(tmp_path) == []


def test_sigterm_saves_the_checkpoint_as_ctrl_c_does(tmp_path):
    script = "from jbp.cli.app import app\nterminate_in_training()\napp()"
    done = python(tmp_path, script, "train", "xor", "--checkpoint", "c.nc")
    saved = jbp.load(tmp_path / "c.nc").limit
    assert done.returncode == 130 and f"Stopped after epoch {saved:,}" in done.stderr and 0 < saved < 2000


def test_sigterm_ends_the_process_as_usual_once_training_is_over(tmp_path):
    script = "jbp.train(*study, epochs=2)\nsignal.raise_signal(signal.SIGTERM)"
    assert python(tmp_path, script).returncode == -signal.SIGTERM


@pytest.mark.parametrize("format", [1, 2])
def test_no_zeroed_sector_hangs_or_crashes_the_loader(format, tmp_path):
    """Without a seal, a sector that held nothing needed is not missed. With one, every change is refused."""
    script = """
whole = Path(sys.argv[1]).read_bytes()
heap = whole.index(b"GCOL") // 512 * 512
for start in [*range(0, len(whole), 4096), *range(heap, heap + 8192, 512)]:
    if any(whole[start : start + 512]):
        Path("run.nc").write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
        try:
            jbp.load("run.nc")
            print("opened")
        except ValueError as error:
            print("refused" if "damaged" in str(error) else error)
"""
    done = python(tmp_path, script, str(Path(__file__).with_name(f"format-{format}.nc")))
    assert (done.returncode, done.stderr) == (0, "")
    assert set(done.stdout.splitlines()) - ({"opened"} if format == 1 else set()) == {"refused"}
