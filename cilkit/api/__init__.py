"""cilkit's Python API, which docs/api.md describes. Every other module is internal.

Each function does what its command does. Its `options` are that command's flags, as keywords:

- data options, such as `classes="0-4"`, `names=["rose"]` or `per_class=20`, say which images count;
- running options, such as `out`, `force`, `preset` or `seed`, say how it runs;
- `settings={"epochs": 3}` holds what a `--config` file would.

Wrong input raises `InputError` before any long work, and an unknown keyword raises `TypeError`.

The examples follow on from each other. They start with `from cilkit import api`, the class folders
`spring/{rose,tulp}` and `autumn/{aster,weed}`, all four in `checks/`, a rose in `photo.jpg`,
and a timm checkpoint in `their-classifier/`.
"""

from cilkit.api.everyday import (
    calibrate,
    edit_classes,
    evaluate,
    export,
    history,
    learn,
    load,
    merge,
    new,
    seal,
    undo,
    upgrade,
)
from cilkit.api.objects import box_files, draw, find, name_boxes, scene_of
from cilkit.api.photos import list_images, why_unreadable
from cilkit.api.stages import (
    calibrate_beta,
    import_classifier,
    increment,
    keep_exemplars,
    sample,
    slda_stream,
    train_base,
    train_gan,
)
from cilkit.data.boxes import Marked, Scene, read_scenes
from cilkit.data.regions import Region
from cilkit.errors import DivergedError, ExportError, InputError, NoGainError
from cilkit.model.drift import Drift
from cilkit.model.embeddings import Embeddings
from cilkit.model.explanations import Explanation
from cilkit.model.lessons import Lesson
from cilkit.model.model import Model
from cilkit.model.predictions import CalibratedPrediction, Candidate, Prediction
from cilkit.model.regions.found import Findings, Found
from cilkit.model.window import Window

__all__ = [
    "CalibratedPrediction",
    "Candidate",
    "DivergedError",
    "Drift",
    "Embeddings",
    "Explanation",
    "ExportError",
    "Findings",
    "Found",
    "InputError",
    "Lesson",
    "Marked",
    "Model",
    "NoGainError",
    "Prediction",
    "Region",
    "Scene",
    "Window",
    "box_files",
    "calibrate",
    "calibrate_beta",
    "draw",
    "edit_classes",
    "evaluate",
    "export",
    "find",
    "history",
    "import_classifier",
    "increment",
    "keep_exemplars",
    "learn",
    "list_images",
    "load",
    "merge",
    "name_boxes",
    "new",
    "read_scenes",
    "sample",
    "scene_of",
    "seal",
    "slda_stream",
    "train_base",
    "train_gan",
    "undo",
    "upgrade",
    "why_unreadable",
]
