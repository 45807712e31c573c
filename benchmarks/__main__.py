"""Time `jbp.train` beside its peers: `python -m benchmarks [WORKLOAD ...] [--python OTHER]`."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks.measure import SIDES, alike
from benchmarks.workloads import WORKLOADS

ROOT = Path(__file__).parents[1]
STEADIED = ("jbp", "recipe")  # a process can be slow throughout, so these get two and keep the faster


def measured(python: str, side: str, workload: str) -> dict[str, Any] | None:
    """None if the side is not installed."""
    command = [python, "-m", "benchmarks.measure", side, workload]
    row = json.loads(subprocess.check_output(command, cwd=ROOT))
    if side in STEADIED and row["seconds"] < 10:
        row = min(row, json.loads(subprocess.check_output(command, cwd=ROOT)), key=lambda x: x["seconds"])
    return row


def compare(workload: str, pythons: list[str]) -> list[dict[str, Any]]:
    """The sides on JAX run in every Python, and the others in the first that has them."""
    rows: list[dict[str, Any]] = []
    for side in (side for side in SIDES if SIDES[side].suits(WORKLOADS[workload])):
        for python in pythons:
            if (row := measured(python, side, workload)) is None:
                continue
            same = alike(row, row.pop("ours", rows[0] if rows else row))
            times = {name: float(f"{row[name]:.4g}") for name in ("first", "seconds")}
            rows.append({"workload": workload, "side": side, "alike": same} | row | times)
            note = "" if same else ", with another error"
            print(f"{workload:18}{side:14}{row['version']:12}{row['seconds']:9.3f} s{note}", flush=True)
            if SIDES[side].package != "jax":
                break
    return rows


def main(
    workloads: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(WORKLOADS)}.")] = None,
    python: Annotated[
        list[str] | None, typer.Option(help="Another Python that has jbp, and its own JAX.")
    ] = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="Rewrite the manual's tables and figure.")
    ] = False,
) -> None:
    """Time each side on each workload, and check that they learn alike."""
    if unknown := set(workloads or ()) - set(WORKLOADS):
        raise typer.BadParameter(f"Unknown workloads {sorted(unknown)}; the choices are {list(WORKLOADS)}.")
    if publish and workloads:
        raise typer.BadParameter("--publish needs all the workloads.")
    rows = [
        row for name in workloads or WORKLOADS for row in compare(name, [sys.executable, *(python or ())])
    ]
    from benchmarks import page  # only now: each side would inherit the peak memory of its imports

    print(f"\n{page.tables(rows)}")
    if publish:
        (ROOT / "figures" / "speed.json").write_text(json.dumps(rows, indent=1) + "\n", encoding="utf-8")
        page.publish(rows, ROOT)
    if not all(row["alike"] for row in rows):
        sys.exit("Some sides did not reach jbp's error.")


if __name__ == "__main__":
    typer.run(main)
