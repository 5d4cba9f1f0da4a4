"""Old models, pools and exams on the suite's kept features, and what guessing makes of them."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.imported.prepare import CLASSIFIERS, shuffled_classes
from benchmarks.suite.extract import extractor_of
from benchmarks.suite.kept import Kept, Photos, folds_of
from benchmarks.suite.trials import outcome_of
from cilkit import api
from cilkit.errors import NoGainError
from cilkit.jobs.unlabelled import discount_asked, names_as_words
from cilkit.model.guessing import guesses
from cilkit.model.guessing.upgrading import upgraded, with_unlabelled
from cilkit.model.model import Model, start
from cilkit.settings.run_options import RunOptions

RESNET = "retail-30"


@dataclass(frozen=True)
class Old:
    """A model, and how it sees photos. With no `sees`, its backbone is `best`."""

    model: Model
    sees: Callable[[Photos], Photos] | None = None

    def view(self, photos: Photos) -> Photos:
        return self.sees(photos) if self.sees else photos


@dataclass(frozen=True)
class Bench:
    """One set. `work` keeps whatever has been computed, so that a run can carry on."""

    data: Path
    features: Path
    work: Path
    name: str

    @cached_property
    def best(self) -> Kept:
        return Kept(self.features, "best", self.name)

    @cached_property
    def test(self) -> Photos:
        return self.best.photos("test")

    def halves(self, seed: int) -> tuple[Photos, Photos]:
        """The pool and the exam, which share no burst, tile, scene or object."""
        is_pool = folds_of(self.name, self.test, seed) % 2 == 0
        return self.test[is_pool], self.test[~is_pool]

    def words(self, names: list[str]) -> dict[str, np.ndarray]:
        file = self.work / f"words-{self.name}-{len(names)}-{names[0]}.npz"
        if not file.exists():
            np.savez(file, **names_as_words(start(extractor_of("best"), RunOptions()), names))
        return dict(np.load(file))

    def learnt(self, backbone: str, per_class: int, seed: int, classes: np.ndarray | None) -> Old:
        """From so many training photos a class, or with 0 from the names alone."""
        if not per_class:
            return Old(self.best.model(self.best.words))
        kept = self.best if backbone == "best" else Kept(self.features, backbone, self.name)
        train = kept.train if classes is None else kept.train.of_classes(classes)
        model = kept.model(train.draw(per_class, seed))
        return Old(model, None if backbone == "best" else kept.photos("test").like)

    def imported(self) -> Old:
        """The ResNet-18 that benchmarks/imported/prepare.py trains."""
        folder = self.work / "imported"
        if not folder.exists():
            api.import_classifier(f"timm:{self.work / RESNET}", out=folder)
        model = api.load(folder, feature_cache=self.work / "features.cache")

        def sees(photos: Photos) -> Photos:
            features = model.embed([self.data / path for path in photos.paths])
            return replace(photos, features=np.asarray(features))

        return Old(model, sees)

    def ten_more(self) -> Photos:
        new = shuffled_classes(self.work / "retail")[CLASSIFIERS[RESNET][1] :]
        return self.best.train.of_classes(np.array(new))

    def kept(self, key: str, trial: Callable[[], dict]) -> dict:
        file = self.work / "trials" / f"{self.name}, {key}.json"
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(trial(), default=float))
        return json.loads(file.read_text())


def top1(model: Model, exam: Photos) -> float:
    answers = np.array(model.classes)[model.state.head.answer(exam.features).logits.argmax(1)]
    return 100 * float((answers == exam.labels).mean())


def guessed(
    bench: Bench, old: Old, pool: Photos, words: dict[str, np.ndarray], labelled: Photos
) -> tuple[Model, list[str]]:
    """As `upgrade` or `learn --unlabelled` does. Returns the model and the missing classes."""
    pool = pool[np.unique(pool.ids, return_index=True)[1]]
    photos = guesses.Photos(pool.ids, list(pool.ids), old.view(pool).features, pool.features)
    labels = dict(zip(labelled.ids.tolist(), labelled.labels.tolist(), strict=True))
    model = bench.best.model() if old.sees else old.model.copy()

    def learn_labelled() -> None:
        if labels:
            model.learn(labelled.inputs(), labelled.labels.tolist())
            model.end_step()

    if old.sees:
        found = upgraded(old.model.state, model.state, photos, words, labels, "pool")
        model.take_guesses(found.state)
        learn_labelled()
    else:
        learn_labelled()
        found = with_unlabelled(model.state, old.model.state, photos, words, "pool")
        model.take_guesses(found.state)
    if found.had_asked:
        discount_asked(model, list(labels))
    return model, found.missing


def trial(
    bench: Bench, old: Old, pool: Photos, exam: Photos, words: dict, more: Photos | None = None
) -> dict:
    """If it declines and asks for labels, it gets them once. `more` photos are learnt last."""
    before = old.model.copy()
    if more is not None:
        before.learn(old.view(more).inputs(), more.labels.tolist())
    known = exam.of_classes(np.array(before.classes))
    result = {"before": top1(before, old.view(known)), "asked": 0}
    labelled = pool[:0]
    for _ in range(2):
        try:
            model, missing = guessed(bench, old, pool, words, labelled)
        except NoGainError as refusal:
            result.setdefault("declined", refusal.cause)
            if len(labelled) or not refusal.photos:
                break
            labelled = pool[np.isin(pool.ids, refusal.photos)].of_classes(np.array(before.classes))
            result["asked"] = len(refusal.photos)
            continue
        if more is not None:
            model.learn(more.inputs(), more.labels.tolist())
            model.end_step()
        absent = [name for name in old.model.classes if name not in pool.labels]
        return result | asdict(outcome_of(model, known)) | {"missing": missing, "absent": absent}
    return result
