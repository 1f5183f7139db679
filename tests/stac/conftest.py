from tests.layers.conftest import unoptimised  # noqa: F401
