"""Everything in examples/ works, on small stand-ins for its data.

Every experiment is planned in full, on a tree with its data set's real naming. Those that differ in
more than their numbers also run, on a tiny network, and must learn.
"""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import yaml
from safetensors.torch import load_file, save_file
from scipy.io import savemat
from shell import bash
from support import COLOURS, REPOSITORY, cilkit, manifest, paint, photo_tree, write_cifar

from cilkit.data.sources import find_splits

EXAMPLES = REPOSITORY / "examples"
# The tiny network's weights are random, so all of it trains, at a higher rate than usual.
TRAINING = {"frozen": 0, "lr": 0.01, "head_lr": 0.02, "epochs": 12, "batch_size": 20}


def colour(label):
    return np.random.default_rng(label).integers(256, size=3)


def write_flowers(root):
    folder = root / "flowers-102"
    ids = np.arange(1, 307)
    for image in ids:
        paint(folder / f"jpg/image_{image:05d}.jpg", colour(image % 102), image)
    savemat(folder / "imagelabels.mat", {"labels": ids % 102 + 1})
    savemat(folder / "setid.mat", {"tstid": ids[:204], "trnid": ids[204:], "valid": ids[204:]})


def write_core50(root):
    for session in (1, 3):
        for item in range(5, 51, 5):
            for frame in (0, 1, 20):
                name = f"s{session}/o{item}/C_{session:02}_{item:02}_{frame:03}.png"
                paint(root / "core50_128x128" / name, colour(item), [session, frame])


def write_eth80(root):
    for split, item in (("train", 1), ("test", 3)):
        rows = ["path,label,instance,frame"]
        for label, name in enumerate(("apple", "car", "cow")):
            for frame in range(3):
                path = f"images/{name}{item}/{name}{item}-{frame:03}-000.png"
                paint(root / "eth80" / path, colour(label), [item, frame])
                rows.append(f"{path},{name},{name}{item},{frame}")
        (root / f"eth80/{split}.csv").write_text("\n".join(rows))


def write_imagenet_and_faces(root):
    for label in range(10):
        synset = f"n0144076{label}"
        person = f"m.010{label}bk"
        for index in range(3):
            image = f"{'train' if index else 'val'}/{synset}/{synset}_{index}.JPEG"
            face = f"{'train' if index else 'test'}/{person}/{index}-FaceId-0.jpg"
            paint(root / "imagenet" / image, colour(label), index)
            paint(root / "ms-celeb-1m-base" / face, colour(label), index)


