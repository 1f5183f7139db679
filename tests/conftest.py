"""Shared set-up: four virtual devices, small generated data, and one trained run."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stacjax
from stacjax.parallel.devices import Devices

PLATFORM = os.environ.get("STACJAX_TEST_PLATFORM", "cpu")

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The workers share a GPU.
jax.config.update("jax_platforms", PLATFORM)
jax.config.update("jax_default_matmul_precision", None if PLATFORM == "cpu" else "highest")
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")

pytest.register_assert_rewrite("tests.parallel.launcher")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Many tests compile the same step, so the workers share a cache.

    It is new in each run, unless JAX_COMPILATION_CACHE_DIR names one.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    os.environ["XDG_CACHE_HOME"] = str(folder.parent / "cache")  # Simulations are kept there.
    folder = Path(os.environ.get("JAX_COMPILATION_CACHE_DIR", folder))
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    return folder


@pytest.fixture(scope="session")
def python(compilation_cache):
    """Run Python in a new process, from the repository root. A variable set to None is unset."""

    def run(*arguments, **variables):
        usual = {"JAX_PLATFORMS": "cpu", "JAX_COMPILATION_CACHE_DIR": compilation_cache}
        env = {k: str(v) for k, v in (os.environ | usual | variables).items() if v is not None}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=900
        )

    return run


@pytest.fixture(scope="session")
def real_data():
    if "STACJAX_TEST_DATA" not in os.environ:
        pytest.skip("STACJAX_TEST_DATA does not name a folder of real data")
    return Path(os.environ["STACJAX_TEST_DATA"])


@pytest.fixture(scope="session")
def waves():
    """Makes a global temperature wave whose speed changes with latitude."""

    def make(frames=90, rows=7, cols=12, freq="1D", start="2020-01-01"):
        lat, lon = np.linspace(-60, 60, rows), np.arange(cols) * 360 / cols
        rng = np.random.default_rng(0)
        phase = np.cumsum(rng.normal(0.7, 0.1, frames))[:, None, None] * lat[:, None] / 40
        values = (
            280 + 5 * np.sin(np.radians(2 * lon) - phase) + rng.normal(0, 0.5, (frames, rows, cols))
        )
        return xr.Dataset(
            {"t2m": (("time", "lat", "lon"), values.astype(np.float32), {"units": "K"})},
            {"time": pd.date_range(start, periods=frames, freq=freq), "lat": lat, "lon": lon},
        )

    return make


@pytest.fixture(scope="session")
def settings():
    """`fit`'s arguments for a tiny model."""
    model = stacjax.ModelConfig(width=12, fourier_layers=1, solver="euler")
    training = stacjax.TrainingConfig(batch=6, learning_rate=0.02)
    return {
        "history": 3,
        "horizon": 4,
        "steps": 80,
        "config": stacjax.Config(model, training=training),
    }


@pytest.fixture(scope="session")
def trained(waves, settings, tmp_path_factory):
    """A model trained on `waves()`, and its run folder."""
    out = tmp_path_factory.mktemp("trained") / "run"
    return stacjax.fit(waves(), out=out, **settings), out


@pytest.fixture(scope="session")
def plain_convolution():
    def convolve(x, kernel, wrap, repeat_edges):
        rows, cols, reach = *x.shape[:2], len(kernel) // 2
        out = np.zeros((rows, cols, kernel.shape[-1]))
        for row, col, i, j in np.ndindex(rows, cols, *kernel.shape[:2]):
            r, c = row + i - reach, (col + j - reach) % cols if wrap else col + j - reach
            if repeat_edges or (0 <= r < rows and 0 <= c < cols):
                out[row, col] += x[np.clip(r, 0, rows - 1), np.clip(c, 0, cols - 1)] @ kernel[i, j]
        return out

    return convolve


@pytest.fixture
def accelerator(monkeypatch):
    """Call it, and functions traced from then on take an accelerator's path."""

    def pretend():
        monkeypatch.setenv("STACJAX_AS_ACCELERATOR", "1")
        jax.clear_caches()
        Devices.for_batch.cache_clear()

    yield pretend
    jax.clear_caches()
    Devices.for_batch.cache_clear()


@pytest.fixture(params=["cpu", "accelerator"])
def each_path(request):
    """Runs a test in the CPU's forms and in an accelerator's."""
    if request.param == "accelerator":
        request.getfixturevalue("accelerator")()
