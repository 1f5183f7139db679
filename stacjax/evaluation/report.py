"""The report: one self-contained page."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import xarray as xr
from jaxtyping import Float

from stacjax.data.files import replacing
from stacjax.data.record import Record
from stacjax.data.timeaxis import Times
from stacjax.evaluation import figures
from stacjax.evaluation.metrics import METRICS

_MOST_PICTURED = 8


class Example(NamedTuple):
    """One window's truth and forecast, and their valid times."""

    truth: Float[np.ndarray, "leads rows cols channels"]
    forecast: Float[np.ndarray, "leads rows cols channels"]
    times: Times


def write_report(
    path: Path,
    record: Record,
    scores: xr.Dataset | None,
    example: Example | None,
    log: list[dict],
    facts: dict[str, str],
) -> None:
    """Skill by lead, maps and an animation for each variable, then the training curves."""
    sections = []
    if scores is not None and example is not None:
        sections = [_section(record, scores, example, i) for i in range(scores.sizes["variable"])]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["number"] = lambda value: "n/a" if np.isnan(value) else f"{value:#.4g}"
    page = environment.get_template("report.html.jinja").render(
        title=record.title,
        windows=0 if scores is None else scores.attrs["windows"],
        methods={method: label for method, (label, _) in figures.METHODS.items()},
        metrics={name: metric.name for name, metric in METRICS.items()},
        sections=sections,
        curves=figures.training_curves(log) if len(log) > 1 else None,
        facts=facts,
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def is_report(path: Path) -> bool:
    """Whether `write_report` wrote this file."""
    return path.is_file() and b'<meta name="generator" content="stacjax">' in path.read_bytes()


def _section(record: Record, scores: xr.Dataset, example: Example, channel: int) -> dict:
    step, grid, own = record.schema.step, record.schema.grid, scores.isel(variable=channel)
    units = str(own["units"].item())
    leads = [str(replace(step, size=step.size * n)) for n in range(1, own.sizes["lead_time"] + 1)]
    overall = own[list(METRICS)].mean("lead_time").assign(rmse=own["mse"].mean("lead_time") ** 0.5)
    section = {
        "name": own["variable"].item(),
        "units": units,
        "leads": leads,
        "verdict": _verdict(overall["rmse"].to_series().to_dict(), units),
        "overall": overall[list(METRICS)].to_dataframe().to_dict("index"),
        "by_lead": {
            metric: own[metric].transpose("lead_time", "method").values for metric in METRICS
        },
        "csi": own["csi"].to_series().unstack().to_dict("index") if "csi" in own else None,
        "pictured": channel < _MOST_PICTURED,
    }
    truth, forecast = example.truth[..., channel], example.forecast[..., channel]
    if section["pictured"]:
        section["skill"] = figures.skill_curves(own, step, units)
        section["maps"] = figures.maps(truth, forecast, grid, [f"+{lead}" for lead in leads], units)
        section["film"] = figures.film(truth, forecast, grid)
        section["times"] = [f"+{lead}: {example.times.label(n)}" for n, lead in enumerate(leads)]
    return section


def _verdict(rmse: dict[str, float], units: str) -> str:
    """How STAC compares with the best baseline, whichever way that goes."""
    ours = rmse.pop("stac")
    rival = min(rmse, key=lambda method: rmse[method])
    name = "the linear baseline" if rival == "linear" else rival
    if ours == rmse[rival] or abs(ours - rmse[rival]) < 0.005 * rmse[rival]:
        relation = "level with"
    elif rmse[rival] == 0:
        relation = "above"
    else:
        relation = f"{abs(ours / rmse[rival] - 1):.1%} {'below' if ours < rmse[rival] else 'above'}"
    amount = f"{ours:.3g} {units}".strip()
    return (
        f"Over all leads, STAC's RMSE is {amount}: {relation} the best baseline, which is {name}."
    )
