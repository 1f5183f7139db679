from types import SimpleNamespace

import jax
import jax.numpy as jnp
import pytest

from stacjax.parallel.devices import compute_dtype


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ({"compute_capability": "7.5"}, jnp.float32),
        ({"compute_capability": "8.0"}, jnp.bfloat16),
        ({"compute_capability": "10.0"}, jnp.bfloat16),
        ({"device_kind": "TPU v4"}, jnp.bfloat16),
    ],
)
def test_auto_takes_bfloat16_only_where_the_device_has_it(
    accelerator, monkeypatch, device, expected
):
    accelerator()
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(**device)])
    assert compute_dtype("auto") == expected
    assert (compute_dtype("float32"), compute_dtype("bfloat16")) == (jnp.float32, jnp.bfloat16)
