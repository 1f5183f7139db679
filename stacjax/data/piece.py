"""Only for tests/parallel/test_cluster.py. Delete it once that imports `AlignedVariable`."""

from stacjax.data.read.alignment import AlignedVariable as Alignment  # noqa: F401
