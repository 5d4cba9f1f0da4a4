"""One draw of an old model and a pool, and what guessing makes of them."""

import time
from dataclasses import asdict, replace
from unittest import mock

import numpy as np

from benchmarks.suite.kept import Photos
from benchmarks.suite.trials import outcome_of
from benchmarks.upgrade.benches import Bench, Old
from cilkit.errors import NoGainError
from cilkit.jobs.unlabelled import discount_asked
from cilkit.model.guessing import guesses, mistakes
from cilkit.model.guessing.upgrading import upgraded, with_unlabelled
from cilkit.model.model import Model

ALL = 10**6
LEARNT = {
    "`fast`, two": ("fast", 2),
    "`fast`, five": ("fast", 5),
    "`fast`, all": ("fast", ALL),
    "`best`, one": ("best", 1),
    "`best`, five": ("best", 5),
}
NAMES = "`best`, names"
RESNET = "ResNet-18"
# Logistic regression on a weak backbone, by the inverse of its penalty.
OUTPUT_LAYERS = {"a shy output layer": 0.01, "an output layer": 0.1}


def old_model(bench: Bench, start: str, photos: Photos, seed: int) -> Old:
    if start == RESNET:
        return bench.imported()
    if start == NAMES:
        words = bench.best.words or bench.words(photos.classes.tolist())
        return Old(bench.best.model({name: words[name] for name in photos.classes.tolist()}))
    if start in OUTPUT_LAYERS:
        return bench.with_output_layer(photos, OUTPUT_LAYERS[start])
    backbone, per_class = LEARNT[start]
    return bench.learnt(backbone, photos.draw(per_class, seed))


def pool_for(variant: str, bench: Bench, pool: Photos, classes: np.ndarray, seed: int) -> Photos:
    """`classes` are the old model's, in a random order."""
    if variant == "a quarter unknown":
        return pool
    pool = pool.of_classes(classes)
    if variant == "classes absent":
        return pool.of_classes(classes[5 if len(classes) > 10 else 1 :])
    if variant == "half absent":
        return pool.of_classes(classes[len(classes) // 2 :])
    if variant == "five a class":
        return pool.draw(5, seed)
    return bench.lopsided(pool, classes, seed) if variant == "lopsided" else pool


def one_draw(bench: Bench, start: str, variant: str, seed: int) -> dict:
    began = time.process_time()
    earlier, pool, exam = bench.parts(seed)
    classes = np.random.default_rng(seed).permutation(pool.classes)
    known = classes[: round(0.75 * len(classes))] if variant == "a quarter unknown" else classes
    old = old_model(bench, start, earlier.of_classes(known), seed)
    words = {} if start == NAMES else bench.words(np.union1d(earlier.labels, classes).tolist())
    classes = classes[np.isin(classes, old.model.classes)]
    pool = pool_for(variant, bench, pool, classes, seed)

    if variant == "with its true labels":
        exam = exam.of_classes(classes)
        result = asdict(outcome_of(bench.best.model(pool), exam)) | {"missing": [], "absent": []}
        before = top1(old.model, old.view(exam))
        return result | {"before": before, "asked": 0, "seconds": time.process_time() - began}

    if variant == "names that mean nothing":
        codes = [f"SKU-{4471 + 7 * number}" for number in range(len(classes))]
        code_of = dict(zip(classes.tolist(), codes, strict=True))
        old.model.edit_classes(rename=code_of)
        pool, exam = (renamed(half.of_classes(classes), code_of) for half in (pool, exam))
        words = bench.words(codes)
    more = bench.ten_more() if variant == "then ten more classes" else None
    with mock.patch.object(mistakes, "signs_of", wraps=mistakes.signs_of) as watched:
        result = trial(bench, old, pool, exam, words, more)
    signs = mistakes.signs_of(*watched.call_args.args) if watched.called else None
    return result | {"signs": signs, "seconds": time.process_time() - began}


def renamed(photos: Photos, new_names: dict[str, str]) -> Photos:
    return replace(photos, labels=np.array([new_names[name] for name in photos.labels]))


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
