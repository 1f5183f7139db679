"""The time and memory of a `stacjax` command, in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The most that was resident at once."""


def run_stacjax(*arguments: object, cache: Path) -> Cost:
    """`cache` stands in for the user's cache folder, so a new one gives a cold start."""
    words = [sys.executable, "-m", "stacjax", *map(str, arguments)]
    environment, began = os.environ | {"XDG_CACHE_HOME": str(cache)}, time.perf_counter()
    with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), words)
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - began, usage.ru_maxrss * unit / 1e9)
