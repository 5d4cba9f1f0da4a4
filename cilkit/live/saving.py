"""Writing a live model, again and again, without holding up its answers."""

import copy
import secrets
from dataclasses import dataclass, replace

from cilkit.live.memory import Memory
from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.methods.kept_files import Files
from cilkit.papers.store import BACKBONE, HEAD, stored_form
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Values
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Destination
from cilkit.storage.inheritance import run_after_adjusting
from cilkit.storage.manifest import Manifest, RunRecord


@dataclass(frozen=True)
class Snapshot:
    """A model as it is to be stored, which further learning does not touch."""

    manifest: Manifest
    tensors: Files
    backbone: Backbone  # it is frozen. Getting its weights can take a second, so that is put off.

    @classmethod
    def of(
        cls, memory: Memory, runtime: Runtime, extractor: Values, parent: Artifact | None
    ) -> "Snapshot":
        run = RunRecord(
            stage="learn",
            preset=RunOptions.preset,
            settings={"head": memory.learner.head.name},
            metrics={},
            seed=runtime.seed,
            device=runtime.device.type,
            precision=runtime.precision,
            request=secrets.token_hex(5),
        )
        if parent:
            run = run_after_adjusting(parent.manifest.run, run)
        history = memory.history if memory.data.keeps_history else None
        manifest, tensors = stored_form(memory.learner, memory.data, run, extractor, {}, history)
        tensors = {**tensors, HEAD: copy.deepcopy(tensors[HEAD])}
        return cls(manifest, tensors, memory.learner.backbone)

    def write(self, destination: Destination, parent: Artifact | None) -> Artifact | None:
        """Returns what it wrote, or None if another writer has replaced that already."""
        assert self.manifest.model is not None
        has_same_backbone = parent and parent.model.backbone == self.manifest.model.backbone
        own_backbone = {} if has_same_backbone else {BACKBONE: self.backbone.weights()}
        path = destination.write(
            self.manifest.as_json(),
            {**own_backbone, **self.tensors},
            parents=[parent] if parent else [],
            unchanged={BACKBONE: self.backbone.weights} if has_same_backbone else {},
        )
        written = Artifact.read(path)
        is_ours = written.manifest.run.request == self.manifest.run.request
        return replace(written, path=path.resolve()) if is_ours else None
