"""The ledger as a page of the manual."""

import os
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any

from PIL import Image

Row = dict[str, Any]
HEAD = """# The ledger

The classic results rest on one run or a handful. Here most are put to hundreds of subjects: {tally}.

```sh
python -m experiments [NAME ...]   # in a clone: rewrites this page, the figures and figures/results.json
python -m experiments --quick      # every script, too small to mean anything, into results/
```

Each script, or each study in `jbp.models`, states its claims and their tests apart from the code that runs
them, and a verdict is computed from those. Where a source makes a claim "in words", the measure and the test
are ours. "As reported" marks a value read in someone else's account of a paper. Where no value could be
confirmed, there is no test.

Brackets are 95% intervals over subjects, so they say how seeds vary; "middle 95%" is the subjects' own range.
A subject that never learns ranks last, and ∞ means not reached. Seeds are fixed. Rows on real data need
`JBP_DATA`, and a run without it leaves them as they are.
"""


def page(scripts: dict[str, ModuleType], rows: list[Row], figures: Path, path: Path) -> str:
    counts = Counter(row["verdict"] for row in rows)
    tally = (
        "{} claims are reproduced, {} are not, {} could not be tested, and {} have no published value".format(
            *(
                counts[verdict]
                for verdict in ("reproduced", "not reproduced", "not tested", "no published value")
            )
        )
    )
    parts = [HEAD.format(tally=tally)]
    for name, script in scripts.items():
        title, _, about = str(script.__doc__).strip().partition("\n\n")
        parts.append(
            f"## {title.rstrip('.')}\n\n{about} [The script]({_link(Path(str(script.__file__)), path)}).\n"
        )
        if own := [row for row in rows if row["experiment"] == name]:
            head = "| Claim | Source | Published | Measure and test | Measured | Subjects | Verdict |"
            parts.append("\n".join([head, "|---" * 7 + "|", *map(_line, own), ""]))
        if untested := getattr(script, "UNTESTED", {}):
            lines = [f"| {claim} | {data} |" for claim, data in untested.items()]
            parts.append("\n".join(["| Not tested | It would take |", "|---|---|", *lines, ""]))
        for picture in sorted(figures.glob(f"{name}_*.png")):
            with Image.open(picture) as image:
                caption = image.info["Description"]
            parts.append(f"![{title.rstrip('.')}]({_link(picture, path)})\n\n{caption}\n")
    return "\n".join(parts)


def measured(row: Row) -> str:
    if "untested" in row:
        return row["untested"]
    estimate, low, high = ("∞" if x is None else _number(x) for x in (row["measured"], *row["interval"]))
    if row["statistic"] == "exact":
        return estimate
    return f"{estimate} ({'middle 95%: ' * (row['statistic'] == 'spread')}{low} to {high})"


def _number(x: float) -> str:
    return f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.3g}"


def _line(row: Row) -> str:
    verdict = f"**{row['verdict']}**" if row["verdict"] == "not reproduced" else row["verdict"]
    how = "; ".join(filter(None, [row["measure"], row["test"]]))
    cells = (
        row["claim"],
        row["source"],
        row["published"] or "",
        how,
        measured(row),
        f"{row['subjects']:,}",
        verdict,
    )
    return f"| {' | '.join(cells)} |"


def _link(target: Path, page: Path) -> str:
    return Path(os.path.relpath(target, page.parent)).as_posix()
