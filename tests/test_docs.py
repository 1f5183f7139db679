"""The examples in the README and the docs run as written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import stacjax
from stacjax.cli import main

pytestmark = pytest.mark.accuracy

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    found = {p.name: re.findall(rf"```{language}\n(.*?)```", p.read_text(), re.S) for p in PAGES}
    return {page: "".join(blocks) for page, blocks in found.items() if blocks}


PYTHON = examples("python")
COMMANDS = {page: re.findall(r"^stacjax (.*)", text, re.M) for page, text in examples("sh").items()}


@pytest.mark.parametrize("page", PYTHON)
def test_python(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(PYTHON[page], names := {})
    assert "stacjax" in names


@pytest.mark.parametrize("page", [page for page, lines in COMMANDS.items() if lines])
def test_commands(page, waves, tmp_path, monkeypatch):
    """On small generated files of the names that the docs use, and with a few steps."""
    monkeypatch.chdir(tmp_path)
    for name in ("era5_t2m.nc", "latest.nc"):
        waves(400, freq="6h").to_netcdf(name)
    np.save("runs.npy", waves()["t2m"].values.reshape(3, 30, 7, 12))
    stacjax.simulate_pendulum().to_csv("sales.csv")
    for line in COMMANDS[page]:
        words = shlex.split(line, comments=True)
        main(words + ["--steps", "5"] * (words[0] in ("train", "series")))
        assert Path(words[words.index("--out") + 1]).exists()


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
                assert heading in anchors, f"{page.name}: {target}#{heading}"
