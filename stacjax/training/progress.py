"""The progress bar."""

import time
from datetime import timedelta
from types import TracebackType

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from stacjax.terminal import console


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

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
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
