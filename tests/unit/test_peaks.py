"""Peaks show a small defect, count only where photos are alike, and stay sums."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import cilkit, photo_tree, refused

from cilkit import api
from cilkit.features.choosing import for_vectors, new_extractor
from cilkit.features.embedded import Embedded
from cilkit.features.engine import open_session
from cilkit.features.inputs import Inputs
from cilkit.features.patches import PatchReader
from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.head import Cosine
from cilkit.model.model import start
from cilkit.model.statistics import Statistics, unit
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network

PLAIN, PEAKS = 32, 16
WITH_PEAKS = Constants(peak_width=PEAKS)
NAMES = np.array(["good", "scratch", "dent"])


def parts(count, seed, variance=0.1):
    """Features and labels of photos whose faint peaks alone show their defect."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    plain = 1 + random.normal(size=(count, PLAIN)) * (variance / (1 - variance)) ** 0.5
    peaks = 10 + random.normal(size=(count, PEAKS)) + 7 * np.eye(3, PEAKS)[labels] * labels[:, None]
    return np.hstack([unit(plain), 1e-4 * peaks]).astype(np.float32), labels


def head_of(features, labels, constants=WITH_PEAKS):
    head = Cosine(Statistics.empty(features.shape[1]), PLAIN, constants)
    head.add(features, labels)
    return head


def inputs_of(features):
    ids = [zlib.crc32(row.tobytes()) for row in features]
    return Inputs.of_features(Embedded(features, {}), ids)


def model_of(*steps):
    head = Cosine(Statistics.empty(PLAIN + PEAKS), PLAIN, WITH_PEAKS)
    model = start(for_vectors(PLAIN + PEAKS), RunOptions(), head)
    for features, labels in steps:
        model.learn(inputs_of(features), NAMES[labels].tolist())
        model.end_step()
    return model


def test_peaks_tell_alike_photos_apart_in_the_head_and_in_its_graph():
    tests, truth = parts(300, 1)
    head = head_of(*parts(90, 0))
    logits, familiarity = head.answer(tests)
    assert (logits.argmax(1) == truth).mean() > 0.95
    assert (
        head_of(*parts(90, 0), Constants()).answer(tests).logits.argmax(1) == truth
    ).mean() < 0.5
    session = open_session(head.onnx_graph().SerializeToString())
    exported = session.run(["logits", "familiarity"], {"features": tests})
    np.testing.assert_allclose(exported[0], logits, atol=1e-2)
    np.testing.assert_allclose(exported[1], familiarity, atol=1e-3)


def test_peaks_change_no_score_where_photos_are_varied():
    features, labels = parts(90, 0, 0.25)
    tests, _ = parts(30, 1, 0.25)
    without = head_of(features[:, :PLAIN], labels, Constants()).answer(tests[:, :PLAIN])
    for ours, theirs in zip(head_of(features, labels).answer(tests), without, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_shots_of_one_thing_are_a_burst_though_their_peaks_differ():
    features, labels = parts(120, 0)
    features[60:, :PLAIN] = features[:60, :PLAIN] + 1e-3
    bursts = model_of((features, labels)).state.held_out.bursts
    assert (bursts[:60] == bursts[60:]).mean() > 0.9


def test_the_switch_follows_order_undo_merge_and_saving():
    alike, more, varied = parts(30, 0), parts(30, 1), parts(60, 2, 0.6)
    tests, _ = parts(30, 3)

    def scores(model):
        return model.state.head.solution.similarities(tests)[0]

    expected = scores(model_of(alike, more))
    undone = model_of(more, varied, alike)
    assert np.abs(scores(undone) - expected).max() > 0.5
    undone = api.load(undone.save("m"))
    undone.undo(2)
    merged = model_of(more)
    merged.merge(model_of(alike))
    for model in (undone, merged):
        np.testing.assert_allclose(scores(model), expected, atol=1e-3)


def test_good_photos_alone_set_a_threshold_that_turns_defects_away():
    features, labels = parts(600, 0)
    model = model_of((features[labels == 0], labels[labels == 0]))
    tests, truth = parts(900, 1)
    answers = model.predict(inputs_of(tests), reject=True)
    is_rejected = np.array([answer.rejected for answer in answers])
    assert 0.01 < is_rejected[truth == 0].mean() < 0.1 and is_rejected[truth > 0].mean() > 0.7
    assert roc_auc_score(truth == 0, [answer.familiarity for answer in answers]) > 0.9


@pytest.mark.usefixtures("tiny_aliases")
def test_peaks_are_the_extremes_of_the_patches_and_follow_the_other_features():
    network = Network(backbone="fast", peaks=True)
    extractor = new_extractor(network, RunOptions(device="cpu"))
    frames = np.random.default_rng(0).integers(0, 256, (2, *extractor.preprocessing.size, 3), "u1")
    plain = new_extractor(replace(network, peaks=False), RunOptions(device="cpu")).embed(frames)
    first, highest, lowest = np.split(
        extractor.embed(frames), np.array([4, 5]) * plain.shape[1] // 4, 1
    )
    tokens = PatchReader(extractor, [2]).read(frames)
    for ours, expected in zip(
        (first, highest, lowest), (plain, tokens.max((1, 2)), tokens.min((1, 2))), strict=True
    ):
        np.testing.assert_allclose(unit(ours), unit(expected), atol=1e-5)


@pytest.mark.usefixtures("tiny_aliases")
def test_a_model_keeps_its_peaks_and_merges_with_its_like(tiny):
    photo_tree("red", ["red"], 2), photo_tree("blue", ["blue"], 2)
    assert "--reject" in cilkit("learn --data red --out plain").err
    assert "Drop --peaks" in refused("learn --data blue --model plain --peaks")
    assert "best or fast" in refused(f"learn --data blue --backbone {tiny} --peaks")
    for colour in ("red", "blue"):
        cilkit(f"learn --data {colour} --peaks --out of-{colour}")
    assert "only one began with --peaks" in refused("merge plain of-blue")
    cilkit("merge of-red of-blue --out both")
    both = api.load("both")
    assert both.predict("blue/blue")[0].label == "blue" and both.state.head.constants.peak_width
