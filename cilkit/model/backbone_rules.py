"""A model's sums mean something for one backbone alone, read in one way and in one arithmetic."""

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.features.choosing import same_backbone
from cilkit.features.engine import PRECISION, recorded_fingerprint
from cilkit.features.extractor import Extractor
from cilkit.features.inputs import check_input_width
from cilkit.model.head import Head
from cilkit.settings.backbones import peak_width
from cilkit.settings.schemas import Network, Values, build
from cilkit.storage.artifact import Artifact


def check_input(model: Artifact, vector_width: int | None) -> None:
    """A model takes images, or vectors of one width. `vector_width` is None for images."""
    own_width = None if model.model.preprocessing else model.model.width
    check_input_width(str(model.path), own_width, vector_width)


def would_mix_precisions(stored: Artifact | None, head: Head, extractor: Extractor) -> bool:
    """Whether the extractor would see photos otherwise than the stored model has so far."""
    if stored is None or not recorded_fingerprint(stored.model):
        return False
    return not _is_int8(extractor) and head.counts is not None and bool(head.counts.any())


def mixing_refusal(model: str) -> InputError:
    """Rounding shifts all features a little, so classes that differ in it are told apart by it."""
    return InputError(
        f"{model} has learnt in int8, and photos learnt in another precision would make it less "
        "accurate. Drop --precision and --device."
    )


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
    if asked.peaks not in (None, peak_width(model.backbone) > 0):
        raise InputError(f"{parent.path} keeps the features that it began with. Drop --peaks.")
    own = Preprocessing.from_json(model.preprocessing) if model.preprocessing else None
    if own and own.with_options(asked.fit, asked.pixel_range, asked.ground) != own:
        raise InputError(
            f"{parent.path} reads every image as it read its first ones. Drop --fit, "
            "--pixel-range and --ground, or start a new model."
        )


def check_same_backbone(first: str, one: Extractor, second: str, other: Extractor) -> None:
    """For the models with these names, which are to be merged."""
    if not same_backbone(one, other):
        raise InputError(
            f"{first} and {second} have different {_difference(one, other)}. Their features cannot "
            "be compared, so learn both with the same --backbone and settings."
        )
    if _is_int8(one) != _is_int8(other):
        raise InputError(
            f"Of {first} and {second}, only {first if _is_int8(one) else second} has learnt in "
            "int8, and mixing the two would cost accuracy. Learn at every site with --device cpu, "
            "or at every site with --precision fp32."
        )


def _is_int8(extractor: Extractor) -> bool:
    return extractor.identity.precision == PRECISION


def _difference(one: Extractor, other: Extractor) -> str:
    ours, theirs = one.spec, other.spec
    if ours["name"] != theirs["name"]:
        return f"backbones: {ours['name']} and {theirs['name']}"
    if one.preprocessing != other.preprocessing:
        return f"preprocessing: {one.preprocessing} and {other.preprocessing}"
    if ours.get("mirror", False) != theirs.get("mirror", False):
        return f"settings of mirror: {ours.get('mirror', False)} and {theirs.get('mirror', False)}"
    if peak_width(ours) != peak_width(theirs):
        return "features: only one began with --peaks"
    if ours["width"] != theirs["width"]:
        return f"feature widths: {ours['width']} and {theirs['width']}"
    return f"backbones: both are {ours['name']}, but with other weights, or read another way"
