"""The copies that `--force` keeps, beside its target, of models that it would otherwise lose."""

import logging
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cilkit.errors import InputError
from cilkit.storage import disk
from cilkit.storage.artifact import MANIFEST, Artifact
from cilkit.storage.files import delete_beside, draft_of, is_left_by_file_manager
from cilkit.storage.holdings import Holdings
from cilkit.storage.manifest import MODEL_KINDS

log = logging.getLogger(__name__)
_KEPT = re.compile(r"(.*)\.kept-\d{8}-\d{6}(?:-(\d+))?", re.DOTALL)
_LONGEST_STEM = 200  # in bytes, to leave room for the date


def keep_if_needed(old: Artifact, new: Artifact, parents: Sequence[Artifact]) -> Path | None:
    """The copy of the artifact that `new` is about to replace, unless nothing of it is lost.

    Only for a caller that is `writing` the target. The copy comes first, so a kill loses nothing.
    """
    if old.kind == "replay":  # its generator can draw it again
        return None
    # What a parent had and the result lacks, the command was asked to remove. But a generator
    # does not carry on the model that guided it.
    heirs = [each for each in (new, *parents) if _family(each) == _family(old) == _family(new)]
    if any(heir.digest == old.digest for heir in heirs):
        return None
    holdings = Holdings.of(old)
    with suppress(InputError):  # a manifest that lacks keys shows nothing
        if heirs and holdings.is_carried_on_by([Holdings.of(heir) for heir in heirs]):
            return None
        for copy in reversed(list(_copies(new.folder.parent, new.folder))):
            if holdings.is_copied_in(copy) and _is_whole(copy.artifact.folder):
                return copy.artifact.folder
    return _copy(new.folder, old)


def delete_superseded(copy: Path, target: Path, parents: Sequence[Artifact]) -> None:
    """Delete the target's older copies of which this one holds everything."""
    if not _is_whole(copy):
        return
    newest = Holdings.of(Artifact.read(copy))
    in_use = {parent.folder for parent in parents}
    for older in _copies(target.parent, target):
        folder = older.artifact.folder
        if folder.name >= copy.name or folder in in_use or foreign_files(older.artifact, folder):
            continue
        with suppress(InputError):
            if older.is_copied_in(newest):
                log.info("It has all that %s had, which is deleted.", folder)
                delete_beside(target, folder)


def warn_of_copies(parents: Sequence[Holdings], result: Artifact) -> None:
    """Name each kept copy, beside the result or a parent, that has what the result left out."""
    after = Holdings.of(result)
    folders = {result.folder.parent, *(parent.artifact.folder.parent for parent in parents)}
    own_stems = {_stem(result.folder), *(_stem(parent.artifact.folder) for parent in parents)}
    is_sealing = not after.history and all(
        parent.marks == after.marks and parent.artifact.classes == result.classes
        for parent in parents
    )
    for copy in (copy for folder in sorted(folders) for copy in _copies(folder)):
        folder = copy.artifact.folder
        is_unsealed = (
            is_sealing and copy.history and folder.name.rpartition(".kept-")[0] in own_stems
        )
        has_data = any(copy.has_what_was_removed(parent, after) for parent in parents)
        if folder != result.folder and (is_unsealed or has_data):
            log.warning(
                "%s, which --force kept, still has %s. Delete it, or repeat this command on it.",
                folder,
                "a history" if is_sealing else "what this removed",
            )


def foreign_files(artifact: Artifact, folder: Path) -> list[str]:
    """The names in an artifact's folder that are the user's, and must not go with it."""
    own = {MANIFEST, *artifact.files}
    names = [entry.name for entry in folder.iterdir()]
    return [name for name in names if name not in own and not is_left_by_file_manager(name)]


def _family(artifact: Artifact) -> str:
    return "model" if artifact.kind in MODEL_KINDS else artifact.kind


def _copies(folder: Path, target: Path | None = None) -> Iterator[Holdings]:
    """Those in a folder that can be read, of one target or of any, the oldest first."""
    for path in sorted(folder.glob("*.kept-*")):
        match = _KEPT.fullmatch(path.name)
        if match and not path.is_symlink() and (target is None or match[1] == _stem(target)):
            with suppress(InputError, OSError):
                artifact = Artifact.read(path)
                if artifact.manifest:
                    yield Holdings.of(artifact)


def _is_whole(folder: Path) -> bool:
    try:
        return not Artifact.open(folder).lost
    except InputError:
        return False


def _copy(target: Path, old: Artifact) -> Path:
    """Of hard links, where the disk has them, so that a backbone takes no space again."""
    draft = draft_of(target)
    draft.mkdir()
    for file in target.iterdir():
        if file.name in (MANIFEST, *old.files) and file.is_file():
            disk.link_or_copy(file, draft / file.name)
            disk.protect(draft / file.name)
    name = f"{_stem(target)}.kept-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
    # After any that this second has had, so that the names stay in the order of their making.
    matches = [_KEPT.fullmatch(path.name) for path in target.parent.glob("*.kept-*")]
    taken = [int(match[2] or 1) for match in matches if match and match[0].startswith(name)]
    copy = target.with_name(f"{name}-{max(taken) + 1:03}" if taken else name)
    disk.sync_folder(draft)
    disk.rename(draft, copy)  # which never replaces a folder that has content
    disk.sync_folder(copy.parent)
    return copy


def _stem(target: Path) -> str:
    return os.fsencode(target.name)[:_LONGEST_STEM].decode(errors="ignore")
