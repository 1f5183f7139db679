"""Fields as tokens: cut into square patches, with each segment's frames folded into channels.

A patch's cells are ordered as three nested transposed convolutions emit them, so a rollout stays
in this layout from its first step to its last and is rearranged once.
"""

import math

import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float

from stacjax.layers.hints import cropped, padded, permute, stored

_FIELD = "b (n t) v (r i1 i2 i3) (c j1 j2 j3)"
_PATCHES = "n b r c (i1 j1 i2 j2 i3 j3 t v)"
_MOST_TOKENS = 320


def strides(patch: int) -> tuple[int, int, int]:
    """Three strides whose product is the patch: 2, 2 and the rest, as far as it divides."""
    first = math.gcd(patch, 2)
    second = math.gcd(patch // first, 2)
    return first, second, patch // (first * second)


def choose_patch(rows: int, cols: int, wrap: bool) -> int:
    """The finest patch up to 16 that keeps attention cheap. It divides a width that wraps."""
    fitting = (p for p in (2, 4, 8) if math.ceil(rows / p) * math.ceil(cols / p) <= _MOST_TOKENS)
    ideal = next(fitting, 16)
    divisors = [p for p in range(ideal // 2 + 1, 2 * ideal) if cols % p == 0]
    if wrap and divisors:
        return min(divisors, key=lambda p: abs(math.log(p / ideal)))
    return ideal


def as_images(
    frames: Float[Array, "batch time rows cols channels"],
) -> Float[Array, "batch time channels rows cols"]:
    """Each channel as a plane of its own, the layout in which stencils and blurs are fast."""
    return permute(frames, "b t r c v -> b t v r c")


def as_frames(
    images: Float[Array, "batch time channels rows cols"],
) -> Float[Array, "batch time rows cols channels"]:
    """Undo `as_images`."""
    return permute(images, "b t v r c -> b t r c v")


def grid_mask(rows: int, cols: int, patch: int, series: int) -> Float[Array, "1 _ _ values"]:
    """1 at the values of a segment's patches that lie on the grid, and 0 in its padding."""
    return to_patches(jnp.ones((1, 1, series, rows, cols)), patch, 1)[0]


def to_patches(
    images: Float[Array, "batch time channels rows cols"],
    patch: int,
    segment: int,
    fill: float = 0.0,
) -> Float[Array, "segments batch token_rows token_cols values"]:
    """Cut frames into segments of patches, padding the far end of time and space with `fill`."""
    units = zip(images.shape, (1, segment, 1, patch, patch), strict=True)
    images = padded(images, [length + -length % unit for length, unit in units], fill=fill)
    return permute(images, f"{_FIELD} -> {_PATCHES}", t=segment, **_axes(patch))


def from_patches(
    patches: Float[Array, "segments batch token_rows token_cols values"],
    patch: int,
    segment: int,
    shape: tuple[int, ...],
) -> Float[Array, "batch time channels rows cols"]:
    """Undo `to_patches`, cropping to `shape` = (time, rows, cols)."""
    images = permute(patches, f"{_PATCHES} -> {_FIELD}", t=segment, **_axes(patch))
    return cropped(images, (len(images), shape[0], images.shape[2], *shape[1:]))


def as_one_batch(patches: Float[Array, "segments batch rows cols values"]) -> Array:
    """Every segment of every example along one axis, for a network that reads each alone."""
    return stored(rearrange(patches, "n b r c v -> (n b) r c v"))


def _axes(patch: int) -> dict[str, int]:
    return {f"{axis}{n}": size for axis in "ij" for n, size in enumerate(strides(patch), 1)}
