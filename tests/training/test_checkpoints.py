import numpy as np
import pytest
from jax._src import distributed

from stacjax import InputError
from stacjax.training.checkpoints import Checkpoints


def tree(step):
    return {"weights": np.random.default_rng(step).normal(size=5000).astype("f"), "step": step}


@pytest.fixture
def checkpoints(tmp_path):
    saved = Checkpoints(tmp_path)
    for step in (5, 10, 15):
        saved.save(step, {"all": tree(step)})
    return saved


def flip_a_byte(folder):
    file = max(
        filter(lambda path: path.is_file(), folder.rglob("*")), key=lambda p: p.stat().st_size
    )
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def empty_the_files(folder):
    for file in folder.rglob("manifest.ocdbt"):
        file.write_bytes(b"")


@pytest.mark.parametrize("damage", [flip_a_byte, empty_the_files])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(checkpoints, damage, tmp_path, capsys):
    assert checkpoints.steps() == [15, 10]
    damage(tmp_path / "15")
    step, trees = checkpoints.load({"all": None})
    assert "step 15 is damaged" in capsys.readouterr().out
    np.testing.assert_array_equal(trees["all"]["weights"], tree(10)["weights"])

    checkpoints.set_aside_after(step)
    checkpoints.save(15, {"all": tree(15)})
    assert checkpoints.load({"all": None})[0] == 15
    assert {path.name for path in tmp_path.iterdir()} == {"10", "15", "15.damaged"}

    damage(tmp_path / "15"), damage(tmp_path / "10")
    with pytest.raises(InputError, match=r"No checkpoint in .* can be read"):
        checkpoints.load({"all": None})


def test_an_unreadable_checkpoint_names_the_cause_and_is_to_be_kept(checkpoints):
    with pytest.raises(InputError, match=r"FileNotFoundError: .*another --out") as raised:
        checkpoints.load({"absent": None})
    assert "remove" not in str(raised.value)


def test_the_number_at_the_coordinator_need_not_be_the_process_index(tmp_path, monkeypatch):
    monkeypatch.setattr(distributed.global_state, "process_id", 1)
    Checkpoints(tmp_path).save(5, {"all": tree(5)})
    step, trees = Checkpoints(tmp_path).load({"all": tree(0)})
    assert (step, trees["all"]["step"]) == (5, 5)
    np.testing.assert_array_equal(trees["all"]["weights"], tree(5)["weights"])


def test_a_save_clears_what_a_killed_one_left(checkpoints, tmp_path):
    for step in (18, 20):
        (tmp_path / f"{step}.orbax-checkpoint-tmp/all.orbax-checkpoint-tmp").mkdir(parents=True)
    checkpoints.save(20, {"all": tree(20)})
    assert {path.name for path in tmp_path.iterdir()} == {"15", "20"}


def test_saving_and_loading_log_no_warning(checkpoints, caplog):
    checkpoints.save(20, {"all": tree(20)})
    assert checkpoints.load({"all": None})[0] == 20
    assert not caplog.records
