"""Classes of a picture, a name or a few photos, and unknown classes. All are scored on the test."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.suite.kept import Kept, Photos
from benchmarks.suite.tables import Table
from benchmarks.suite.trials import outcome_of
from cilkit.model import health
from cilkit.model.model import Model

Figures = Iterator[tuple[str, float]]  # a name may come several times


def _hits(model: Model, scored: Photos) -> np.ndarray:
    answers = model.state.head.answer(scored.features).logits.argmax(1)
    return np.array(model.classes)[answers] == scored.labels


def _top1(model: Model, scored: Photos) -> float:
    return 100 * _hits(model, scored).mean()


def _quarters(kept: Kept) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each quarter of the classes, after the others."""
    classes = kept.train.classes
    for new in np.array_split(np.random.default_rng(0).permutation(classes), 4):
        yield np.setdiff1d(classes, new), new


def _alone(kept: Kept, pictures: Photos, test: Photos) -> Figures:
    yield "One catalogue picture a class", _top1(kept.model(pictures), test)
    plain = replace(pictures, views=0 * pictures.views)
    yield "The same without its collage", _top1(kept.model(plain), test)
    if kept.words:
        yield "The name alone", _top1(kept.model(kept.words), test)


def _beside_full_classes(kept: Kept, pictures: Photos, test: Photos) -> Figures:
    for old, new in _quarters(kept):
        full, old_test = kept.train.of_classes(old), test.of_classes(old)
        before = kept.model(full)
        sources = {"a picture": pictures.of_classes(new)}
        sources["five photos"] = kept.train.of_classes(new).draw(5, 0)
        if kept.words:
            sources["a name"] = {name: kept.words[name] for name in new.tolist()}
        for name, source in sources.items():
            after = kept.model(full, source)
            yield f"10 classes from {name}, beside 30", _top1(after, test.of_classes(new))
            yield (
                f"Points that the 30 lose to {name}",
                _top1(before, old_test) - _top1(after, old_test),
            )

        familiarity = before.state.head.answer(test.features).familiarity
        yield (
            "AUROC for 10 unknown classes",
            100 * roc_auc_score(np.isin(test.labels, old), familiarity),
        )
        after = kept.model(full, kept.train.of_classes(new))
        found = health.check_up(after.state.head.judge, None, after.classes, (), set(old))
        named = {entry.label for entry in found.endangered_classes}
        for name in old:
            own = test.of_classes(name)
            kind = "an endangered class" if name in named else "another old class"
            yield f"Points that {kind} loses", _top1(before, own) - _top1(after, own)


def retail(sets: list[Kept], folds: int) -> Table:
    sets = [kept for kept in sets if kept.name == "retail" and kept.file("catalogue").exists()]
    figures = defaultdict(lambda: [[] for _ in sets])
    for column, kept in enumerate([] if folds else sets):
        for part in (_alone, _beside_full_classes):
            for name, figure in part(kept, kept.photos("catalogue"), kept.photos("test")):
                figures[name][column].append(figure)
    rows = [
        [name, *(f"{np.mean(own):.1f}" if own else "" for own in columns)]
        for name, columns in figures.items()
    ]
    return ["`retail`", *(f"`{kept.backbone}`" for kept in sets)], rows


def words(sets: list[Kept], folds: int) -> Table:
    """How sure a model is of its classes of photos, before and after a quarter come as names."""
    rows = []
    for kept in (kept for kept in sets if kept.words):
        figures = []
        for train, scored in kept.exams(folds):
            for old, new in _quarters(kept):
                full, names = (
                    train.of_classes(old),
                    {name: kept.words[name] for name in new.tolist()},
                )
                models = (kept.model(full), kept.model(full, names))
                before, after = (outcome_of(model, scored.of_classes(old)) for model in models)
                named = _top1(models[1], scored.of_classes(new))
                figures.append(
                    [before.top1, before.confidence, after.top1, after.confidence, named]
                )
        rows.append([kept.name, *(f"{mean:.1f}" for mean in np.mean(figures, 0))])
    return ["Set", "Top-1", "Confidence", "Top-1 after", "Confidence after", "The named"], rows
