"""Predict with an exported model, without torch or cilkit.

pip install onnxruntime pillow
python predict_onnx.py shop.onnx photo.jpg another.jpg
"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def pixels(path: str, preprocessing: dict) -> np.ndarray:
    """Upright, on white, resized and cropped. The graph does the rest of the preprocessing."""
    with Image.open(path) as opened:
        photo = ImageOps.exif_transpose(opened).convert("RGBA")
    photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo).convert("RGB")

    resize = preprocessing["resize"]  # the short side, or a height and a width
    if len(resize) == 1:
        resize = [int(resize[0] * side / min(photo.size)) for side in (photo.height, photo.width)]
    photo = photo.resize(resize[::-1], Image.Resampling[preprocessing["interpolation"].upper()])
    height, width = preprocessing["size"]
    top, left = round((photo.height - height) / 2), round((photo.width - width) / 2)
    return np.asarray(photo.crop((left, top, left + width, top + height)))


def main(model: str, *paths: str) -> None:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    batch = np.stack([pixels(path, facts["preprocessing"]) for path in paths])
    answers = session.run(["probabilities", "familiarity"], {"images": batch})
    for path, probabilities, familiarity in zip(paths, *answers, strict=True):
        answer = {
            "path": path,
            "label": facts["classes"][probabilities.argmax()],
            "confidence": float(probabilities.max()),
            "rejected": facts["threshold"] is not None and float(familiarity) < facts["threshold"],
        }
        print(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
