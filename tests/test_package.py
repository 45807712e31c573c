import ast
import re
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import pytest

import jbp

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_loading_every_public_name_starts_no_back_end_and_changes_no_setting():
    script = (
        "import jax; before = dict(jax.config.values)\n"
        "from jbp import *\n"
        "from jax._src import xla_bridge\n"
        "print(xla_bridge.backends_are_initialized(), before.items() <= jax.config.values.items())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


def imports_of(path):
    """The names after "jbp." in each import, such as ["network", "units", "Unit"]."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            stem = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *parts in (f"{stem}{name.name}".split(".") for name in node.names):
                if package == "jbp":
                    yield parts


def test_imports_go_down_the_list_in_the_architecture_page_but_for_one_seam():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").split("##")[0]
    order = re.findall(r"`jbp/(\w+)(?:\.py)?`", table)
    upwards = []
    for path in ROOT.glob("jbp/**/[!_]*.py"):
        own = path.relative_to(ROOT / "jbp").parts[0].removesuffix(".py")
        for parts in imports_of(path):
            used = parts[0] if parts and parts[0] in order else order[0]  # `jbp` itself is all of it
            if order.index(used) < order.index(own):
                upwards.append((path.name, ".".join(parts)))
    assert upwards == [("run.py", "ensemble.continuation")]


def test_back_ends_know_nothing_of_networks():
    used = {parts[0] for path in ROOT.glob("jbp/backends/**/*.py") for parts in imports_of(path)}
    assert not used & {"network", "learning", "data"}


def test_only_the_commands_name_command_line_options():
    for path in set(ROOT.glob("jbp/**/*.py")) - set(ROOT.glob("jbp/cli/*.py")):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = [x.value for x in ast.walk(tree) if isinstance(x, ast.Constant) and x not in docstrings]
        assert not [
            text for text in texts if isinstance(text, str) and re.search(r"(^|\s)--([a-z]|$)", text)
        ], path


def test_help_does_not_import_jax():
    script = "import sys, jbp.cli.app; print('jax' in sys.modules, 'pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "False"]


def test_a_module_of_a_package_can_be_the_first_name_that_is_used():
    assert subprocess.call([sys.executable, "-c", "import jbp; jbp.scoring.within(0.1)"]) == 0


def test_the_version_is_the_same_everywhere():
    shown = subprocess.check_output([sys.executable, "-m", "jbp", "--version"], text=True).split()[1]
    assert f"## {shown}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert f"version: {shown}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


def test_shape_annotations_are_enforced():
    with pytest.raises(TypeError, match="Type-check"):
        jbp.Logistic().derivative(jnp.zeros(2), jnp.zeros(3))


@pytest.mark.slow
def test_a_spawned_pool_trains_and_a_forked_one_is_refused_rather_than_hanging(tmp_path):
    (tmp_path / "pool.py").write_text(
        "import multiprocessing, jbp\n"
        "def job(seed):\n"
        "    return jbp.train(jbp.mlp([2, 2, 1]), jbp.tasks.xor(), jbp.delta(), epochs=seed + 2).limit\n"
        "if __name__ == '__main__':\n"
        "    job(0)\n"
        "    for how in ('spawn', 'fork'):\n"
        "        with multiprocessing.get_context(how).Pool(1) as pool:\n"
        "            print(pool.map(job, [1]))\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "pool.py"], capture_output=True, text=True, timeout=120)
    assert done.stdout == "[3]\n" and "was forked after JAX had run" in done.stderr
