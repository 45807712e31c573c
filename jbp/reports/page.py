"""A report, and the files that it becomes. `page.html` is the template of its page."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from jbp.analysis.claims import Finding
from jbp.reports.figures import Picture
from jbp.reports.files import csv_file, json_file
from jbp.reports.folder import PAGE, SUMMARY, Folder

VERDICTS = {True: "held", False: "did not hold", None: "not tested"}


@dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    stamp: str  # what the results are of: it opens the page, and stands on every figure
    introduction: str
    notes: Sequence[str]  # on the input
    cautions: Sequence[str] = ()  # where the model had to depart from the protocol
    settings: dict[str, Any]
    findings: Sequence[Finding] = ()
    headline: pd.DataFrame  # printed, and shown on the page
    results: dict[str, Any]  # for JSON
    pictures: dict[str, Picture]
    tables: dict[str, pd.DataFrame]

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write the page, the figures, the tables and the summary to a folder. Returns the page's path."""
        files = self.files()
        with Folder(Path(folder), files, overwrite) as checked:
            checked.write(files)
        return checked.path / PAGE

    def files(self) -> dict[str, bytes]:
        files = {SUMMARY: json_file(self.summary())}
        files |= {f"{name}.csv": csv_file(table) for name, table in self.tables.items()}
        files |= {f"{name}.png": self._png(picture.figure) for name, picture in self.pictures.items()}
        return files | {PAGE: self._page(files).encode()}

    def summary(self) -> dict[str, Any]:
        summary = self.results | {"notes": [*self.notes, *self.cautions]}
        if self.findings:
            summary["findings"] = [finding._asdict() for finding in self.findings]
        return summary

    def __str__(self) -> str:
        findings = [f"{VERDICTS[f.held]:14}{f.claim}\n{'':14}{f.measured}" for f in self.findings]
        cautions = [f"  {note}" for note in self.cautions]
        return "\n".join([*cautions, "", self.headline.to_string(index=False), "", *findings, ""])

    def _png(self, figure: Figure) -> bytes:
        figure.supxlabel(self.stamp, x=0.995, ha="right", size="x-small", color="0.4", parse_math=False)
        png = io.BytesIO()
        with warnings.catch_warnings():  # a letter that the font lacks is a box, but whole in the tables
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure.savefig(png, format="png", dpi=200)
        return png.getvalue()

    def _page(self, files: dict[str, bytes]) -> str:
        source = package_files("jbp.reports").joinpath("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(
            source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
        )
        return template.render(
            report=self,
            files=files,
            notes=[*self.notes, *self.cautions],
            findings=[(f.claim, f.measured, VERDICTS[f.held]) for f in self.findings],
            images={name: base64.b64encode(files[f"{name}.png"]).decode() for name in self.pictures},
        )
