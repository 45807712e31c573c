"""Read Weka's ARFF files, with liac-arff."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from jbp.errors import InputError
from jbp.readers.files import check_shape, open_text
from jbp.readers.sheets import Sheet, asked_for, column_names, tidy_sheet, trim

DATE_TYPE = re.compile(r"""(?im)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""")


def read_arff(path: Path, verbatim: Collection[str]) -> Sheet:
    import arff

    with open_text(path) as file:
        text = DATE_TYPE.sub(r"\1string", file.read())  # the library has no dates
    text = re.sub(r"(?im)^\s*?(@\w+)\t", r"\1 ", text)  # it wants a space after a keyword
    attributes = len(re.findall(r"(?im)^\s*@attribute", text))
    check_shape(text.count("\n"), attributes, 0)  # sparse rows are about to be filled out
    try:
        found = arff.loads(text)
    except (arff.ArffException, ValueError, IndexError) as cause:
        raise InputError(f"{path.name} cannot be read as an ARFF file: {cause}") from None
    names = column_names([trim(name) for name, _ in found["attributes"]], 0)
    frame = pd.DataFrame(found["data"], pd.RangeIndex(1, len(found["data"]) + 1), names)
    nominal = [
        name for name, (_, kind) in zip(names, found["attributes"], strict=True) if isinstance(kind, list)
    ]
    return tidy_sheet(
        frame, ["ARFF file"], True, frame.__getitem__, verbatim=[*asked_for(names, verbatim), *nominal]
    )
