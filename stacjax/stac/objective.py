"""STAC's loss: MSE, SSIM and the adversarial term, with teacher forcing and Mixup."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from einops import einsum, rearrange, reduce
from jaxtyping import Array, Float, Int, Key, PRNGKeyArray, PyTree

from stacjax.layers.patches import to_patches
from stacjax.layers.ssim import ssim_sums
from stacjax.stac.config import LossConfig
from stacjax.stac.discriminator import Discriminator
from stacjax.stac.model import STAC

Frames = Float[Array, "batch _time rows cols _channels"]
PerExample = Float[Array, " batch"]
Weights = dict[str, PyTree]

TRUSTS = (1.0, 0.75, 0.5, 0.25)
"""The shares of the network's correction that validation chooses among."""


class Corpus(NamedTuple):
    """The arrays that stay on the device through training."""

    anomalies: Float[Array, "frames rows cols channels"]
    """NaN where missing."""
    clock: Float[Array, "frames terms"]
    static: Float[Array, "rows cols fields"]
    area: Float[Array, "rows cols"]
    emphasis: Float[Array, "leads outputs"]
    """The weight of each lead's squared error, for the leading channels, which are forecast."""
    climatology: Float[Array, "terms rows cols outputs"]
    """With `scale`, turns anomalies into whole fields on a range of 0 to 1, for SSIM."""
    scale: Float[Array, " outputs"]
    linear: dict[str, Float[Array, "..."]]
    """The parameters of the linear path, which are not trained."""


