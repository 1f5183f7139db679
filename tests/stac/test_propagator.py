import jax
import jax.numpy as jnp
import numpy as np

from stacjax import CachePropagator, empty_memory


def test_cache_is_first_in_first_out_and_its_oldest_slot_is_read():
    module, memory = CachePropagator(), empty_memory(2, (1, 1, 1, 4), jnp.float32)
    maps = jax.random.normal(jax.random.key(0), (4, 1, 1, 1, 4))
    variables = jax.jit(module.init)(jax.random.key(1), memory, maps[0])
    step, filled = jax.jit(module.apply), []
    for features in maps[:3]:
        memory = step(variables, memory, features)
        filled.append(memory.filled.tolist())
    assert filled == [[True, False], [True, True], [True, True]]
    np.testing.assert_array_equal(memory.cache, maps[np.array([2, 1])])
    forgetful = memory._replace(cache=memory.cache.at[1].set(0))
    states = [step(variables, m, maps[3]).state for m in (memory, forgetful)]
    assert np.abs(states[0] - states[1]).max() > 1e-3


def test_the_state_stays_in_float32_beside_bfloat16_features():
    module, memory = CachePropagator(), empty_memory(2, (1, 1, 1, 64), jnp.bfloat16)
    features = jnp.linspace(-1, 1, 64, dtype=jnp.bfloat16).reshape(1, 1, 1, -1)
    after, _ = jax.jit(module.init_with_output)(jax.random.key(0), memory, features)
    assert (after.state.dtype, after.cache.dtype) == (jnp.float32, jnp.bfloat16)
    assert (after.state != after.state.astype(jnp.bfloat16)).any()
