"""The docs are true: on small stand-ins for their data, their commands print what the pages show,
and the models that they make give the right answers. transcripts.py explains the blocks."""

import json
import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import tiny_checkpoints
import typer
from shell import bash
from support import (
    COLOURS,
    REPOSITORY,
    cilkit,
    manifest,
    paint,
    write_blurred,
    write_cifar,
    write_trays,
)
from transcripts import Command, blocks, commands_of, first_line_not_printed, printed_by

from cilkit import api
from cilkit.cli import app
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.methods import METHODS
from cilkit.settings import presets
from cilkit.settings import schemas as config

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(DOCS.glob("*.md"))]
GUIDES = [page for page in PAGES if commands_of(page) and page.stem != "benchmarks"]
COMMANDS = typer.main.get_command(app).commands

# Each flower of the guides is played by a colour.
FOLDERS = {
    "spring/rose": "red",
    "spring/tulp": "green",
    "autumn/aster": "blue",
    "autumn/weed": "yellow",
}
CHECKS_OF_CLASS = {Path(folder).name: Path("checks", Path(folder).name) for folder in FOLDERS}
CHECKS_OF_CLASS["tulip"] = CHECKS_OF_CLASS["tulp"]


@pytest.fixture(scope="module")
def originals(tmp_path_factory, tiny):
    root = tmp_path_factory.mktemp("stand-ins")
    write_cifar(root)
    shutil.copytree(REPOSITORY / "examples", root / "examples")
    for folder, colour in FOLDERS.items():
        for index in range(20):
            paint(root / folder / f"image_{index}.jpg", COLOURS[colour], index)
            more = root / "more-checks" / Path(folder).name
            paint(more / f"image_{index}.jpg", COLOURS[colour], 200 + index)
        for index in (98, 99):
            paint(
                root / "checks" / Path(folder).name / f"image_{index}.jpg", COLOURS[colour], index
            )
    for index in range(4):  # under the wrong name
        paint(root / f"winter/tulp/image_{index}.jpg", COLOURS["red"], 50 + index)
    paint(root / "photo.jpg", COLOURS["red"], 100)
    paint(root / "more-photos/1.jpg", COLOURS["blue"], 100)
    paint(root / "more-photos/2.jpg", COLOURS["purple"], 100)  # of an unknown class
    flowers = {Path(folder).name: COLOURS[colour] for folder, colour in FOLDERS.items()}
    write_trays(root / "trays", ["rose", "tulp"], 6, colours=flowers)
    write_trays(root / "new-trays", ["rose", "tulp"], 2, seed=1, colours=flowers)
    for seed, folder in enumerate(["blurred", "camera"]):
        write_blurred(root / folder, ["blue", "green", "red"], 24, seed)
    cilkit(f"slda-stream --data {root}/blurred --backbone {tiny} --fit crop --out {root}/old-model")
    # A folder comes before the hub's model of the same name.
    tiny_checkpoints.vit_classifier(root / "google/vit-base-patch16-224")
    tiny_checkpoints.timm_classifier(root / "flower-classifier", ["rose", "tulp", "iris"])
    cilkit(f"slda-stream --data {root}/spring --backbone {tiny} --out {root}/shop-v1")
    cilkit(f"slda-stream --data {root}/autumn --model {root}/shop-v1 --out {root}/shop-v2")
    return root


@pytest.fixture
def stand_ins(originals, tiny, tiny_aliases, undrawn, monkeypatch):
    monkeypatch.setattr(presets, "STREAM_BACKBONE", tiny)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)  # or `serve` would never end
    monkeypatch.setenv("CILKIT_DATA", str(Path.cwd()))
    shutil.copytree(originals, Path.cwd(), dirs_exist_ok=True)


def run(command):
    """Run a command at the smallest size that still prints all that its page shows."""
    words = shlex.split(command.line, comments=True)
    if {"|", ">"} & set(words):
        piped = bash("-c", f"exec 2>&1; set -o pipefail; {command.line}")
        return piped.out
    if words[0] == "cilkit" and words[1] in COMMANDS:
        words += shortcuts(words, output_is_shown=bool(command.shown))
    return printed_by(words, command.exit_code)


def shortcuts(words, output_is_shown):
    takes = {flag for option in COMMANDS[words[1]].params for flag in option.opts}
    added = ["--preset", "smoke"] if "--preset" in takes else []
    if words[1] == "serve":
        added += ["--port", "0"]
    elif words[1] == "run":
        Path("cheap.yaml").write_text("optimizer: sgd")  # a step of Muon is slow at any size
        added += ["--per-class", "4", "--config", "cheap.yaml"]
        if not output_is_shown:
            added += ["--only", "finetune"]
    elif "digits" in words and "--per-class" in takes and not output_is_shown:
        added += ["--per-class", "20"]
    return added


