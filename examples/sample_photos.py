"""Class folders for learn.sh, cut from three photos that come with scikit-learn and Matplotlib.

Usage: python sample_photos.py OUT
OUT/first has two classes and OUT/later the third, five crops each. OUT/whole has the uncut photos.
"""

import sys
from pathlib import Path

from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_image

# Where each crop starts, as shares of the width and the height. It takes 70% of both.
CORNERS = [(0, 0), (0.3, 0), (0.15, 0.15), (0, 0.3), (0.3, 0.3)]

out = Path(sys.argv[1])
photos = {
    "first/flower": Image.fromarray(load_sample_image("flower.jpg")),
    "first/palace": Image.fromarray(load_sample_image("china.jpg")),
    "later/portrait": Image.open(get_sample_data("grace_hopper.jpg")),
}
(out / "whole").mkdir(parents=True, exist_ok=True)
for name, photo in photos.items():
    folder = out / name
    folder.mkdir(parents=True, exist_ok=True)
    photo.save(out / "whole" / f"{folder.name}.jpg")
    for number, (across, down) in enumerate(CORNERS):
        left, top = across * photo.width, down * photo.height
        box = (left, top, left + 0.7 * photo.width, top + 0.7 * photo.height)
        photo.crop(box).save(folder / f"{number}.jpg")
