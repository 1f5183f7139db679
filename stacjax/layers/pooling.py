"""Weight gradients taken once for a whole rollout, in place of once for each use of a layer.

A use of a small layer costs an accelerator three or four launches for its weights' gradient, and
next to no arithmetic. Here the backward pass only sets each use's input and output gradient aside.
At its end they are joined along the batch, and layers of one shape share a single batched product.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from stacjax.layers.convolution import Convolution
from stacjax.layers.dense import Affine, NormedPair
from stacjax.layers.hints import stored

Result = TypeVar("Result")
Layer = Affine | NormedPair | Convolution
"""Linear in its weights, and treats each place on its input's first axis alone."""

# Joining copies a use's arrays. Past this size, that takes longer than the launches it saves.
_MOST_BYTES = 2**22


def pool_gradients(function: Callable[[PyTree], Result], blocks: PyTree) -> Result:
    """`function(blocks)`, with the same gradient in fewer kernels, in reverse mode only.

    `function` must call the `Layer`s in `blocks` directly, and not within a loop or `jax.jit`.
    """
    leaves, structure = jax.tree.flatten(blocks, lambda node: isinstance(node, Layer))
    layers = {n: leaf for n, leaf in enumerate(leaves) if isinstance(leaf, Layer)}

    def run(call: Callable[[int, Array], PyTree]) -> Result:
        standing_in = [partial(call, n) if n in layers else x for n, x in enumerate(leaves)]
        return function(jax.tree.unflatten(structure, standing_in))

    uses: dict[int, list] = defaultdict(list)

    def note(n: int, x: Array) -> PyTree:
        y = layers[n](x)
        uses[n].append(jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), (x, y)))
        return y

    jax.eval_shape(lambda: run(note))
    small = {n: each for n, each in uses.items() if _bytes(each) <= _MOST_BYTES * len(each)}
    slots = {n: iter(each) for n, each in _slots({n: layers[n] for n in small}, small).items()}
    return run(lambda n, x: _use(layers[n], x, next(slots[n])) if n in slots else layers[n](x))


def _bytes(shapes: PyTree) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


@jax.custom_vjp
def _use(layer: Layer, x: Array, slot: PyTree) -> PyTree:
    """`layer(x)`. The "gradient" of `slot` carries this use's arrays back to `_slots`."""
    return layer(x)


def _use_forward(layer: Layer, x: Array, _: PyTree) -> tuple[PyTree, tuple]:
    y, pull_back = jax.vjp(lambda x: layer(x), x)
    return y, (x, pull_back)


def _use_backward(residuals: tuple, change: PyTree) -> tuple:
    x, pull_back = residuals
    return None, *pull_back(change), (x, change)


_use.defvjp(_use_forward, _use_backward)


def _slots(layers: dict[int, Layer], uses: dict[int, list]) -> dict[int, list]:
    """Zeros shaped like each use's input and output, which are never read."""

    @jax.custom_vjp
    def make(layers: dict[int, Layer]) -> dict[int, list]:
        return jax.tree.map(jnp.zeros_like, uses)

    make.defvjp(lambda layers: (make(layers), layers), lambda *both: (_gradients(*both),))
    return make(layers)


def _gradients(layers: dict[int, Layer], uses: dict[int, list]) -> dict[int, Layer]:
    """Each layer's gradient, from the input and the output's gradient in each of its uses."""
    alike = defaultdict(list)
    for n, layer in layers.items():
        leaves, structure = jax.tree.flatten((layer, uses[n]))
        alike[structure, *(leaf.shape for leaf in leaves)].append(n)

    def gradient(layer: Layer, x: Array, change: PyTree) -> Layer:
        return jax.vjp(lambda layer: layer(x), layer)[1](change)[0]

    gradients = {}
    for group in alike.values():
        stacked = jax.tree.map(lambda *each: jnp.stack(each), *(layers[n] for n in group))
        joined = jax.tree.map(partial(_join, len(group)), *(use for n in group for use in uses[n]))
        # XLA would otherwise split the sums by layer again.
        together = stored(jax.vmap(gradient)(stacked, *stored(joined)))
        for place, n in enumerate(group):
            gradients[n] = jax.tree.map(lambda leaf, place=place: leaf[place], together)
    return gradients


def _join(layers: int, *uses: Array) -> Array:
    return jnp.concatenate(uses).reshape(layers, -1, *uses[0].shape[1:])
