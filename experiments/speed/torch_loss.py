"""STAC's whole loss in PyTorch, for data with no missing cells."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from experiments.speed.cases import Workload
from experiments.speed.torch_network import STAC, Conv3x3, linear


def blur(images: Tensor, window: Tensor) -> Tensor:
    """A separable Gaussian, as two depthwise convolutions."""
    count = images.shape[1]
    images = F.conv2d(images, window.view(-1, 1).expand(count, 1, -1, -1), groups=count)
    return F.conv2d(images, window.view(1, -1).expand(count, 1, -1, -1), groups=count)


def local_ssim(x: Tensor, y: Tensor, window: Tensor) -> Tensor:
    mean_x, mean_y = blur(x, window), blur(y, window)
    product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance, variances = blur(x * y, window) - product, blur(x * x + y * y, window) - squares
    return (2 * product + 1e-4) * (2 * covariance + 9e-4) / ((squares + 1e-4) * (variances + 9e-4))


class Loss(nn.Module):
    """Gathers windows from frames on the device. Returns what to minimise, and the model's loss."""

    anomalies: Tensor
    clock: Tensor
    area: Tensor
    lead_weights: Tensor
    climatology: Tensor
    scale: Tensor
    window: Tensor

    def __init__(self, work: Workload) -> None:
        super().__init__()
        self.case, self.segment, self.model = work.case, work.segment, STAC(work)
        critic = work.weights["discriminator"]
        self.critic = nn.Sequential(
            linear(critic["embed"]),
            nn.LeakyReLU(0.2),
            Conv3x3(critic["mix"], work.case.wrap),
            nn.LeakyReLU(0.2),
            linear(critic["score"]),
        )
        self.mixed = work.case.config.training.precision == "bfloat16"
        for name in ("anomalies", "clock", "area", "lead_weights", "climatology", "scale"):
            self.register_buffer(name, torch.tensor(work.data[name]))
        self.register_buffer("window", (-0.5 * (torch.arange(-5, 6) / 1.5) ** 2).softmax(0))

    def gather(self, examples: Tensor, leads: int) -> tuple[Tensor, Tensor]:
        """Each window's frames, and its clock for `leads` frames after the history."""
        at = examples[:, None] + torch.arange(self.case.history + leads, device=examples.device)
        return self.anomalies[at[:, : self.case.history + self.case.horizon]], self.clock[at]

    def forecast(self, past: Tensor, clock: Tensor) -> Tensor:
        with torch.autocast(past.device.type, torch.bfloat16, self.mixed):
            patches = self.model(past, clock, self.case.horizon)
        return self.model.patcher.join(patches, self.segment)

    def forward(self, examples: Tensor, mixup: Tensor) -> tuple[Tensor, Tensor]:
        case, segment, patcher = self.case, self.segment, self.model.patcher
        frames, clock = self.gather(examples, case.horizon + segment)
        past, truth = frames.split([case.history, case.horizon], 1)
        real = patcher.cut(truth, segment)
        with torch.autocast(examples.device.type, torch.bfloat16, self.mixed):
            rollout = self.model(past, clock, case.horizon + segment, real, mixup)
            fake = self.model.on_grid(rollout).flatten(0, 1)
            frozen = {name: p.detach() for name, p in self.critic.named_parameters()}
            fooling = (functional_call(self.critic, frozen, fake).float() - 1).square().mean()
            telling = (self.critic(real[-1]).float() - 1).square().mean()
            telling = telling + self.critic(fake.detach()).float().square().mean()
        forecast = patcher.join(rollout[:-1], segment)

        squares = F.mse_loss(forecast, truth, reduction="none").flatten(3) @ self.area.flatten()
        mse = (squares * self.lead_weights).mean() / self.area.sum()
        labelled = clock[:, case.history : case.history + case.horizon]
        normal = torch.tensordot(labelled, self.climatology, 1)
        scale = self.scale.view(-1, 1, 1)
        x, y = (normal.addcmul(f, scale).flatten(1, 2) for f in (forecast, truth))
        x, y = (f.contiguous(memory_format=torch.channels_last) for f in (x, y))
        area = self.area[5:-5, 5:-5]
        ssim = (local_ssim(x, y, self.window) * area).mean() / area.mean()
        weights = case.config.loss
        loss = weights.mse * mse + weights.ssim * (1 - ssim) + weights.adversarial * fooling
        return loss + telling / 2, loss.detach()
