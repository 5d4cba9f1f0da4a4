"""The GAN loop.

Its loss is Wasserstein's (Arjovsky et al. 2017; Gulrajani et al. 2017), or with R1 the
relativistic one (Jolicoeur-Martineau 2019).
"""

import copy
import math
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from cilkit.errors import DivergedError
from cilkit.networks.runtime import distributed
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.runtime.graphs import LARGEST_SIDE, Replayed
from cilkit.papers.gan import networks
from cilkit.papers.gan.guidance import Guide
from cilkit.papers.gan.penalties import gradient_penalty, r1_penalty
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.optimizers import shared_state
from cilkit.runtime import ranks
from cilkit.settings.schemas import GanRecipe

_STEPS_A_RECORD = 200
_R1_SHARE = 1 / 4  # of a batch: the penalty is costly, and a rough estimate does as well


def _optimizer(network: nn.Module, rate: float, lipschitz: str) -> torch.optim.Optimizer:
    on_gpu = next(network.parameters()).is_cuda  # a resumed run may be the first to record a graph
    if lipschitz == "clip":  # momentum unsettles a clipped critic
        return torch.optim.RMSprop(network.parameters(), rate, capturable=on_gpu)
    momenta = (0.0, 0.99 if lipschitz == "r1" else 0.9)
    return torch.optim.Adam(network.parameters(), rate, momenta, fused=True, capturable=on_gpu)


@torch.no_grad()
def _move_average(average: nn.Module, latest: nn.Module, weight: float) -> None:
    """Move the averaged network's weights and batch statistics towards the latest ones."""
    targets = latest.state_dict()
    for name, tensor in average.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(targets[name], weight)


class _RealBatches:
    """Random batches of the training images."""

    def __init__(self, images: ImageSet, size: int) -> None:
        self._images = images
        self._size = size
        self._by_class = images.labels.argsort(stable=True)
        self._counts = images.labels.bincount()
        self._starts = self._counts.cumsum(0) - self._counts  # of each class in `_by_class`

    def draw(self, labels: Tensor | None) -> Tensor:
        """Images as uint8: one of each of these classes, or of any class if none are given."""
        device = self._images.rows.device
        if labels is None:
            positions = torch.randint(len(self._images), (self._size,), device=device)
        else:
            labels = labels.to(device)
            in_class = torch.randint(2**62, (self._size,), device=device) % self._counts[labels]
            positions = self._by_class[self._starts[labels] + in_class]
        return self._images[positions].load()


def _judge(critic: nn.Module, labels: Tensor | None, images: Tensor) -> Tensor:
    """With labels, a projection critic (Miyato and Koyama 2018)."""
    scores = critic(images)
    return scores if labels is None else scores[:, :1] + scores.gather(1, labels[:, None] + 1)


