"""STAC's loss: MSE, SSIM and the adversarial term, with teacher forcing and Mixup."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, ArrayLike, Float, Int, Key, PRNGKeyArray, PyTree

from stacjax.layers.backend import stored
from stacjax.layers.patches import from_patches, to_patches
from stacjax.stac.config import LossConfig
from stacjax.stac.discriminator import Discriminator
from stacjax.stac.frame_loss import frame_loss
from stacjax.stac.model import STAC
from stacjax.stac.training_data import TrainingData

Images = Float[Array, "batch _time _channels rows cols"]
Segments = Float[Array, "_segments batch _token_rows _token_cols _values"]
PerExample = Float[Array, " batch"]
Weights = dict[str, PyTree]

TRUSTS = (1.0, 0.75, 0.5, 0.25)
"""The shares of the network's correction that validation chooses among."""

_MSE_ALONE = LossConfig(mse=1.0, ssim=0.0)


@dataclass(frozen=True)
class StacObjective:
    """Scores windows of a `TrainingData`, each named by its first frame."""

    model: STAC
    config: LossConfig
    history: int
    complete: bool = False
    """Whether no cell is ever missing, which saves the masks."""

    def init(self, key: PRNGKeyArray, corpus: TrainingData) -> Weights:
        """Fresh weights for the model, and for the discriminator if the loss has one."""
        model_key, critic_key = jax.random.split(key)
        known, _, clock = self._gather(corpus, jnp.zeros(1, int), self.model.horizon)
        params = self.model.init(
            model_key, known, self.model.horizon, clock, corpus.static, method="rollout"
        )["params"]
        weights = {"model": {name: p for name, p in params.items() if name != "linear"}}
        if self.config.adversarial:
            outputs = known[:, :, : len(corpus.scale)]
            patches = to_patches(outputs, *self._layout(corpus))[0]
            weights["discriminator"] = self._critic.init(critic_key, patches)["params"]
        return weights

    def loss(
        self,
        weights: Weights,
        corpus: TrainingData,
        examples: Int[Array, " batch"],
        keys: Key[Array, " batch"],
        progress: Float[Array, ""],
    ) -> tuple[PerExample, dict[str, PerExample]]:
        """The model's loss plus the discriminator's; each reaches only its own weights."""
        config, horizon = self.config, self.model.horizon
        _, segment = self._layout(corpus)
        # The discriminator also judges frames that have no labels, up to a whole segment of them.
        leads = (horizon // segment + 1) * segment if config.adversarial else horizon
        known, truth, clock = self._gather(corpus, examples, leads)
        outputs = corpus.scale.shape[0]
        teaching = {}
        if config.forcing(horizon, segment):
            teaching = {
                "truth": truth.at[:, :, outputs:].set(jnp.nan),
                "mixup": self.mixup(keys, progress, segment),
            }
        rollout = self._rollout(weights, corpus, known, leads, clock, **teaching)
        truth = truth[:, :, :outputs]
        labelled = clock[:, self.history : self.history + horizon]
        forecast = self._labelled(rollout, corpus)
        loss, terms = frame_loss(forecast, truth, labelled, corpus, config, self.complete)
        if config.adversarial:
            real = jnp.concatenate([known[:, :, :outputs], truth], axis=1)
            terms["adversarial"], terms["discriminator"] = self._adversarial(
                weights["discriminator"], corpus, real, rollout
            )
            loss = loss + config.adversarial * terms["adversarial"]
        return loss + terms.get("discriminator", 0), {"loss": loss, **terms}

    def cpu_batch(self, corpus: TrainingData) -> int:
        """The examples that a core takes at once."""
        _, channels, rows, cols = corpus.anomalies.shape
        return self.model.cpu_batch(self.history, rows, cols, channels)

    def mixup(
        self, keys: Key[Array, " batch"], progress: Float[ArrayLike, ""], segment: int
    ) -> Float[Array, "batch segments"]:
        """The share of the truth in what each segment passes on; it fades as training goes on."""
        segments = math.ceil(self.model.horizon / segment)
        fade = jnp.maximum(1 - progress / self.config.forcing(self.model.horizon, segment), 0)
        return fade * jax.vmap(lambda key: jax.random.uniform(key, (segments,)))(keys)

    def errors(
        self, weights: Weights, corpus: TrainingData, examples: Int[Array, " batch"]
    ) -> Float[Array, "batch options"]:
        """The MSE term of a free-running forecast, at each of `TRUSTS`."""
        known, truth, clock = self._gather(corpus, examples, self.model.horizon)

        def error(trust: Array) -> Array:
            trusting = corpus._replace(linear=corpus.linear | {"trust": trust})
            rollout = self._rollout(weights, trusting, known, self.model.horizon, clock)
            forecast = self._labelled(rollout, corpus)
            labels = truth[:, :, : len(corpus.scale)], clock[:, self.history :]
            return frame_loss(forecast, *labels, corpus, _MSE_ALONE, self.complete)[0]

        # Trust scales only the output, so the network still runs once.
        return jax.vmap(error, out_axes=1)(jnp.array(TRUSTS))

    @property
    def _critic(self) -> Discriminator:
        return Discriminator(wrap=self.model.wrap)

    def _layout(self, corpus: TrainingData) -> tuple[int, int]:
        return self.model.layout(self.history, *corpus.area.shape)

    def _gather(
        self, corpus: TrainingData, examples: Array, leads: int
    ) -> tuple[Images, Images, Array]:
        """Each window's history and labels, and the clock for `leads` frames after the history."""

        def frames(array: Array, starts: Array, length: int) -> Array:
            return jax.vmap(partial(jax.lax.dynamic_slice_in_dim, array, slice_size=length))(starts)

        places = examples
        if corpus.starts is not None:
            number = jnp.argmax(examples[:, None] == corpus.starts[None], 1)
            places = number * (self.history + self.model.horizon)
        known = frames(corpus.anomalies, places, self.history)
        truth = frames(corpus.anomalies, places + self.history, self.model.horizon)
        return known, truth, frames(corpus.clock, examples, self.history + leads)

    def _rollout(
        self,
        weights: Weights,
        corpus: TrainingData,
        known: Images,
        leads: int,
        clock: Array,
        **teaching: Any,  # noqa: ANN401
    ) -> Segments:
        """The forecast of the output channels, in patches."""
        variables = {"params": weights["model"] | {"linear": corpus.linear}}
        patches = self.model.apply(
            variables, known, leads, clock, corpus.static, **teaching, pooled=True, method="rollout"
        )
        cells = rearrange(jnp.asarray(patches), "... (cells v) -> ... cells v", v=known.shape[2])
        return rearrange(cells[..., : corpus.scale.shape[0]], "... cells v -> ... (cells v)")

    def _labelled(self, rollout: Segments, corpus: TrainingData) -> Images:
        """The labelled leads of a rollout."""
        patch, segment = self._layout(corpus)
        labelled = rollout[: math.ceil(self.model.horizon / segment)]
        return from_patches(labelled, patch, segment, (self.model.horizon, *corpus.area.shape))

    def _adversarial(
        self, critic: PyTree, corpus: TrainingData, real: Images, fake: Segments
    ) -> tuple[Array, Array]:
        """Least-squares GAN losses, the model's and the discriminator's, over whole segments."""
        patch, segment = self._layout(corpus)
        # One real segment balances the two classes as well as several would.
        last = real[:, -segment:]
        if not self.complete:
            whole = jnp.broadcast_to(~jnp.isnan(real).any(1, keepdims=True), last.shape)
            last = jnp.where(whole, last, 0)
            fake = fake * to_patches(whole.astype(last.dtype), patch, segment)
        both = jnp.concatenate([to_patches(last, patch, segment), fake]).astype(self.model.dtype)
        patches = stored(rearrange(both, "n b r c v -> (n b) r c v"))

        def scores(params: PyTree, patches: Array) -> Array:
            each = jnp.asarray(self._critic.apply({"params": params}, patches), jnp.float32)
            return rearrange(each, "(n b) r c -> b n (r c)", n=len(both))

        # These are the same values, which XLA computes once.
        judged = scores(jax.lax.stop_gradient(critic), patches)
        judging = scores(critic, jax.lax.stop_gradient(patches))
        fooling = jnp.mean((judged[:, 1:] - 1) ** 2, (1, 2))
        telling = jnp.mean((judging[:, 0] - 1) ** 2, 1) + jnp.mean(judging[:, 1:] ** 2, (1, 2))
        return fooling, telling / 2
