import threading

import jax.numpy as jnp
import pytest

from stacjax.batching import Batches, pipelined


@pytest.mark.parametrize(
    ("count", "most", "values", "shape"),
    [(1, 8, 9, (1, 1, 1)), (19, 2, 9, (3, 4, 2)), (33, 8, 9, (2, 4, 5)), (9, 1, 2**24, (5, 2, 1))],
)
def test_batches_have_one_shape_and_little_padding(count, most, values, shape):
    if Batches.of(1, 1, 1).devices.local > 1:
        pytest.skip("accelerators all take part in every batch")
    assert Batches.of(count, most, values).numbers.shape == shape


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
