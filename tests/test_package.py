import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_loading_every_public_name_starts_no_back_end_and_changes_no_setting():
    script = (
        "import jax; before = dict(jax.config.values)\n"
        "from jbp import *\n"
        "from jax._src import xla_bridge\n"
        "print(xla_bridge.backends_are_initialized(), before.items() <= jax.config.values.items())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


def test_imports_go_down_the_list_in_the_architecture_page():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").split("##")[0]
    order = re.findall(r"`jbp/(\w+)(?:\.py)?`", table)
    for path in ROOT.glob("jbp/**/*.py"):
        own = path.relative_to(ROOT / "jbp").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom) and not own.startswith("__"):
                stem = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for package, *parts in (f"{stem}{name.name}".split(".") for name in node.names):
                    used = parts[0] if parts and parts[0] in order else order[0]  # `jbp` itself is all of it
                    assert package != "jbp" or order.index(used) >= order.index(own), (path, node.lineno)
