"""`cilkit run` and `cilkit report`."""

import csv
import json
import re
import shutil
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pytest
from support import blobs, cilkit, manifest, photo_tree, refused, undrawn_figures

from cilkit.papers.experiments import published
from cilkit.papers.experiments.spec import Protocol
from cilkit.settings.schemas import build

HOSTILE = "=<b>$x_{&|"
STREAMS = f"""
data: train.npz
test_data: test.npz
steps: [2, 1, 3]
seeds: [0, 1]
methods:
  slda:
  "{HOSTILE}": {{head: finetune, sweep: {{ordering: [iid, class-iid]}}}}
  bound: {{head: offline}}
"""


def run(text, options=""):
    Path("e.yaml").write_text(text)
    return cilkit(f"run e.yaml --out out {options}")


def results():
    return json.loads(Path("out/results.json").read_bytes())["methods"]


def pictures_in(page):
    return re.findall(r'src="(.*?)"', Path(page).read_text("utf-8"))


@pytest.fixture
def vectors():
    features, labels = blobs(0, classes=6, count=400)
    np.savez("train.npz", x=features[:300], y=labels[:300])
    np.savez("test.npz", x=features[300:], y=labels[300:])


def test_results_agree_with_eval_and_with_the_definitions(vectors, undrawn):
    assert run(STREAMS).out == "out\n"
    methods = results()
    method = methods[f"{HOSTILE} ordering=iid"]
    bound = methods["bound"]
    assert [step["classes"] for step in method["steps"]] == [2, 3, 6]
    finals = [
        cilkit(f"eval --json --data test.npz --model out/{trial['model']}").json["top1"]
        for trial in method["runs"]
    ]
    assert finals[0] != finals[1]
    assert method["final"] == pytest.approx(fmean(finals))
    assert method["final_std"] == pytest.approx(stdev(finals))
    assert method["average"] == pytest.approx(fmean(step["top1"] for step in method["steps"]))
    ours = [step["top1"] for step in method["runs"][0]["steps"]]
    theirs = [step["top1"] for step in bound["runs"][0]["steps"]]
    assert method["runs"][0]["omega_all"] == pytest.approx(fmean(np.divide(ours, theirs)))
    assert bound["omega_all"] == 1
    assert method["forgetting"] > methods["slda"]["forgetting"]
    assert bound["bytes"] > methods["slda"]["bytes"]


def test_the_commands_without_calibration_give_the_weights_of_an_experiment(eager, undrawn):
    data = photo_tree("photos", count=12)
    protocol = f"data: {data}\ntest_data: {data}\nparts: 2\nsettings: {{epochs: 2, min_steps: 1}}"
    run(f"{protocol}\nmethods: {{anchor: {{train_from: 2}}}}")
    by_experiment = Path("out", results()["anchor"]["runs"][0]["model"])

    Path("first.yaml").write_text("min_steps: 1")
    Path("second.yaml").write_text("min_steps: 1\ntrain_from: 2")
    options = f"--data {data} --epochs 2 --calibration 0"
    cilkit(f"train-base {options} --config first.yaml --classes 0-2 --out first")
    cilkit(f"increment {options} --config second.yaml --model first --classes 3-5 --out all")
    assert manifest("all")["metrics"]["trained"]
    for name in ("backbone.safetensors", "head.safetensors"):
        assert Path("all", name).read_bytes() == (by_experiment / name).read_bytes()


def test_a_second_call_runs_only_what_is_missing_or_changed(vectors, undrawn):
    run(STREAMS, "--only slda")
    assert list(results()) == ["slda"]
    assert "== slda" not in run(STREAMS).err
    before = results()
    assert "==" not in run(STREAMS, "--only bound").err.replace(HOSTILE, "")
    assert results() == before

    changed = run(STREAMS.replace("slda:", "slda: {epsilon: 0.5}"), "--dry-run").out.splitlines()
    assert {line.split()[-1] for line in changed if line.startswith("to run")} == {"slda"}
    shutil.copy("test.npz", "train.npz")
    assert "finished" not in run(STREAMS, "--dry-run").out


def test_test_data_is_scored_whole_beside_a_holdout(vectors, undrawn):
    run("data: train.npz\ntest_data: test.npz\nholdout: 0.2\nmethods: [ncm]")
    evaluation = Path("out", results()["ncm"]["runs"][0]["evaluation"])
    assert json.loads(evaluation.read_bytes())["summary"]["count"] == 100


