"""Each stage's settings: its preset, then the overrides. Needs no data, so plans use it too."""

from dataclasses import dataclass, replace
from typing import Any

from cilkit.errors import InputError
from cilkit.networks import backbones
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.methods import METHODS
from cilkit.papers.methods.base import Method
from cilkit.papers.methods.first_step import FirstStepMethod
from cilkit.settings import presets
from cilkit.settings.schemas import (
    Calibration,
    FirstStep,
    GanRecipe,
    Memory,
    Network,
    Recipe,
    Sampling,
    Stream,
    Values,
    as_values,
    build,
    check_keys,
    keys,
)


@dataclass(frozen=True)
class BaseSettings:
    network: Network
    first_step: FirstStep
    recipe: Recipe
    memory: Memory
    calibration: Calibration

    def values(self) -> dict[str, Any]:
        return as_values(self.network, self.first_step, self.recipe, self.memory, self.calibration)


@dataclass(frozen=True)
class IncrementSettings:
    method_name: str
    method: Method
    recipe: Recipe
    memory: Memory
    calibration: Calibration

    def values(self) -> dict[str, Any]:
        values = as_values(self.method, self.recipe, self.memory, self.calibration)
        return {"method": self.method_name, **values}


@dataclass(frozen=True)
class StreamSettings:
    network: Network
    stream: Stream
    head: type[StreamingHead]
    head_options: Any
    calibration: Calibration

    def new_head(self, width: int) -> StreamingHead:
        return self.head(width, self.head_options)

    def values(self) -> dict[str, Any]:
        """The network is left out, since a model that is built on keeps its own."""
        values = as_values(self.stream, self.head_options, self.calibration)
        return {"head": self.head.name, **values}


def for_base(preset: str, data: str, overrides: Values, vectors: bool) -> BaseSettings:
    """`vectors` says that the data is ready vectors, which take no backbone."""
    check_keys(overrides, keys(Network, FirstStep, Recipe, Memory, Calibration), "train-base")
    default_backbone = "none" if vectors else presets.backbone(preset, data)
    network = build(Network, {"backbone": default_backbone, **overrides})
    if not vectors:
        backbones.check_name(network.backbone)
    first_step = build(FirstStep, {**presets.first_step(preset), **overrides})
    if first_step.rotations is True:
        _check_rotations(network, first_step)
    own_presets = FirstStepMethod(first_step).trainer.presets
    preset_values = presets.training(preset, data, network.backbone, own_presets, from_start=True)
    values = presets.overridden(preset_values, overrides)
    recipe = build(Recipe, values)
    if "mirror" not in overrides:
        network = replace(network, mirror=presets.mirrors(preset) and recipe.flip and not vectors)
    calibration = _calibration(preset, overrides, streaming=False)
    return BaseSettings(network, first_step, recipe, build(Memory, values), calibration)


def for_increment(
    preset: str, data: str, backbone: str, name: str, overrides: Values
) -> IncrementSettings:
    """`name` is the method's."""
    method = METHODS.named(name)
    check_keys(overrides, keys(method, Recipe, Memory, Calibration), f"--method {name}")
    from_start = method.needs.all_old_images
    preset_values = presets.training(preset, data, backbone, method.presets, from_start)
    values = presets.overridden(preset_values, overrides)
    return IncrementSettings(
        method_name=name,
        method=build(method, values),
        recipe=build(Recipe, values),
        memory=build(Memory, values),
        calibration=_calibration(preset, overrides, streaming=False),
    )


def for_stream(preset: str, name: str, overrides: Values) -> StreamSettings:
    """`name` is the head's."""
    head = STREAMING_HEADS.named(name)
    check_keys(overrides, keys(head.Settings, Network, Stream, Calibration), f"--head {name}")
    preset_values = head.paper_settings if preset == "paper" else {}
    values = {"backbone": presets.STREAM_BACKBONE, **preset_values, **overrides}
    network = build(Network, values)
    backbones.check_name(network.backbone)
    return StreamSettings(
        network=network,
        stream=build(Stream, values),
        head=head,
        head_options=build(head.Settings, values),
        calibration=_calibration(preset, overrides, streaming=True),
    )


def for_memory(overrides: Values) -> Memory:
    check_keys(overrides, keys(Memory), "keep-exemplars")
    return build(Memory, overrides)


def for_gan(preset: str, data: str, overrides: Values, guided: bool) -> GanRecipe:
    check_keys(overrides, keys(GanRecipe), "train-gan")
    usual = "penalty" if "penalty" in overrides else presets.lipschitz(preset, data, guided)
    overrides = {"lipschitz": usual, **overrides}
    lipschitz = build(GanRecipe, overrides).lipschitz
    return build(GanRecipe, {**presets.gan(preset, data, lipschitz), **overrides})


def for_sample(preset: str, backbone: str, overrides: Values) -> Sampling:
    check_keys(overrides, keys(Sampling), "sample")
    return build(Sampling, {**presets.sampling(preset, backbone), **overrides})


def _check_rotations(network: Network, first_step: FirstStep) -> None:
    if network.backbone not in backbones.SCRATCH or first_step.loss != "softmax":
        raise InputError(
            "rotations is for a network that is trained from scratch with the softmax loss. "
            "Drop that setting."
        )


def _calibration(preset: str, overrides: Values, streaming: bool) -> Calibration:
    return build(Calibration, {**presets.calibration(preset, streaming), **overrides})
