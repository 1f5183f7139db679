"""The loop of an autoregressive network: as a scan, or written out where that is faster."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float, PyTree

from stacjax.layers.autodiff import checkpointed
from stacjax.layers.forms import chosen_forms
from stacjax.layers.hints import stored, zero_unless
from stacjax.layers.pooling import pool_gradients


class Autoregression(NamedTuple):
    """This loop, from `cell.empty_memory` and the first x of the history:

        memory = cell.propagate(memory, cell.encode(x, context[step]))
        output, x = emit(number, cell.decode(memory.state), each[step])

    `number` counts the outputs, from 0 at the step that reads the last of the history. Earlier
    steps only fill the memory: there `emit` gets zeros, and must pass on the history's next x.
    """

    emit: Callable[[Array, Array, PyTree], tuple[Array, Array]]
    history: Float[Array, "given batch ..."]
    context: Float[Array, "steps batch ..."]
    each: PyTree

    def run(self, cell: PyTree, unroll: int | None, remat: bool, reverse_only: bool) -> Array:
        """The outputs. `reverse_only` promises no forward mode, and no loop within the cell."""
        steps, longest = len(self.context), chosen_forms().written_out_steps
        unroll = unroll or (steps if steps <= longest else 1)
        if unroll < steps or remat or not longest:
            return self._scanned(cell, unroll, remat)
        return pool_gradients(self._written_out, cell) if reverse_only else self._written_out(cell)

    def _scanned(self, cell: PyTree, unroll: int, remat: bool) -> Array:
        first, warm_up = self.history[0], len(self.history) - 1

        def step(carry: tuple, inputs: tuple) -> tuple[tuple, Array]:
            (x, memory), (number, each, context) = carry, inputs
            memory = cell.propagate(memory, cell.encode(x, context))
            decode = partial(zero_unless, number >= 0, cell.decode) if warm_up else cell.decode
            output, x = self.emit(number, decode(memory.state), each)
            return (x, memory), output

        start = first, cell.empty_memory(first, growing=False)
        inputs = jnp.arange(len(self.context)) - warm_up, self.each, self.context
        _, outputs = jax.lax.scan(checkpointed(step, remat), start, inputs, unroll=unroll)
        return outputs[warm_up:]

    def _written_out(self, cell: PyTree) -> Array:
        """Equals `_scanned`, but stacks nothing for its gradient. The history is one batch."""
        emit, history, context, each = self
        given = len(history)
        together = (rearrange(x, "n b ... -> (n b) ...") for x in (history, context[:given]))
        memory = cell.empty_memory(history[0], growing=True)
        for features in jnp.split(cell.encode(*together), given):
            memory = cell.propagate(memory, features)
        outputs = []
        for number, step in enumerate(range(given - 1, len(context))):
            own = jax.tree.map(lambda array, step=step: array[step], each)
            output, x = emit(jnp.array(number), stored(cell.decode(memory.state)), own)
            outputs.append(output)
            if step + 1 < len(context):
                memory = cell.propagate(memory, cell.encode(x, context[step + 1]))
        return jnp.stack(outputs)
