"""The benchmark's tables and figure."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.measure import SIDES
from benchmarks.workloads import WORKLOADS
from jbp.plots import COLOURS

Row = dict[str, Any]


def by_workload(rows: list[Row]) -> dict[str, dict[str, Row]]:
    found: dict[str, dict[str, Row]] = {}
    for row in rows:
        found.setdefault(row["workload"], {})[row["side"]] = row
    return found


def tables(rows: list[Row]) -> str:
    sides = [side for side in SIDES if any(row["side"] == side for row in rows)]
    cells = {
        "jbp's time, and how many times as long each peer takes": _speed,
        "First call, which includes compilation, and peak memory": _waiting,
    }
    return "\n\n".join(
        f"**{title}, with JAX {rows[0]['version']}**\n\n{_table(by_workload(rows), sides, cell)}"
        for title, cell in cells.items()
    )


def _speed(row: Row, sides: dict[str, Row]) -> str:
    """The fastest peer is in bold."""
    if row["side"] == "jbp":
        return f"{row['seconds']:.3f} s"
    times = row["seconds"] / sides["jbp"]["seconds"]
    text = f"{times:,.{0 if times > 20 else 1}f}×"
    if row["seconds"] == min(peer["seconds"] for side, peer in sides.items() if side != "jbp"):
        text = f"**{text}**"
    return text if row["alike"] else f"{text} †"


def _waiting(row: Row, _: dict[str, Row]) -> str:
    return f"{row['first']:,.2f} s, {row['megabytes']} MB"


def publish(rows: list[Row], root: Path) -> None:
    path = root / "docs" / "performance.md"
    between = r"(?<=<!-- tables -->\n).*(?=\n<!-- end -->)"
    text = re.sub(between, lambda _: tables(rows), path.read_text(encoding="utf-8"), flags=re.DOTALL)
    path.write_text(text, encoding="utf-8")

    found, figure = by_workload(rows), Figure((8, 4.4), layout="constrained")
    ax = figure.subplots()
    for side, colour, marker in zip(list(SIDES)[1:], COLOURS, "os^Dv", strict=False):
        places = [
            (own[side]["seconds"] / own["jbp"]["seconds"], n)
            for n, own in enumerate(found.values())
            if side in own
        ]
        ax.scatter([x for x, _ in places], [y for _, y in places], color=colour, marker=marker, label=side)
    ax.axvline(1, color="k")
    ax.set(xscale="log", xlabel=f"the peer's time over jbp's, with JAX {rows[0]['version']}", axisbelow=True)
    ax.set_yticks(range(len(WORKLOADS)), WORKLOADS)
    ax.xaxis.set_major_formatter("{x:,.0f}×")
    ax.invert_yaxis()
    ax.grid(color="0.9")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right")
    figure.savefig(root / "figures" / "speed.png", dpi=110)


def _table(
    found: dict[str, dict[str, Row]], sides: list[str], cell: Callable[[Row, dict[str, Row]], str]
) -> str:
    lines = [["Workload", *sides], ["---"] * (1 + len(sides))]
    lines += [[name, *(cell(own[s], own) if s in own else "" for s in sides)] for name, own in found.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
