"""How well models' confidence and --reject do on class folders that they never saw.

Usage: python benchmarks/confidence.py FOLDER MODEL...
The folders of classes that a model does not know test its rejection.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from cilkit import api
from cilkit.model.metrics import calibration_error


def measure(folder: Path, path: Path) -> dict[str, float]:
    model = api.load(path)
    answers = model.predict(folder, reject=True)
    truth = np.array([Path(answer.path).parent.name for answer in answers])
    known = np.isin(truth, model.classes)
    hits = (truth == [answer.top[0].label for answer in answers])[known]
    confidences = np.array([answer.top[0].confidence for answer in answers])[known]
    rejected = np.array([answer.rejected for answer in answers])
    figures = {
        "top-1": hits.mean(),
        "ECE": calibration_error(torch.tensor(confidences), torch.tensor(hits)),
        "known rejected": rejected[known].mean(),
    }
    if not known.all():
        figures["unknown rejected"] = rejected[~known].mean()
        figures["AUROC"] = roc_auc_score(known, [answer.familiarity for answer in answers])
    return figures


if __name__ == "__main__":
    images, *models = map(Path, sys.argv[1:])
    for each in models:
        print(
            each, *(f"{k} {v:.3f}" for k, v in measure(images, each).items()), sep=", ", flush=True
        )
