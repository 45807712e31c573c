"""Work out what parts a text's cells: a separator, or white space of any kind, perhaps among comments."""

import csv
import re
from collections import Counter
from collections.abc import Callable

from jbp.readers.columns import without

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}  # by precedence
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
SPACED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}( \d{3})+([.,]\d+)?")

Rows = list[tuple[int, list[str]]]  # cells, by row number from 1
Rewrite = Callable[[str], str]


def dialect(lines: list[str]) -> tuple[str, Rewrite | None]:
    """The separator that makes the rows most alike, and any rewriting that the text needs first."""
    separator = max(SEPARATORS, key=lambda separator: _regularity(lines, separator))
    regularity = _regularity(lines, separator)
    if separator == "\t" and _regularity(lines, " ") == regularity and _has_spaced_numbers(lines):
        separator = " "
    if separator == " " or not regularity:
        for rewrite, then in ((_in_double_quotes, " "), (with_tabs_for_gaps, "\t")):
            if _regularity(list(map(rewrite, lines)), then) > regularity:
                return then, rewrite
    return separator, None


def without_comments(lines: list[str]) -> list[str]:
    """The filled lines. Those that begin with # are comments if they are few, or all come first."""
    rows = [line for line in lines if line.strip()]
    marked = [line for line in rows if line.startswith("#")]
    are_comments = 2 * len(marked) < len(rows) or marked == rows[: len(marked)] != rows
    return without(rows, marked) if are_comments else rows


def uncommented(text: str, separator: str, width: int, has_header: bool) -> str:
    """With comment lines blank. A last one above the data names the columns, if nothing else does."""

    def fits(line: str) -> bool:
        return [len(cells) for _, cells in cells_of([line], separator)] == [width]

    def blanked(comment: re.Match[str]) -> str:
        is_row = not comment[0].startswith("# ") and fits(comment[0])
        return comment[0] if is_row else ""

    opening = re.match(r"(?:\s*^#.*)*", text, re.MULTILINE)
    above = opening[0] if opening else ""
    last = above.rpartition("\n")[2]
    names = last.lstrip("# ")
    if fits(f"#{names}") and any(map(NUMBER.fullmatch, re.split(r"[\s,;|]", names))):
        first = last  # it is data, such as a row named #1
    else:
        first = names if fits(names) and not has_header else ""
    return "\n" * above.count("\n") + first + re.sub(r"(?m)^#.*", blanked, text[len(above) :])


def with_tabs_for_gaps(text: str) -> str:
    """For aligned columns, whose text may hold single spaces."""
    return re.sub(r"[ \t]{2,}", "\t", re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text))


def cells_of(lines: list[str], separator: str) -> Rows:
    lines = [line.replace("\t", " ").strip() + "\n" for line in lines] if separator == " " else lines
    rows = enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), start=1)
    return [(number, cells) for number, cells in rows if "".join(cells).strip()]


def width_of(rows: Rows) -> int:
    """The commonest number of cells; in a tie, the later rows', since titles come first."""
    return Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]


def _regularity(lines: list[str], separator: str) -> int:
    """How many rows have the commonest number of cells; 0 if the separator splits nothing."""
    try:
        rows = cells_of(lines, separator)
    except csv.Error:  # with the wrong separator, a long row is one cell and is over csv's limit
        return 0
    if not rows or (width := width_of(rows)) < 2:
        return 0
    return sum(len(cells) == width for _, cells in rows)


def _has_spaced_numbers(lines: list[str]) -> bool:
    """Whether spaces part numbers between the tabs, and not just thousands."""
    cells = [cell.strip() for line in lines[-1:] for cell in line.split("\t") if " " in cell.strip()]
    return any(all(map(NUMBER.fullmatch, x.split())) and not SPACED_THOUSANDS.fullmatch(x) for x in cells)


def _in_double_quotes(text: str) -> str:
    return re.sub(r"(?<!\S)'([^'\"\n]*)'(?!\S)", r'"\1"', text)
