"""A name for each output of a classifier."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cilkit.data.names import nfc
from cilkit.data.unnamed_outputs import unnamed
from cilkit.errors import InputError, listing
from cilkit.networks.classifiers.saved_names import saved_names
from cilkit.settings.importing import Source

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
    text = text.replace("\xa0", " ")  # a no-break space, from a web page
    if control := re.search(r"[\x00-\x08\x0b-\x1f]", text):
        raise InputError(
            f"{names} has the control character {control[0]!a}. Save plain UTF-8 text."
        )
    return text.strip().split("\n") if text.strip() else []


def class_names(
    source: Source, count: int, given: Sequence[str] | None, saved: Mapping[Any, Any]
) -> list[str]:
    """A different name for each kept output of `count`: those `given`, else the checkpoint's."""
    outputs = source.outputs or range(count)
    if max(outputs) >= count:
        raise InputError(
            f"{source.name} has no output {max(outputs)}. Give --outputs from 0 to {count - 1}."
        )
    if given is None:
        own = saved_names(source.name, saved) or _stand_ins(source.name, count)
        return _told_apart(_in_order(source, count, own, "The checkpoint"), outputs)

    typed = [nfc(str(name)).strip() for name in given]
    places = outputs if len(typed) == len(outputs) else range(len(typed))
    names = _in_order(source, count, dict(zip(places, typed, strict=True)), "--names")
    with suppress(InputError):  # --names is the remedy for maps that disagree
        if own := saved_names(source.name, saved):
            _warn_of_another_order(source.name, names, [own.get(output, "") for output in outputs])
    return _told_apart(names, outputs)


def _in_order(source: Source, count: int, by_output: dict[int, str], whose: str) -> list[str]:
    outputs = source.outputs or range(count)
    if empty := [output for output, name in by_output.items() if not name]:
        raise InputError(
            f"{whose} has an empty name in place {empty[0] + 1}. Give --names FILE with a "
            "name on each line, and no blank line between them."
        )
    if all(output in by_output for output in outputs) and max(by_output) < count:
        return [by_output[output] for output in outputs]
    if source.outputs and len(by_output) == len(outputs) < count:
        return list(by_output.values())

    found = f"{len(by_output)} names, and {source.name} has {count} outputs"
    remedy = "Give --names FILE with one name a line, in the order of the outputs."
    if len(by_output) == count:
        found = f"a name for output {max(by_output)}, and the outputs are 0 to {count - 1}"
    elif source.outputs:
        found += f", of which --outputs keeps {len(outputs)}"
    elif 1 < len(by_output) < count:
        remedy += (
            " If only some outputs were trained, say which: --outputs "
            f"0-{len(by_output) - 1} for the first."
        )
    raise InputError(f"{whose} has {found}. {remedy}")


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


def _stand_ins(source: str, count: int) -> dict[int, str]:
    if count != _IMAGENET_CLASSES:
        log.warning(
            "%s does not name its classes, so they are called %r to %r. To name them, import it "
            "with --names FILE.",
            source,
            unnamed(0),
            unnamed(count - 1),
        )
        return {output: unnamed(output) for output in range(count)}
    from timm.data import ImageNetInfo  # timm takes seconds to load

    log.warning(
        "%s does not name its 1,000 classes, so they are taken to be ImageNet's. If they are not, "
        "import it with --names FILE.",
        source,
    )
    return dict(enumerate(ImageNetInfo().label_descriptions()))


def _told_apart(names: list[str], outputs: Sequence[int]) -> list[str]:
    """ImageNet's two cranes become `crane (134)` and `crane (517)`, after their outputs."""
    uses = Counter(names)
    taken = set(names)
    distinct = []
    for output, name in zip(outputs, names, strict=True):
        own = name
        while uses[name] > 1 and own in taken:
            own = f"{own} ({output})"
        taken.add(own)
        distinct.append(own)
    if changed := [own for own, name in zip(distinct, names, strict=True) if own != name]:
        log.warning("Outputs that share a name get their number too: %s.", listing(changed))
    return distinct
