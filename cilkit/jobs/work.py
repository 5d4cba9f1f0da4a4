"""One run of a command: where its result goes, and how it carries on after a kill."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from cilkit import __version__
from cilkit.errors import InputError, NoGainError
from cilkit.features.resuming import SavedFeatures
from cilkit.model.model import Model
from cilkit.runtime import ranks
from cilkit.settings import presets
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Values
from cilkit.storage import files
from cilkit.storage.artifact import MANIFEST, Artifact
from cilkit.storage.destination import Destination
from cilkit.storage.inheritance import run_after_adjusting
from cilkit.storage.manifest import RunRecord

log = logging.getLogger(__name__)


class Resumable(Protocol):
    earlier_seconds: float

    def load(self) -> bool: ...


class BaseWork:
    """A subclass says what the work runs on, and what its checkpoint holds."""

    def __init__(self, stage: str, job: RunOptions) -> None:
        presets.check(job.preset)
        self.stage = stage
        self.job = job
        # With --resume, an existing result may be this very run's. `begin` finds out.
        self.destination = ranks.by_leader(
            lambda: Destination.claim(job.out, stage, job.force or job.resume)
        )
        self._checkpoint: Resumable | None = None
        self._checkpoint_folder: Path | None = None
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

        machine = [*self._machine(), __version__]
        key = files.digest(self._request, [parent.digest for parent in parents], machine)
        ranks.agree((key, job.resume), "settings, images or models")
        if ranks.by_leader(lambda: self._is_finished(target)):
            return job.out
        self.destination = replace(self.destination, force=job.force)
        ranks.by_leader(self.destination.check)

        folder = target.with_name(f"{files.prefix(target)}-{key}.checkpoint")
        self._checkpoint = self._checkpoint_in(folder)
        self._checkpoint_folder = folder
        if job.resume and self._checkpoint.load():
            log.info("Resuming from the last checkpoint.")
        elif job.resume:
            self._check_may_start_again(target, folder)
        elif folder.exists():
            log.warning("Starting again. With --resume, the interrupted run would carry on.")
        return None

    def record(self, settings: Values, metrics: Values, other_seconds: float = 0) -> RunRecord:
        """How the artifact was made. `other_seconds` corrects the time that this run took."""
        seconds = time.perf_counter() - self._started
        seconds += other_seconds + (self._checkpoint.earlier_seconds if self._checkpoint else 0)
        device, precision, _ = self._machine()
        return RunRecord(
            stage=self.stage,
            preset=self.job.preset,
            settings=dict(settings),
            metrics={**metrics, "seconds": round(seconds, 2)},
            seed=self.job.seed,
            device=device,
            precision=precision,
            request=self._request,
        )

    @contextmanager
    def leaving_nothing_if_declined(self) -> Iterator[None]:
        """The checkpoint has features of photos, and no later run could use it."""
        try:
            yield
        except NoGainError:
            if self._checkpoint_folder and ranks.leads():
                shutil.rmtree(self._checkpoint_folder, ignore_errors=True)
            raise

    def _machine(self) -> tuple[str, str, object]:
        """The device, the precision, and whatever else decides the arithmetic."""
        raise NotImplementedError

    def _checkpoint_in(self, folder: Path) -> Resumable:
        raise NotImplementedError

    def _finish(self, write: Callable[[], object]) -> Path:
        """Write the result, remove the checkpoint, and return the result's path."""

        def write_and_tidy() -> Path:
            write()
            files.discard(self.destination.path.resolve(), "*.checkpoint")
            if self._checkpoint_folder:  # without --out, it is named for the command
                shutil.rmtree(self._checkpoint_folder, ignore_errors=True)
            return self.destination.path

        ranks.gather(None)  # no process still reads a model that this replaces
        return ranks.by_leader(write_and_tidy)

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

    def _check_may_start_again(self, target: Path, folder: Path) -> None:
        others = set(files.leftovers(target, "*.checkpoint")) - {folder}
        if others and self.job.out and not self.job.force:
            raise InputError(
                f"The interrupted run for {self.job.out} had other settings, images or models. "
                "Repeat its command exactly, or drop --resume to start again."
            )
        if not self.job.force or others:
            log.info("This command has no checkpoint, so it starts from the beginning.")


class ModelWork(BaseWork):
    """A command makes one, checks its input, calls `begin_with`, changes the model, and saves."""

    _model: Model

    def begin_with(self, model: Model, parents: Sequence[Artifact], *inputs: object) -> Path | None:
        self._model = model
        return self.begin(parents, *inputs)

    def save(self, run: RunRecord, is_sealed: bool = False) -> Path:
        return self._finish(lambda: self._model.write(self.destination, run, is_sealed))

    def save_adjusted(self, metrics: Values | None = None, is_sealed: bool = False) -> Path:
        """For a command that learnt nothing: the result still says how its parent was made."""
        run = self.record({}, metrics or {})
        if self.parents:
            run = run_after_adjusting(self.parents[0].manifest.run, run)
        return self.save(run, is_sealed)

    def _machine(self) -> tuple[str, str, object]:
        identity = self._model.extractor.identity
        return identity.device, identity.precision, identity.engine

    def _checkpoint_in(self, folder: Path) -> SavedFeatures:
        self._model.checkpoint = SavedFeatures(folder, self.job.checkpoint_every)
        return self._model.checkpoint
