"""What every method must do, through the same calls that `increment` makes."""

import copy
import re

import pytest
import torch
from support import REPOSITORY

from cilkit.networks import backbones
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods import METHODS
from cilkit.papers.methods.anchor.backbone import Anchored
from cilkit.papers.methods.anchor.head import Gaussians
from cilkit.papers.methods.anchor.start import absorb
from cilkit.papers.methods.lesson import Lesson
from cilkit.papers.training.images import ImageSet
from cilkit.settings.schemas import Memory, Network, Recipe, build

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
RUNTIMES = [
    ("cpu", "fp32"),
    ("cpu", "bf16"),
    pytest.param("cuda", "auto", marks=needs_cuda),
    pytest.param("cuda", "fp16", marks=needs_cuda),
]
QUICK = {"balanced_epochs": 1, "train_from": 2}


def noise(labels):
    labels = torch.tensor(labels)
    return ImageSet.of(torch.randint(256, (len(labels), 3, 16, 16), dtype=torch.uint8), labels)


def first_model(method, runtime):
    """A model of the classes a and b, in the form that the method builds on."""
    backbone = backbones.create(Network(), 16)
    step = Step(["a", "b"], "base")
    if method.head is not Gaussians:
        return Learner(backbone, Linear(backbone.width)).student(step, runtime)
    anchored = Anchored(backbone, levels=True)
    learner = Learner(anchored, Gaussians(anchored.width), [step]).to(runtime.device)
    absorb(learner, noise([0, 1] * 4), runtime)
    return learner


@pytest.mark.parametrize(("device", "precision"), RUNTIMES)
@pytest.mark.parametrize("name", METHODS)
def test_it_adds_classes_keeps_what_it_declares_and_leaves_its_teacher_untouched(
    name, device, precision, eager
):
    runtime = Runtime.choose(device, precision)
    method = build(METHODS[name], QUICK)
    previous = first_model(method, runtime)
    before = copy.deepcopy(previous.state_dict())
    lesson = Lesson(
        step=Step(["c", "d"], name),
        images=noise([2, 3] * 6),
        recipe=Recipe(epochs=1, batch_size=8),
        runtime=runtime,
        exemplars=noise([0, 1] * 4),
        memory=Memory(memory=8),
    )
    outcome = method.learn(previous, lesson)
    files = method.finish(previous, lesson, outcome)
    learner = outcome.learner

    assert (learner.classes, previous.classes) == (list("abcd"), list("ab"))
    assert all(torch.equal(tensor, previous.state_dict()[key]) for key, tensor in before.items())
    batch = lesson.images.load()
    features = learner.features(batch, runtime)
    assert not torch.equal(features[:, -8:], previous.features(batch, runtime)[:, -8:])
    scores = learner.scores(features)
    assert scores.shape == (12, 4) and scores.isfinite().all()
    assert type(learner.head) is method.head
    assert set(files) <= {file.name for file in method.kept_files}
    assert files["exemplars"]["labels"].bincount().tolist() == [2] * 4


def test_no_stage_plan_or_preset_names_a_method():
    names = "|".join(map(re.escape, METHODS))
    package = REPOSITORY / "cilkit"
    files = [
        *package.glob("papers/stages/*.py"),
        *(package / "papers/experiments" / name for name in ("plan.py", "spec.py", "results.py")),
        package / "settings/presets.py",
    ]
    assert [file.name for file in files if re.search(f'"({names})"', file.read_text("utf-8"))] == []