def make_room_for(commands):
    """A page that makes one of the shared models starts without it."""
    for model in ("shop-v1", "shop-v2"):
        if any(f"--out {model}" in command.line for command in commands):
            shutil.rmtree(model)


def labels(model, images, **options):
    return [answer.label for answer in api.load(model).predict(images, **options)]


def assert_flower_models_are_right():
    """Whatever made it, a model of the flowers names every unseen photo of its classes."""
    for file in Path().glob("*/manifest.json"):
        made = manifest(file.parent)
        if made["kind"] == "stream" and set(made["classes"]) <= set(CHECKS_OF_CLASS):
            photos = [CHECKS_OF_CLASS[name] for name in made["classes"]]
            truth = [name for name in made["classes"] for _ in range(2)]
            assert labels(file.parent, photos) == truth, file.parent


def assert_knows_all_digits(model):
    scores = api.evaluate(model, "digits", per_class=12)
    assert len(scores["per_class"]) == 10
    assert scores["old_top1"] > 0.8 and scores["new_top1"] > 0.8


def claims_of_readme(printed):
    assert manifest("shop-v2")["classes"] == ["rose", "tulp", "aster", "weed"]
    assert re.search(r"^photo.jpg\trose\t", printed, re.M)
    assert_knows_all_digits("all")


def claims_of_photos(printed):
    assert manifest("shop-v1")["classes"] == ["rose", "tulp"]
    assert manifest("shop-v2")["classes"] == ["rose", "tulp", "aster", "weed"]
    assert manifest("shop-v3")["classes"] == ["rose", "tulip", "aster"]
    assert not manifest("shop-v2")["holds_real_images"]
    assert labels("shop-v2", "more-photos", reject=True) == ["aster", "unknown"]


def claims_of_corrections(printed):
    assert api.load("moved").counts == {"rose": 24, "tulp": 20, "aster": 20, "weed": 20}
    assert api.load("no-autumn").counts == {"rose": 20, "tulp": 24}
    assert api.load("clean").counts == api.load("shop-v2").counts
    assert labels("joined", "checks/weed") == ["aster", "aster"]


def claims_of_importing(printed):
    assert manifest("both")["classes"] == [*manifest("theirs")["classes"], "rose", "tulp"]
    assert labels("both", "photo.jpg") == ["rose"]
    assert json.loads(Path("both-hf/config.json").read_bytes())["id2label"]["3"] == "tulp"
    assert manifest("careful")["head"]["balance"] == -0.3


def claims_of_deploying(printed):
    answers = [json.loads(line) for line in printed.splitlines()[-2:]]
    assert [answer["label"] for answer in answers] == ["rose", "unknown"]


def claims_of_anchor(printed):
    assert_knows_all_digits("all")
    assert manifest("all")["metrics"]["trained"] is False
    assert not manifest("all")["holds_real_images"]


def claims_of_methods(printed):
    assert_knows_all_digits("final")
    assert manifest("final")["holds_real_images"]
    assert not manifest("replay")["holds_real_images"]


def claims_of_experiments(printed):
    methods = json.loads(Path("runs/digits/results.json").read_bytes())["methods"]
    assert methods["anchor"]["final"] > methods["finetune"]["final"] + 0.2
    report = Path("runs/digits/report.html").read_text("utf-8")
    assert report.index("highest, at") < report.index("<img") < report.index("<table")
    assert (
        report.index("<table") < report.index("<dt>Forgetting") < report.index("Top-1 by classes")
    )


CLAIMS = {
    "README": claims_of_readme,
    "photos": claims_of_photos,
    "corrections": claims_of_corrections,
    "importing": claims_of_importing,
    "deploying": claims_of_deploying,
    "anchor": claims_of_anchor,
    "methods": claims_of_methods,
    "experiments": claims_of_experiments,
}


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_pages_commands_do_what_it_shows(page, stand_ins):
    commands = [c for c in commands_of(page) if not c.line.startswith(("make", "pip"))]
    make_room_for(commands)
    all_printed = ""
    for command in commands:
        printed = run(command)
        missing = first_line_not_printed(command.shown, printed, CHECKS_OF_CLASS)
        assert missing is None, f"{command.line} printed instead:\n{printed}"
        all_printed += printed
    assert_flower_models_are_right()
    if page.stem in CLAIMS:
        CLAIMS[page.stem](all_printed)


