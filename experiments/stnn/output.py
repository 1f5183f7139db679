"""Writing an experiment's tables and plot."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from stacjax.data.files import replacing
from stacjax.evaluation.style import save_png


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='-')}", flush=True)


def write(out: Path, figure: Figure, **tables: pd.DataFrame) -> None:
    for name, table in tables.items():
        with replacing(out / f"{name}.csv") as temporary:
            table.to_csv(temporary, index=False, float_format="%.6g")
    with replacing(out / "plot.png") as temporary:
        save_png(figure, temporary)
    print(f"\nWrote {', '.join(f'{name}.csv' for name in tables)} and plot.png in {out}")