@dataclass(frozen=True)
class StacObjective:
    """Scores windows of a `Corpus`, each named by its first frame."""

    model: STAC
    config: LossConfig
    history: int

    def init(self, key: PRNGKeyArray, corpus: Corpus) -> Weights:
        """Fresh weights for the model, and for the discriminator if the loss has one."""
        model_key, critic_key = jax.random.split(key)
        known, _, clock = self._gather(corpus, jnp.zeros(1, int), self.model.horizon)
        params = self.model.init(model_key, known, clock=clock, static=corpus.static)["params"]
        weights = {"model": {name: p for name, p in params.items() if name != "linear"}}
        if self.config.adversarial:
            outputs = known[..., : corpus.scale.shape[0]]
            patches = to_patches(outputs, *self._layout(known))[0]
            weights["discriminator"] = self._critic.init(critic_key, patches)["params"]
        return weights

    def loss(
        self,
        weights: Weights,
        corpus: Corpus,
        examples: Int[Array, " batch"],
        keys: Key[Array, " batch"],
        progress: Float[Array, ""],
    ) -> tuple[PerExample, dict[str, PerExample]]:
        """The model's loss plus the discriminator's; each reaches only its own weights."""
        config, horizon = self.config, self.model.horizon
        _, segment = self._layout(corpus.anomalies[None])
        segments = math.ceil(horizon / segment)
        # The discriminator also judges frames that have no labels, up to a whole segment of them.
        leads = (horizon // segment + 1) * segment if config.adversarial else horizon
        known, truth, clock = self._gather(corpus, examples, leads)
        outputs = corpus.scale.shape[0]
        teaching = {}
        if config.teacher_forcing:
            fade = jnp.maximum(1 - progress / config.teacher_forcing, 0)
            teaching = {
                "truth": truth.at[..., outputs:].set(jnp.nan),
                "mixup": fade * jax.vmap(lambda key: jax.random.uniform(key, (segments,)))(keys),
            }
        rollout = self._forecast(weights, corpus, known, leads, clock, **teaching)
        forecast, truth = rollout[:, :horizon], truth[..., :outputs]

        terms = {"mse": _squared_error(forecast, truth, corpus)}
        if config.ssim:
            labelled = clock[:, self.history : self.history + horizon]
            terms["ssim"] = 1 - _similarity(forecast, truth, labelled, corpus)
        critic_loss = {}
        if config.adversarial:
            real = jnp.concatenate([known[..., :outputs], truth], axis=1)
            terms["adversarial"], critic_loss["discriminator"] = self._adversarial(
                weights["discriminator"], real, rollout
            )
        loss = jnp.stack([getattr(config, name) * term for name, term in terms.items()]).sum(0)
        return loss + sum(critic_loss.values()), {"loss": loss, **terms, **critic_loss}

    def errors(
        self, weights: Weights, corpus: Corpus, examples: Int[Array, " batch"]
    ) -> Float[Array, "batch options"]:
        """The MSE term of a free-running forecast, at each of `TRUSTS`."""
        known, truth, clock = self._gather(corpus, examples, self.model.horizon)

        def error(trust: Array) -> Array:
            trusting = corpus._replace(linear=corpus.linear | {"trust": trust})
            forecast = self._forecast(weights, trusting, known, self.model.horizon, clock)
            return _squared_error(forecast, truth[..., : forecast.shape[-1]], corpus)

        # Trust scales only the output, so the network still runs once.
        return jax.vmap(error, out_axes=1)(jnp.array(TRUSTS))

    @property
    def _critic(self) -> Discriminator:
        return Discriminator(wrap=self.model.wrap)

    def _layout(self, frames: Array) -> tuple[int, int]:
        return self.model.layout(self.history, *frames.shape[2:4])

    def _gather(self, corpus: Corpus, examples: Array, leads: int) -> tuple[Frames, Frames, Array]:
        """Each window's history and labels, and the clock for `leads` frames after the history."""

        def frames(array: Array, start: int, length: int) -> Array:
            cut = partial(jax.lax.dynamic_slice_in_dim, array, slice_size=length)
            return jax.vmap(cut)(examples + start)

        known = frames(corpus.anomalies, 0, self.history)
        truth = frames(corpus.anomalies, self.history, self.model.horizon)
        return known, truth, frames(corpus.clock, 0, self.history + leads)

    def _forecast(
        self,
        weights: Weights,
        corpus: Corpus,
        known: Frames,
        leads: int,
        clock: Array,
        **teaching: Any,  # noqa: ANN401
    ) -> Frames:
        variables = {"params": weights["model"] | {"linear": corpus.linear}}
        frames = self.model.apply(
            variables, known, leads, clock=clock, static=corpus.static, **teaching
        )
        return jnp.asarray(frames)[..., : corpus.scale.shape[0]]

    def _adversarial(self, critic: PyTree, real: Frames, fake: Frames) -> tuple[Array, Array]:
        """Least-squares GAN losses, the model's and the discriminator's, over whole segments."""
        patch, segment = self._layout(real)
        present = ~jnp.isnan(real).any(1, keepdims=True)
        # One real segment balances the two classes as well as several would.
        real, fake = (
            to_patches(jnp.where(present, frames, 0), patch, segment).astype(self.model.dtype)
            for frames in (real[:, -segment:], fake)
        )

        def distance(params: PyTree, segments: Array, target: float) -> Array:
            patches = rearrange(segments, "n b r c v -> (n b) r c v")
            scores = jnp.asarray(self._critic.apply({"params": params}, patches), jnp.float32)
            return reduce((scores - target) ** 2, "(n b) r c -> b", "mean", n=len(segments))

        fooling = distance(jax.lax.stop_gradient(critic), fake, 1.0)
        telling = distance(critic, real, 1.0) + distance(critic, jax.lax.stop_gradient(fake), 0.0)
        return fooling, telling / 2


def _squared_error(forecast: Frames, truth: Frames, corpus: Corpus) -> PerExample:
    weight = jnp.where(jnp.isnan(truth), 0, rearrange(corpus.area, "r c -> 1 1 r c 1"))
    squares = (
        weight
        * rearrange(corpus.emphasis, "t v -> 1 t 1 1 v")
        * (forecast - jnp.nan_to_num(truth)) ** 2
    )
    return squares.sum((1, 2, 3, 4)) / jnp.maximum(weight.sum((1, 2, 3, 4)), 1e-9)


def _similarity(forecast: Frames, truth: Frames, clock: Array, corpus: Corpus) -> PerExample:
    normal = einsum(clock, corpus.climatology, "b t k, k r c v -> b t v r c")
    scale = rearrange(corpus.scale, "v -> 1 1 v 1 1")
    x, y = (normal + scale * rearrange(f, "b t r c v -> b t v r c") for f in (forecast, truth))
    total, weight = ssim_sums(x, y, corpus.area, ~jnp.isnan(y))
    return total.sum((1, 2)) / jnp.maximum(weight.sum((1, 2)), 1e-9)