@pytest.mark.parametrize(
    ("shown", "missing"),
    [
        (["Top-1  9.5%", "", "Worst  Right", "weed 1,000"], None),
        (["Top-1 ...", "...", "rose 3"], None),
        (["Top-1 9.5"], "Top-1 9.5"),
        (["Worst Right Images"], "Worst Right Images"),
        (["Worst"], "Worst"),
        (["Worst Right", "Top-1 9.5%"], "Top-1 9.5%"),
        (["unknown 3"], "unknown 3"),
    ],
)
def test_only_numbers_and_names_may_differ_from_a_transcript(shown, missing):
    printed = "Top-1 100.00%\nWarning: slow.\nWorst   Right\nrose 12\n"
    assert first_line_not_printed(shown, printed, ["rose", "weed"]) == missing


def test_every_commands_help_has_an_example_that_runs(stand_ins):
    cilkit("slda-stream --data spring --out north")
    cilkit("slda-stream --data autumn --out south")
    deploying = [command.line for command in commands_of(DOCS / "deploying.md")]
    for name, command in COMMANDS.items():
        assert f"Example: cilkit {name} " in cilkit(f"{name} --help").out
        example = re.search("Example: `(.*)`", command.help)[1]
        if example not in deploying:  # an export is slow, and that page's test runs the same line
            make_room_for([Command(example)])
            run(Command(example))


def test_the_api_example(stand_ins, capsys):
    exec(blocks(DOCS / "api.md", "python")[0])
    assert capsys.readouterr().out == blocks(DOCS / "api.md", "text")[0]


def test_the_live_example(stand_ins, capsys):
    exec(blocks(DOCS / "api.md", "python")[1])
    assert capsys.readouterr().out == blocks(DOCS / "api.md", "text")[1]


def test_the_documented_method_trains(base, monkeypatch):
    Path("matching.py").write_text(blocks(DOCS / "extending.md", "python")[0])
    monkeypatch.setitem(METHODS, "matching", runpy.run_path("matching.py")["Matching"])
    Path("c.yaml").write_text("weight: 2")
    command = f"increment --model {base} --data digits --per-class 9 --epochs 2 --method matching"
    cilkit(f"{command} --out usual")
    cilkit(f"{command} --config c.yaml --out heavier")
    assert manifest("usual")["files"] != manifest("heavier")["files"]


def test_the_documented_experiment_plans():
    (text,) = blocks(DOCS / "experiments.md", "yaml")
    Path("e.yaml").write_text(text.replace("cifar100", "digits").replace("50, 25, 25", "5, 3, 2"))
    assert cilkit("run e.yaml --dry-run").out.count("train-base") == 3  # one a seed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        if file.startswith("https://"):
            continue
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (REPOSITORY / "README.md").read_text("utf-8")
    listed = re.findall(r"^\| \[.*?\]\(docs/(\w+\.md)\) \|", readme, re.M)
    assert sorted(listed) == sorted(page.name for page in DOCS.glob("*.md"))


def test_the_architecture_page_describes_the_real_code():
    page = DOCS / "architecture.md"
    (diagram,) = blocks(page, "text")
    drawn = re.findall(r"^.{15}(\w+(?: \| \w+)*)", diagram, re.M)
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))
    assert drawn == project["tool"]["importlinter"]["contracts"][0]["layers"]

    text = page.read_text("utf-8")
    for path in re.findall(r"`(\w+/[\w/.]*)`", text):
        assert (REPOSITORY / "cilkit" / path).exists() or (REPOSITORY / path).exists(), path
    source = "".join(file.read_text("utf-8") for file in REPOSITORY.glob("cilkit/**/*.py"))
    for name in re.findall(r"`([A-Z]\w+)`", text):
        assert re.search(rf"^class {name}\b", source, re.M), name


def test_every_committed_result_is_shown():
    markers = re.findall(r"<!-- (\S+) \S+ -->", (DOCS / "benchmarks.md").read_text("utf-8"))
    shown = {name for marker in markers for name in marker.split(",")}
    committed = {file.stem for file in (REPOSITORY / "benchmarks/results").glob("*.json")}
    assert committed <= shown
    assert all(name.endswith("-cuda") for name in shown - committed)  # these wait for a GPU


def test_benchmark_tables_are_those_of_the_committed_results():
    page = (DOCS / "benchmarks.md").read_text("utf-8")
    assert "<!-- end -->" in page
    assert runpy.run_path(str(REPOSITORY / "benchmarks/tables.py"))["filled"](page) == page


def test_every_setting_method_and_head_is_documented():
    references = ("commands", "methods", "backbones", "confidence", "data")
    text = "".join(page.read_text("utf-8") for page in PAGES if page.stem in references)
    kinds = [config.Network, config.Recipe, config.FirstStep, config.Memory, config.Calibration]
    kinds += [config.GanRecipe, config.Sampling, config.Stream, *METHODS.values()]
    kinds += [head.Settings for head in STREAMING_HEADS.values()]
    names = [*config.keys(*kinds), *METHODS, *STREAMING_HEADS]
    assert [name for name in names if f"`{name}`" not in text] == []
