import os
import sys
from types import SimpleNamespace

import pytest

from stacjax.parallel import runtime

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's cache folder")

SCRIPT = """
import jax
from stacjax.parallel.runtime import prepare_jax
{before}
prepare_jax()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
print(jax.device_count(), jax.jit(lambda x: 2 * x)(21))
"""


@pytest.fixture
def devices(python, tmp_path):
    """The device count in a new process whose user's cache is in `tmp_path`."""

    def count(before="", **variables):
        usual = {"XDG_CACHE_HOME": tmp_path, "JAX_COMPILATION_CACHE_DIR": None, "XLA_FLAGS": None}
        result = python("-c", SCRIPT.format(before=before), **usual | variables)
        count, answer = result.stdout.split()
        assert (answer, result.stderr) == ("42", "")
        return int(count)

    return count


def test_each_core_is_a_device_and_programs_are_kept_privately(devices, tmp_path):
    for _ in ("compiled", "loaded"):
        assert devices() == min(len(os.sched_getaffinity(0)), 16)
    folder = tmp_path / "stacjax/compiled"
    assert list(folder.glob("jit_*"))
    assert folder.stat().st_mode & 0o077 == 0


def test_the_users_settings_stand(devices, tmp_path):
    flags, own = "--xla_force_host_platform_device_count=3", tmp_path / "own"
    assert devices(XLA_FLAGS=flags, JAX_COMPILATION_CACHE_DIR=own) == 3
    assert list(tmp_path.iterdir()) == [own]


def test_it_is_harmless_once_jax_has_started_or_with_nowhere_to_cache(devices, tmp_path):
    (tmp_path / "stacjax").write_text("in the way")
    assert devices(before="jax.devices()") == 1


JOINING = """
import jax, socket, stacjax
with socket.create_server(("127.0.0.1", 0)) as free:
    address = f"127.0.0.1:{free.getsockname()[1]}"
stacjax.join_cluster(stacjax.Cluster(address=address, processes=1, process=0))
jax.jit(lambda x: 2 * x)(21)
"""


def test_in_a_cluster_xla_compiles_without_sharing_out_its_tuning(python, tmp_path):
    """XLA dumps the options that differ from its defaults, a GPU's among them."""
    flags = f"--xla_dump_to={tmp_path}"
    result = python("-c", JOINING, XLA_FLAGS=flags, JAX_ENABLE_COMPILATION_CACHE="false")
    assert result.returncode == 0, result.stderr
    (options,) = tmp_path.glob("*lambda*.debug_options")
    assert "xla_gpu_shard_autotuning: false" in options.read_text()


@pytest.mark.parametrize(
    ("flags", "folder", "cached"),
    [
        ("--xla_gpu_shard_autotuning=false", None, True),
        ("--xla_gpu_shard_autotuning=true", None, False),
        ("--xla_gpu_shard_autotuning=true", "own", True),
        ("flags.txt", None, False),
    ],
)
def test_tuning_that_the_user_shares_turns_the_default_cache_off(
    flags, folder, cached, monkeypatch
):
    values = {"jax_compilation_cache_dir": folder, "jax_enable_compilation_cache": True}
    config = SimpleNamespace(values=values, update=values.__setitem__)
    monkeypatch.setattr(runtime, "jax", SimpleNamespace(config=config))
    monkeypatch.setenv("XLA_FLAGS", flags)
    runtime.compile_independently()
    assert (os.environ["XLA_FLAGS"], values["jax_enable_compilation_cache"]) == (flags, cached)
