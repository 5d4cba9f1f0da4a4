"""What cilkit-slim does, on the real `fast` and `best`, and what it says of the rest."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import pytest
from PIL import Image, ImageDraw

from cilkit import api
from cilkit.features.engine import open_session

PROGRAM = Path(sys.executable).with_name("cilkit")
SHAPES = {
    "disc": ("ellipse", "red"),
    "square": ("rectangle", "blue"),
    "oval": ("ellipse", "green"),
}


def cilkit(command, code=0):
    done = subprocess.run([PROGRAM, *command.split()], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def labels(command):
    return [json.loads(row)["label"] for row in cilkit(f"predict --json {command}").splitlines()]


def paint(folder, names, count):
    random = np.random.default_rng(list(folder.encode()))
    for name in names:
        Path(folder, name).mkdir(parents=True)
        for number in range(count):
            image = Image.fromarray(random.integers(200, 256, (96, 96, 3), dtype=np.uint8))
            shape, colour = SHAPES[name]
            left, top = random.integers(5, 25, 2).tolist()
            height = 30 if name == "oval" else 60
            getattr(ImageDraw.Draw(image), shape)((left, top, left + 60, top + height), colour)
            image.save(Path(folder, name, f"{number}.png"))


@pytest.fixture(scope="module", autouse=True)
def models(tmp_path_factory):
    """`first` knows discs and squares, and `second` ovals too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("work"))
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(usual / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))  # so nothing is prepared
        paint("spring", ["disc", "square"], 5)
        paint("autumn", ["oval"], 5)
        paint("checks", SHAPES, 1)
        cilkit("learn --data spring --backbone fast --out first")
        cilkit("learn --data autumn --model first --out second")
        yield


def test_predict_with_every_option():
    answers = labels("--model second checks --top 2 --skip-bad --device cpu --threshold 0")
    assert answers == sorted(SHAPES)
    assert labels("--model first checks --reject") == ["disc", "unknown", "square"]
    cilkit("predict --model second checks --csv a.csv --sort-into sorted --feature-cache features")
    with Path("a.csv").open(encoding="utf-8-sig") as table:
        assert [row["label"] for row in csv.DictReader(table)] == answers
    assert sorted(file.parent.name for file in Path("sorted").rglob("*.png")) == answers


def test_eval_with_a_baseline_and_a_report():
    command = "eval --model second --data checks --baseline first --report mistakes.html --json"
    assert json.loads(cilkit(command))["top1"] == 1
    assert "oval" in Path("mistakes.html").read_text("utf-8")


def test_history_undo_classes_merge_and_inspect():
    assert "autumn" in cilkit("history --model second")
    cilkit("undo --model second --step 2 --out undone")
    cilkit("learn --data autumn --backbone fast --out elsewhere")
    cilkit("merge undone elsewhere --out merged")
    cilkit("classes --model merged --rename oval=egg --remove disc --out edited")
    assert labels("--model edited checks/oval checks/square") == ["egg", "square"]
    assert "fast" in cilkit("inspect edited")


def test_objects_are_learnt_found_drawn_and_scored():
    rows = ["path,label,left,top,right,bottom"]
    for number in range(5):
        tray = Image.new("RGB", (320, 240), "lightgrey")
        for name, left in (("disc", 10 + 20 * number), ("square", 240 - 15 * number)):
            box = (left, 20 + 30 * number, left + 60, 80 + 30 * number)
            getattr(ImageDraw.Draw(tray), SHAPES[name][0])(box, SHAPES[name][1])
            rows.append(",".join(map(str, [f"{number}.png", name, *box])))
        folder = Path("trays" if number != 2 else "new-trays")
        folder.mkdir(exist_ok=True)
        tray.save(folder / f"{number}.png")
    Path("boxes.csv").write_text("\n".join(rows))
    cilkit("learn --data trays --boxes boxes.csv --backbone fast --out finder")
    row = cilkit("predict --model finder --find new-trays --json --draw drawn --yolo guesses")
    assert json.loads(row)["counts"] == {"disc": 1, "square": 1}
    assert Path("drawn/2.jpg").is_file()
    cilkit("eval --model finder --data new-trays --boxes boxes.csv --min-map50 1 --report a.html")


def test_export_to_onnx():
    cilkit("export --model second --out model.onnx")
    session = open_session(Path("model.onnx").read_bytes(), 1)
    image = np.asarray(Image.open("checks/oval/0.png").resize((224, 224), Image.Resampling.BICUBIC))
    scores = session.run(None, {"images": image[None]})[0]
    assert api.load("second").classes[scores.argmax()] == "oval"


def test_the_api():
    model = api.load("first")
    model.learn("autumn/oval", "oval")
    assert [answer.label for answer in model.predict("checks")] == sorted(SHAPES)
    model.undo(2)
    assert api.load(model.save("saved")).classes == ["disc", "square"]


def test_serve():
    command = [PROGRAM, "serve", "--model", "second", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            part = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
            form = part + Path("checks/oval/0.png").read_bytes() + b"\r\n--edge--\r\n"
            kind = {"Content-Type": "multipart/form-data; boundary=edge"}
            with urlopen(Request(f"{address}/predict", form, kind), timeout=60) as response:
                assert json.load(response)["predictions"][0]["label"] == "oval"
        finally:
            server.terminate()


def test_best_learns_from_words():
    Path("words.txt").write_text("disc = a red circle\nsquare = a blue square\n")
    cilkit("learn --describe-file words.txt --out worded")
    assert labels("--model worded checks/disc checks/square") == ["disc", "square"]


@pytest.mark.parametrize(
    "command",
    [
        "learn --data spring --backbone timm:resnet18",
        "learn --data spring --backbone fast --precision fp32",
        "learn --data digits --backbone fast",
        "learn --data spring --model hf:microsoft/resnet-50",
        "predict --model first checks --device cuda",
        "export --model first --format timm --out exported",
        "import timm:resnet18",
        "slda-stream --data spring",
        "train-base --data spring",
        "increment --model first --data autumn",
        "calibrate-beta --model first",
        "keep-exemplars --model first --data spring --memory 4",
        "train-gan --data spring",
        "sample --gan first --model first",
        "audit first",
        "run words.txt",
        "report first",
    ],
)
def test_the_rest_names_the_install_that_it_needs(command):
    assert "pip install ." in " ".join(cilkit(command, code=2).split())
