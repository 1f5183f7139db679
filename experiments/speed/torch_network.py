"""STAC in PyTorch, built from stacjax's weights.

It has the same savings in arithmetic as stacjax: the rollout stays in patches, the whitening is
folded into the embedding, the ODE is solved in its narrow channels, and the linear path's forecast
is embedded once and gets no gradient.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from experiments.speed.cases import Workload


def parameter(array: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.tensor(np.ascontiguousarray(array)))


def linear(params: dict) -> nn.Linear:
    layer = nn.Linear(*params["kernel"].shape)
    layer.weight, layer.bias = parameter(params["kernel"].T), parameter(params["bias"])
    return layer


def conv3x3(x: Tensor, kernel: Tensor, bias: Tensor, wrap: bool) -> Tensor:
    """On channels-last tokens, the layout that the CPU and cuDNN kernels prefer."""
    if wrap:
        x = torch.cat([x[:, :, -1:], x, x[:, :, :1]], 2)
    return F.conv2d(x.permute(0, 3, 1, 2), kernel, bias, padding=(1, 1 - wrap)).permute(0, 2, 3, 1)


class Conv3x3(nn.Module):
    def __init__(self, params: dict, wrap: bool) -> None:
        super().__init__()
        kernel = rearrange(params["kernel"], "(i j x) y -> y i j x", i=3, j=3)
        self.weight = nn.Parameter(parameter(kernel).data.permute(0, 3, 1, 2))
        self.bias, self.wrap = parameter(params["bias"]), wrap

    def forward(self, x: Tensor) -> Tensor:
        return conv3x3(x, self.weight, self.bias, self.wrap)


class Patcher:
    """Frames (batch, time, channels, rows, cols) to and from stacjax's order within a patch."""

    _FRAMES = "b (n t) v (r i1 i2 i3) (c j1 j2 j3)"
    _PATCHES = "n b r c (i1 j1 i2 j2 i3 j3 t v)"

    def __init__(self, patch: int, grid: tuple[int, int]) -> None:
        first = math.gcd(patch, 2)
        second = math.gcd(patch // first, 2)
        self.strides, self.patch, self.grid = (first, second, patch // first // second), patch, grid
        self._axes = {f"{a}{n}": size for a in "ij" for n, size in enumerate(self.strides, 1)}

    def cut(self, frames: Tensor, segment: int) -> Tensor:
        spare = (0, -self.grid[1] % self.patch, 0, -self.grid[0] % self.patch)
        frames = F.pad(frames, spare) if any(spare) else frames
        return rearrange(frames, f"{self._FRAMES} -> {self._PATCHES}", t=segment, **self._axes)

    def join(self, patches: Tensor, segment: int) -> Tensor:
        frames = rearrange(patches, f"{self._PATCHES} -> {self._FRAMES}", t=segment, **self._axes)
        return frames[..., : self.grid[0], : self.grid[1]]


def rms_norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


class FilterByFFT(nn.Module):
    def __init__(self, gains: np.ndarray) -> None:
        super().__init__()
        self.gains = parameter(np.moveaxis(gains, 0, -1))

    def forward(self, x: Tensor) -> Tensor:
        spectrum = torch.fft.rfft2(x.float(), dim=(1, 2)) * torch.view_as_complex(self.gains)
        return torch.fft.irfft2(spectrum, x.shape[1:3], dim=(1, 2)).to(x.dtype)


class FilterByMatrices(nn.Module):
    """Faster on small grids, and free of the complex numbers that torch.compile cannot fuse."""

    def __init__(self, gains: np.ndarray, matrices: tuple[np.ndarray, ...]) -> None:
        super().__init__()
        self.gains = parameter(gains.reshape(*gains.shape[:2], -1))
        for number, matrix in enumerate(matrices):
            self.register_buffer(f"matrix_{number}", torch.tensor(matrix, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        along_cols, along_rows, back_rows, back_cols = self.buffers()
        (batch, rows, _, width), (a, b) = x.shape, self.gains.to(x.dtype)
        real, imaginary = (along_rows @ (along_cols @ x).view(batch, 2 * rows, -1)).chunk(2, 1)
        filtered = torch.cat([real * a - imaginary * b, real * b + imaginary * a], 1)
        return back_cols @ (back_rows @ filtered).view(batch, rows, -1, width)


class FourierLayer(nn.Module):
    def __init__(self, params: dict, matrices: tuple[np.ndarray, ...]) -> None:
        super().__init__()
        gains = params["gains"]
        self.filter = FilterByMatrices(gains, matrices) if matrices else FilterByFFT(gains)
        self.gate, self.value, self.output = (
            linear(params[n]) for n in ("gate", "value", "output")
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.filter(x)
        return x + self.output(torch.tanh(self.gate(rms_norm(x))) * self.value(x))


class Spatial(nn.Module):
    def __init__(self, params: dict, heads: int, matrices: tuple[np.ndarray, ...]) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.merge = (linear(params["attention"][n]) for n in ("project", "merge"))
        layers = (FourierLayer(params[f"fourier_{n}"], matrices) for n in range(len(params) - 1))
        self.fourier = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        projected = self.project(rms_norm(x)).flatten(1, 2).unflatten(-1, (3, self.heads, -1))
        mixed = F.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4))
        return self.fourier(x) + self.merge(mixed.transpose(1, 2).reshape(x.shape))


class Temporal(nn.Module):
    """One RK4 step, with its stages in the narrow channels."""

    def __init__(self, params: dict, wrap: bool) -> None:
        super().__init__()
        self.narrow, self.spread = linear(params["narrow"]), Conv3x3(params["spread"], wrap)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.spread.weight.permute(1, 2, 3, 0) @ self.narrow.weight.T
        kernel = kernel.permute(3, 0, 1, 2).contiguous(memory_format=torch.channels_last)
        bias, start = self.narrow.weight @ self.spread.bias, self.narrow(x)
        stages = [torch.tanh(start)]
        for dt in (0.5, 0.5, 1):
            slope = conv3x3(stages[-1], kernel, bias, self.spread.wrap)
            stages.append(torch.tanh(start.add(slope, alpha=dt)))
        return x + self.spread((stages[0] + stages[3]).add(stages[1] + stages[2], alpha=2) / 6)


class Fusion(nn.Module):
    def __init__(self, params: dict) -> None:
        super().__init__()
        squeeze, excite = linear(params["squeeze"]), linear(params["excite"])
        self.attend = nn.Sequential(squeeze, nn.Tanh(), excite, nn.Sigmoid())
        self.merge = linear(params["merge"])

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(x * (2 * self.attend(x.mean((1, 2), keepdim=True))))


class Propagator(nn.Module):
    def __init__(self, params: dict) -> None:
        super().__init__()
        self.age_bias = parameter(params["age_bias"])
        self.query, self.recall, self.gate = (
            linear(params[n]) for n in ("query", "recall", "gate")
        )

    def forward(self, x: Tensor, state: Tensor, cache: list[Tensor]) -> Tensor:
        read = torch.zeros_like(x)
        if cache:
            slots = torch.stack(cache)
            scores = (self.query(x) * slots).sum(-1, keepdim=True) / x.shape[-1] ** 0.5
            scores = scores + self.age_bias[: len(cache)].view(-1, 1, 1, 1, 1)
            read = (scores.softmax(0) * slots).sum(0).to(x.dtype)
        past = torch.tanh(self.recall(torch.cat([state, read], -1)))
        return torch.lerp(past, x, torch.sigmoid(self.gate(x)))


class Decoder(nn.Module):
    def __init__(self, params: dict) -> None:
        super().__init__()
        self.first, self.second, self.third = (
            linear(params[name]) for name in ("first", "second", "third")
        )

    def forward(self, tokens: Tensor) -> Tensor:
        x = torch.tanh(self.first(tokens)).view(-1, self.second.in_features)
        x = torch.tanh(self.second(x)).view(-1, self.third.in_features)
        return self.third(x).view(*tokens.shape[:3], -1)


class STAC(nn.Module):
    """The default switches and solver, on frames of shape (batch, time, channels, rows, cols)."""

    stencils: Tensor
    spread: Tensor
    whitening: Tensor
    fields: Tensor
    inside: Tensor

    def __init__(self, work: Workload) -> None:
        super().__init__()
        params, path = work.weights["model"], work.data["linear"]
        cell, self.case, self.segment = params["cell"], work.case, work.segment
        self.patcher = Patcher(work.patch, work.case.grid)
        self.position = parameter(params["position"])
        self.static, self.clock = linear(params["static"]), linear(params["clock"])
        self.lead, self.embed = linear(cell["lead"]), linear(cell["embed"])
        self.spatial = Spatial(cell["spatial"], work.case.config.model.heads, work.matrices)
        self.temporal = Temporal(cell["temporal"]["field"], work.case.wrap)
        self.fusion, self.propagator = Fusion(cell["fusion"]), Propagator(cell["propagator"])
        self.decoder, self.trust = Decoder(cell["decoder"]), float(path["trust"])
        static = torch.tensor(work.data["static"]).permute(2, 0, 1)
        self.register_buffer("fields", self.patcher.cut(static[None, None], 1)[0])
        self.register_buffer("stencils", torch.tensor(path["stencil"]).permute(0, 4, 3, 1, 2))
        self.register_buffer("spread", torch.tensor(path["spread"]))
        self.register_buffer("whitening", torch.tensor(path["whitening"]))
        grid = torch.ones(1, work.segment, work.case.channels, *work.case.grid)
        self.register_buffer("inside", self.patcher.cut(grid, work.segment)[0])
        self.padded = not self.inside.all()

    def on_grid(self, patches: Tensor) -> Tensor:
        """Zero where the patches only pad the grid."""
        return patches * self.inside if self.padded else patches

    def linear_path(self, known: Tensor, leads: int) -> Tensor:
        blocks: list[Tensor] = []
        for start in range(0, leads, self.case.horizon):
            if blocks:
                known = torch.cat([known, blocks[-1]], 1)[:, -self.case.history :]
            x = F.pad(
                known.flatten(1, 2), (2, 2, 0, 0), "circular" if self.case.wrap else "replicate"
            )
            kernel = self.stencils[min(start, 1), : (leads - start) * self.case.channels]
            block = F.conv2d(F.pad(x, (0, 0, 2, 2), "replicate"), kernel)
            blocks.append(block.unflatten(1, (-1, self.case.channels)))
        return torch.cat(blocks, 1)

    def forward(
        self,
        known: Tensor,
        clock: Tensor,
        leads: int,
        truth: Tensor | None = None,
        mixup: Tensor | None = None,
    ) -> Tensor:
        """The forecast in patches. `leads` is a whole number of segments; `truth` is in patches."""
        segment, history = self.segment, self.case.history
        past = self.patcher.cut(F.pad(known, (0,) * 6 + (-history % segment, 0)), segment)
        warm_up = len(past) - 1
        with torch.autocast(known.device.type, enabled=False):
            guesses = torch.cat(
                [past[1:], self.patcher.cut(self.linear_path(known, leads), segment)]
            )
            kernel = self.embed.weight.unflatten(1, (-1, len(self.whitening))) @ self.whitening.T
            of_input, of_guess = (half.flatten(1) for half in kernel.chunk(2, -1))
            cues = F.linear(guesses, of_guess, self.embed.bias).unbind()
        first = -warm_up * segment
        lead_numbers = torch.arange(first, leads, device=known.device)
        spreads = self.spread[lead_numbers.clamp(0, self.case.horizon - 1)].view(len(guesses), -1)
        times = self.clock(clock[:, history + first : history + leads : segment]) + self.lead(
            spreads
        )
        place = self.position + self.static(self.fields)

        fed, forecast, state = past[0], [], None
        cache: list[Tensor] = []
        for step, (guess, cue, time) in enumerate(zip(guesses, cues, times.unbind(1), strict=True)):
            with torch.autocast(known.device.type, enabled=False):
                embedded = cue + F.linear(fed, of_input)
            context = place + time[:, None, None]
            spatial, temporal = ((x + context).to(time.dtype) for x in embedded.chunk(2, -1))
            x = self.fusion(torch.cat([self.spatial(spatial), self.temporal(temporal)], -1))
            state = self.propagator(x, torch.zeros_like(x) if state is None else state, cache)
            cache = [x, *cache][: self.case.config.model.cache_slots]
            if step < warm_up:
                fed = guess
                continue
            decoded, spread = self.decoder(state), spreads[step].repeat(self.patcher.patch**2)
            fed = torch.addcmul(guess, decoded, spread)
            forecast.append(fed if self.trust == 1 else guess.lerp(fed, self.trust))
            if truth is not None and mixup is not None and step - warm_up < len(truth):
                share = mixup[:, step - warm_up].view(-1, 1, 1, 1)
                fed = fed.lerp(truth[step - warm_up], self.on_grid(share))
        return torch.stack(forecast)
