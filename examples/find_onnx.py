"""Find objects with a model from `cilkit export --find`, without torch or cilkit.

pip install onnxruntime pillow
python find_onnx.py tray.onnx photo.jpg another.jpg

It prints a line of JSON for each photo, and needs predict_onnx.py beside it. The graph searches one
photo as a whole. This script tiles a large one, as `cilkit predict --find` does.
"""

import json
import math
import sys
from collections import Counter
from itertools import pairwise, product

from predict_onnx import np, onnxruntime, read  # which turns the telemetry off first


def spans(length: int, span: float):
    """Along one side: each tile's start and end, and those of the part that it answers for."""
    count = 1 + math.ceil((length - span) / (0.75 * span) - 1e-9)
    starts = np.linspace(0, length - span, count)
    borders = [-math.inf, *((one + other + span) / 2 for one, other in pairwise(starts)), math.inf]
    for start, core in zip(starts, pairwise(borders), strict=True):
        yield round(start), round(start + span), *core


def tiles(size: tuple[int, int], finder: dict):
    """From the whole photo down to where objects are as large as in the learnt scenes."""
    width, height = (min(side, 2.25 * min(size)) for side in size)
    side = math.sqrt(width * height)
    most = min(max(finder["zoom"], min(side / finder["tile_side"], 6)), 2 * side / finder["frame"])
    for zoom in np.geomspace(1, most, 1 + math.ceil(math.log(most, 2.5))) if most >= 1.4 else [1]:
        yield from product(spans(size[0], width / zoom), spans(size[1], height / zoom))


def are_one(one: dict, other: dict, most_overlap: float) -> bool:
    """Whether two boxes overlap much, or one lies in another of its class."""
    boxes = np.array([one["box"], other["box"]])
    shared = (boxes[:, 2:].min(0) - boxes[:, :2].max(0)).clip(0).prod()
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    is_nested = one["label"] == other["label"] and shared > 0.8 * areas.min()
    return is_nested or shared > most_overlap * (areas.sum() - shared)


def main(model: str, *paths: str) -> None:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    facts = {key: json.loads(v) for key, v in session.get_modelmeta().custom_metadata_map.items()}
    finder = facts["finder"]
    for path in paths:
        photo = read(path, facts["preprocessing"])
        guesses = []
        for across, down in tiles(photo.size, finder):
            pixels = np.asarray(photo.crop((across[0], down[0], across[1], down[1])))
            boxes, labels, confidences = session.run(None, {"photos": pixels[None]})
            boxes = boxes + np.tile([across[0], down[0]], 2)
            for box, label, confidence in zip(boxes, labels, confidences.tolist(), strict=True):
                x, y = (box[:2] + box[2:]) / 2
                if across[2] <= x < across[3] and down[2] <= y < down[3]:
                    name, corners = facts["classes"][label], box.round(1).tolist()
                    guesses.append({"label": name, "confidence": confidence, "box": corners})
        objects = []
        for guess in sorted(guesses, key=lambda guess: -guess["confidence"]):
            if not any(are_one(guess, surer, finder["most_overlap"]) for surer in objects):
                objects.append(guess)
        counts = Counter(found["label"] for found in objects)
        print(json.dumps({"path": path, "objects": objects, "counts": counts}))


if __name__ == "__main__":
    main(*sys.argv[1:])
