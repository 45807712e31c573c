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
def compilations(monkeypatch):
    """A list that grows by one for each compilation, by XLA or for the kernel."""
    from jbp.backends.kernel import processor

    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    load = processor.loaded
    monkeypatch.setattr(processor, "loaded", lambda *given: seen.append("kernel") or load(*given))
    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def force_plan(monkeypatch):
    """Overrule the kernel's plan. Vectors hold "subjects" or "units"; "vmap" is that back end."""
    from dataclasses import replace

    from jbp.backends import choice, vmap
    from jbp.backends.kernel import plan

    chosen = plan.choose_plan

    def force(layout=None, **changes):
        def forced(graphs, members, width, sparse_width):
            lanes = {"subjects": width if plan.can_share_vectors(graphs) else 1, "units": 1}
            return replace(
                chosen(graphs, members, width, sparse_width),
                **changes,
                **{"lanes": lanes[layout]} if layout else {},
            )

        if layout == "vmap":
            monkeypatch.setattr(choice, "first_choice", lambda _: "vmap")
            monkeypatch.setattr(vmap, "_chunk_width", lambda *_: 2)
        else:
            monkeypatch.setattr(plan, "choose_plan", forced)

    return force


@pytest.fixture(scope="session")
def rendered():
    from jbp import vision

    return vision.render_faces(4)
