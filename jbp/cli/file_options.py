"""The options that say how to read a file."""

from typing import Annotated, Any, Literal

from typer import Option

TABLES = "For tables"
LENS = "For LENS files"


def _column(flag: str, help: str) -> Any:
    return Option(flag, metavar="COLUMN", help=help, rich_help_panel=TABLES)


def _size(role: str) -> Any:
    return Option(
        metavar="N",
        help=f"The number of {role} units, or each group's in order: form=4,meaning=30.",
        rich_help_panel=LENS,
    )


Format = Annotated[
    Literal["table", "lens", "fann", "snns", "proben1"] | None,
    Option(help="What kind of file it is, if that is guessed wrong."),
]
Targets = Annotated[
    list[str] | None,
    _column("--target", "A target, by name, number or span (9-12); may be repeated. By default the last."),
]
Inputs = Annotated[
    list[str] | None, _column("--input", "An input, likewise. By default all the others but names and IDs.")
]
Ignore = Annotated[list[str] | None, _column("--ignore", "Not an input; may be repeated.")]
Keep = Annotated[
    list[str] | None, _column("--keep", "An input, although it looks like an index; may be repeated.")
]
Names = Annotated[str | None, _column("--names", "Names the rows.")]
Frequency = Annotated[str | None, _column("--frequency", "Says how often each row is drawn.")]
Group = Annotated[str | None, _column("--group", "Says which rows to hold out together, such as a person's.")]
Kind = Annotated[
    Literal["classes", "units", "numbers"] | None,
    Option("--as", help="What the targets are, if it is guessed wrong.", rich_help_panel=TABLES),
]
Header = Annotated[
    bool | None,
    Option(help="Whether the first row names the columns, if it is guessed wrong.", rich_help_panel=TABLES),
]
MatchCase = Annotated[
    bool | None, Option(help="Whether labels that differ only in case differ.", rich_help_panel=TABLES)
]
DayFirst = Annotated[
    bool | None,
    Option(help="Whether 04/03/2024 is in March, if the dates do not show.", rich_help_panel=TABLES),
]
Sheet = Annotated[
    str | None,
    Option(metavar="NAME", help="The workbook's sheet. By default the first.", rich_help_panel=TABLES),
]
InputSize = Annotated[str | None, _size("input")]
TargetSize = Annotated[str | None, _size("output")]
SkipProc = Annotated[
    bool, Option("--skip-proc", help="Go on without the file's proc: code.", rich_help_panel=LENS)
]
Unclamped = Annotated[
    float | None, Option(metavar="VALUE", help="The value for an input of -.", rich_help_panel=LENS)
]
Ticks = Annotated[
    int | None,
    Option(
        metavar="N",
        help="Steps in each interval of max: and grace:; 1 by default. With 0, each event is one step.",
        rich_help_panel=LENS,
    ),
]
Freq = Annotated[
    Literal["ignore", "weight", "draw"] | None,
    Option(
        help="Whether freq: is ignored, scales the error, or says how often to draw.", rich_help_panel=LENS
    ),
]


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {flag: x for flag, x in options.items() if x is not None}
