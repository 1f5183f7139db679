import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def unoptimised():
    """These programs run once on small arrays, so optimising them would only cost time."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
