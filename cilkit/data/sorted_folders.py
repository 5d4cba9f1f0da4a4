"""The names of the folders that `predict --sort-into` makes, and that `--data` reads back."""

import re
from collections.abc import Iterable

from cilkit.data.folders import is_hidden
from cilkit.storage.files import digest

UNSURE = "_unsure"  # it holds a folder for each class, of the answers that a person must check
_GROUP = re.compile(r"_unknown-([0-9]{1,9})")
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]|^[ .]|[ .]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)", re.IGNORECASE)
_LONGEST_NAME = 200  # in bytes; most file systems allow 255


def group_name(number: int) -> str:
    """For a group of unknown photos. It sorts apart from the classes, and is none itself."""
    return f"_unknown-{number:02}"


def group_number(name: str) -> int | None:
    """The number in a name that `group_name` gave, else None."""
    match = _GROUP.fullmatch(name)
    return int(match[1]) if match else None


def awaits_a_person(name: str) -> bool:
    """Whether a folder of this name holds photos whose class nobody has confirmed."""
    return name == UNSURE or group_number(name) is not None


def folder_name(label: str) -> str:
    """The class's own name, wherever every system allows a folder of that name.

    Any other gets a hash, so that `a/b` and `a:b` stay apart.
    """
    name = _NOT_IN_A_NAME.sub("_", label).encode()[:_LONGEST_NAME].decode(errors="ignore")
    if _WINDOWS_DEVICE.match(name):
        name = f"_{name}"
    if name == label and name and not is_hidden(name) and not awaits_a_person(name):
        return name
    return f"{name}~{digest(label)}"


def folder_names(classes: Iterable[str]) -> dict[str, str]:
    """A folder for each class, also on a disk that takes `Rose` and `rose` for one name."""
    names = {}
    taken = set()
    for label in sorted(classes):
        name = folder_name(label)
        names[label] = f"{name}~{digest(label)}" if name.casefold() in taken else name
        taken.add(name.casefold())
    return names


def class_of_folder(name: str, classes: frozenset[str]) -> str:
    """The known class that a folder of this name was made for, or else the name itself."""
    _, tilde, mark = name.rpartition("~")
    if not tilde or name in classes:
        return name
    return next((label for label in classes if digest(label) == mark), name)
