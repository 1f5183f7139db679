import os
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's cache folder")

SCRIPT = """
import jax
from stacjax.runtime import prepare_jax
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
