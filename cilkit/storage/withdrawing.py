"""Taking back a save, for a model whose only step has been undone."""

from cilkit.errors import InputError
from cilkit.storage import disk
from cilkit.storage.artifact import MANIFEST, Artifact, changed_meanwhile
from cilkit.storage.files import draft_of, sha256, writing
from cilkit.storage.kept_copies import foreign_files


def withdraw(saved: Artifact) -> None:
    """Delete its folder, which must still hold that artifact and nothing else."""
    target = saved.folder
    with writing(target):
        if not (target / MANIFEST).exists() or sha256(target / MANIFEST) != saved.digest:
            raise changed_meanwhile(saved.path)
        if others := foreign_files(saved, target):
            raise InputError(
                f"{saved.path} also holds {others[0]!r}, which cilkit did not write. Move it away."
            )
        disk.rename(target, draft_of(target))  # and drafts go when the writing ends
