"""The Wasserstein GAN loop (Arjovsky et al. 2017; Gulrajani et al. 2017)."""

import copy
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from cilkit.config import GanRecipe
from cilkit.data.images import ImageSet
from cilkit.errors import DivergedError
from cilkit.gan import networks
from cilkit.runtime import Runtime

_STEPS_A_RECORD = 200


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    share = torch.rand(len(real), 1, 1, 1, device=real.device)
    between = real.lerp(fake.float(), share).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).square().mean()


def _optimizer(network: nn.Module, rate: float, clipped: bool) -> torch.optim.Optimizer:
    if clipped:  # momentum unsettles a clipped critic
        return torch.optim.RMSprop(network.parameters(), rate)
    return torch.optim.Adam(network.parameters(), rate, (0.0, 0.9), fused=True)


@torch.no_grad()
def _follow(average: nn.Module, latest: nn.Module, weight: float) -> None:
    for slow, fast in zip(average.state_dict().values(), latest.state_dict().values(), strict=True):
        if slow.is_floating_point():
            slow.lerp_(fast, weight)


def train(
    images: ImageSet, side: int, recipe: GanRecipe, runtime: Runtime
) -> tuple[networks.Generator, list[float]]:
    """Returns the averaged generator, and the critic's estimate of the distance over time."""
    device, size, clipped = runtime.device, recipe.batch_size, recipe.lipschitz == "clip"
    images = images.resident(device, runtime.spare_bytes())
    generator = networks.Generator(side, recipe.width, recipe.latent).to(device)
    critic = networks.critic(side, recipe.width, batch_norm=clipped).to(device)
    average = copy.deepcopy(generator).eval()
    for_generator = _optimizer(generator, recipe.lr, clipped)
    for_critic = _optimizer(critic, recipe.critic_lr, clipped)
    # The penalty's second derivatives underflow in fp16.
    mixed = torch.autocast(device.type, torch.bfloat16, runtime.precision == "bf16")

    def improve_critic(fake: Tensor) -> Tensor:
        chosen = images[torch.randint(len(images), (size,), device=images.rows.device)]
        real = chosen.load().to(device, memory_format=torch.channels_last) / 127.5 - 1
        with mixed:
            distance = critic(real).float().mean() - critic(fake).float().mean()
            penalty = 0 if clipped else recipe.penalty * gradient_penalty(critic, real, fake)
        for_critic.zero_grad()
        (penalty - distance).backward()
        for_critic.step()
        if clipped:
            for parameter in critic.parameters():
                parameter.detach().clamp_(-recipe.clip, recipe.clip)
        return distance.detach()

    history: list[float] = []
    recent = torch.zeros(2, device=device)  # the sum of the latest estimates, and their count
    state = [generator, critic, average, for_generator, for_critic, history, recent]
    for done in runtime.checkpoint.loop(
        "Training the GAN", recipe.steps, recipe.steps * size, state
    ):
        for remaining in reversed(range(recipe.critic_steps)):
            # The critic's last fakes also serve the generator's step.
            with mixed, torch.set_grad_enabled(remaining == 0):
                fake = generator(torch.randn(size, recipe.latent, device=device))
            recent[0] += improve_critic(fake.detach())
            recent[1] += 1
        with mixed:
            loss = -critic(fake).float().mean()
        for_generator.zero_grad()
        loss.backward(inputs=list(generator.parameters()))
        for_generator.step()
        _follow(average, generator, max(1 - recipe.average, 10 / (10 + done)))
        if (done + 1) % _STEPS_A_RECORD == 0 or done + 1 == recipe.steps:
            history.append(float(recent[0] / recent[1]))
            recent.zero_()
            if not math.isfinite(history[-1]):
                raise DivergedError
    return average, history
