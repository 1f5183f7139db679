import threading

import jax.numpy as jnp
import pytest

from stacjax.layers.backend import on_accelerator
from stacjax.parallel.batching import Batches, pipelined

on_a_cpu = pytest.mark.skipif(on_accelerator(), reason="accelerators all take part in each batch")


@on_a_cpu
@pytest.mark.parametrize(
    ("count", "most", "values", "shape"),
    [(1, 8, 9, (1, 1, 1)), (19, 2, 9, (3, 4, 2)), (33, 8, 9, (2, 4, 5)), (9, 1, 2**24, (5, 2, 1))],
)
def test_batches_have_one_shape_and_little_padding(count, most, values, shape):
    assert Batches.of(count, most, values).numbers.shape == shape


@on_a_cpu
def test_a_cpu_takes_a_few_small_windows_one_at_a_time():
    assert Batches.singly_if_few(16, 4, 9).numbers.shape == (16, 1, 1)
    assert Batches.singly_if_few(16, 4, 2**20).numbers.shape == (1, 4, 4)
    assert Batches.singly_if_few(1600, 4, 9).numbers.shape == (100, 4, 4)


def test_the_next_batch_runs_and_only_a_few_more_are_read_while_the_caller_has_a_result():
    readers, started = {}, []

    def read(number):
        readers[number] = threading.current_thread()
        return number

    def run(number):
        started.append(number)
        return jnp.array(number)

    for number, result in enumerate(pipelined(read, run, range(9))):
        assert (result, started[-1]) == (number, min(number + 1, 8))
        assert max(readers) <= number + 3
    assert started == list(range(9))
    assert threading.current_thread() not in readers.values()


def test_a_failure_to_read_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(pipelined(lambda number: 1 / number, jnp.array, [2, 1, 0, 1]))
