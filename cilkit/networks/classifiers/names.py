"""A name for each output of a classifier."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cilkit.data.names import nfc
from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)
_MAX_FILE_BYTES = 16 * 2**20
_IMAGENET_CLASSES = 1000


def read_names(names: Path | Sequence[str] | None) -> Sequence[str] | None:
    """The names that the user gave, as a file of one a line or as they are."""
    if not isinstance(names, Path):
        return names
    try:
        if names.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{names} is over the limit of 16 MiB. Give a name on each line.")
        text = names.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {names}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{names} is not UTF-8 text. Save it as UTF-8.") from None
    if text.lstrip().startswith(("{", '["', "[\n")):
        raise InputError(f"{names} looks like JSON. Write one name on each line, in output order.")
    return text.strip().split("\n") if text.strip() else []


def class_names(
    source: str, count: int, given: Sequence[str] | None, own: Sequence[str] | None
) -> list[str]:
    """`count` different names: those `given`, else the checkpoint's `own`."""
    if given is not None:
        names, whose = given, "--names"
    elif own and not all(re.fullmatch(r"LABEL_\d+", str(name)) for name in own):
        names, whose = own, "The checkpoint"
    else:
        names, whose = _stand_ins(source, count), "cilkit"
    names = [nfc(str(name)).strip() for name in names]
    if "" in names:
        raise InputError(
            f"{whose} has an empty name in place {names.index('') + 1}. Give --names FILE with a "
            "name on each line, and no blank line between them."
        )
    if len(names) != count:
        raise InputError(
            f"{whose} has {len(names)} names, and {source} has {count} outputs. Give --names FILE "
            "with one name a line, in the order of the outputs."
        )
    if own and given is not None:
        _warn_of_another_order(source, names, [nfc(str(name)).strip() for name in own])
    return _told_apart(names)


def _warn_of_another_order(source: str, given: list[str], own: list[str]) -> None:
    """A sorted listing of the class folders is easily taken for the order of the outputs."""
    known = set(own)
    moved = [name for name, was in zip(given, own, strict=False) if name != was and name in known]
    if moved:
        log.warning(
            "--names gives %s to other outputs than %s itself does, so answers get other names. "
            "Unless its own are wrong, leave out --names, or keep to their order: %s.",
            listing(moved),
            source,
            listing(own),
        )


def _stand_ins(source: str, count: int) -> list[str]:
    if count != _IMAGENET_CLASSES:
        log.warning(
            "%s does not name its classes, so they are called 0 to %d. To name them, import it "
            "with --names FILE.",
            source,
            count - 1,
        )
        return [str(output) for output in range(count)]
    from timm.data import ImageNetInfo  # timm takes seconds to load

    log.warning(
        "%s does not name its 1,000 classes, so they are taken to be ImageNet's. If they are not, "
        "import it with --names FILE.",
        source,
    )
    return list(ImageNetInfo().label_descriptions())


def _told_apart(names: list[str]) -> list[str]:
    """ImageNet's two cranes become `crane (134)` and `crane (517)`, after their outputs."""
    uses = Counter(names)
    taken = set(names)
    distinct = []
    for output, name in enumerate(names):
        own = name
        while uses[name] > 1 and own in taken:
            own = f"{own} ({output})"
        taken.add(own)
        distinct.append(own)
    if changed := [own for own, name in zip(distinct, names, strict=True) if own != name]:
        log.warning("Outputs that share a name get their number too: %s.", listing(changed))
    return distinct
