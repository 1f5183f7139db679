"""The memory that this process may use, in bytes.

A Slurm job or a container is killed at the limit of its control group, however much the machine
has. The limit may be set on any group above the process's own, and a node's tasks share it.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import jax
import psutil

from stacjax.parallel import hosts

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# The files of the limit and the usage, and the prefix of the statistics that include subgroups.
_V1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_V2 = ("memory.max", "memory.current", "")


def device_memory() -> int:
    """What one device can hold. CPU devices all share the host's."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit") or memory_limit()


def memory_limit() -> int:
    """This process's share of all that the machine has and the job allows."""
    limits = [limit for limit, _ in _limited_groups()]
    return min([psutil.virtual_memory().total, *limits]) // hosts.on_this_node()


def memory_available() -> int:
    """This process's share of what can still be taken."""
    spare = [max(0, limit - used) for limit, used in _limited_groups()]
    return min([psutil.virtual_memory().available, *spare]) // hosts.on_this_node()


def _limited_groups() -> Iterator[tuple[int, int]]:
    """The limit and the usage of each group that holds this process and has a limit."""
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, files = (_GROUPS / "memory", _V1) if controllers else (_GROUPS, _V2)
        # A container sees its own group at the top, and may lack the folders of this name.
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            if (limit := _read(top / group / files[0])).isdecimal():
                yield int(limit), _used(top / group, *files[1:])


def _used(group: Path, usage: str, prefix: str) -> int:
    """Cached files are charged to the group, but give way when memory is needed."""
    statistics = dict(line.split() for line in _read(group / "memory.stat").splitlines())
    cached = sum(int(statistics.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
    return max(0, int(_read(group / usage) or 0) - cached)


def _read(file: Path) -> str:
    with suppress(OSError):
        return file.read_text().strip()
    return ""
