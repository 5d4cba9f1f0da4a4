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
from cilkit.errors import DivergedError, ExportError, InputError, NoGainError
from cilkit.model.embeddings import Embeddings
from cilkit.model.explanations import Explanation
from cilkit.model.lessons import Lesson
from cilkit.model.model import Model
from cilkit.model.predictions import Candidate, Prediction

__all__ = [
    "Candidate",
    "DivergedError",
    "Embeddings",
    "Explanation",
    "ExportError",
    "InputError",
    "Lesson",
    "Model",
    "NoGainError",
    "Prediction",
    "calibrate_beta",
    "edit_classes",
    "evaluate",
    "export",
    "history",
    "import_classifier",
    "increment",
    "keep_exemplars",
    "learn",
    "list_images",
    "load",
    "merge",
    "new",
    "sample",
    "seal",
    "slda_stream",
    "train_base",
    "train_gan",
    "undo",
    "upgrade",
    "why_unreadable",
]
