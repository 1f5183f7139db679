"""The pass over the files: shared among hosts, and with few blocks in memory."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stacjax.data.read.alignment import AlignedVariable
from stacjax.data.read.reading import read_record
from stacjax.parallel import hosts

HOSTS = 3


@pytest.fixture
def on_each_host(monkeypatch):
    """Runs a function in threads that stand in for hosts."""
    own, barrier, sent = threading.local(), threading.Barrier(HOSTS, timeout=30), {}

    def gather(value):
        sent[own.index] = value
        barrier.wait()
        values = [sent[index] for index in range(HOSTS)]
        barrier.wait()
        return values

    def run(function):
        def as_host(index):
            own.index = index
            return function()

        monkeypatch.setattr(hosts, "count", lambda: HOSTS)
        monkeypatch.setattr(hosts, "index", lambda: own.index)
        monkeypatch.setattr(hosts, "gather", gather)
        monkeypatch.setattr(hosts, "broadcast", lambda value, source: gather(value)[source])
        with ThreadPoolExecutor(HOSTS) as pool:
            return list(pool.map(as_host, range(HOSTS)))

    return run


def spy_on_reads(monkeypatch, spy):
    read = AlignedVariable.read

    def spied(self, *cuts):
        spy(block := read(self, *cuts))
        return block

    monkeypatch.setattr(AlignedVariable, "read", spied)


@pytest.mark.parametrize(("members", "days"), [(1, 10), (1, 2), (4, 10)])
def test_hosts_read_each_value_once_and_all_get_every_frame(
    waves, on_each_host, monkeypatch, members, days
):
    data = waves(4 * days, freq="6h").expand_dims(number=members).copy(deep=True)
    data["t2m"] += data["number"].astype("f")
    data["t2m"][0, -2:] = np.nan  # Half a day is too little, whichever host reads it.
    alone, sizes = read_record(data, every="1D"), []
    spy_on_reads(monkeypatch, lambda block: sizes.append(block.size))
    for record in on_each_host(lambda: read_record(data, every="1D", share=True)):
        np.testing.assert_array_equal(record.values, alone.values)
    assert not alone.usable[0, -1]
    assert sum(sizes) == data["t2m"].size
    assert len(sizes) == min(HOSTS, days)


def test_blocks_of_earlier_files_are_freed(waves, monkeypatch):
    data, blocks, alive = waves(60), [], []

    def count_alive(block):
        blocks.append(weakref.ref(block.base))
        alive.append(sum(reference() is not None for reference in blocks))

    spy_on_reads(monkeypatch, count_alive)
    read_record([data.isel(time=slice(day, day + 5)) for day in range(0, 60, 5)])
    assert len(alive) == 12
    assert 1 <= max(alive) <= 2
