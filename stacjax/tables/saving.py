"""Writing a table's forecast and its plot, over nothing but an earlier forecast."""

from pathlib import Path

from stacjax.data.files import as_text, replacing
from stacjax.errors import InputError
from stacjax.evaluation.style import png_title, save_png
from stacjax.tables.forecast import TableForecast
from stacjax.tables.plot import forecast_figure
from stacjax.terminal import console

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": None}


def require_free(out: Path, source: Path) -> None:
    """An earlier forecast is known by the plot beside it, which holds its name."""
    if out.suffix.lower() not in _SEPARATORS or out.is_dir():
        raise InputError(f"A forecast is a .csv, .tsv or .parquet file, not {out}. Change --out.")
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out} is the table itself. Choose another --out.")
    plot = out.with_suffix(".png")
    title = png_title(plot)
    for path, ours in ((plot, title), (out, title == out.name)):
        if path.exists() and path.stat().st_size and not ours:
            raise InputError(f"{path} exists and is not a stacjax forecast. Choose another --out.")


def save_forecast(forecast: TableForecast, out: Path) -> None:
    """Write the table to `out`, and the plot beside it."""
    plot, frame = out.with_suffix(".png"), forecast.frame
    with replacing(plot) as temporary:
        save_png(forecast_figure(forecast), temporary, out.name)
    frame = frame.rename(columns=str).rename_axis(str(frame.index.name or "time"))
    with replacing(out) as temporary:
        if separator := _SEPARATORS[out.suffix.lower()]:
            frame = frame.rename(columns=as_text).rename_axis(as_text(frame.index.name))
            frame.to_csv(temporary, sep=separator)
        else:
            frame.to_parquet(temporary)
    console.print(f"Wrote {len(frame)} rows to {out}, and a plot to {plot}")
