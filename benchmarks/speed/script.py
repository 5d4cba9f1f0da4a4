"""The peer of cilkit's everyday commands: what one would write by hand to embed photos.

Usage: python script.py CHECKPOINT@REVISION PHOTO...
It prints the seconds that the photos took, once the model was loaded.
"""

import sys
import time

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, SiglipVisionModel

BATCH = 8

pinned, *photos = sys.argv[1:]
checkpoint, _, revision = pinned.partition("@")
processor = AutoImageProcessor.from_pretrained(checkpoint, revision=revision)
kind = SiglipVisionModel if "siglip" in checkpoint else AutoModel
model = kind.from_pretrained(checkpoint, revision=revision)

began = time.perf_counter()
features = []
with torch.inference_mode():
    for start in range(0, len(photos), BATCH):
        images = [Image.open(photo).convert("RGB") for photo in photos[start : start + BATCH]]
        features.append(model(**processor(images, return_tensors="pt")).pooler_output)
print(time.perf_counter() - began)
