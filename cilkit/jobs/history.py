"""`cilkit history --seal`."""

from pathlib import Path

from cilkit.jobs.job import Job
from cilkit.jobs.work import Work
from cilkit.papers.store import load_kept_files, load_learner, save_learner
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.inheritance import run_after_adjusting


def seal(model: Path, job: Job) -> Path:
    """Write a copy that answers alike but has no history, and return its folder."""
    work = Work("history", job)
    parent = Artifact.open(model, *MODEL_KINDS)
    work.begin([parent])
    learner = load_learner(parent, work.runtime)
    run = run_after_adjusting(parent.manifest.run, work.record({}, {}))
    return save_learner(work, learner, parent.data, run, load_kept_files(parent), parent)
