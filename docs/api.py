"""Write api.md from the public names and their docstrings: `python -m docs.api`."""

import inspect
from pathlib import Path
from typing import Any

import jbp

HEAD = """# API reference

Every public name, with the first paragraph of its docstring. `help()` gives the rest. Anything not
listed here may change. `python -m docs.api` writes this page.
"""
GROUPS = {
    "ensemble": "Training and runs",
    "network": "Networks",
    "data": "Patterns",
    "readers": "Files",
    "learning": "Rules and stopping",
    "settings": "Settings",
    "errors": "Errors",
    "estimators": "scikit-learn",
}
MODULES = ["tasks", "analysis", "plots", "vision", "models"]
RESULTS = [
    jbp.InputError,
    jbp.Run,
    jbp.Rule,
    jbp.Coding,
    jbp.vision.Faces,
    jbp.vision.Gallery,
]  # not for users to make
WITH_METHODS = [jbp.Run, jbp.Network, jbp.Patterns, jbp.Sequences]


def call(thing: Any) -> str:
    """Its parameters, with their defaults and without their types."""
    if not callable(thing) or inspect.isabstract(thing) or thing in RESULTS:
        return ""
    given = inspect.signature(thing).parameters.values()
    kept = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    shown = [
        p if "function" not in repr(p.default) and len(repr(p.default)) < 30 else p.replace(default=...)
        for p in kept
    ]
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def row(name: str, thing: Any) -> str:
    constant = isinstance(thing, list | tuple)
    about = ", ".join(thing) if constant else inspect.getdoc(getattr(thing, "func", thing)) or ""
    about = " ".join(about.split("\n\n")[0].split())
    return f"| `{name}{call(thing)}` | {about.replace('|', '&#124;')} |"


def section(title: str, things: dict[str, Any]) -> str:
    return "\n".join(
        [f"## {title}", "", "| Name | |", "|---|---|", *(row(*pair) for pair in things.items()), ""]
    )


def page() -> str:
    public = {name: getattr(jbp, name) for name in jbp.__all__ if name not in MODULES}
    parts = [
        section(
            title, {f"jbp.{name}": x for name, x in public.items() if x.__module__.split(".")[1] == package}
        )
        for package, title in GROUPS.items()
    ]
    for kind in WITH_METHODS:
        members = {f"{kind.__name__}.{name}": getattr(kind, name) for name in vars(kind) if name[0] != "_"}
        parts.append(
            section(kind.__name__, {n: x for n, x in members.items() if hasattr(x, "__get__") and x.__doc__})
        )
    for name in MODULES:
        module = getattr(jbp, name)
        parts.append(section(f"jbp.{name}", {each: getattr(module, each) for each in sorted(module.__all__)}))
    return "\n".join([HEAD, *parts])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
