"""One run of a stage: where its result goes, and how it carries on after a kill."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cilkit import __version__
from cilkit.errors import InputError
from cilkit.jobs.job import Job
from cilkit.networks.runtime.checkpoint import Checkpoint
from cilkit.runtime import ranks
from cilkit.settings import presets
from cilkit.settings.schemas import Values
from cilkit.storage import files
from cilkit.storage.artifact import MANIFEST, Artifact
from cilkit.storage.destination import Content, Destination
from cilkit.storage.manifest import Manifest, RunRecord

log = logging.getLogger(__name__)


class Work:
    """A stage makes one, checks its input, calls `begin`, computes, and calls `save`."""

    def __init__(self, stage: str, job: Job) -> None:
        presets.check(job.preset)
        self.stage = stage
        self.job = job
        # With --resume, an existing result may be this very run's. `begin` finds out.
        self.destination = ranks.by_leader(
            lambda: Destination.claim(job.out, stage, job.force or job.resume)
        )
        self.runtime = job.runtime()
        self.parents: Sequence[Artifact] = ()
        self._request = ""
        self._started = time.perf_counter()

    def begin(self, parents: Sequence[Artifact], *inputs: object) -> Path | None:
        """Open the checkpoint. `inputs` is all else, beside the job, that decides the result.

        Returns the result's path if `--resume` finds the work finished already.
        """
        job = self.job
        target = (job.out or Path("runs", self.stage)).resolve()
        # A model that is updated in place is no longer its own parent once that has happened.
        models = [
            "in place" if parent.path.resolve() == target else parent.digest for parent in parents
        ]
        self.parents = parents
        self._request = files.digest(
            [self.stage, job.preset, job.overrides, job.seed], inputs, models
        )

        runtime = self.runtime
        machine = [runtime.device.type, runtime.precision, runtime.may_quantise, __version__]
        key = files.digest(self._request, [parent.digest for parent in parents], machine)
        ranks.agree((key, job.resume), "settings, images or models")
        if ranks.by_leader(lambda: self._is_finished(target)):
            return job.out
        self.destination = replace(self.destination, force=job.force)
        ranks.by_leader(self.destination.check)

        folder = target.with_name(f"{files.prefix(target)}-{key}.checkpoint")
        self.runtime = replace(self.runtime, checkpoint=Checkpoint(folder, job.checkpoint_every))
        if job.resume:
            self._resume(target, folder)
        elif folder.exists():
            log.warning("Starting again. With --resume, the interrupted run would carry on.")
        return None

    def record(self, settings: Values, metrics: Values, other_seconds: float = 0) -> RunRecord:
        """How the artifact was made. `other_seconds` corrects the time that this run took."""
        seconds = time.perf_counter() - self._started
        seconds += other_seconds + self.runtime.checkpoint.earlier_seconds
        return RunRecord(
            stage=self.stage,
            preset=self.job.preset,
            settings=dict(settings),
            metrics={**metrics, "seconds": round(seconds, 2)},
            seed=self.runtime.seed,
            device=self.runtime.device.type,
            precision=self.runtime.precision,
            request=self._request,
        )

    def save(
        self,
        manifest: Manifest,
        tensors: Mapping[str, Content],
        other_files: Mapping[str, bytes] | None = None,
    ) -> Path:
        """Write the result, remove the checkpoint, and return the result's path."""

        def write() -> Path:
            path = self.destination.write(
                manifest.as_json(), tensors, other_files, self.parents
            ).path
            files.discard(path.resolve(), "*.checkpoint")
            folder = self.runtime.checkpoint.folder
            if folder:  # without --out, it is named for the stage and not for the result
                shutil.rmtree(folder, ignore_errors=True)
            return path

        ranks.gather(None)  # no process still reads a model that this replaces
        return ranks.by_leader(write)

    def _is_finished(self, target: Path) -> bool:
        if not (self.job.resume and self.job.out and (target / MANIFEST).exists()):
            return False
        if Artifact.read(target).manifest.run.request != self._request:
            return False
        log.info("%s is already finished.", self.job.out)
        Artifact.open(target)
        files.tidy_up(target)
        files.discard(target, "*.checkpoint")
        return True

    def _resume(self, target: Path, folder: Path) -> None:
        if self.runtime.checkpoint.load():
            log.info("Resuming from the last checkpoint.")
            return
        others = set(files.leftovers(target, "*.checkpoint")) - {folder}
        if others and self.job.out and not self.job.force:
            raise InputError(
                f"The interrupted run for {self.job.out} had other settings, images or models. "
                "Repeat its command exactly, or drop --resume to start again."
            )
        if not self.job.force or others:
            log.info("This command has no checkpoint, so it starts from the beginning.")
