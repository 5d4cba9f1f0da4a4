"""One run of a stage that computes in torch."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cilkit.jobs.work import BaseWork
from cilkit.networks.runtime.checkpoint import Checkpoint
from cilkit.networks.runtime.device import Runtime
from cilkit.settings.run_options import RunOptions
from cilkit.storage.destination import Content
from cilkit.storage.manifest import Manifest


class Work(BaseWork):
    """A stage makes one, checks its input, calls `begin`, computes, and calls `save`."""

    def __init__(self, stage: str, job: RunOptions) -> None:
        super().__init__(stage, job)
        self.runtime = Runtime.of(job)
        self.runtime.reseed()

    def save(
        self,
        manifest: Manifest,
        tensors: Mapping[str, Content],
        other_files: Mapping[str, bytes] | None = None,
    ) -> Path:
        return self._finish(
            lambda: self.destination.write(manifest.as_json(), tensors, other_files, self.parents)
        )

    def _machine(self) -> tuple[str, str, object]:
        return self.runtime.device.type, self.runtime.precision, self.runtime.may_quantise

    def _checkpoint_in(self, folder: Path) -> Checkpoint:
        checkpoint = Checkpoint(folder, self.job.checkpoint_every)
        self.runtime = replace(self.runtime, checkpoint=checkpoint)
        return checkpoint
