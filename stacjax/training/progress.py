"""How training is going: the progress bar, and the rows of the log."""

import time
from datetime import timedelta

import numpy as np
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from stacjax.terminal import console

Row = dict[str, float]


class MeanMetrics:
    """Collects each step's metrics until the log's next row."""

    def __init__(self, batch: int) -> None:
        self._batch = batch
        self._started = self._last_row = time.monotonic()
        self._dispatches: list[dict[str, np.ndarray]] = []

    def add(self, metrics: dict[str, np.ndarray]) -> None:
        self._dispatches.append(metrics)

    def row(self, step: int) -> Row:
        """The means and the speed since the row before."""
        now, dispatches = time.monotonic(), self._dispatches
        row: Row = {"step": step, "seconds": now - self._started}
        if dispatches:
            for name in dispatches[0]:
                row[name] = float(np.concatenate([each[name] for each in dispatches]).mean())
            samples = self._batch * sum(len(each["loss"]) for each in dispatches)
            row["samples_per_s"] = samples / (now - self._last_row)
        self._dispatches, self._last_row = [], now
        return row


class ProgressBar:
    """Steps done, speed and time left. Off a terminal, it prints a line for each tenth."""

    def __init__(self, done: int, total: int, batch: int) -> None:
        self._total, self._batch = total, batch
        self._start: tuple[float, int] | None = None
        self._tenth = 10 * done // total
        self._bar = Progress(
            BarColumn(bar_width=16),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
            console=console,
            disable=not (console.is_terminal or console.is_jupyter),
            refresh_per_second=2,
        )
        self._task = self._bar.add_task("compiling", completed=done, total=total)

    def __enter__(self) -> "ProgressBar":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, step: int, status: str) -> None:
        # The clock starts after the first dispatch, which compiles.
        self._start = self._start or (time.monotonic(), step)
        if step > self._start[1]:
            rate = (step - self._start[1]) / (time.monotonic() - self._start[0])
            left = timedelta(seconds=round((self._total - step) / rate))
            status = f"{rate * self._batch:.0f} samples/s, {left} left, {status}"
        self._bar.update(self._task, completed=step, description=status)
        if self._bar.disable and 10 * step // self._total > self._tenth:
            self._tenth = 10 * step // self._total
            console.print(f"step {step}/{self._total}: {status}")
