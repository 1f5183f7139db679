"""For a script that runs on every host of a cluster."""

from stacjax.parallel import hosts


def leads() -> bool:
    """Whether this is the primary process: the one that should write files."""
    return hosts.is_primary()
