import os
from pathlib import Path

import jax
import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def real_data():
    if not os.environ.get("JBP_DATA"):
        pytest.skip("JBP_DATA does not name a folder of real data")
    return Path(os.environ["JBP_DATA"])


@pytest.fixture
def compilations():
    """A list that grows by one for each compilation."""
    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def force_plan(monkeypatch):
    """Overrule parts of the kernel's plan. The layout "vmap" stands for that back end, in small chunks."""
    from dataclasses import replace

    from jbp.backends import choice, vmap
    from jbp.backends.kernel import plan, tiles

    def force(**changes):
        if changes.get("layout") == "vmap":
            monkeypatch.setattr(choice, "first_choice", lambda _: "vmap")
            monkeypatch.setattr(vmap, "_chunk_width", lambda *_: changes["tile"])
        else:
            monkeypatch.setattr(tiles, "choose_plan", lambda *a: replace(plan.choose_plan(*a), **changes))

    return force


@pytest.fixture(scope="session")
def rendered():
    from jbp import vision

    return vision.render_faces(4)
