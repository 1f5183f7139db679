"""The picture of a table's forecast, and of its skill."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stacjax.evaluation.style import BLUE, GREEN, GREY, ORANGE, styled
from stacjax.tables.forecast import COMPARED, TableForecast

_MOST_PANELS = 8
_LINES: tuple[dict, ...] = (
    {"color": BLUE, "linewidth": 2.4, "zorder": 3},
    {"color": GREEN, "linestyle": ":"},
    {"color": ORANGE},
    {"color": GREY, "linestyle": "--"},
)


@styled
def forecast_figure(forecast: TableForecast) -> Figure:
    """The first targets, and the backtest's errors by lead."""
    shown = forecast.positions[:_MOST_PANELS]
    across = min(3, len(shown) + 1)
    down = math.ceil((len(shown) + 1) / across)
    figure = Figure(figsize=(4.2 * across, 2.7 * down + 0.7), layout="constrained")
    panels = [figure.add_subplot(down, across, n + 1) for n in range(len(shown) + 1)]
    past = forecast.table.to_frame().iloc[:, shown].tail(max(4 * forecast.horizon, 40))
    ahead = forecast.frame.set_axis(forecast.table.time_axis.following(forecast.horizon))
    each = ahead.shape[1] // len(forecast.targets)
    for number, axes in enumerate(panels[:-1]):
        columns = ahead.iloc[:, each * number : each * (number + 1)]
        _draw_target(axes, past.iloc[:, number], columns, forecast.level)
    _draw_skill(panels[-1], forecast.backtest)
    title = forecast.table.title
    if len(shown) < len(forecast.targets):
        title += f", the first {len(shown)} of {len(forecast.targets)} targets"
    figure.suptitle(title)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def _draw_target(axes: Axes, past: pd.Series, ahead: pd.DataFrame, level: float | None) -> None:
    before, after = (
        index.total_seconds() if isinstance(index, pd.TimedeltaIndex) else index
        for index in (past.index, ahead.index)
    )
    axes.plot(before, past, color="black", linewidth=1, label="Known")
    marker = "." if len(ahead) <= 30 else ""
    axes.plot(after, ahead.iloc[:, 0], color=BLUE, marker=marker, label="Forecast")
    if level:
        low, high = ahead.iloc[:, 1:].to_numpy().T
        axes.fill_between(
            after, low, high, color=BLUE, alpha=0.2, lw=0, label=f"{level:g}% interval"
        )
    if isinstance(before, pd.DatetimeIndex):
        axes.xaxis.set_major_formatter(
            ConciseDateFormatter(axes.xaxis.get_major_locator(), tz=before.tz)
        )
    axes.set_title(str(past.name)[:40], fontsize=10)


def _draw_skill(axes: Axes, backtest: pd.DataFrame) -> None:
    for method, line in zip(COMPARED, _LINES, strict=True):
        axes.plot(backtest[method], label=method, marker="." if len(backtest) <= 30 else "", **line)
    axes.set_title("Backtest RMSE in standard deviations, lower is better", fontsize=10)
    axes.set(xlabel="Lead (rows)", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axes.legend(frameon=False, fontsize=8)
