"""Drawing rounded bars, with smooth edges. A picture spans -1 to 1, and y points up."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from stacjax.datasets.simulated.recording import centres


def draw(
    bars: Float[Array, "bars 2 2"],
    radii: Float[ArrayLike, " bars"],
    colours: Float[ArrayLike, "bars channels"],
    background: Float[ArrayLike, " channels"],
    side: int,
) -> Float[Array, "side side channels"]:
    """Each bar has two ends, which coincide for a disc. Later ones lie on top."""
    positions = centres(side, 2) - 1
    pixels = np.stack(np.meshgrid(positions, -positions), -1).reshape(-1, 2)
    picture = jnp.tile(jnp.asarray(background, jnp.float32), (len(pixels), 1))
    for (start, end), radius, colour in zip(bars, *map(jnp.asarray, (radii, colours)), strict=True):
        offsets, along = pixels - start[None], (end - start)[None]
        nearest = jnp.clip(jnp.sum(offsets * along, 1) / (jnp.sum(along**2) + 1e-12), 0, 1)
        distance = jnp.linalg.norm(offsets - nearest[:, None] * along, axis=1)
        covered = jnp.clip((radius - distance) * side / 2 + 0.5, 0, 1)
        picture += covered[:, None] * (colour[None] - picture)
    return picture.reshape(side, side, -1)
