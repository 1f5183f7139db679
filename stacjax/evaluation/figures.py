"""The report's pictures, each as a PNG data URL."""

import base64
import io

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float
from matplotlib import image
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stacjax.data.grid import Grid
from stacjax.data.timeaxis import Step
from stacjax.evaluation.style import BLUE, GREEN, GREY, METADATA, ORANGE, save_png, styled

Fields = Float[np.ndarray, "leads rows cols"]

METHODS: dict[str, tuple[str, dict]] = {
    "stac": ("STAC", {"color": BLUE, "linewidth": 2.4, "zorder": 3}),
    "linear": ("Linear baseline", {"color": ORANGE}),
    "persistence": ("Persistence", {"color": GREY, "linestyle": "--"}),
    "climatology": ("Climatology", {"color": GREEN, "linestyle": ":"}),
}
_FILM_SIDE = 360


@styled
def skill_curves(scores: xr.Dataset, step: Step, units: str) -> str:
    """RMSE, anomaly correlation and SSIM of one variable by lead."""
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    size, unit = step.in_words()
    leads = size * np.arange(1, scores.sizes["lead_time"] + 1)
    titles = {
        "rmse": f"RMSE ({units}), lower is better" if units else "RMSE, lower is better",
        "acc": "Anomaly correlation, higher is better",
        "ssim": "SSIM, higher is better",
    }
    for axes, (metric, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        for method, (label, style) in METHODS.items():
            marker = "." if len(leads) <= 30 else ""
            axes.plot(
                leads, scores[metric].sel({"method": method}), label=label, marker=marker, **style
            )
        axes.set(title=title, xlabel=f"Lead ({unit})")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=size % 1 == 0))
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylim(bottom=0)
    figure.legend(handles=figure.axes[0].lines, loc="outside upper center", ncols=4, frameon=False)
    return _png(figure)


@styled
def maps(truth: Fields, forecast: Fields, grid: Grid, labels: list[str], units: str) -> str:
    """Truth, forecast and error at the first, middle and last leads."""
    leads = sorted({0, (len(truth) - 1) // 2, len(truth) - 1})
    height = 3.3 * np.clip(grid.shape[0] / grid.shape[1], 0.3, 1) + 0.45
    figure = Figure(figsize=(11, height * len(leads) + 0.7), layout="constrained")
    table = figure.subplots(len(leads), 3, squeeze=False, sharex=True, sharey=True)
    rows, cols = grid.edges()
    meshes = []
    for column, (title, fields, colours) in zip(table.T, _panels(truth, forecast), strict=True):
        for axes, lead in zip(column, leads, strict=True):
            mesh = axes.pcolormesh(cols, rows, fields[lead], **colours)
            axes.set_title(f"{title}, {labels[lead]}", fontsize=10)
            axes.set_facecolor("#cccccc")
        column[-1].set_xlabel(grid.dims[1])
        meshes.append(mesh)
    for axes in table[:, 0]:
        axes.set_ylabel(grid.dims[0])
    table[0, 0].yaxis.set_inverted(_is_picture(grid))
    figure.colorbar(
        meshes[0], ax=table[:, :2], location="bottom", label=units, aspect=50, extend="both"
    )
    figure.colorbar(
        meshes[2], ax=table[:, 2], location="bottom", label=units, aspect=25, extend="both"
    )
    return _png(figure)


def film(truth: Fields, forecast: Fields, grid: Grid) -> dict[str, list[str]]:
    """The frames of the animation, a pixel to a cell, in the colours and orientation of `maps`."""
    stride = -(-max(grid.shape) // _FILM_SIDE)
    rows, cols = grid.edges()
    down = stride if _is_picture(grid) or rows[0] > rows[-1] else -stride
    across = stride if cols[0] < cols[-1] else -stride
    reels: dict[str, list[str]] = {}
    for title, fields, colours in _panels(truth, forecast):
        for field in fields:
            image.imsave(
                buffer := io.BytesIO(),
                field[::down, ::across],
                format="png",
                metadata=METADATA,
                **colours,
            )
            reels.setdefault(title, []).append(_data_url(buffer))
    return reels


@styled
def training_curves(log: list[dict]) -> str:
    """The error in training and in validation, and the other terms of the loss."""
    frame = pd.DataFrame(log).set_index("step")
    panels = {
        "Scaled squared error": {"mse": "Training", "validation": "Validation"},
        "Other terms, before their weights": {
            "ssim": "1 - SSIM",
            "adversarial": "Adversarial",
            "discriminator": "Discriminator",
        },
    }
    panels = {title: lines for title, lines in panels.items() if set(lines) & set(frame)}
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, (title, lines) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        for column in (name for name in lines if name in frame):
            axes.plot(frame[column].dropna(), label=lines[column], marker=".")
        if "validation" in lines and "validation" in frame:
            axes.axvline(frame["validation"].idxmin(), color=GREY, linestyle=":", label="Kept")
        axes.set(title=title, xlabel="Step")
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    return _png(figure)


def _panels(truth: Fields, forecast: Fields) -> list[tuple[str, Fields, dict]]:
    error = forecast - truth
    low, high = np.nanpercentile(truth, [0.1, 99.9])
    reach = np.nanpercentile(np.abs(error), 99.9) or 1
    values = {"cmap": "viridis", "vmin": low, "vmax": high if high > low else low + 1}
    errors = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    return [("Truth", truth, values), ("Forecast", forecast, values), ("Error", error, errors)]


def _is_picture(grid: Grid) -> bool:
    """Rows that are merely counted run down the page, as in an image."""
    return not grid.spherical and grid.rows == tuple(range(len(grid.rows)))


def _png(figure: Figure) -> str:
    save_png(figure, buffer := io.BytesIO())
    return _data_url(buffer)


def _data_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
