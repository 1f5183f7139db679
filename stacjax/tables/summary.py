"""What is printed of a table, and of its backtest."""

from rich.table import Table as Grid

from stacjax.tables.forecast import TableForecast
from stacjax.tables.intervals import Intervals
from stacjax.tables.methods.forecasters import LAST_VALUE
from stacjax.tables.read.table import Table
from stacjax.terminal import console

_ENOUGH_ROWS, _ENOUGH_MISSES = 10, 20


def print_table(table: Table) -> None:
    rows, columns = table.values.shape
    first, last = (str(time).removesuffix(" 00:00:00") for time in table.time_axis.index[[0, -1]])
    console.print(
        f"{table.title}: {rows} times x {columns} variables, from {first} to {last} "
        f"in steps of {table.time_axis}."
    )
    for note in table.notes:
        console.print(f"  {note}")


def print_backtest(forecast: TableForecast) -> None:
    scores, rows = forecast.backtest, len(forecast.table.values)
    tested = rows - forecast.folds[1].origin
    if scores.empty:
        console.print(f"No backtest: the targets do not vary, or the last {tested} rows are empty.")
    else:
        console.print(
            f"Backtest from {len(forecast.folds) - 2} origins in the last {tested} rows. "
            "RMSE in standard deviations of each column:"
        )
        overall = (scores**2).mean() ** 0.5
        ends = scores.index[[0, -1]].unique()
        grid = Grid("", *(f"lead {n}" for n in ends), "all leads", "of the last value's", box=None)
        for method, error in overall.items():
            share = f"{error / overall[LAST_VALUE]:.0%}" if overall[LAST_VALUE] else "-"
            grid.add_row(method, *(f"{e:.3g}" for e in (*scores[method][ends], error)), share)
        console.print(grid)
    weights = forecast.weights.mean(axis=1).sort_values(ascending=False)
    shares = ", ".join(f"{name} {share:.0%}" for name, share in weights[weights >= 0.05].items())
    console.print(f"Largest shares in the blend: {shares}.")
    if forecast.intervals and forecast.level:
        console.print(_calibration(forecast.intervals, forecast.level, tested))


def _calibration(intervals: Intervals, level: float, tested: int) -> str:
    horizon = len(intervals.half_widths)
    basis = f"The {level:g}% intervals are calibrated on {intervals.errors:,} backtest errors"
    doubts = {
        f"they come from only {tested} rows": tested < _ENOUGH_ROWS,
        "that is few for this level": intervals.errors * (1 - level / 100) < _ENOUGH_MISSES,
        f"leads after {intervals.leads} are extrapolated": intervals.leads < horizon,
    }
    if reasons := [reason for reason, holds in doubts.items() if holds]:
        return f"{basis}. Take them as rough: {'; '.join(reasons)}."
    return f"{basis}. They hold as far as the future is like the last {tested} rows."