def write_backbone(root):
    """Stands in for the pretrained ResNet-18, which would take most of the suite's time."""
    torch.manual_seed(0)
    model = timm.create_model("test_resnet")
    config = {"architecture": "test_resnet", "pretrained_cfg": model.pretrained_cfg}
    (root / "tiny").mkdir()
    (root / "tiny/config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), root / "tiny/model.safetensors")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("sets")
    for write in (write_cifar, write_flowers, write_core50, write_eth80, write_backbone):
        write(root)
    write_imagenet_and_faces(root)
    photo_tree(root / "colours/train", count=6)
    photo_tree(root / "colours/test", count=4, seed=1)
    return root


@pytest.fixture
def run(root, undrawn):
    """`run(name, options)` runs an example on the tiny network, and gives its methods' results."""

    def run_example(name, options="", **settings):
        small = {"backbone": f"timm:{root / 'tiny'}", "image_size": 16, **settings}
        Path("small.yaml").write_text(yaml.dump(small))
        command = f"run --preset smoke --config small.yaml --data-root {root} {options} --out out"
        cilkit(command, EXAMPLES / f"{name}.yaml")

        results = json.loads(Path("out/results.json").read_bytes())
        for method in results["methods"].values():
            assert method["steps"][-1]["classes"] == sum(results["protocol"]["steps"])
            assert method["paper"] is None  # this is not the paper's protocol
        assert "Accuracy by step" in Path("out/report.html").read_text("utf-8")
        return results["methods"]

    return run_example


def entries_of(name):
    return set(yaml.safe_load((EXAMPLES / f"{name}.yaml").read_bytes())["methods"])


def entries_in(methods):
    """A sweep's entries are named after it, followed by their values."""
    return {name.split()[0] for name in methods}


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.yaml")), ids=lambda file: file.stem)
def test_every_experiment_plans_each_step_of_each_entry(file, root):
    stated = yaml.safe_load(file.read_bytes())
    steps = stated.get("parts") or len(stated.get("steps", ["one"]))
    plan = cilkit(f"run --dry-run --data-root {root}", file).out
    stages = [line for line in plan.splitlines() if line.startswith("to run")]
    for entry in stated["methods"]:
        used = [line for line in stages if entry in line.replace(",", " ").split()[3:]]
        learning = [line for line in used if re.search("train-base|increment|slda-stream", line)]
        assert len(learning) >= steps, entry


def test_on_digits_fine_tuning_forgets_and_the_other_methods_remember(run):
    methods = run("digits", "--per-class 12", **TRAINING, memory=40)
    assert entries_in(methods) == entries_of("digits")
    assert methods["finetune"]["steps"][-1]["old_top1"] < 0.2
    for name, method in methods.items():
        assert method["steps"][0]["top1"] > 0.7, name
    for name in methods.keys() - {"finetune", "lwf", "wu-gan"}:
        assert methods[name]["final"] > max(0.6, methods["finetune"]["final"]), name


def test_the_further_baselines_of_the_cifar_comparison_learn(run, root):
    """Its other entries are those of the digits."""
    options = f"--data {root}/colours --only end-to-end --only gem"
    methods = run("cifar100-2", options, **TRAINING)
    assert entries_of("cifar100-2") <= entries_of("digits") | methods.keys()
    for name, method in methods.items():
        assert method["steps"][0]["top1"] == 1, name
    assert methods["end-to-end"]["final"] > 0.9


def test_gem_of_the_cifar_comparison_remembers(run):
    """On digits, since what it remembers of flat colours depends on the seed and the processor."""
    options = "--data digits --per-class 12 --only gem"
    gem = run("cifar100-2", options, **TRAINING, memory=40)["gem"]
    assert gem["steps"][0]["top1"] > 0.7
    assert gem["steps"][-1]["old_top1"] > 0.5
    assert gem["final"] > 0.5


def test_a_sweep_and_a_search_of_lambda(run, root):
    methods = run("cifar100-lambda", f"--data {root}/colours")
    assert entries_in(methods) == entries_of("cifar100-lambda")
    searched = methods.pop("wu-searched")
    assert manifest(f"out/{searched['runs'][0]['model']}")["metrics"]["lambda"] in (0.3, 0.5, 0.7)
    weights = [method["setup"]["settings"]["lambda"] for method in methods.values()]
    assert weights == [[0], [0.1], [0.3], [0.5], [0.7], [0.9], [1]]
    assert {method["steps"][-1]["beta"] for method in methods.values()} == {1}


def test_keeping_all_old_images(run, root):
    methods = run("cifar100-all-data", f"--data {root}/colours")
    assert entries_in(methods) == entries_of("cifar100-all-data")
    for name in ("icarl", "wu"):
        model = Path("out", methods[name]["runs"][0]["model"])
        assert len(load_file(model / "exemplars.safetensors")["labels"]) == 6 * len(COLOURS)


@pytest.mark.parametrize("name", ["cifar100-2", "flowers102", "ms-celeb-1m"])
def test_wu_runs_on_each_sets_own_files(run, name):
    (method,) = run(name, "--only wu --per-class 2").values()
    first, second = (step["classes"] for step in method["steps"])
    assert second == 2 * first


def test_exemplars_carry_the_first_classes_through_five_steps(run):
    methods = run("cifar100-5", "--data imagenet")
    for method in methods.values():
        assert [step["classes"] for step in method["steps"]] == [2, 4, 6, 8, 10]
    assert methods["icarl"]["steps"][-1]["old_top1"] > 0.7


def test_slda_follows_a_network_through_imagenets_ten_steps(run):
    methods = run("imagenet", "--only slda", backbone="wide")
    for method in methods.values():
        assert [step["classes"] for step in method["steps"]] == list(range(1, 11))
    assert methods["slda covariance=plastic"]["final"] > 0.5


@pytest.mark.parametrize(("name", "options"), [("eth80", ""), ("core50", "--only slda")])
def test_heads_learn_from_clips_in_every_ordering(run, name, options):
    methods = run(name, options)
    assert entries_in(methods) == ({"slda"} if options else entries_of(name))
    orderings = ("iid", "class-iid", "instance", "class-instance")
    finals = {methods[f"slda ordering={ordering}"]["final"] for ordering in orderings}
    assert len(finals) == 1  # the exact covariance does not depend on the order
    assert finals.pop() > 0.8
    if not options:
        for entry in ("slda-plastic", "ncm", "sqda", "exstream", "offline"):
            assert methods[f"{entry} ordering=iid"]["final"] == 1, entry


def test_core50_is_read_as_the_paper_does(root):
    splits = find_splits("core50", root)
    train = splits["train"]()
    test = splits["test"]()
    assert [path.name for path in test.samples[:2]] == ["C_03_10_000.png", "C_03_10_020.png"]
    assert test.classes[test.labels[0]] == "mobile phone"
    assert len(train.samples) == 20
    assert len(set(train.clips[:, 0])) == 10


def script(name, arguments):
    return bash(EXAMPLES / name, "out", *arguments.split(), "--preset", "smoke").out


def test_learn_script(tiny, monkeypatch):
    shown = bash(EXAMPLES / "learn.sh", "out", tiny).out
    assert re.findall(r"whole/(\w+)\.jpg\t", shown) == ["flower", "palace", "portrait"]
    assert not Path("out/photos/first").exists()

    # The tiny network is random, so it is asked about the crops that it learnt.
    monkeypatch.setattr("sys.argv", ["sample_photos.py", "again"])
    runpy.run_path(str(EXAMPLES / "sample_photos.py"))
    for folder in ("first/flower", "first/palace", "later/portrait"):
        answers = cilkit(f"predict --json --model out/v2 again/{folder}").lines
        assert [answer["label"] for answer in answers].count(Path(folder).name) >= 3  # of 5


def test_gan_replay_script():
    shown = script("gan-replay.sh", "digits 0-4 5-9")
    with_replay, fine_tuned = (float(n) for n in re.findall(r"Top-1\s+([\d.]+)%", shown))
    assert "Fine-tuning:" in shown
    assert with_replay > fine_tuned > 40
    assert [step["method"] for step in manifest("out/wu")["steps"]] == ["base", "wu"]
    assert not manifest("out/wu")["holds_real_images"]


def test_exemplars_script():
    assert json.loads(script("exemplars.sh", "digits 0-4 5-9 200"))["top1"] > 0.7


def test_own_photos_script(tiny):
    photo_tree("photos/train", count=3)
    photo_tree("photos/test", count=2, seed=1)
    scores = json.loads(script("own-photos.sh", f"photos 0-1 2-5 --backbone {tiny}"))
    assert scores["per_class"].keys() == COLOURS.keys()
    assert scores["top1"] > 0.9
