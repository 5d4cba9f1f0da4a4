"""A new model's backbone, and the rule that a stored model keeps its own."""

from cilkit.data.catalog import Catalog
from cilkit.errors import InputError
from cilkit.features import engine
from cilkit.networks import backbones
from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime.device import Runtime
from cilkit.papers import resolve
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.learner import Learner
from cilkit.papers.store import load_preprocessing
from cilkit.settings.backbones import family_of
from cilkit.settings.schemas import Network, Values, build, check_keys, keys
from cilkit.storage.artifact import Artifact


def new_backbone(network: Network, catalog: Catalog | None, overrides: Values) -> Backbone:
    """The backbone for this data. `overrides` are the user's settings."""
    if catalog is None:  # it starts from words
        return backbones.create(network, 32)
    if catalog.vector_width is None:
        return backbones.create(network, catalog.side or 32)
    if "backbone" in overrides:
        raise InputError(f"{catalog.name} holds ready vectors, which need no backbone. Drop it.")
    return backbones.for_vectors(catalog.vector_width)


def network_to_learn_on(preset: str, overrides: Values) -> Network:
    """The settings of the backbone for a model that `learn` starts."""
    check_keys(overrides, keys(Network), "learn")
    return resolve.for_stream(preset, Cosine.name, overrides).network


def new_cosine_learner(
    network: Network, catalog: Catalog | None, overrides: Values, runtime: Runtime
) -> Learner:
    """The model that `learn` starts with, which knows no class yet."""
    has_images = catalog is None or catalog.vector_width is None
    if has_images and not family_of(network.backbone).pretrained:
        raise InputError(
            f"learn does not train its backbone, and {network.backbone} is untrained. Leave out "
            "--backbone, or use train-base."
        )
    backbone = new_backbone(network.seeing_everything(), catalog, overrides)
    head = Cosine(backbone.width)
    head.set_coarse_width(backbone.output_width)
    on_cpu = runtime.device.type == "cpu"
    backbone.runs_in_int8 = on_cpu and runtime.may_quantise and engine.suits(backbone.spec)
    return Learner(backbone, head).to(runtime.device)


def would_mix_precisions(parent: Artifact | None, learner: Learner) -> bool:
    """Whether the learner, loaded from `parent`, would see photos otherwise than it has so far."""
    statistics = learner.head.exact_statistics
    if parent is None or statistics is None or not statistics.counts.any():
        return False
    return bool(engine.recorded_fingerprint(parent.model)) != learner.backbone.runs_in_int8


def check_precision_is_kept(parent: Artifact | None, learner: Learner) -> None:
    if parent and would_mix_precisions(parent, learner):
        raise engine.mixing_refusal(parent.path)


def check_backbone_is_kept(parent: Artifact, overrides: Values) -> None:
    """Refuse settings that would give other features than those that the model has learnt."""
    model = parent.model
    side = model.image_size[0] if model.image_size else None
    stored = {"backbone": model.backbone_name, "image_size": side, "mirror": model.mirror}
    asked = build(Network, {**stored, **overrides})
    if asked.backbone != model.backbone_name or asked.image_size != side:
        raise InputError(
            f"{parent.path} keeps its own backbone, {model.backbone_name}. Drop --backbone and "
            "--image-size."
        )
    if asked.mirror != model.mirror:
        raise InputError(f"{parent.path} was made with mirror = {model.mirror}. Drop that setting.")
    own = load_preprocessing(parent)
    if own and own.with_options(asked.fit, asked.pixel_range, asked.ground) != own:
        raise InputError(
            f"{parent.path} reads every image as it read its first ones. Drop --fit and "
            "--pixel-range and the setting ground, or start a new model."
        )