def test_names_stay_text_in_every_export(vectors):
    run(STREAMS)
    for suffix in ("csv", "tex", "md"):
        cilkit(f"report out --out t.{suffix}")
    page = Path("out/report.html").read_text()
    assert "<b>" not in page and "=&lt;b&gt;$x_{&amp;|" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    rows = list(csv.reader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert rows[2][0] == f"'{HOSTILE} ordering=iid"
    assert r"=\textless{}b\textgreater{}\$x\_\{\&\textbar{}" in Path("t.tex").read_text()
    assert r"=\<b\>$x\_{\&\|" in Path("t.md").read_text()
    assert "--force" in refused("report out --out t.csv")


def test_methods_share_a_base_and_a_dry_run_writes_nothing():
    text = (
        "data: digits\nparts: 2\nsettings: {memory: 20}\nmethods: [finetune, lwf, wu, gem, icarl]"
    )
    lines = run(text, "--dry-run").out.splitlines()
    bases = [line.split(maxsplit=3)[3].strip() for line in lines if "train-base" in line]
    assert bases == ["finetune, lwf, wu, gem", "icarl"]
    assert not Path("out").exists()


def test_generated_replay_over_three_steps_uses_every_generator_and_no_real_image():
    photo_tree("photos/train", count=4)
    photo_tree("photos/test", count=2, seed=1)
    text = """
    data: photos
    steps: [2, 3, 1]
    preset: smoke
    settings: {image_size: 16, optimizer: adamw, lr: 0.01}
    gan: {steps: 2}
    sample: {draws: 200, top_k: 5}
    methods: {wu: {replay: gan}}
    """
    with undrawn_figures():
        run(text)
    manifests = [json.loads(p.read_bytes()) for p in Path("out").glob("artifacts/*/manifest.json")]
    replays = [m for m in manifests if m["kind"] == "replay"]
    assert sorted((len(m["classes"]), len(m["parents"]) - 1) for m in replays) == [(2, 1), (5, 2)]
    assert not any(m["holds_real_images"] for m in manifests)

    cilkit("report out --real-images --out real.html")
    shutil.rmtree("photos")  # without the flag, no real image is even read
    cilkit("report out --out plain.html")
    plain = pictures_in("plain.html")
    real = pictures_in("real.html")
    assert len(plain) == 7
    assert sum(one != other for one, other in zip(plain, real, strict=True)) == 1


def test_shared_features_change_no_result(undrawn):
    text = """
    data: digits
    parts: 2
    per_class: 10
    preset: smoke
    settings: {backbone: wide}
    methods: [ncm, slda]
    """
    run(text)
    slda = results()["slda"]
    scored = cilkit(
        f"eval --json --data digits --per-class 10 --model out/{slda['runs'][0]['model']}"
    )
    assert scored.json["top1"] == slda["final"] > 0.7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nmethods: [lwf]", "'seed'. Did you mean 'seeds'"),
        ("settings: {epoch: 1}\nmethods: [lwf]", "'epoch'. Did you mean 'epochs'"),
        ("methods: {lwf: , wu: {memroy: 20}}", "'memroy'. Did you mean 'memory'"),
        ("methods: {wu: {replay: gan, gan: {step: 2}}}", "'step'. Did you mean 'steps'"),
        ("methods: {lwf: {sweep: {lamda: [1]}}}", "'lamda'. Did you mean 'lambda'"),
        ("methods: {lwf: {sweep: {lambda: [0.5, 2]}}}", "lambda cannot be '2'"),
        ("methods: [lwf, icarl]", "memory: N"),
        ("methods: {lwf: , wu: {memory: 10, backbone: 'timm:nonesuch'}}", "Cannot load"),
        ("methods: {wu: {replay: gan, sample: {validation: 0}}}", "β needs"),
        ("methods: {lwf: , slda: {covariance: fixed}}", "base initialisation"),
        ("methods: [lfw]", "Did you mean 'lwf'"),
        ("methods: {ncm: {ordering: instance}}", "needs clips"),
        ("methods: {lwf: {replay: gan}}", "for the method wu"),
        ("steps: [5, 5]\nmethods: [lwf]", "both `steps` and `parts`"),
        ("", "needs `methods`"),
    ],
)
def test_a_mistake_is_refused_before_anything_trains(text, message):
    Path("e.yaml").write_text(f"data: digits\nparts: 2\n{text}")
    assert message in refused("run e.yaml --out out")
    assert not Path("out").exists()


def test_a_papers_figure_appears_only_beside_its_own_protocol():
    def final(sizes=(50, 50), memory=2000, **top):
        setup = {"method": "wu", "settings": {"memory": memory, "lambda": []}}
        protocol = build(Protocol, {"name": "", "data": "cifar100", **top})
        return (published.figures(protocol, list(sizes), "test", setup) or {}).get("final")

    assert final() == 0.6339
    assert final([10] * 10) == 0.5138
    assert final(memory="all") == 0.7004
    assert final([60, 40]) is None
    assert final(memory=1000) is None
    assert final(per_class=9) is None
