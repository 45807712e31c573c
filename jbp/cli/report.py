"""A study's results as a folder: figures, tidy tables, a summary, and one HTML page that holds them all."""

import base64
import io
import json
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import pandas as pd
import typer
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jbp.cli.folder import LISTING, PAGE, SUMMARY, Folder
from jbp.cli.output import csv_file, json_file
from jbp.models.findings import Finding

VERDICTS = {True: "held", False: "did not hold", None: "not tested"}
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word; }
img { max-width: 100%; } figure { margin: 1rem 0 2.5rem; } figcaption { color: #555; }
.scroll { overflow-x: auto; } table { border-collapse: collapse; margin: 1rem 0; }
th, td { padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top; }
td:nth-child(2):last-child { overflow-wrap: anywhere; }
"""


class Picture(NamedTuple):
    title: str
    caption: str
    figure: Figure


@dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    stamp: str  # what the results are of: it opens the page, and stands on every figure
    introduction: str
    notes: list[str]  # on the input, printed already
    cautions: Sequence[str] = ()  # where the model had to depart from the protocol
    settings: dict[str, Any]
    findings: Sequence[Finding] = ()
    headline: pd.DataFrame  # printed, and shown on the page
    summary: dict[str, Any]
    pictures: dict[str, Picture]
    tables: dict[str, pd.DataFrame]

    def deliver(self, folder: Folder, as_json: bool) -> None:
        """Printed first, so that a full disk does not cost the results."""
        typer.echo(json.dumps(self._whole_summary()) if as_json else self._text())
        self.write(folder, as_json)

    def write(self, folder: Folder, as_json: bool) -> None:
        files = {SUMMARY: json_file(self._whole_summary())}
        files |= {f"{name}.csv": csv_file(table) for name, table in self.tables.items()}
        files |= {f"{name}.png": self._png(picture.figure) for name, picture in self.pictures.items()}
        folder.write(files | {PAGE: self._page(files).encode()})
        typer.echo(f"The report is {folder.path / PAGE}", err=as_json)

    def _whole_summary(self) -> dict[str, Any]:
        summary = self.summary | {"notes": [*self.notes, *self.cautions]}
        return summary | {"findings": [f._asdict() for f in self.findings]} if self.findings else summary

    def _png(self, figure: Figure) -> bytes:
        figure.supxlabel(self.stamp, x=0.995, ha="right", size="x-small", color="0.4", parse_math=False)
        png = io.BytesIO()
        with warnings.catch_warnings():  # a letter that the font lacks is a box, but whole in the tables
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure.savefig(png, format="png", dpi=200)
        return png.getvalue()

    def _text(self) -> str:
        findings = [f"{VERDICTS[f.held]:14}{f.claim}\n{'':14}{f.measured}" for f in self.findings]
        cautions = [f"  {note}" for note in self.cautions]
        return "\n".join([*cautions, "", self.headline.to_string(index=False), "", *findings, ""])

    def _page(self, files: dict[str, bytes]) -> str:
        def table(frame: pd.DataFrame, header: bool = True) -> str:
            return f'<div class="scroll">{frame.to_html(index=False, header=header, border=0)}</div>'

        def figure(name: str, picture: Picture) -> str:
            data = base64.b64encode(files[f"{name}.png"]).decode()
            title, caption = escape(picture.title), escape(picture.caption)
            image = f'<img alt="{title}" src="data:image/png;base64,{data}">'
            return f"<h2>{title}</h2><figure>{image}<figcaption>{caption}</figcaption></figure>"

        notes = "".join(f"<li>{escape(note)}</li>" for note in [*self.notes, *self.cautions])
        rows = [(f.claim, f.measured, VERDICTS[f.held]) for f in self.findings]
        findings = pd.DataFrame(rows, columns=["Finding", "Measured here", "Verdict"])
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            LISTING.format(" ".join(files)),
            f"<title>{escape(self.title)}</title><style>{STYLE}</style><h1>{escape(self.title)}</h1>",
            f"<p><strong>{escape(self.stamp)}.</strong> {escape(self.introduction)}</p>",
            f"<h2>Findings</h2>{table(findings)}" if self.findings else "<h2>Results</h2>",
            table(self.headline),
            f"<h2>Input</h2><ul>{notes}</ul>" if notes else "",
            "<h2>Settings</h2>" + table(pd.DataFrame(self.settings.items()), header=False),
            *(figure(name, picture) for name, picture in self.pictures.items()),
        ]
        return "\n".join([*parts, "</html>\n"])


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def new_axes(width: float, height: float) -> Axes:
    return new_figure(width, height).subplots()


def picture(title: str, caption: str, ax: Any) -> Picture:
    return Picture(title, caption, ax.figure)


def shortened(labels: Iterable[object], most: int = 20) -> list[str]:
    """Long labels lose their middle, so that they cannot crowd out a figure."""
    half = most // 2
    return [text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}" for text in map(str, labels)]


def tidy(values: xr.DataArray, name: str) -> pd.DataFrame:
    return values.to_dataframe(name).reset_index()


def with_bounds(estimates: xr.DataArray) -> pd.DataFrame:
    return estimates.to_dataset("bound").to_dataframe().reset_index()
