"""What the report of `jbp expertise` holds."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jbp.analysis.intervals import mean_interval, median_interval
from jbp.cli.output import json_numbers
from jbp.cli.report import Picture, Report, new_axes, picture, with_bounds
from jbp.cli.vision.stimuli import stamp
from jbp.models.expertise_study import CRITERION, GROUPS, Expertise
from jbp.plots import expertise as draw
from jbp.plots.faces import face_grid

INTRODUCTION = (
    "The study follows Cottrell and his colleagues' account of expertise, with settings of our own. "
    "A finding holds if it does for every novel category. Intervals are 95%, over subjects: they say how "
    "seeds vary, and nothing about other images."
)
MEASURES = {"epochs_to_learn": "epochs", "hidden_variance": "hidden_variance"}


def report(study: Expertise) -> Report:
    final, advantage = study.by_group.isel(practice=-1), study.advantage.isel(practice=-1)
    novels = final["novel"].values.tolist()
    headline = pd.DataFrame(
        {
            "novel": novels,
            "learned": [f"{share:.0%}" for share in study.learned],
            **{f"{g} epochs": final["epochs"].sel(group=g).median("subject").values for g in GROUPS},
            **{
                label: [
                    "{:.2f} ({:.2f} to {:.2f})".format(*x)
                    for x in advantage[name].sel(against="basic").values
                ]
                for name, label in {"speed": "speed ratio", "variance": "variance ratio"}.items()
            },
        }
    )
    summary = {
        "stimuli": study.gallery.name,
        "images": len(study.gallery.images),
        "subjects": final.sizes["subject"],
        "seed": study.settings["seed"],
        **_medians(final),
        "by_novel": {
            novel: {
                **_medians(final.sel(novel=novel)),
                "share_learned": study.learned.sel(novel=novel).item(),
                **{f"{name}_advantage": _against(x.sel(novel=novel)) for name, x in advantage.items()},
                "variance_epochs_r": _bounds(study.variance_and_speed.sel(novel=novel)),
            }
            for novel in novels
        },
    }
    gallery = study.gallery
    tables = {
        "subjects": study.results.to_dataframe().dropna(how="all").reset_index(),
        "advantage": with_bounds(study.advantage.to_dataarray("ratio")),
        "variance_and_speed": with_bounds(study.variance_and_speed),
        "images": pd.DataFrame(
            {"file": gallery.files, "category": gallery.categories, "individual": gallery.individuals}
        ),
    }
    cautions = [
        f"only {x.item():.0%} of networks learned {x['novel'].item()!r} to an error of {CRITERION}"
        for x in study.learned
        if x < 0.9
    ]
    return Report(
        "Visual expertise", stamp(gallery), INTRODUCTION, gallery.notes, cautions, study.settings,
        study.findings, headline, summary, _pictures(study), tables,
    )  # fmt: skip


def _pictures(study: Expertise) -> dict[str, Picture]:
    results, gallery = study.results, study.gallery
    epochs = median_interval(results["epochs"]).rename("median epochs to learn")
    variance = mean_interval(results["hidden_variance"]).rename("hidden variance")
    firsts = [
        [
            np.flatnonzero((gallery.categories == kind) & (gallery.individuals == name))[0]
            for name in gallery.members(kind)
        ]
        for kind in gallery.kinds
    ]
    columns = min(12, *map(len, firsts))
    sheet = gallery.images[[n for row in firsts for n in row[:columns]]]
    novel = results["novel"].values[-1]
    return {
        "epochs": Picture(
            "Learning a novel category",
            "Each panel has its own novel category. With no earlier training, the conditions are alike.",
            draw.by_practice(epochs),
        ),
        "variance": Picture(
            "Hidden variance",
            "Each hidden unit's variance over the novel category's images, before any are learned.",
            draw.by_practice(variance),
        ),
        "variance_and_speed": Picture(
            "Variance and speed",
            "Each point is one network, after 5 or more epochs of earlier training.",
            draw.variance_and_speed(results.isel(practice=slice(1, None))),
        ),
        "hidden_space": Picture(
            "The hidden space spreading out",
            f"Subject 0's hidden layer on two principal components. It has never learned {novel!r}.",
            draw.hidden_space(study.example.isel(condition=[0, 2]), gallery.categories, novel),
        ),
        "stimuli": picture(
            "Stimuli",
            "One view of the first individuals, with a row for each category.",
            face_grid(sheet, columns, new_axes(10, 0.3 + 10 * len(firsts) / max(columns, 6)), vmin=0, vmax=1),
        ),
    }


def _medians(results: xr.Dataset) -> dict[str, Any]:
    """For each group, over its subjects and any novel categories."""
    others = [dim for dim in results.dims if dim != "group"]
    return {
        key: dict(zip(GROUPS, json_numbers(results[name].median(others)), strict=True))
        for key, name in MEASURES.items()
    }


def _against(ratios: xr.DataArray) -> dict[str, Any]:
    return {f"over_{x['against'].item()}": _bounds(x) for x in ratios}


def _bounds(interval: xr.DataArray) -> dict[str, float | None]:
    return dict(zip(interval["bound"].values, json_numbers(interval), strict=True))
