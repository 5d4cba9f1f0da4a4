"""What `learn` and the training stages do differently for an imported model."""

import logging
from dataclasses import dataclass
from pathlib import Path

from cilkit.errors import InputError, listing
from cilkit.features.inputs import Inputs, read_inputs
from cilkit.networks.imported.head import Imported
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import own_confidence
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner
from cilkit.papers.store import load_learner
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.passes import extract_all
from cilkit.settings.importing import Balance
from cilkit.settings.schemas import build
from cilkit.storage.artifact import MODEL_KINDS, Artifact

log = logging.getLogger(__name__)
_FEWEST_SAFE_PHOTOS = 3


def is_imported(model: Artifact) -> bool:
    return model.kind in MODEL_KINDS and model.model.head_name == Imported.name


def open_classifier(path: Path) -> Artifact:
    """A model with an output layer to train or to label with: a trained or an imported one."""
    return Artifact.open(path, "stream" if is_imported(Artifact.read(path)) else "classifier")


def load_classifier(model: Artifact, runtime: Runtime) -> Learner:
    """With an imported model's scores as a plain output layer."""
    learner = load_learner(model, runtime)
    head = learner.head
    if isinstance(head, Imported):
        learner.head = Linear(learner.backbone.width)
        learner.head.adopt(head.solved().weight, head.solved().bias, added=0)
    return learner.to(runtime.device)


@dataclass(frozen=True)
class Protection:
    """What `learn` is given to weigh an imported model's own classes against added ones."""

    unlabelled: Path | None = None
    balance: float | None = None

    def __post_init__(self) -> None:
        if self.balance is not None:
            build(Balance, {"balance": self.balance})
        if self.unlabelled and not self.unlabelled.is_dir():
            raise InputError(
                f"{self.unlabelled} is no folder. Give --unlabelled a folder of photos."
            )

    def __bool__(self) -> bool:
        return self.unlabelled is not None or self.balance is not None

    def check(self, model: Artifact | None) -> None:
        if self and not (model and is_imported(model)):
            raise InputError(
                "--unlabelled and --balance are for a --model from cilkit import. A model that "
                "learn started has measured every class, and needs neither. Drop them."
            )

    def read(self, learner: Learner, skip_bad: bool, runtime: Runtime) -> Inputs | None:
        """The unlabelled photos, checked."""
        if self.unlabelled is None:
            return None
        cache = runtime.feature_cache
        return read_inputs([self.unlabelled], learner.backbone, "The model", skip_bad, cache)

    def request(self, unlabelled: Inputs | None) -> list[object]:
        """What tells this choice from another, for `--resume`."""
        return [self.balance, unlabelled.photo_ids() if unlabelled else None] if self else []

    def apply(self, learner: Learner, unlabelled: Inputs | None, runtime: Runtime) -> None:
        """The unlabelled photos become part of the learner's last step."""
        if not self:
            return
        head = learner.head
        assert isinstance(head, Imported)
        if self.balance is not None:
            head.set_balance(Balance(balance=self.balance))
        if unlabelled:
            extractor = extractor_for(learner, runtime)
            features = extract_all(extractor, unlabelled.images, "Labelling").to(runtime.device)
            labels = head.sight(features, learner.steps[-1].record.id)
            log.info(
                "Of %d unlabelled photos, %d seem to be of imported classes and %d of added ones. "
                "The model is too unsure of the other %d.",
                len(features),
                int(head.is_imported[labels].sum()),
                int((~head.is_imported[labels]).sum()),
                len(features) - len(labels),
            )
        learner.confidence = own_confidence(head)


def check_no_words(model: Artifact) -> None:
    if is_imported(model):
        raise InputError("An imported classifier cannot learn from words. Give photos instead.")


def warn_of_synonyms(known: list[str], new: list[str]) -> None:
    """ImageNet's names list several, as `tench, Tinca tinca` does, and a folder's has just one."""
    full_names: dict[str, str] = {}
    for name in known:
        for synonym in name.partition(" (")[0].split(", "):
            if synonym != name:
                full_names.setdefault(synonym.casefold(), name)
    if twins := [name for name in new if name.casefold().replace("_", " ") in full_names]:
        log.warning(
            "Adding %s beside the imported %s. To strengthen an imported class instead, use its "
            "whole name, or shorten that with classes --rename.",
            listing(twins),
            listing(full_names[name.casefold().replace("_", " ")] for name in twins),
        )


def warn_of_risk(learner: Learner) -> None:
    head = learner.head
    if not isinstance(head, Imported):
        return
    is_scant = ~head.is_imported & (head.statistics.counts < _FEWEST_SAFE_PHOTOS)
    if scant := [learner.classes[label] for label in is_scant.nonzero()[:, 0].tolist()]:
        log.warning(
            "With fewer than %d photos, %s may take many photos from the imported classes. Add "
            "more, or favour the imported classes with learn --balance -0.3.",
            _FEWEST_SAFE_PHOTOS,
            listing(scant),
        )
    if learner.steps[-1].classes and head.is_at_risk:
        log.warning(
            "The new classes resemble the old ones, of which the model has seen few photos or "
            "none, so the old classes are at risk of losing photos to the new. It would help to "
            "give everyday photos as learn --unlabelled DIR, or labelled ones of old classes as "
            "import --data DIR. learn --balance -0.3 favours the old classes."
        )
