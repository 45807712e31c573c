"""Time `jbp.train` beside its peers: `python -m benchmarks [WORKLOAD ...]`."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks.measure import SIDES, WAITING, alike
from benchmarks.workloads import WORKLOADS

ROOT = Path(__file__).parents[1]
STEADIED = ("jbp", "split recipe")  # a process can be slow throughout, so these get two and keep the faster
REST = 0.05  # seconds before each turn, in which the last side's threads stop spinning


class Process:
    """One side, which has made its first call."""

    def __init__(self, side: str, workload: str) -> None:
        self.side = side
        command = [sys.executable, "-m", "benchmarks.measure", side, workload]
        pipe = subprocess.PIPE
        self.process: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=ROOT, text=True, bufsize=1)
        self.listen()

    def take_turn(self) -> None:
        time.sleep(REST)
        self.process.stdin.write("\n")
        self.listen()

    def listen(self) -> None:
        self.said = self.process.stdout.readline().strip()
        if self.said != WAITING:
            self.process.communicate()
            if self.process.returncode:
                sys.exit(f"The side {self.side} failed.")


def started(workload: str) -> Iterator[Process]:
    for side in (side for side in SIDES if SIDES[side].suits(WORKLOADS[workload])):
        if (process := Process(side, workload)).said == "null":  # it is not installed
            continue
        yield process
        if side in STEADIED:
            yield Process(side, workload)


def compare(workload: str) -> list[dict[str, Any]]:
    """The sides take turns, since the speed of a shared machine changes from one minute to the next."""
    processes = list(started(workload))
    while waiting := [process for process in processes if process.said == WAITING]:
        for process in waiting:
            process.take_turn()
    rows: list[dict[str, Any]] = []
    for side, twins in groupby(processes, lambda process: process.side):
        row = min((json.loads(process.said) for process in twins), key=lambda row: row["seconds"])
        same = alike(row, row.pop("ours", rows[0] if rows else row))
        times = {name: float(f"{row[name]:.4g}") for name in ("first", "seconds")}
        rows.append({"workload": workload, "side": side, "alike": same} | row | times)
        note = "" if same else ", with another error"
        print(f"{workload:18}{side:14}{row['version']:12}{row['seconds']:9.3f} s{note}", flush=True)
    return rows


def main(
    workloads: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(WORKLOADS)}.")] = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="Rewrite the manual's tables and figure.")
    ] = False,
) -> None:
    """Time each side on each workload, and check that they learn alike."""
    if unknown := set(workloads or ()) - set(WORKLOADS):
        raise typer.BadParameter(f"Unknown workloads {sorted(unknown)}; the choices are {list(WORKLOADS)}.")
    if publish and workloads:
        raise typer.BadParameter("--publish needs all the workloads.")
    rows = [row for name in workloads or WORKLOADS for row in compare(name)]
    from benchmarks import page  # only now: each side would inherit the peak memory of its imports

    print(f"\n{page.tables(rows)}")
    if publish:
        (ROOT / "figures" / "speed.json").write_text(json.dumps(rows, indent=1) + "\n", encoding="utf-8")
        page.publish(rows, ROOT)
    if not all(row["alike"] for row in rows):
        sys.exit("Some sides did not reach jbp's error.")


if __name__ == "__main__":
    typer.run(main)
