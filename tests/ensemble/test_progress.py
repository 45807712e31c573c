import os
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_and_not_in_a_pipe():
    script = (
        "import jbp, jbp.ensemble.progress as bar; bar.QUIET_SECONDS = 0\n"
        "jbp.train(jbp.mlp([2, 1]), jbp.tasks.xor(), jbp.delta(), epochs=2000)"
    )
    command, environment = (
        [sys.executable, "-c", script],
        os.environ | {"TERM": "xterm", "JAX_PLATFORMS": "cpu"},
    )
    piped = subprocess.run(command, capture_output=True, check=True, env=environment)
    assert piped.stdout + piped.stderr == b""
    screen, terminal = os.openpty()
    subprocess.run(command, stderr=terminal, check=True, env=environment)
    os.close(terminal)
    assert b"Training" in os.read(screen, 4096)
