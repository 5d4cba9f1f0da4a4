"""Predict with an exported model, without torch or cilkit.

pip install onnxruntime pillow
python predict_onnx.py shop.onnx photo.jpg another.jpg

It prints a line of JSON for each photo. As with `cilkit predict --reject`, a photo of no class
that was taught has the label "unknown" and no confidence. A model from `cilkit calibrate` adds
"sure", which is false where a person should look.
"""

import json
import os
import sys

# ONNX Runtime reports to its maker unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

PADDING = (128, 128, 128)


def to_8_bits(photo: Image.Image, pixel_range: list[int] | None) -> Image.Image:
    """Bring a 16-bit grey image to 8 bits. `pixel_range` says what becomes black and white."""
    levels = np.asarray(photo)
    if pixel_range:
        low, high = pixel_range
        levels = ((levels.astype(np.float32) - low) * (255 / (high - low))).round()
    elif photo.mode != "I" or levels.max() > 255:  # mode I may hold 8-bit values
        levels = levels >> 8
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def contrasting_grey(photo: Image.Image) -> int:
    """The first of white, grey and black that hides at most a tenth of an RGBA photo's outline."""
    colours, alpha = np.asarray(photo)[..., :3], np.asarray(photo)[..., 3]
    around = np.pad(alpha, 1, mode="edge")
    neighbours = [around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]]
    steps = alpha - np.minimum.reduce([alpha, *neighbours])
    outline, weights = colours[steps > 0].astype(int), steps[steps > 0]

    def hidden(grey: int) -> float:
        return max(weights[np.abs(outline - grey).max(1) < 32].sum(), weights.sum() / 10)

    return min((255, 128, 0), key=hidden)


def read(path: str, preprocessing: dict) -> Image.Image:
    """The photo upright, in 8-bit RGB, with a ground behind what is transparent."""
    with Image.open(path) as opened:
        photo = ImageOps.exif_transpose(opened)
    if photo.mode.startswith("I"):
        photo = to_8_bits(photo, preprocessing.get("pixel_range"))
    photo = photo.convert("RGBA")
    grey = contrasting_grey(photo) if preprocessing.get("ground") == "contrast" else 255
    ground = Image.new("RGBA", photo.size, (grey, grey, grey))
    return Image.alpha_composite(ground, photo).convert("RGB")


def padded(photo: Image.Image, preprocessing: dict, resampling: Image.Resampling) -> Image.Image:
    """The whole photo, as large as fits, in the middle of a grey frame."""
    height, width = preprocessing["size"]
    scale = min(height / photo.height, width / photo.width)
    new_width = max(1, round(photo.width * scale))
    new_height = max(1, round(photo.height * scale))
    frame = Image.new("RGB", (width, height), PADDING)
    corner = ((width - new_width) // 2, (height - new_height) // 2)
    frame.paste(photo.resize((new_width, new_height), resampling), corner)
    return frame


def cropped(photo: Image.Image, preprocessing: dict, resampling: Image.Resampling) -> Image.Image:
    """The middle of the resized photo. With `--fit squash` the sizes agree, and nothing is cut."""
    if len(preprocessing["resize"]) == 1:
        [short_side] = preprocessing["resize"]
        new_height = int(short_side * photo.height / min(photo.size))
        new_width = int(short_side * photo.width / min(photo.size))
    else:
        new_height, new_width = preprocessing["resize"]
    photo = photo.resize((new_width, new_height), resampling)
    height, width = preprocessing["size"]
    top = round((new_height - height) / 2)
    left = round((new_width - width) / 2)
    return photo.crop((left, top, left + width, top + height))


def pixels(path: str, preprocessing: dict) -> np.ndarray:
    """A photo as the graph takes it. The graph does the rest of the preprocessing."""
    photo = read(path, preprocessing)
    if preprocessing.get("inside"):  # exported with --resize-inside
        return np.asarray(photo)
    resampling = Image.Resampling[preprocessing["interpolation"].removesuffix("-exact").upper()]
    if preprocessing.get("fit") == "pad":
        return np.asarray(padded(photo, preprocessing, resampling))
    return np.asarray(cropped(photo, preprocessing, resampling))


def main(model: str, *paths: str) -> None:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    classes = json.loads(metadata["classes"])
    preprocessing = json.loads(metadata["preprocessing"])
    threshold = json.loads(metadata["threshold"])  # None if the model is not calibrated

    [graph_input] = session.get_inputs()
    outputs = ["probabilities", "familiarity", *(["sure"] if "promise" in metadata else [])]
    for path in paths:
        batch = {graph_input.name: pixels(path, preprocessing)[None]}
        [probabilities], [familiarity], *sure = session.run(outputs, batch)
        rejected = threshold is not None and float(familiarity) < threshold
        answer = {
            "path": path,
            "label": "unknown" if rejected else classes[probabilities.argmax()],
            "confidence": None if rejected else float(probabilities.max()),
            "rejected": rejected,
        }
        if sure:
            answer["sure"] = bool(sure[0][0]) and not rejected
        print(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
