"""fsspec's in-memory store stands in for a bucket."""

from pathlib import Path

import fsspec
import jax
import numpy as np
import pytest

import stacjax
from stacjax import InputError
from stacjax.cli import main
from stacjax.runs.folder import RunFolder

URL = "memory://bucket/run"


@pytest.fixture(autouse=True)
def store(monkeypatch):
    monkeypatch.setattr("stacjax.runs.mirror.BEAT_SECONDS", 0.05)
    memory = fsspec.filesystem("memory")
    yield memory
    memory.store.clear()


@pytest.mark.slow
def test_a_run_in_a_bucket_resumes_and_loads(trained, waves, settings, store, monkeypatch, capsys):
    def interrupt(_, step, status):
        if step > 40:
            raise KeyboardInterrupt

    store.pipe_file(URL + "/config.json", (trained[1] / "config.json").read_bytes())
    store.pipe_file(URL + "/checkpoints/0/half", b"of an upload that was cut short")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("stacjax.training.progress.ProgressBar.update", interrupt)
        stacjax.fit(waves(), out=URL, **settings)
    assert stacjax.load(URL).manifest.finished_at is None
    stacjax.fit(waves(), out=URL, **settings)
    main(["evaluate", URL])
    printed = capsys.readouterr().out
    assert "unfinished, at step 40 of 80" in printed
    assert "Resuming from step 40" in printed
    assert stacjax.load(URL).manifest.finished_at == 80
    assert f"saved in {URL}/scores.csv" in printed
    names = {name.split("/")[3] for name in store.find(URL)}
    assert names == {path.name for path in trained[1].iterdir()}
    assert {name.split("/")[4] for name in store.find(URL + "/checkpoints")} == {"40", "80"}
    jax.tree.map(np.testing.assert_array_equal, stacjax.load(URL).params, trained[0].params)


@pytest.mark.parametrize("remote", [True, False])
def test_a_folder_in_use_is_refused(remote, waves, store, tmp_path):
    place = URL if remote else tmp_path / "new/run"
    with RunFolder.claimed(place), pytest.raises(InputError, match="Another run is using"):
        stacjax.fit(waves(), out=place)
    assert not store.store
    assert not any(tmp_path.iterdir())


def test_a_url_that_a_path_has_mangled_is_refused(waves, tmp_path, monkeypatch):
    saved = Path(__file__).parent / "saved_runs"
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="looks like a URL"):
        stacjax.fit(waves(), out=Path(URL))
    with pytest.raises(InputError, match="looks like a URL"):
        stacjax.load(saved / "format_2").hindcast(saved / "waves.nc", URL + ".nc", fitted=True)
    assert not any(tmp_path.iterdir())


def test_a_dead_runs_lease_lapses_and_other_files_are_left_alone(store):
    store.pipe_file(URL + "/.lock", b"left by a run that was killed")
    with RunFolder.claimed(URL):
        assert b"killed" not in store.cat_file(URL + "/.lock")
    store.pipe_file(URL + "/report.html", b"mine")
    with pytest.raises(InputError, match="not a run folder"), RunFolder.claimed(URL):
        pass
    assert store.cat(store.find(URL)) == {"/bucket/run/report.html": b"mine"}