class _Gan:
    """A generator and its critic, with the updates that train them."""

    def __init__(
        self, images: ImageSet, side: int, recipe: GanRecipe, runtime: Runtime, guide: Guide | None
    ) -> None:
        self._recipe = recipe
        self._guide = guide
        self._device = runtime.device
        self._clipped = recipe.lipschitz == "clip"
        self._batch_size = max(2, math.ceil(recipe.batch_size / ranks.count()))
        self._real = _RealBatches(images, self._batch_size)
        # The penalty's second derivatives underflow in fp16.
        self._autocast = torch.autocast(
            self._device.type, torch.bfloat16, enabled=runtime.precision == "bf16"
        )

        classes = guide.classes if guide else 0
        self.generator = networks.Generator(side, recipe.width, recipe.latent, classes)
        self.generator.to(self._device)
        self.critic = networks.critic(side, recipe.width, self._clipped, classes).to(self._device)
        self.generator_optimizer = _optimizer(self.generator, recipe.lr, recipe.lipschitz)
        self.critic_optimizer = _optimizer(self.critic, recipe.critic_lr, recipe.lipschitz)
        # Of the critic's latest estimates. They are tensors so that a CUDA graph can add to them.
        self.distance_sum = torch.zeros((), device=self._device)
        self.distance_count = torch.zeros((), device=self._device)

    def step(self) -> None:
        """Several updates of the critic, then one of the generator on the critic's last fakes."""
        for update in range(1, self._recipe.critic_steps + 1):
            latents = torch.randn(self._batch_size, self.generator.latent, device=self._device)
            labels = self.generator.labels(latents) if self._guide else None
            is_last = update == self._recipe.critic_steps
            with self._autocast, torch.set_grad_enabled(is_last):
                fake = self.generator(latents)
            real_scores = self._update_critic(fake.detach(), labels)
        self._update_generator(fake, labels, real_scores)

    def take_mean_distance(self) -> float:
        """The critic's mean estimate of the distance since this was last called."""
        mean = float(self.distance_sum / self.distance_count)
        self.distance_sum.zero_()
        self.distance_count.zero_()
        return mean

    def _update_critic(self, fake: Tensor, labels: Tensor | None) -> Tensor:
        """Returns the scores that the critic gave the real images."""
        pixels = self._real.draw(labels).to(self._device, memory_format=torch.channels_last)
        real = pixels / 127.5 - 1
        with self._autocast:
            real_scores = _judge(self.critic, labels, real).float()
            fake_scores = _judge(self.critic, labels, fake).float()
            distance = real_scores.mean() - fake_scores.mean()
            is_r1 = self._recipe.lipschitz == "r1"
            loss = softplus(fake_scores - real_scores).mean() if is_r1 else -distance
            if not self._clipped:
                loss = self._penalty(real, fake, labels) + loss
        self.critic_optimizer.zero_grad()
        loss.backward()
        distance = distance.detach()
        distributed.average(chain([distance], shared_state(self.critic)))
        self.critic_optimizer.step()
        if self._clipped:
            for parameter in self.critic.parameters():
                parameter.detach().clamp_(-self._recipe.clip, self._recipe.clip)
        self.distance_sum += distance
        self.distance_count += 1
        return real_scores.detach()

    def _penalty(self, real: Tensor, fake: Tensor, labels: Tensor | None) -> Tensor:
        if self._recipe.lipschitz == "penalty":
            judge = partial(_judge, self.critic, labels)
            return self._recipe.penalty * gradient_penalty(judge, real, fake)
        some = slice(math.ceil(_R1_SHARE * len(real)))
        their_labels = None if labels is None else labels[some]
        return self._recipe.r1 * r1_penalty(partial(_judge, self.critic, their_labels), real[some])

    def _update_generator(self, fake: Tensor, labels: Tensor | None, real_scores: Tensor) -> None:
        with self._autocast:
            scores = _judge(self.critic, labels, fake).float()
            is_r1 = self._recipe.lipschitz == "r1"
            loss = softplus(real_scores - scores).mean() if is_r1 else -scores.mean()
            if self._guide and labels is not None:
                loss += self._recipe.guidance * self._guide.loss(fake, labels)
        self.generator_optimizer.zero_grad()
        loss.backward(inputs=list(self.generator.parameters()))
        distributed.average(shared_state(self.generator))
        self.generator_optimizer.step()


def train(
    images: ImageSet, side: int, recipe: GanRecipe, runtime: Runtime, guide: Guide | None = None
) -> tuple[networks.Generator, list[float]]:
    """Train on square images of this side. With a guide, the generator is class-conditional.

    Returns the averaged generator, and the critic's estimate of the distance over time.
    """
    images = images.resident(runtime.device, runtime.spare_bytes())
    gan = _Gan(images, side, recipe, runtime, guide)
    average = copy.deepcopy(gan.generator).eval()
    # The CUDA graph holds the updates too, so processes could not exchange gradients within it.
    use_graph = images.rows.is_cuda and side <= LARGEST_SIDE and not (guide or ranks.joined())
    step = Replayed(gan.step) if use_graph else gan.step

    history: list[float] = []
    state = [
        gan.generator,
        gan.critic,
        average,
        gan.generator_optimizer,
        gan.critic_optimizer,
        history,
        gan.distance_sum,
        gan.distance_count,
    ]
    drawn = recipe.steps * recipe.batch_size
    for done in runtime.checkpoint.loop("Training the GAN", recipe.steps, drawn, state):
        with distributed.own_random(runtime.device):
            step()
        # Early on the average follows closely, so that it soon forgets the untrained weights.
        _move_average(average, gan.generator, max(1 - recipe.average, 10 / (10 + done)))
        if (done + 1) % _STEPS_A_RECORD == 0 or done + 1 == recipe.steps:
            history.append(gan.take_mean_distance())
            if not math.isfinite(history[-1]):
                raise DivergedError
    return average, history
