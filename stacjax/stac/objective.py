"""STAC's loss, L = w1 MSE + w2 (1 - SSIM) + w3 L_adv, with teacher forcing and Mixup."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, ArrayLike, Float, Int, Key, PRNGKeyArray, PyTree

from stacjax.layers.patches import as_one_batch, from_patches, to_patches
from stacjax.stac.config import LossConfig
from stacjax.stac.discriminator import Discriminator
from stacjax.stac.frame_loss import PerExample, frame_loss
from stacjax.stac.model import STAC
from stacjax.stac.rollout import Segments
from stacjax.stac.training_data import TrainingData, Windows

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

    def init(self, key: PRNGKeyArray, data: TrainingData) -> Weights:
        """Fresh weights for the model, and for the discriminator if the loss has one."""
        model_key, discriminator_key = jax.random.split(key)
        history, _, clock = data.windows(jnp.zeros(1, int), self.history, self.model.horizon)
        params = self.model.init(
            model_key, history, self.model.horizon, clock, data.static, method="rollout"
        )["params"]
        weights = {"model": {name: p for name, p in params.items() if name != "linear"}}
        if self.config.adversarial:
            patches = to_patches(history[:, :, : data.outputs], *self._layout(data))[0]
            variables = self._discriminator.init(discriminator_key, patches)
            weights["discriminator"] = variables["params"]
        return weights

    def loss(
        self,
        weights: Weights,
        data: TrainingData,
        examples: Int[Array, " batch"],
        keys: Key[Array, " batch"],
        progress: Float[Array, ""],
    ) -> tuple[PerExample, dict[str, PerExample]]:
        """The model's loss plus the discriminator's; each reaches only its own weights."""
        config, horizon = self.config, self.model.horizon
        _, segment = self._layout(data)
        # The discriminator also judges frames that have no labels, up to a whole segment of them.
        unlabelled = segment - horizon % segment if config.adversarial else 0
        windows = data.windows(examples, self.history, horizon, unlabelled)
        mixup = self.mixup(keys, progress, segment) if config.forcing(horizon, segment) else None
        forecast = self._forecast(weights, data, windows, mixup)

        loss, terms = self._frame_loss(forecast, data, windows, config)
        if config.adversarial:
            terms |= self._adversarial(weights["discriminator"], forecast, data, windows)
            loss = loss + config.adversarial * terms["adversarial"]
        return loss + terms.get("discriminator", 0), {"loss": loss, **terms}

    def errors(
        self, weights: Weights, data: TrainingData, examples: Int[Array, " batch"]
    ) -> Float[Array, "batch options"]:
        """The MSE term of a free-running forecast, at each of `TRUSTS`."""
        windows = data.windows(examples, self.history, self.model.horizon)

        def error(trust: Array) -> Array:
            trusting = data._replace(linear=data.linear | {"trust": trust})
            forecast = self._forecast(weights, trusting, windows)
            return self._frame_loss(forecast, data, windows, _MSE_ALONE)[0]

        # Trust scales only the output, so the network still runs once.
        return jax.vmap(error, out_axes=1)(jnp.array(TRUSTS))

    def mixup(
        self, keys: Key[Array, " batch"], progress: Float[ArrayLike, ""], segment: int
    ) -> Float[Array, "batch segments"]:
        """The share of the truth in what each segment passes on; it fades as training goes on."""
        segments = math.ceil(self.model.horizon / segment)
        fade = jnp.maximum(1 - progress / self.config.forcing(self.model.horizon, segment), 0)
        return fade * jax.vmap(lambda key: jax.random.uniform(key, (segments,)))(keys)

    def cpu_batch(self, data: TrainingData) -> int:
        """The examples that a core takes at once."""
        _, channels, rows, cols = data.anomalies.shape
        return self.model.cpu_batch(self.history, rows, cols, channels)

    def _forecast(
        self, weights: Weights, data: TrainingData, windows: Windows, mixup: Array | None = None
    ) -> Segments:
        """The output channels in patches, for every frame of the clock that follows the history."""
        history, truth, clock = windows
        patches = self.model.apply(
            {"params": weights["model"] | {"linear": data.linear}},
            history,
            clock.shape[1] - self.history,
            clock,
            data.static,
            truth.at[:, :, data.outputs :].set(jnp.nan),  # Only the outputs are taught.
            mixup,
            reverse_only=True,
            method="rollout",
        )
        cells = rearrange(jnp.asarray(patches), "... (cells v) -> ... cells v", v=history.shape[2])
        return rearrange(cells[..., : data.outputs], "... cells v -> ... (cells v)")

    def _frame_loss(
        self, forecast: Segments, data: TrainingData, windows: Windows, config: LossConfig
    ) -> tuple[PerExample, dict[str, PerExample]]:
        """w1 MSE + w2 (1 - SSIM), over the leads that have labels."""
        horizon, (patch, segment) = self.model.horizon, self._layout(data)
        labelled = forecast[: math.ceil(horizon / segment)]
        images = from_patches(labelled, patch, segment, (horizon, *data.area.shape))
        truth = windows.truth[:, :, : data.outputs]
        clock = windows.clock[:, self.history : self.history + horizon]
        return frame_loss(images, truth, clock, data, config, self.complete)

    def _adversarial(
        self, params: PyTree, forecast: Segments, data: TrainingData, windows: Windows
    ) -> dict[str, PerExample]:
        """The model's (C(forecast) - 1)^2, and C's own ((C(real) - 1)^2 + C(forecast)^2) / 2."""
        segments = self._real_and_forecast(forecast, data, windows)
        patches = as_one_batch(segments.astype(self.model.dtype))

        def scores(params: PyTree, patches: Array) -> Array:
            each = jnp.asarray(self._discriminator.apply({"params": params}, patches), jnp.float32)
            return rearrange(each, "(n b) r c -> b n (r c)", n=len(segments))

        # The same values, which XLA computes once, with a gradient for one adversary each.
        for_model = scores(jax.lax.stop_gradient(params), patches)
        for_discriminator = scores(params, jax.lax.stop_gradient(patches))
        real, fake = for_discriminator[:, 0], for_discriminator[:, 1:]
        return {
            "adversarial": jnp.mean((for_model[:, 1:] - 1) ** 2, (1, 2)),
            "discriminator": (jnp.mean((real - 1) ** 2, 1) + jnp.mean(fake**2, (1, 2))) / 2,
        }

    def _real_and_forecast(
        self, forecast: Segments, data: TrainingData, windows: Windows
    ) -> Segments:
        """The last real segment, which balances the classes as well as several, then the forecast.

        A cell that is ever missing is zero in both, so that it cannot tell them apart.
        """
        patch, segment = self._layout(data)
        frames = windows.history, windows.truth
        real = jnp.concatenate([images[:, :, : data.outputs] for images in frames], axis=1)
        last = real[:, -segment:]
        if not self.complete:
            whole = jnp.broadcast_to(~jnp.isnan(real).any(1, keepdims=True), last.shape)
            last = jnp.where(whole, last, 0)
            forecast = forecast * to_patches(whole.astype(last.dtype), patch, segment)
        return jnp.concatenate([to_patches(last, patch, segment), forecast])

    @property
    def _discriminator(self) -> Discriminator:
        return Discriminator(wrap=self.model.wrap)

    def _layout(self, data: TrainingData) -> tuple[int, int]:
        return self.model.layout(self.history, *data.area.shape)
