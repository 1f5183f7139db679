"""The examples in the README and the docs run as written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import stacjax
from stacjax.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    found = {p.name: re.findall(rf"```{language}\n(.*?)```", p.read_text(), re.S) for p in PAGES}
    return {page: "".join(blocks) for page, blocks in found.items() if blocks}


BRIEFLY = {
    "train": "--steps 5 --model.width 8 --model.fourier-layers 1 --model.solver euler",
    "series": "--steps 5",
}
PYTHON = examples("python")
COMMANDS = {page: re.findall(r"^stacjax (.*)", text, re.M) for page, text in examples("sh").items()}


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted({*PYTHON, *filter(COMMANDS.get, COMMANDS)}))
def test_a_pages_commands_and_then_its_python_run(page, waves, tmp_path, monkeypatch):
    """The commands get small generated files of the names that the docs use, and a tiny model."""
    monkeypatch.chdir(tmp_path)
    data = waves(400, freq="6h")
    for name in ("era5_t2m.nc", "latest.nc"):
        data.to_netcdf(name)
    data.rename(t2m="air").to_netcdf("air_temperature.nc")
    np.save("runs.npy", waves()["t2m"].values.reshape(3, 30, 7, 12))
    stacjax.simulate_pendulum().to_csv("sales.csv")
    for line in COMMANDS.get(page, []):
        words = shlex.split(line, comments=True)
        main(words + BRIEFLY.get(words[0], "").split())
        assert Path(words[words.index("--out") + 1]).exists()
    if page in PYTHON:
        exec(PYTHON[page], names := {})
        assert "stacjax" in names


def test_the_references_have_every_public_name():
    text = (ROOT / "docs/api.md").read_text() + (ROOT / "docs/settings.md").read_text()
    documented = set(re.findall(r"^::: stacjax\.(\S+)", text, re.M))
    assert set(stacjax.__all__) - documented == {"console"}  # It is under `terminal`.
    assert all(getattr(stacjax, name) for name in stacjax.__all__)


def test_the_architecture_page_names_only_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text())
    assert len(paths) > 20
    assert not [p for p in paths if not ((ROOT / p).exists() or (ROOT / "stacjax" / p).exists())]
