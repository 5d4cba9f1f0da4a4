"""`retail` as `cilkit learn` sees it: the features of its photos, pictures and names."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.training.piles import PilingExtractor
from torch import Tensor

from cilkit.data.catalog import Catalog
from cilkit.jobs.data_choice import DataChoice
from cilkit.networks.backbones.words import embed_words
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.stages.backbone_choice import new_cosine_learner
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet, images_of
from cilkit.papers.training.passes import extract_all
from cilkit.settings.schemas import Network
from cilkit.storage.feature_cache import FeatureCache


@dataclass(frozen=True)
class Photos:
    features: Tensor
    labels: Tensor

    def __getitem__(self, which: Tensor) -> "Photos":
        return Photos(self.features[which], self.labels[which])

    def images(self) -> ImageSet:
        return ImageSet.of(self.features, self.labels)

    def of_classes(self, classes: Tensor) -> "Photos":
        return self[torch.isin(self.labels, classes)]

    def without_classes(self, classes: Tensor) -> "Photos":
        return self[~torch.isin(self.labels, classes)]

    def draw(self, per_class: int, seed: int) -> "Photos":
        order = torch.randperm(len(self.labels), generator=torch.Generator().manual_seed(seed))
        labels = self.labels[order]
        return self[torch.cat([order[labels == label][:per_class] for label in labels.unique()])]


@dataclass(frozen=True)
class Retail:
    classes: list[str]
    train: Photos
    test: Photos
    pictures: Photos
    plain_pictures: Photos  # without their collages
    words: Tensor | None
    coarse_width: int

    @classmethod
    def embed(cls, folder: Path, alias: str, cache: Path, precision: str = "auto") -> "Retail":
        catalogs = {split: _catalog(folder / split) for split in ("train", "test", "catalogue")}
        classes = sorted(catalogs["train"].present())
        runtime = replace(Runtime.choose("cpu", precision), feature_cache=FeatureCache(cache))
        network = Network(backbone=alias)
        learner = new_cosine_learner(network, catalogs["train"], {}, runtime)
        backbone = learner.backbone
        extractor = extractor_for(learner, runtime)

        def photos(split: str, with_collages: bool = False) -> Photos:
            images = images_of(catalogs[split], classes, backbone.preprocessing)
            own = PilingExtractor(extractor, images) if with_collages else extractor
            return Photos(extract_all(own, images, split), images.labels)

        texts = [name.replace("-", " ") for name in classes]
        return cls(
            classes=classes,
            train=photos("train"),
            test=photos("test"),
            pictures=photos("catalogue", with_collages=True),
            plain_pictures=photos("catalogue"),
            words=embed_words(backbone, texts) if alias == "best" else None,
            coarse_width=backbone.output_width,
        )

    def head(self, *parts: Photos, described: Tensor | None = None) -> Cosine:
        """A head with room for every class, which has learnt these photos and these names."""
        head = Cosine(self.train.features.shape[1])
        head.set_coarse_width(self.coarse_width)
        head.statistics.grow(len(self.classes))
        head.inherit(head.statistics)
        for part in parts:
            head.update(part.features, part.labels)
        if described is not None:
            head.describe(self.words[described], described)
        return head


def _catalog(folder: Path) -> Catalog:
    catalog, _ = DataChoice(data=str(folder), label_from="leaf").training(
        None, for_classifier=False
    )
    return catalog
