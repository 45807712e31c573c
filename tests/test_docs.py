import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from docs import api

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def code_of(name):
    return "\n".join(re.findall(r"```python\n(.*?)```", PAGES[name].read_text(encoding="utf-8"), re.DOTALL))


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    def run(name):
        exec(compile(code_of(name), name, "exec"), names := {})
        return names

    monkeypatch.chdir(tmp_path)
    yield run
    plt.close("all")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in PAGES if code_of(name) and name not in ("README.md", "tutorial.md")]
)
def test_the_examples_run(name, run_page, capsys):
    run_page(name)
    assert capsys.readouterr().out


def test_the_readmes_example_prints_what_it_says(run_page):
    run = run_page("README.md")["run"]
    shown = re.search(r"converged +(\d+\.\d)%", PAGES["README.md"].read_text(encoding="utf-8"))
    assert 100 * (run.status == "converged").mean() == pytest.approx(float(shown[1]), abs=1)


@pytest.mark.slow
def test_the_tutorial_is_the_script_and_finds_what_it_says(run_page):
    script = (ROOT / "experiments" / "semantic.py").read_text(encoding="utf-8")
    assert code_of("tutorial.md").split() == script.split('"""')[2].split()
    study = run_page("tutorial.md")
    assert study["in_order"].sum() >= 90
    assert (study["recovery"]["difference"].sel(bound="low") > 0).all()
    assert Path("semantic.png").exists()


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    links = re.findall(r"\]\((?!http)([^)#]+)", PAGES[name].read_text(encoding="utf-8"))
    assert [link for link in links if not (PAGES[name].parent / link).exists()] == []


def test_the_api_reference_is_current():
    assert api.page() == PAGES["api.md"].read_text(encoding="utf-8"), "run python -m docs.api"
