"""A cluster's settings. Imports nothing heavy, so that `--help` stays quick."""

from dataclasses import dataclass

from stacjax.errors import InputError, require_at_least


@dataclass(frozen=True)
class Cluster:
    """The processes that train together. By default there is one, and no network is touched."""

    auto: bool = False
    """Detect the cluster: Slurm's srun, Cloud TPU or Open MPI 4. This may ask a metadata server."""
    address: str | None = None
    """HOST:PORT at which process 0 is to listen, for a cluster given by hand."""
    processes: int | None = None
    """How many processes there are."""
    process: int | None = None
    """This one's number, from 0."""
    start_seconds: int = 300
    """How long to wait for all the processes to start."""
    silence_seconds: int = 60
    """How long a process may give no sign of life before the others end."""

    def __post_init__(self) -> None:
        require_at_least(0, process=self.process)
        require_at_least(
            1,
            processes=self.processes,
            start_seconds=self.start_seconds,
            silence_seconds=self.silence_seconds,
        )
        given = [part is not None for part in (self.address, self.processes, self.process)]
        if any(given) and not (all(given) or self.auto):
            raise InputError(
                "Give all of --cluster.address, --cluster.processes and --cluster.process, or "
                "--cluster.auto."
            )
        if self.address is not None:
            host, _, port = self.address.rpartition(":")
            if not (host and port.isdecimal() and 0 < int(port) < 2**16):
                raise InputError(f"The address must be HOST:PORT, not {self.address}.")
        if self.processes and (self.process or 0) >= self.processes:
            raise InputError(
                f"There is no process {self.process} among {self.processes}: they count from 0."
            )
